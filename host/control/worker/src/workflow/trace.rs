//! What a guest did, written down during a replay for a person to read, and to hold new code
//! against.

use std::sync::Arc;

use airlock_engine::{CallEnd, CallId, Launch, Operation};
use airlock_types::CallError;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

/// One line of a trace.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Step {
    Log { level: String, message: String },
    Call(TracedCall),
}

/// The value of a call's reply, or its error.
pub type TracedResult = Result<Value, CallError>;

/// Something that a guest asked of the host, or its return.
#[derive(Debug, Clone, Serialize)]
pub struct TracedCall {
    /// None for a request that is answered at once, and never collected.
    #[serde(skip)]
    id: Option<CallId>,
    pub phase: String,
    pub action: String,
    pub arguments: Value,
    /// None if the guest never collected it.
    pub result: Option<TracedResult>,
    /// The numbers of the handles that it made.
    pub handles: Vec<u32>,
}

/// The steps of one replay. Its clones share them.
#[derive(Clone, Default)]
pub struct Trace {
    steps: Arc<Mutex<Vec<Step>>>,
    /// The calls of the code that the history came from, if this is other code.
    expected: Option<Arc<[TracedCall]>>,
}

impl TracedCall {
    /// The action that stands for a guest's return.
    pub const END: &str = "return";

    fn new(phase: &str, action: &str, arguments: Value) -> Self {
        Self {
            id: None,
            phase: phase.into(),
            action: action.into(),
            arguments,
            result: None,
            handles: Vec::new(),
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.action == other.action && self.arguments == other.arguments
    }
}

pub(super) fn launch_arguments(launch: &Launch) -> Value {
    json!({
        "parameters": launch.parameters,
        "rows": launch.rows,
        "state": launch.state,
        "phase": launch.phase,
        "repositories": launch.repositories,
        "handles": launch.handles,
    })
}

impl Trace {
    /// Makes an empty trace that is to be held against `original`.
    pub fn against(original: &Self) -> Self {
        Self {
            steps: Arc::default(),
            expected: Some(original.calls().into()),
        }
    }

    /// Gives the calls and the log lines so far, in order.
    pub fn steps(&self) -> Vec<Step> {
        self.steps.lock().clone()
    }

    /// Gives the calls so far, in order.
    pub fn calls(&self) -> Vec<TracedCall> {
        self.steps
            .lock()
            .iter()
            .filter_map(Step::call)
            .cloned()
            .collect()
    }

    /// Gives the position of the first call that is not the one expected.
    pub fn difference(&self) -> Option<usize> {
        let mut expected = self.expected.as_ref()?.iter();
        let steps = self.steps.lock();
        let mut calls = steps.iter().filter_map(Step::call);
        calls.position(|call| expected.next().is_none_or(|other| !call.is_like(other)))
    }

    pub(super) fn log(&self, level: &str, message: &str) {
        self.steps.lock().push(Step::Log {
            level: level.into(),
            message: message.into(),
        });
    }

    /// Writes down a request that is answered at once.
    pub(super) fn call(&self, phase: &str, action: &str, arguments: Value) {
        self.steps
            .lock()
            .push(Step::Call(TracedCall::new(phase, action, arguments)));
    }

    /// Writes down the start of a call that is collected later.
    pub(super) fn start(&self, id: CallId, phase: &str, operation: &Operation) {
        let mut call = match operation {
            Operation::Timer(duration) => {
                let arguments = json!({ "seconds": duration.as_secs_f64() });
                TracedCall::new(phase, "workflow.sleep", arguments)
            }
            Operation::Call(request) => {
                TracedCall::new(phase, &request.action.id(), request.arguments.clone())
            }
            Operation::Child(launch) => {
                TracedCall::new(phase, "workflow.start_child", launch_arguments(launch))
            }
            Operation::Acquire { name, permits } => {
                let arguments = json!({ "name": name, "permits": permits });
                TracedCall::new(phase, "workflow.acquire", arguments)
            }
        };
        call.id = Some(id);
        self.steps.lock().push(Step::Call(call));
    }

    /// Adds to a call how it ended.
    pub(super) fn finish(&self, id: CallId, end: &CallEnd) {
        let mut steps = self.steps.lock();
        let started = steps.iter_mut().rev().find_map(|step| match step {
            Step::Call(call) if call.id == Some(id) => Some(call),
            _ => None,
        });
        let Some(call) = started else { return };
        match end {
            CallEnd::Finished(finished) => {
                call.result = Some(Ok(finished.value.clone()));
                call.handles.clone_from(&finished.handles);
            }
            CallEnd::Failed(error) => call.result = Some(Err(error.clone())),
        }
    }
}

impl Step {
    fn call(&self) -> Option<&TracedCall> {
        match self {
            Self::Call(call) => Some(call),
            Self::Log { .. } => None,
        }
    }
}
