//! Sandboxes on this machine. A sandbox is a folder, and each job in it is a bubblewrap process with
//! namespaces of its own, which takes everything that the job started along when it ends.

mod folder;
mod init;
mod job;
mod limits;
mod view;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use airlock_gateway::{Egress, Outbound};
use airlock_types::CallError;
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, RwLock};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{Backend, Ended, Job, Machine, Purpose, lost, unavailable};
use folder::Root;
use view::View;

pub use init::enter_if_asked;

#[derive(Clone)]
pub struct LocalSettings {
    /// Holds the sandboxes' files.
    pub folder: PathBuf,
    /// The worker's own, on which bubblewrap and `agent_program` are found.
    pub search_path: String,
    pub agent_program: &'static str,
    pub mounts: Vec<PathBuf>,
    /// The host's secrets, in case they lie below something that is mounted.
    pub hidden: Vec<PathBuf>,
    pub max_open: usize,
    pub max_processes: u64,
    pub max_memory_bytes: u64,
    pub max_output_bytes: u64,
    pub cgroup: Option<PathBuf>,
    pub outbound: Outbound,
}

/// Made on first use, as it reads the system's certificates.
pub type LazyEgress = Arc<dyn Fn() -> Result<Arc<Egress>, CallError> + Send + Sync>;

pub struct Local(Arc<Shared>);

struct Shared {
    settings: LocalSettings,
    egress: LazyEgress,
    ground: OnceCell<Arc<Ground>>,
    open: Mutex<HashMap<String, Arc<Sandbox>>>,
}

/// What every sandbox of this process stands on.
struct Ground {
    settings: LocalSettings,
    root: Root,
    view: View,
}

struct Sandbox {
    id: String,
    purpose: Purpose,
    user: view::User,
    deadline: Instant,
    ground: Arc<Ground>,
    shared: Weak<Shared>,
    destroyed: CancellationToken,
    /// Jobs share it, and the removal of the files waits for them.
    in_use: RwLock<()>,
}

impl Local {
    pub fn new(settings: LocalSettings, egress: LazyEgress) -> Self {
        Self(Arc::new(Shared {
            settings,
            egress,
            ground: OnceCell::new(),
            open: Mutex::default(),
        }))
    }

    /// Proves once that a job can be isolated.
    async fn ground(&self) -> Result<&Arc<Ground>, CallError> {
        let prepare = || async {
            let settings = self.0.settings.clone();
            let view = View::new(&settings).map_err(cannot_isolate)?;
            let root = Root::new(&settings.folder, &(self.0.egress)()?.certificates())
                .map_err(unavailable)?;
            let ground = Arc::new(Ground {
                settings,
                root,
                view,
            });
            let trial = self.open(&ground, Purpose::Untrusted, Duration::from_secs(60))?;
            let ended = trial.run(Job::new("true"), &CancellationToken::new()).await;
            trial.destroy().await;
            let ended = ended?;
            ended.failure().map_or(Ok(ground), |failure| {
                Err(cannot_isolate(format!("{failure}: {}", ended.tail)))
            })
        };
        self.0.ground.get_or_try_init(prepare).await
    }

    fn open(
        &self,
        ground: &Arc<Ground>,
        purpose: Purpose,
        lifetime: Duration,
    ) -> Result<Arc<Sandbox>, CallError> {
        let (id, max_open) = (uuid::Uuid::new_v4(), ground.settings.max_open);
        let mut open = self.0.open.lock();
        // A checkout needs a trusted one beside its own.
        if purpose == Purpose::Untrusted
            && open.values().filter(|open| open.purpose == purpose).count() >= max_open
        {
            return Err(CallError::Unavailable(format!(
                "this worker has {max_open} sandboxes open (AIRLOCK_SANDBOX_MAX_OPEN)"
            )));
        }
        let sandbox = Arc::new(Sandbox {
            id: id.simple().to_string(),
            purpose,
            user: view::User::for_sandbox(id.as_fields().0),
            deadline: Instant::now() + lifetime,
            ground: ground.clone(),
            shared: Arc::downgrade(&self.0),
            destroyed: CancellationToken::new(),
            in_use: RwLock::new(()),
        });
        ground
            .root
            .furnish(&sandbox.id, sandbox.user)
            .map_err(unavailable)?;
        open.insert(sandbox.id.clone(), sandbox.clone());
        let expiring = sandbox.clone();
        tokio::spawn(async move {
            // A job that runs into the deadline gets a moment to say so.
            let expiry = tokio::time::sleep_until(expiring.deadline + Duration::from_secs(1));
            if expiring
                .destroyed
                .run_until_cancelled(expiry)
                .await
                .is_some()
            {
                expiring.destroy().await;
            }
        });
        Ok(sandbox)
    }
}

fn cannot_isolate(cause: impl std::fmt::Display) -> CallError {
    CallError::Failed(format!(
        "nothing was run, as bubblewrap cannot isolate it ({}); install bubblewrap and allow user namespaces, \
         or set SANDBOX_API_KEY to use E2B",
        format!("{cause:#}").trim()
    ))
}

#[async_trait]
impl Backend for Local {
    async fn create(
        &self,
        purpose: Purpose,
        lifetime: Duration,
    ) -> Result<Arc<dyn Machine>, CallError> {
        Ok(self.open(self.ground().await?, purpose, lifetime)?)
    }

    async fn find(&self, id: &str) -> Result<Arc<dyn Machine>, CallError> {
        Ok(self
            .0
            .open
            .lock()
            .get(id)
            .cloned()
            .ok_or_else(|| lost("it was destroyed, or its lifetime is over"))?)
    }

    fn is_local(&self) -> bool {
        true
    }

    async fn diagnose(&self) -> Result<String, String> {
        self.ground().await.map_err(|error| error.to_string())?;
        let bound = if self.0.settings.cgroup.is_some() {
            "a cgroup"
        } else {
            "a watchdog"
        };
        Ok(format!("local bubblewrap, with {bound} for memory"))
    }
}

#[async_trait]
impl Machine for Sandbox {
    fn id(&self) -> &str {
        &self.id
    }

    async fn run(&self, job: Job<'_>, cancelled: &CancellationToken) -> Result<Ended, CallError> {
        let _using = self.in_use.read().await;
        job::run(self, job, cancelled).await
    }

    async fn destroy(&self) {
        self.destroyed.cancel();
        let _alone = self.in_use.write().await;
        self.ground.root.remove(&self.id).await;
        if let Some(shared) = self.shared.upgrade() {
            shared.open.lock().remove(&self.id);
        }
    }
}
