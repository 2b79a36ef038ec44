use std::collections::BTreeMap;
use std::fmt;

use airlock_types::{CallError, Digest, Limits, Repositories};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// What the host fixes when a plugin first starts. Children and continuations inherit it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// Workflow ID of the plugin's first run. It keys the budget and the semaphores.
    pub id: String,
    /// Workflow ID of the run that the user started. It owns stored values and events.
    pub root: String,
    pub user: String,
    pub plugin: String,
    pub digest: Digest,
    pub repositories: Repositories,
    pub settings: BTreeMap<String, String>,
    pub limits: Limits,
    pub driver_version: u32,
}

impl Scope {
    /// Fixes which commands a call emits. The worker keeps serving every earlier version.
    ///
    /// Since version 2, only an action that changes nothing is tried inside the workflow task.
    pub const DRIVER_VERSION: u32 = 2;
}

/// What a call acts on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// Must be in the scope.
    Repository(String),
    /// A branch, host or tool. Must match a pattern of the grant.
    Named(String),
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Repository(name) | Self::Named(name)) = self;
        formatter.write_str(name)
    }
}

/// Something that a capability made. The guest sees only its place in the run's own table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handle {
    pub kind: String,
    /// How the capability finds the thing again.
    pub key: String,
    /// Every call that uses the handle acts on this repository, and on no other.
    pub repository: Option<String>,
    /// Whether it may be passed to a child or a continuation.
    pub inheritable: bool,
    /// The task queue of the one worker that holds the thing, and so must get its calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// The capability that destroys the thing, at the latest when the run ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_by: Option<String>,
}

impl Handle {
    pub fn new(kind: &str, key: &impl Serialize) -> Self {
        Self {
            kind: kind.to_owned(),
            key: serde_json::json!(key).to_string(),
            ..Self::default()
        }
    }

    pub fn read<Key: DeserializeOwned>(&self) -> Result<Key, CallError> {
        serde_json::from_str(&self.key).map_err(|error| {
            CallError::Invalid(format!("this {} cannot be read: {error}", self.kind))
        })
    }
}

/// Who made a call, and on what. `run_id` and `call_number` are its key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub run_id: String,
    pub call_number: u32,
    pub root: String,
    pub workflow_id: String,
    pub user: String,
    /// These three are None for a built-in activity.
    pub plugin: Option<String>,
    pub digest: Option<String>,
    pub phase: Option<String>,
    pub action: String,
    pub target: String,
}

impl AuditEntry {
    /// For something that a user does directly. `id` is made up for it.
    pub fn outside_a_run(id: &str, user: &str, action: &str, target: &str) -> Self {
        Self {
            run_id: id.into(),
            call_number: 0,
            root: id.into(),
            workflow_id: String::new(),
            user: user.into(),
            plugin: None,
            digest: None,
            phase: None,
            action: action.into(),
            target: airlock_types::names::shorten(target, 500),
        }
    }
}
