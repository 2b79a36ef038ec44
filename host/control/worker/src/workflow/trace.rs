//! What a guest did, written down during a replay for a person to read, and to hold new code against.

use std::sync::Arc;

use airlock_engine::{CallId, Launch, Operation};
use airlock_types::CallError;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Step {
    Log { level: String, message: String },
    Call(TracedCall),
}

#[derive(Debug, Clone, Serialize)]
pub struct TracedCall {
    #[serde(skip)]
    id: Option<CallId>,
    pub phase: String,
    pub action: String,
    pub arguments: Value,
    /// None if the guest never collected it.
    pub result: Option<Result<Value, CallError>>,
    pub handles: Vec<u32>,
}

#[derive(Clone, Default)]
pub struct Trace {
    steps: Arc<Mutex<Vec<Step>>>,
    /// The calls of the code that the history came from, if this is other code.
    expected: Option<Arc<[TracedCall]>>,
}

impl TracedCall {
    /// The action that stands for a guest's return.
    pub const END: &str = "return";

    fn is_like(&self, other: &Self) -> bool {
        (&self.action, &self.arguments) == (&other.action, &other.arguments)
    }
}

pub(super) fn launch_arguments(
    Launch {
        parameters,
        rows,
        state,
        phase,
        repositories,
        handles,
        ..
    }: &Launch,
) -> Value {
    json!({ "parameters": parameters, "rows": rows, "state": state, "phase": phase, "repositories": repositories, "handles": handles })
}

impl Trace {
    pub fn against(original: &Self) -> Self {
        Self {
            steps: Arc::default(),
            expected: Some(original.calls().into()),
        }
    }

    pub fn steps(&self) -> Vec<Step> {
        self.steps.lock().clone()
    }

    pub fn calls(&self) -> Vec<TracedCall> {
        self.steps
            .lock()
            .iter()
            .filter_map(Step::call)
            .cloned()
            .collect()
    }

    /// The position of the first call that is not the one expected.
    pub fn difference(&self) -> Option<usize> {
        let (expected, steps) = (self.expected.as_ref()?, self.steps.lock());
        steps
            .iter()
            .filter_map(Step::call)
            .enumerate()
            .position(|(position, call)| {
                expected
                    .get(position)
                    .is_none_or(|other| !call.is_like(other))
            })
    }

    pub(super) fn log(&self, level: &str, message: &str) {
        self.steps.lock().push(Step::Log {
            level: level.into(),
            message: message.into(),
        });
    }

    pub(super) fn call(&self, id: Option<CallId>, phase: &str, action: &str, arguments: Value) {
        let call = TracedCall {
            id,
            phase: phase.into(),
            action: action.into(),
            arguments,
            result: None,
            handles: Vec::new(),
        };
        self.steps.lock().push(Step::Call(call));
    }

    pub(super) fn start(&self, id: CallId, phase: &str, operation: &Operation) {
        let (action, arguments) = match operation {
            Operation::Timer(duration) => (
                "workflow.sleep".into(),
                json!({ "seconds": duration.as_secs_f64() }),
            ),
            Operation::Call(request) => (request.action.id(), request.arguments.clone()),
            Operation::Child(launch) => ("workflow.start_child".into(), launch_arguments(launch)),
            Operation::Acquire { name, permits } => (
                "workflow.acquire".into(),
                json!({ "name": name, "permits": permits }),
            ),
        };
        self.call(Some(id), phase, &action, arguments);
    }

    pub(super) fn finish(&self, id: CallId, result: Result<Value, CallError>, handles: &[u32]) {
        let mut steps = self.steps.lock();
        if let Some(Step::Call(call)) = steps
            .iter_mut()
            .rfind(|step| step.call().is_some_and(|call| call.id == Some(id)))
        {
            (call.result, call.handles) = (Some(result), handles.to_vec());
        }
    }
}

impl Step {
    fn call(&self) -> Option<&TracedCall> {
        if let Self::Call(call) = self {
            Some(call)
        } else {
            None
        }
    }
}
