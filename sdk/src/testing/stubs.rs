//! The answers that a test gives in place of the host's capabilities.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::MAX_ROWS;
use super::calls::{Answer, Reply};
use crate::action::Action;
use crate::bindings::airlock::query::query as wit;
use crate::{Error, Result, query};

/// A stub for this answers in place of each child. A fixture has each child's result, and none of
/// its calls.
pub const START_CHILD: &str = "workflow.start_child";

/// Answers a request, which it gets as JSON.
type Stub = Box<dyn FnMut(Value) -> Answer + Send>;

/// The stubs and durations of actions, by their IDs.
#[derive(Default)]
pub struct Stubs {
    answers: BTreeMap<String, Stub>,
    durations: BTreeMap<String, Duration>,
}

impl Stubs {
    /// Sets the stub of an action.
    pub fn set<Request: DeserializeOwned, Output: Serialize>(
        &mut self,
        action: &str,
        mut answer: impl FnMut(Request) -> Result<Output> + Send + 'static,
    ) {
        let stub = move |request: Value| {
            let reply = answer(serde_json::from_value(request)?)?;
            Ok(serde_json::to_value(reply)?.into())
        };
        self.answers.insert(action.to_owned(), Box::new(stub));
    }

    /// Sets the stub of queries, whose rows are then cut as the host would cut them.
    pub fn set_query(
        &mut self,
        mut answer: impl FnMut(&str, &Value) -> Result<Vec<Value>> + Send + 'static,
    ) {
        let stub = move |request: Value| {
            let request: wit::Request = serde_json::from_value(request)?;
            let parameters = serde_json::from_str(&request.parameters)?;
            let rows = answer(&request.cypher, &parameters)?;
            Ok(cut_rows(&rows, request.max_rows))
        };
        self.answers
            .insert(query::action::READ.id(), Box::new(stub));
    }

    pub fn set_duration(&mut self, action: &str, duration: Duration) {
        self.durations.insert(action.to_owned(), duration);
    }

    /// Answers a call, or gives None if its action has no stub.
    pub fn answer(&mut self, action: &str, request: &Value) -> Option<Answer> {
        let stub = self.answers.get_mut(action)?;
        Some(stub(request.clone()))
    }

    /// Tells how much virtual time a call of this action takes.
    pub fn duration(&self, action: &str) -> Duration {
        self.durations.get(action).copied().unwrap_or_default()
    }
}

/// Fails the test if it names an action that does not exist, as that stub would never be used.
pub fn assert_can_be_stubbed(action: &str) {
    let ids: Vec<String> = Action::all().map(|action| action.id()).collect();
    assert!(
        action == START_CHILD || ids.iter().any(|id| id == action),
        "there is no action `{action}`; the actions are {}",
        ids.join(", ")
    );
}

/// Gives the error of a call whose action has no stub.
pub fn no_stub(action: &str) -> Error {
    if action == query::action::READ.id() {
        return Error::Unavailable("the harness has no `on_query`".into());
    }
    Error::Unavailable(format!(
        "the harness has no answer for {action}; give one with `on`"
    ))
}

/// Makes a query's reply of as many rows as the query and the host allow.
fn cut_rows(rows: &[Value], max_rows: Option<u32>) -> Reply {
    let asked = max_rows.map_or(usize::MAX, |asked| asked as usize);
    let cap = asked.min(MAX_ROWS);
    let kept = wit::Rows {
        rows: rows.iter().take(cap).map(Value::to_string).collect(),
        truncated: rows.len() > cap,
    };
    let mut reply = Reply::from(json!(kept));
    if kept.truncated {
        let limit = if asked < MAX_ROWS {
            "max_rows"
        } else {
            "WORKFLOW_QUERY_MAX_ROWS"
        };
        let note = format!("the query's result was cut after {cap} rows by {limit} (row_limit)");
        reply.dropped.push(note);
    }
    reply
}
