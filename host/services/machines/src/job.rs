//! What a machine is asked to run, and how that ended.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use airlock_gateway::Gateway;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Secrets};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1800);

/// One script, with all that it is given.
pub struct Job<'a> {
    /// The script, for `sh`. Values belong in `variables`, where they stay text.
    pub script: &'a str,
    /// Its environment variables, as names and values.
    pub variables: Vec<(String, String)>,
    /// Its standard input.
    pub input: Input<'a>,
    /// A file that takes its standard output, which then is not in the tail.
    pub output: Option<OutputFile<'a>>,
    /// Its way out. Without one, an untrusted local machine has no network at all.
    pub gateway: Option<Arc<Gateway>>,
    /// How long it may run, if its machine lasts that long.
    pub timeout: Duration,
}

impl<'a> Job<'a> {
    /// Makes a job with no variables, input or gateway, which may run for half an hour.
    pub fn new(script: &'a str) -> Self {
        Self {
            script,
            variables: Vec::new(),
            input: Input::Bytes(&[]),
            output: None,
            gateway: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// Adds an environment variable.
    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }
}

/// What a job reads from its standard input.
pub enum Input<'a> {
    /// These bytes.
    Bytes(&'a [u8]),
    /// The contents of a file of the host's.
    File(&'a Path),
}

/// A file of the host's that takes a job's standard output.
#[derive(Debug, Clone, Copy)]
pub struct OutputFile<'a> {
    /// Where the file is created.
    pub path: &'a Path,
    /// The job is stopped if it writes more than this.
    pub max_bytes: u64,
}

/// How a job ended, and what it printed last.
#[derive(Debug)]
pub struct JobOutcome {
    /// How it ended.
    pub exit: Exit,
    /// The end of what it printed. It is not masked.
    pub tail: String,
}

impl JobOutcome {
    /// Turns the failure of one of the host's own jobs into an error that begins with `doing`.
    pub fn check(&self, doing: &str, secrets: &Secrets) -> Result<(), CallError> {
        let Some(failure) = self.failure() else {
            return Ok(());
        };
        let masked = secrets.mask(&self.tail);
        let said = last_bytes(masked.trim(), 1000);
        Err(CallError::Failed(format!(
            "{doing} failed, as {failure}: {said}"
        )))
    }

    /// Says why the job failed, or gives None if it succeeded.
    pub fn failure(&self) -> Option<String> {
        match &self.exit {
            Exit::Code(0) => None,
            Exit::Code(code) => Some(format!("it exited with {code}")),
            Exit::Stopped(Stopped::OutputTooLarge) => Some("its output was too large".into()),
            Exit::Stopped(Stopped::Limit(reason)) => Some(reason.clone()),
        }
    }
}

/// Whether a job ended by itself.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// It was ended before it could exit.
    Stopped(Stopped),
}

impl Exit {
    /// Makes the exit of a job that was stopped for `reason`.
    pub fn limit(reason: impl Into<String>) -> Self {
        Self::Stopped(Stopped::Limit(reason.into()))
    }

    /// Gives the exit code, if the job ended by itself.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(*code),
            Self::Stopped(_) => None,
        }
    }
}

/// Why a job was ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Stopped {
    /// Standard output did not fit the job's file.
    OutputTooLarge,
    /// It passed another limit, or was killed. The text says which.
    Limit(String),
}

/// Makes the exit of a job that ran into its timeout.
pub fn timed_out(timeout: Duration) -> Exit {
    let seconds = timeout.as_secs_f64().round();
    Exit::limit(format!("it timed out after {seconds} s"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure_of(exit: Exit) -> Option<String> {
        let tail = String::new();
        JobOutcome { exit, tail }.failure()
    }

    #[test]
    fn a_job_that_exits_with_zero_has_not_failed() {
        assert_eq!(failure_of(Exit::Code(0)), None);
    }

    #[test]
    fn any_other_exit_is_explained() {
        let cases = [
            (Exit::Code(3), "it exited with 3"),
            (
                Exit::Stopped(Stopped::OutputTooLarge),
                "its output was too large",
            ),
            (
                timed_out(Duration::from_millis(1999)),
                "it timed out after 2 s",
            ),
        ];
        for (exit, expected) in cases {
            assert_eq!(failure_of(exit).as_deref(), Some(expected));
        }
    }
}
