//! One sandbox on E2B.

use std::sync::Arc;
use std::time::Duration;

use airlock_machines::{Capture, Ended, Input, Job, Machine, Stopped, WORKSPACE, lost, timed_out};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::CallError;
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, Sandbox};
use crate::daemon::{Daemon, Event};

/// How long a sandbox lasts once nobody looks after it.
const LEASE: Duration = Duration::from_secs(60);
/// E2B keeps it this much longer than its lifetime, so that a job which runs into that can say so.
const GRACE: Duration = Duration::from_secs(5);

/// How long its daemon may be out of reach before the sandbox is given up.
const DAEMON_OUTAGE: Duration = Duration::from_secs(60);

/// Ends every other process of the sandbox's user.
const END_ALL: &str = "kill -9 -1 2>/dev/null";

pub struct Remote {
    pub api: Arc<Api>,
    pub sandbox: Sandbox,
    deadline: DateTime<Utc>,
    /// A job ends by killing all that runs, so there is one at a time.
    turn: tokio::sync::Mutex<()>,
    _renewal: Option<AbortOnDropHandle<()>>,
}

impl Remote {
    /// For a run, which may move to another worker. It starts on a lease too, in case E2B's answer is lost.
    pub async fn lasting(
        api: &Arc<Api>,
        template: &str,
        lifetime: Duration,
    ) -> Result<Self, CallError> {
        let hosts = Vec::from_iter(api.settings.allowed_hosts.iter().map(String::as_str));
        let remote = Self::new(
            api,
            api.create(template, LEASE, Some(&hosts)).await?,
            Utc::now() + lifetime,
        );
        if let Err(error) = remote.extend(lifetime).await {
            remote.destroy().await;
            return Err(error);
        }
        Ok(remote)
    }

    /// E2B cuts a lifetime down to the plan's limit, and does not say so.
    async fn extend(&self, lifetime: Duration) -> Result<(), CallError> {
        self.api.keep_for(self.id(), lifetime + GRACE).await?;
        match self
            .api
            .find(self.id())
            .await?
            .and_then(|sandbox| sandbox.end_at)
        {
            Some(end) if end + LEASE < self.deadline => Err(CallError::Invalid(format!(
                "the E2B plan does not let a sandbox last {} s; ask for less (REMEDIATION_TIMEOUT_SECONDS), or raise the plan",
                lifetime.as_secs()
            ))),
            _ => Ok(()),
        }
    }

    /// For one that holds a credential: it ends within a minute of this worker.
    pub async fn leased(
        api: &Arc<Api>,
        template: &str,
        lifetime: Duration,
    ) -> Result<Self, CallError> {
        let remote = Self::new(
            api,
            api.create(template, LEASE, None).await?,
            Utc::now() + lifetime,
        );
        let (api, id) = (api.clone(), remote.id().to_owned());
        let renew = async move {
            loop {
                tokio::time::sleep(LEASE / 4).await;
                api.keep_for(&id, LEASE).await.ok();
            }
        };
        Ok(Self {
            _renewal: Some(AbortOnDropHandle::new(tokio::spawn(renew))),
            ..remote
        })
    }

    pub async fn find(api: &Arc<Api>, id: &str) -> Result<Option<Self>, CallError> {
        let found = api.find(id).await?;
        Ok(found
            .and_then(|sandbox| Some((sandbox.end_at? - GRACE, sandbox)))
            .map(|(deadline, sandbox)| Self::new(api, sandbox, deadline)))
    }

    fn new(api: &Arc<Api>, sandbox: Sandbox, deadline: DateTime<Utc>) -> Self {
        Self {
            api: api.clone(),
            sandbox,
            deadline,
            turn: Default::default(),
            _renewal: None,
        }
    }

    pub fn daemon(&self) -> Daemon<'_> {
        Daemon {
            api: &self.api,
            sandbox: &self.sandbox,
        }
    }

    async fn follow(
        &self,
        job: &Job<'_>,
        capture: &mut Capture,
    ) -> Result<Result<i32, Stopped>, CallError> {
        let mut input = "/dev/null".to_owned();
        if !matches!(job.input, Input::Bytes([])) {
            input = format!("/tmp/airlock-input-{}", uuid::Uuid::new_v4().simple());
            self.daemon().upload(&input, &job.input).await?;
        }
        // The daemon's stream stays open as long as any process holds the job's output.
        let wrapper = format!(
            r#"exec <"$2"; [ -c "$2" ] || rm "$2"; mkdir -p {WORKSPACE} && cd {WORKSPACE} || exit
            PATH=$PATH:$HOME/.local/bin /bin/sh -c "$1"; code=$?; {END_ALL}; exit $code"#
        );
        let mut process = self
            .daemon()
            .start(&wrapper, &[job.script, &input], &job.variables)
            .await?;
        loop {
            let taken = match process.next().await? {
                Event::Output(bytes) => capture.take(&bytes, true).await,
                Event::Errors(bytes) => capture.take(&bytes, false).await,
                Event::Ended(code) => {
                    return Ok(code.ok_or_else(|| Stopped::Limit("a signal killed it".into())));
                }
            };
            if let Err(stopped) = taken {
                return Ok(Err(stopped));
            }
        }
    }

    /// Waits until the daemon answers again, so that a brief outage does not cost the sandbox.
    /// E2B's edge answers an outage as it does a sandbox that is gone. Its API tells them apart.
    async fn await_daemon(&self) {
        let ask = || async {
            if let Ok(None) = self.api.find(self.id()).await {
                return Ok(());
            }
            self.end_all().await
        };
        let asking = retry(Pauses::of(Duration::from_secs(1)), ask, |_| Again::Soon);
        tokio::time::timeout(DAEMON_OUTAGE, asking).await.ok();
    }

    async fn end_all(&self) -> Result<(), CallError> {
        let mut process = self.daemon().start(END_ALL, &[], &[]).await?;
        while !matches!(process.next().await?, Event::Ended(_)) {}
        Ok(())
    }
}

#[async_trait]
impl Machine for Remote {
    fn id(&self) -> &str {
        &self.sandbox.id
    }

    async fn run(&self, job: Job<'_>, cancelled: &CancellationToken) -> Result<Ended, CallError> {
        let _turn = cancelled
            .run_until_cancelled(self.turn.lock())
            .await
            .ok_or(CallError::Cancelled)?;
        let timeout = job.timeout.min(
            (self.deadline - Utc::now())
                .to_std()
                .map_err(|_| lost("its lifetime is over"))?,
        );
        let mut capture = Capture::new(&job, self.api.settings.max_output_bytes).await?;
        let exit = tokio::select! {
            () = cancelled.cancelled() => Err(CallError::Cancelled),
            () = tokio::time::sleep(timeout) => Ok(Err(timed_out(timeout))),
            exit = self.follow(&job, &mut capture) => exit,
        };
        if matches!(exit, Err(CallError::Unavailable(_))) {
            cancelled.run_until_cancelled(self.await_daemon()).await;
        }
        // A sandbox in which something may still run is of no more use.
        if !matches!(exit, Ok(Ok(_)))
            && !matches!(
                tokio::time::timeout(GRACE, self.end_all()).await,
                Ok(Ok(()))
            )
        {
            self.destroy().await;
        }
        capture.end(exit?).await
    }

    async fn destroy(&self) {
        self.api.kill(self.id()).await;
    }
}
