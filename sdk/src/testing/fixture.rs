//! A real run, as `airlock plugin replay --export` wrote it, turned into the harness's script.

use std::collections::BTreeMap;

use airlock_types::{CallError, Repositories};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Harness;
use crate::{Error, Result};

#[derive(Deserialize)]
struct Fixture {
    parameters: Value,
    rows: Value,
    settings: BTreeMap<String, String>,
    #[serde(flatten)]
    launch: Launch,
    calls: Vec<Call>,
}

/// What a child or a continuation starts with.
#[derive(Deserialize)]
pub(super) struct Launch {
    pub phase: String,
    pub repositories: Repositories,
    pub state: Option<Value>,
}

#[derive(Deserialize)]
struct Call {
    action: String,
    result: Option<std::result::Result<Value, CallError>>,
    #[serde(default)]
    handles: Vec<u32>,
}

impl Call {
    /// History keeps a handle beside the value, and bytes as base64.
    fn answer(self) -> Result<Value> {
        let value =
            self.result
                .unwrap_or(Err(CallError::Cancelled))
                .map_err(|error| match error {
                    CallError::Denied(reason) => Error::Denied(reason),
                    CallError::Invalid(reason) => Error::Invalid(reason),
                    CallError::NotFound(reason) => Error::NotFound(reason),
                    CallError::Unavailable(reason) => Error::Unavailable(reason),
                    CallError::TimedOut(reason) => Error::TimedOut(reason),
                    CallError::Cancelled => Error::Cancelled,
                    CallError::Failed(reason) => Error::Failed(reason),
                })?;
        Ok(match (self.action.as_str(), self.handles.first()) {
            ("sandbox.patch", Some(handle)) => {
                json!({ "handle": handle, "bytes": value[0], "preview": value[1] })
            }
            ("sandbox.read_file", _) => {
                let bytes = base64::Engine::decode(
                    &base64::prelude::BASE64_STANDARD,
                    value.as_str().unwrap_or_default(),
                );
                json!(bytes.map_err(Error::failed)?)
            }
            (_, Some(handle)) => json!(handle),
            (_, None) => value,
        })
    }
}

impl Harness {
    /// Takes the input of a real run, and gives the calls of each action the results that they had, in
    /// their order. `fixture` is the file from `airlock plugin replay RUN --export FILE`.
    ///
    /// # Panics
    /// If it is not such a file.
    pub fn fixture(mut self, fixture: &str) -> Self {
        let Fixture {
            parameters,
            rows,
            settings,
            launch,
            calls,
        } = serde_json::from_str(fixture.trim_start_matches('\u{feff}'))
            .expect("the fixture is what `plugin replay --export` wrote");
        (self.parameters, self.rows, self.settings, self.launch) =
            (parameters, rows, settings, Some(launch));
        let mut by_action = BTreeMap::<String, Vec<Call>>::new();
        calls
            .into_iter()
            .for_each(|call| by_action.entry(call.action.clone()).or_default().push(call));
        for (action, calls) in by_action {
            let (mut calls, exhausted) = (
                calls.into_iter(),
                Error::Unavailable(format!("the fixture has no more calls of {action}")),
            );
            let mut next = move || {
                calls
                    .next()
                    .map_or_else(|| Err(exhausted.clone()), Call::answer)
            };
            self = match action.as_str() {
                "query.read" => {
                    self.on_query(move |_, _| Ok(serde_json::from_value(next()?["rows"].take())?))
                }
                _ => self.on(&action, move |_: Value| next()),
            };
        }
        self
    }
}
