use std::time::Duration;

use airlock_policy::{Action, Target};
use airlock_types::{CallError, LogLevel};
use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Value, json};

pub type CallId = u32;

/// What makes a guest's requests durable. Every answer must be the same on replay.
#[async_trait]
pub trait Driver: Send + Sync {
    /// The run's own time, since the Unix epoch.
    fn now(&self) -> Duration;

    /// How often the guest has had to wait. Each new step gets new fuel.
    fn step(&self) -> u64;

    fn is_replaying(&self) -> bool;

    /// The size that the guest's memory has grown to.
    fn note_memory(&self, bytes: usize);

    async fn start(&self, operation: Operation) -> Result<CallId, Stop>;

    async fn wait_any(&self, calls: &[CallId]) -> Result<usize, Stop>;

    /// Waits for a call and collects it.
    async fn finish(&self, call: CallId, kind: Kind) -> Result<Result<Finished, CallError>, Stop>;

    fn cancel(&self, call: CallId) -> Result<(), Stop>;

    async fn discard(&self, call: CallId) -> Result<(), Stop>;

    async fn release(&self, permit: CallId) -> Result<(), Stop>;

    async fn release_handle(&self, number: u32) -> Result<(), Stop>;

    async fn enter_phase(&self, name: String) -> Result<Result<(), CallError>, Stop>;

    /// Gives the refusal, or else [`Stop::Continued`].
    async fn continue_as_new(&self, launch: Launch) -> Result<CallError, Stop>;

    fn continue_suggested(&self) -> bool;

    fn cancel_requested(&self) -> bool;

    fn begin_cleanup(&self);

    fn report(&self, report: Report);
    fn retry_only(&self, rows: Vec<u32>);
}

pub enum Operation {
    Timer(Duration),
    Call(CallRequest),
    Child(Launch),
    Acquire { name: String, permits: u32 },
}

/// Which `finish-x` may collect a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Timer,
    Child,
    Acquire,
    /// A call of the capability with this name.
    Capability(&'static str),
}

pub struct CallRequest {
    pub action: &'static Action,
    /// The version of the interface that the guest called.
    pub version: &'static str,
    /// Everything that the call acts on must be listed here, or come from a handle.
    pub targets: Vec<Target>,
    /// The guest's handles that the call uses, each with the kind that it must be.
    pub handles: Vec<(u32, &'static str)>,
    /// What the audit record shows for a call that has no targets.
    pub subject: String,
    pub arguments: Value,
    /// How the SDK spells the grant, if a denial cannot work that out from the action's name.
    pub sdk_grant: Option<String>,
}

impl CallRequest {
    /// Makes a request through version 1.0.0 of its interface, with no targets and no handles.
    pub fn new(action: &'static Action, subject: &str, arguments: &impl Serialize) -> Self {
        Self {
            action,
            version: "1.0.0",
            targets: Vec::new(),
            handles: Vec::new(),
            subject: subject.to_owned(),
            arguments: json!(arguments),
            sdk_grant: None,
        }
    }

    /// Says that the guest called a later version of the interface.
    #[must_use]
    pub fn in_version(self, version: &'static str) -> Self {
        Self { version, ..self }
    }

    #[must_use]
    pub fn granted_by(self, sdk_grant: impl Into<String>) -> Self {
        Self {
            sdk_grant: Some(sdk_grant.into()),
            ..self
        }
    }

    #[must_use]
    pub fn on(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    #[must_use]
    pub fn using(mut self, handle: u32, kind: &'static str) -> Self {
        self.handles.push((handle, kind));
        self
    }
}

pub struct Launch {
    /// Of its JSON.
    pub bytes: usize,
    pub parameters: Value,
    pub rows: Vec<Value>,
    pub state: Value,
    pub phase: Option<String>,
    pub repositories: Option<Vec<String>>,
    pub handles: Vec<u32>,
}

#[derive(Default)]
pub struct Finished {
    pub value: Value,
    /// The guest's numbers for the handles that the call made.
    pub handles: Vec<u32>,
}

pub enum Report {
    Log {
        level: LogLevel,
        message: String,
    },
    Progress {
        done: u64,
        total: Option<u64>,
        message: String,
    },
}

/// Why a guest did not get to return, and whose doing that is.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// The guest trapped, broke the contract or passed a limit. It does so again on replay.
    #[error("{0}")]
    Breach(String),
    /// The guest took too long by the clock. Unlike a breach, this may not recur on replay.
    #[error("{0}")]
    Overrun(String),
    /// The host's own trouble. The step is tried again.
    #[error("{0:#}")]
    Fault(#[from] anyhow::Error),
    #[error("the run continues as new")]
    Continued,
    #[error("the time for cleaning up is over")]
    CleanupOver,
}
