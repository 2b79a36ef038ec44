//! One sandbox on E2B.

use std::sync::Arc;
use std::time::Duration;

use airlock_machines::{
    Capture, Exit, Input, Job, JobOutcome, Machine, WORKSPACE, lost, timed_out,
};
use airlock_retry::{Again, Pauses, retry};
use airlock_types::CallError;
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, Network, Sandbox};
use crate::daemon::{Daemon, Event};

/// How long a sandbox lasts once nobody looks after it.
const LEASE: Duration = Duration::from_secs(60);
/// E2B keeps a sandbox this much longer than its lifetime, so that a job which runs into that can
/// say so.
const GRACE: Duration = Duration::from_secs(5);

/// How long its daemon may be out of reach before the sandbox is given up.
const DAEMON_OUTAGE: Duration = Duration::from_secs(60);

/// Ends every other process of the sandbox's user.
const END_ALL: &str = "kill -9 -1 2>/dev/null";

pub struct E2bMachine {
    pub api: Arc<Api>,
    pub sandbox: Sandbox,
    deadline: DateTime<Utc>,
    /// A job ends by killing all that runs, so there is one at a time.
    turn: Mutex<()>,
    /// The task that renews its lease, if it has one.
    _renewal: Option<AbortOnDropHandle<()>>,
}

impl E2bMachine {
    /// Makes a machine that lasts for `lifetime` and reaches only the allowed hosts. It is for a
    /// run, which may move to another worker.
    pub async fn lasting(
        api: &Arc<Api>,
        template: &str,
        lifetime: Duration,
    ) -> Result<Self, CallError> {
        let hosts = api.settings.hosts();
        // It starts on a lease too, in case E2B's answer is lost.
        let sandbox = api.create(template, LEASE, Network::Only(&hosts)).await?;
        let machine = Self::new(api, sandbox, Utc::now() + lifetime);
        if let Err(error) = machine.extend(lifetime).await {
            machine.destroy().await;
            return Err(error);
        }
        Ok(machine)
    }

    /// Makes a machine that reaches the whole internet and ends within a minute of this worker. It
    /// is for work that holds a credential.
    pub async fn leased(
        api: &Arc<Api>,
        template: &str,
        lifetime: Duration,
    ) -> Result<Self, CallError> {
        let sandbox = api.create(template, LEASE, Network::Everything).await?;
        let renewal = tokio::spawn(renew_lease(api.clone(), sandbox.id.clone()));
        Ok(Self {
            _renewal: Some(AbortOnDropHandle::new(renewal)),
            ..Self::new(api, sandbox, Utc::now() + lifetime)
        })
    }

    /// Finds a lasting machine, which another worker may have made.
    pub async fn find(api: &Arc<Api>, id: &str) -> Result<Option<Self>, CallError> {
        if let Some(sandbox) = api.find(id).await?
            && let Some(end) = sandbox.end_at
        {
            return Ok(Some(Self::new(api, sandbox, end - GRACE)));
        }
        Ok(None)
    }

    fn new(api: &Arc<Api>, sandbox: Sandbox, deadline: DateTime<Utc>) -> Self {
        Self {
            api: api.clone(),
            sandbox,
            deadline,
            turn: Mutex::default(),
            _renewal: None,
        }
    }

    pub fn daemon(&self) -> Daemon<'_> {
        Daemon {
            api: &self.api,
            sandbox: &self.sandbox,
        }
    }

    /// Asks E2B for the whole lifetime, and checks that it was granted. E2B cuts a lifetime down to
    /// the plan's limit, and does not say so.
    async fn extend(&self, lifetime: Duration) -> Result<(), CallError> {
        self.api.keep_for(self.id(), lifetime + GRACE).await?;
        let sandbox = self.api.find(self.id()).await?;
        let end = sandbox.and_then(|sandbox| sandbox.end_at);
        if end.is_some_and(|end| end + LEASE < self.deadline) {
            return Err(CallError::Invalid(format!(
                "the E2B plan does not let a sandbox last {} s; ask for less \
                 (REMEDIATION_TIMEOUT_SECONDS), or raise the plan",
                lifetime.as_secs()
            )));
        }
        Ok(())
    }

    /// Puts a job's input into a file in the sandbox, and gives that file's path.
    async fn upload_input(&self, input: &Input<'_>) -> Result<String, CallError> {
        if matches!(input, Input::Bytes([])) {
            return Ok("/dev/null".to_owned());
        }
        let path = format!("/tmp/airlock-input-{}", uuid::Uuid::new_v4().simple());
        self.daemon().upload(&path, input).await?;
        Ok(path)
    }

    /// Starts a job and collects its output until it exits or prints too much.
    async fn follow(&self, job: &Job<'_>, capture: &mut Capture) -> Result<Exit, CallError> {
        let input = self.upload_input(&job.input).await?;
        // `$1` is the script and `$2` its input. What the script leaves running is ended, since the
        // daemon's stream stays open as long as any process holds the job's output.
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
                Event::Output(bytes) => capture.take_output(&bytes).await,
                Event::Errors(bytes) => capture.take_errors(&bytes),
                Event::Exit(exit) => return Ok(exit),
            };
            if let Err(stopped) = taken {
                return Ok(Exit::Stopped(stopped));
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

    /// Ends whatever an interrupted job left running. If that fails the sandbox is destroyed, as
    /// one in which something may still run is of no more use.
    async fn clean_up(&self) {
        let ended = tokio::time::timeout(GRACE, self.end_all()).await;
        let is_clean = ended.is_ok_and(|ended| ended.is_ok());
        if !is_clean {
            self.destroy().await;
        }
    }

    async fn end_all(&self) -> Result<(), CallError> {
        let mut process = self.daemon().start(END_ALL, &[], &[]).await?;
        loop {
            if let Event::Exit(_) = process.next().await? {
                return Ok(());
            }
        }
    }
}

async fn renew_lease(api: Arc<Api>, id: String) {
    loop {
        tokio::time::sleep(LEASE / 4).await;
        api.keep_for(&id, LEASE).await.ok();
    }
}

#[async_trait]
impl Machine for E2bMachine {
    fn id(&self) -> &str {
        &self.sandbox.id
    }

    async fn run(
        &self,
        job: Job<'_>,
        cancelled: &CancellationToken,
    ) -> Result<JobOutcome, CallError> {
        let _turn = cancelled
            .run_until_cancelled(self.turn.lock())
            .await
            .ok_or(CallError::Cancelled)?;
        let lifetime_left = (self.deadline - Utc::now())
            .to_std()
            .map_err(|_| lost("its lifetime is over"))?;
        let timeout = job.timeout.min(lifetime_left);
        let mut capture = Capture::new(&job, self.api.settings.max_output_bytes).await?;
        let exit = tokio::select! {
            () = cancelled.cancelled() => Err(CallError::Cancelled),
            () = tokio::time::sleep(timeout) => Ok(timed_out(timeout)),
            exit = self.follow(&job, &mut capture) => exit,
        };
        if matches!(exit, Err(CallError::Unavailable(_))) {
            cancelled.run_until_cancelled(self.await_daemon()).await;
        }
        let ended_by_itself = matches!(exit, Ok(Exit::Code(_)));
        if !ended_by_itself {
            self.clean_up().await;
        }
        capture.end(exit?).await
    }

    async fn destroy(&self) {
        self.api.kill(self.id()).await;
    }
}

#[cfg(test)]
mod tests;
