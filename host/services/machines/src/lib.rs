//! Isolated places to run commands. A [`Backend`] makes machines, and a [`Machine`] runs jobs.

mod capture;
mod job;
pub mod local;

use std::sync::Arc;
use std::time::Duration;

use airlock_types::CallError;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

pub use capture::{Capture, Tail};
pub use job::{Exit, Input, Job, JobOutcome, OutputFile, Stopped, timed_out};

/// The home of a machine's user. Its files last as long as the machine.
pub const HOME: &str = "/home/user";
/// The folder in which each job starts.
pub const WORKSPACE: &str = "/home/user/workspace";

/// How the error for a machine that no longer exists begins.
const LOST: &str = "sandbox lost: ";

/// A source of machines, such as bubblewrap on this computer, or E2B.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Makes a machine. It is destroyed after `lifetime`, if nobody has done so by then.
    async fn create(
        &self,
        purpose: Purpose,
        lifetime: Duration,
    ) -> Result<Arc<dyn Machine>, CallError>;

    /// Finds a machine by its [`Machine::id`]. The error is [`lost`] if it is gone.
    async fn find(&self, id: &str) -> Result<Arc<dyn Machine>, CallError>;

    /// Tells whether its machines can be reached only from this process, and so can have a gateway.
    fn is_local(&self) -> bool;

    /// Checks that it can make machines, and describes it or its trouble for `airlock doctor`.
    async fn diagnose(&self) -> Result<String, String>;
}

/// Whose commands a machine will run, which decides what it may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It runs what plugins and agents wrote.
    Untrusted,
    /// It runs only what the host wrote, so it may be given a credential and has the whole network.
    Trusted,
}

/// One sandbox. Its files last from job to job, and its processes do not.
#[async_trait]
pub trait Machine: Send + Sync {
    /// Gives the name by which [`Backend::find`] knows it.
    fn id(&self) -> &str;

    /// Runs a job to its end. Every process that the job started has ended when this returns, even
    /// with `Cancelled`.
    async fn run(
        &self,
        job: Job<'_>,
        cancelled: &CancellationToken,
    ) -> Result<JobOutcome, CallError>;

    /// Ends its jobs and removes its files.
    async fn destroy(&self);
}

/// What [`read_output`] gives.
#[derive(Debug)]
pub struct JobOutput {
    /// How the job ended.
    pub outcome: JobOutcome,
    /// What it wrote to standard output.
    pub bytes: Vec<u8>,
}

/// Runs a job whose standard output is wanted whole. The job is stopped beyond `max_bytes`.
pub async fn read_output(
    machine: &dyn Machine,
    job: Job<'_>,
    max_bytes: u64,
    cancelled: &CancellationToken,
) -> Result<JobOutput, CallError> {
    let file = tempfile::NamedTempFile::new().map_err(unavailable)?;
    let output = OutputFile {
        path: file.path(),
        max_bytes,
    };
    let job = Job {
        output: Some(output),
        ..job
    };
    let outcome = machine.run(job, cancelled).await?;
    let bytes = tokio::fs::read(&file).await.map_err(unavailable)?;
    Ok(JobOutput { outcome, bytes })
}

/// Makes the error for a machine that no longer exists.
pub fn lost(cause: &str) -> CallError {
    CallError::Unavailable(format!("{LOST}{cause}"))
}

/// Tells whether an error was made by [`lost`], and is no outage that will pass.
pub fn is_lost(error: &CallError) -> bool {
    matches!(error, CallError::Unavailable(reason) if reason.starts_with(LOST))
}

/// Makes the error for a fault of a machine, or of the host in running it.
pub fn unavailable(error: impl std::fmt::Display) -> CallError {
    CallError::Unavailable(format!("the sandbox failed: {error:#}"))
}
