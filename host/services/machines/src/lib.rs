//! Isolated places to run commands. A backend makes machines, and a machine runs jobs.

mod capture;
pub mod local;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use airlock_gateway::Gateway;
use airlock_types::CallError;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

pub use capture::{Capture, Tail, timed_out};

/// Both last as long as their machine. Jobs start in the second.
pub const HOME: &str = "/home/user";
pub const WORKSPACE: &str = "/home/user/workspace";

#[async_trait]
pub trait Backend: Send + Sync {
    /// The machine is destroyed after `lifetime`, if nobody has done so by then.
    async fn create(
        &self,
        purpose: Purpose,
        lifetime: Duration,
    ) -> Result<Arc<dyn Machine>, CallError>;

    /// [`lost`] if it is gone.
    async fn find(&self, id: &str) -> Result<Arc<dyn Machine>, CallError>;

    /// Whether its machines can be reached only from this process, and so can have a gateway.
    fn is_local(&self) -> bool;

    async fn diagnose(&self) -> Result<String, String>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For plugins and agents.
    Untrusted,
    /// Runs only what the host wrote, so it may be given a credential and has the whole network.
    Trusted,
}

#[async_trait]
pub trait Machine: Send + Sync {
    fn id(&self) -> &str;

    /// Every process that the job started has ended when this returns, even with `Cancelled`.
    async fn run(&self, job: Job<'_>, cancelled: &CancellationToken) -> Result<Ended, CallError>;

    async fn destroy(&self);
}

pub struct Job<'a> {
    /// For `sh`. Values belong in `variables`, where they stay text.
    pub script: &'a str,
    pub variables: Vec<(String, String)>,
    pub input: Input<'a>,
    /// Takes standard output, up to this many bytes, which then is not in the tail.
    pub output: Option<(&'a Path, u64)>,
    /// Without one, an untrusted local machine has no network at all.
    pub gateway: Option<Arc<Gateway>>,
    pub timeout: Duration,
}

pub enum Input<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
}

impl<'a> Job<'a> {
    pub fn new(script: &'a str) -> Self {
        let timeout = Duration::from_secs(1800);
        Self {
            script,
            variables: Vec::new(),
            input: Input::Bytes(&[]),
            output: None,
            gateway: None,
            timeout,
        }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }
}

#[derive(Debug)]
pub struct Ended {
    pub exit: Result<i32, Stopped>,
    /// The end of what it printed. It is not masked.
    pub tail: String,
}

/// Why the host ended a job.
#[derive(Debug, PartialEq, Eq)]
pub enum Stopped {
    /// Standard output did not fit the job's file.
    OutputTooLarge,
    Limit(String),
}

impl Ended {
    /// None if it succeeded.
    pub fn failure(&self) -> Option<String> {
        match &self.exit {
            Ok(0) => None,
            Ok(code) => Some(format!("it exited with {code}")),
            Err(Stopped::OutputTooLarge) => Some("its output was too large".into()),
            Err(Stopped::Limit(reason)) => Some(reason.clone()),
        }
    }
}

/// Runs a job whose standard output is wanted whole.
pub async fn read_output(
    machine: &dyn Machine,
    job: Job<'_>,
    max_bytes: u64,
    cancelled: &CancellationToken,
) -> Result<(Ended, Vec<u8>), CallError> {
    let file = tempfile::NamedTempFile::new().map_err(unavailable)?;
    let ended = machine
        .run(
            Job {
                output: Some((file.path(), max_bytes)),
                ..job
            },
            cancelled,
        )
        .await?;
    Ok((ended, tokio::fs::read(&file).await.map_err(unavailable)?))
}

pub fn lost(cause: &str) -> CallError {
    CallError::Unavailable(format!("{LOST}{cause}"))
}

/// Tells whether an error was made by [`lost`], and is no outage that will pass.
pub fn is_lost(error: &CallError) -> bool {
    matches!(error, CallError::Unavailable(reason) if reason.starts_with(LOST))
}

const LOST: &str = "sandbox lost: ";

pub fn unavailable(error: impl std::fmt::Display) -> CallError {
    CallError::Unavailable(format!("the sandbox failed: {error:#}"))
}
