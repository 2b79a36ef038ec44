//! A real run, as `airlock plugin replay --export` wrote it.

use std::collections::{BTreeMap, VecDeque};

use airlock_types::{CallError, Repositories};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::stubs::Stubs;
use crate::{Error, Result, query, sandbox};

#[derive(Deserialize)]
pub struct Fixture {
    pub parameters: Value,
    pub rows: Vec<Value>,
    pub settings: BTreeMap<String, String>,
    #[serde(flatten)]
    pub launch: RecordedLaunch,
    pub calls: Vec<RecordedCall>,
}

/// What the run started with. It may have been a child or a continuation.
#[derive(Clone, Deserialize)]
pub struct RecordedLaunch {
    pub phase: String,
    pub repositories: Repositories,
    pub state: Option<Value>,
}

#[derive(Deserialize)]
pub struct RecordedCall {
    action: String,
    /// None if the run never collected the call.
    result: Option<Result<Value, CallError>>,
    #[serde(default)]
    handles: Vec<u32>,
}

impl Fixture {
    /// Reads the text of an exported file.
    pub fn parse(text: &str) -> Self {
        let json = text.trim_start_matches('\u{feff}');
        serde_json::from_str(json).expect("the fixture is what `plugin replay --export` wrote")
    }
}

impl Stubs {
    /// Answers the calls of each action with its recorded answers, in their order.
    pub fn replay(&mut self, calls: Vec<RecordedCall>) {
        let mut by_action = BTreeMap::<String, VecDeque<RecordedCall>>::new();
        for call in calls {
            let of_its_action = by_action.entry(call.action.clone()).or_default();
            of_its_action.push_back(call);
        }
        for (action, calls) in by_action {
            self.replay_action(&action, calls);
        }
    }

    fn replay_action(&mut self, action: &str, mut calls: VecDeque<RecordedCall>) {
        let exhausted = Error::Unavailable(format!("the fixture has no more calls of {action}"));
        let mut next_answer = move || match calls.pop_front() {
            Some(call) => call.into_answer(),
            None => Err(exhausted.clone()),
        };
        if action == query::action::READ.id() {
            self.set_query(move |_, _| {
                let mut reply = next_answer()?;
                Ok(serde_json::from_value(reply["rows"].take())?)
            });
        } else {
            self.set(action, move |_: Value| next_answer());
        }
    }
}

impl RecordedCall {
    /// Gives the answer as the plugin saw it. History keeps a handle beside the value, and bytes
    /// as base64.
    fn into_answer(self) -> Result<Value> {
        let value = match self.result {
            Some(Ok(value)) => value,
            Some(Err(error)) => return Err(sdk_error(error)),
            None => return Err(Error::Cancelled),
        };
        if self.action == sandbox::action::READ_FILE.id() {
            let base64 = value.as_str().unwrap_or_default();
            let bytes = BASE64_STANDARD.decode(base64).map_err(Error::failed)?;
            return Ok(json!(bytes));
        }
        let Some(handle) = self.handles.first() else {
            return Ok(value);
        };
        if self.action == sandbox::action::PATCH.id() {
            return Ok(json!({ "handle": handle, "bytes": value[0], "preview": value[1] }));
        }
        Ok(json!(handle))
    }
}

fn sdk_error(error: CallError) -> Error {
    match error {
        CallError::Denied(reason) => Error::Denied(reason),
        CallError::Invalid(reason) => Error::Invalid(reason),
        CallError::NotFound(reason) => Error::NotFound(reason),
        CallError::Unavailable(reason) => Error::Unavailable(reason),
        CallError::TimedOut(reason) => Error::TimedOut(reason),
        CallError::Cancelled => Error::Cancelled,
        CallError::Failed(reason) => Error::Failed(reason),
    }
}
