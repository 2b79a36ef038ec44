//! What is recorded in history, and so has to stay readable.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use airlock_definition::Definition;
use airlock_policy::actor;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_common::protos::temporal::api::common::v1::{Memo, Payload};

use crate::payloads::json_payload;

/// The workflow type of a definition's run, which operators already filter by. A plugin's run has
/// the plugin's name as its type.
pub const DEFINITION_WORKFLOW: &str = "seizu_configured_workflow";

pub const POLL_WORKFLOW: &str = "airlock.watch_poll";

/// A step must fit while other guests compete for the cores, and a dead worker's step waits this long.
pub const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(14);

const ROOT_MEMO: &str = "airlock_root";
pub const WITH_ERRORS_MEMO: &str = "airlock_with_errors";
pub const SKIPPED_MEMO: &str = "airlock_skipped";

/// The input of every workflow.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    Plugin(Box<airlock_catalog::PluginStart>),
    Definition(Box<DefinitionStart>),
    Stored {
        workflow: String,
        cause: Cause,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        retry: Option<Box<Retry>>,
    },
    /// One look at the graph, for a workflow with watches.
    Poll {
        workflow: String,
    },
}

/// What started a stored workflow.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Manual,
    Schedule,
    Watch,
    /// `chain` has the workflows that led here.
    Triggered {
        chain: Vec<String>,
    },
}

/// The semaphore that a stored workflow's running and waiting run queue for.
pub fn slot_of(workflow: &str) -> String {
    format!("workflow/{workflow}")
}

/// A stored workflow's status while this many runs queue for its slot.
pub fn live_status(queued: usize) -> Option<&'static str> {
    [None, Some("running"), Some("waiting")][queued.min(2)]
}

#[derive(Serialize, Deserialize)]
pub struct DefinitionStart {
    pub user: String,
    pub definition: Definition,
    #[serde(default, skip_serializing_if = "Resume::is_empty")]
    pub resume: Resume,
}

/// What a retry takes over from the run that failed. Both are by output name.
#[derive(Default, Serialize, Deserialize)]
pub struct Resume {
    pub done: BTreeMap<String, RunResult>,
    /// The only rows that a plugin is to get.
    pub rows: BTreeMap<String, Vec<Value>>,
}

impl Resume {
    fn is_empty(&self) -> bool {
        self.done.is_empty() && self.rows.is_empty()
    }
}

/// A stored workflow's run as it was, with the user who asks for it again.
#[derive(Serialize, Deserialize)]
pub struct Retry(pub DefinitionStart);

impl Retry {
    /// The workflow's `actor` has not vouched for a version other than the `current`, so whoever retries that joins them.
    pub fn under(self, actor: String, current: &Definition) -> DefinitionStart {
        let Self(start) = self;
        let is_vouched_for =
            start.definition == *current || actor::users(&actor).any(|user| user == start.user);
        DefinitionStart {
            user: if is_vouched_for {
                actor
            } else {
                actor::of_workflow(&actor, &start.user)
            },
            ..start
        }
    }
}

/// The result of every workflow.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunResult {
    pub output: Value,
    /// What the plugin itself reported.
    pub problems: Vec<String>,
    /// What the host left out. Unlike problems, a plugin cannot keep these from its own result.
    pub dropped: Vec<String>,
    /// The rows that a retry is to repeat, if the plugin has said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_rows: Option<BTreeSet<u32>>,
}

impl RunResult {
    pub fn errors(&self) -> impl Iterator<Item = &String> {
        self.problems.iter().chain(&self.dropped)
    }
}

/// Marks a workflow as Airlock's, and names the run that the user started. A schedule does not
/// know the IDs of its runs, so for them it is empty.
pub fn root_memo(root: &str) -> HashMap<String, Payload> {
    HashMap::from([(
        ROOT_MEMO.into(),
        json_payload(Value::from(root).to_string().into()),
    )])
}

/// Lets a list tell a clean end from any other without reading each result.
pub fn ending_memo(mark: &str) -> Memo {
    Memo {
        fields: HashMap::from([(mark.into(), json_payload(b"true".into()))]),
    }
}

pub(crate) fn root_in(memo: Option<&Memo>) -> Option<String> {
    serde_json::from_slice(&memo?.fields.get(ROOT_MEMO)?.data).ok()
}

pub(crate) fn is_marked(memo: Option<&Memo>, mark: &str) -> bool {
    memo.is_some_and(|memo| memo.fields.contains_key(mark))
}

/// Saturates at what Temporal takes for a timer: a century.
pub fn proto_duration(duration: Duration) -> Option<prost_wkt_types::Duration> {
    duration
        .min(Duration::from_secs(100 * 365 * 86_400))
        .try_into()
        .ok()
}
