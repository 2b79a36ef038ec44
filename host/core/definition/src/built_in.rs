use std::sync::Arc;

use airlock_protocol::BuiltInCall;
use airlock_types::{Execution, Permission, Setback, json};
use async_trait::async_trait;
use serde_json::{Map, Value};

use crate::Schema;

/// An activity type that the host runs itself.
#[async_trait]
pub trait BuiltIn: Send + Sync {
    fn name(&self) -> &'static str;

    fn description(&self) -> &'static str;

    /// Of its own parameters.
    fn schema(&self) -> &Schema;

    fn input(&self) -> InputUse;

    /// What the run's user must hold.
    fn permission(&self) -> Option<Permission> {
        None
    }

    fn execution(&self) -> Execution;

    /// Runs before a definition starts, so that a mistake in a late stage costs nothing.
    fn check(&self, parameters: &Map<String, Value>) -> Result<(), String> {
        self.schema().check_parameters(parameters)
    }

    /// Makes one attempt. A setback is tried again as far as `execution` allows.
    async fn run(&self, call: BuiltInCall) -> Result<Produced, Setback>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputUse {
    None,
    Optional,
    Required,
}

impl InputUse {
    pub fn check(self, has_input: bool) -> Result<(), String> {
        match (self, has_input) {
            (Self::Required, false) => {
                Err("it needs rows: give it an `input`, or `--rows` on the command line".into())
            }
            (Self::None, true) => Err("it takes no rows; remove its input".into()),
            _ => Ok(()),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Produced {
    pub output: Value,
    /// Why rows are missing.
    pub dropped: Vec<String>,
}

#[derive(Clone, Default)]
pub struct BuiltIns {
    enabled: Vec<Arc<dyn BuiltIn>>,
    /// Those that the operator has left out. Open runs may still refer to them.
    disabled: Vec<Arc<dyn BuiltIn>>,
}

impl BuiltIns {
    pub fn new(enabled: Vec<Arc<dyn BuiltIn>>) -> Self {
        Self {
            enabled,
            disabled: Vec::new(),
        }
    }

    #[must_use]
    pub fn with_disabled(self, disabled: Vec<Arc<dyn BuiltIn>>) -> Self {
        Self { disabled, ..self }
    }

    /// Finds an enabled one.
    pub fn get(&self, name: &str) -> Option<&dyn BuiltIn> {
        self.iter().find(|built_in| built_in.name() == name)
    }

    /// How the built-in of this name runs, whether or not it is enabled.
    pub fn execution_of(&self, name: &str) -> Option<Execution> {
        let mut all = self.enabled.iter().chain(&self.disabled);
        all.find(|built_in| built_in.name() == name)
            .map(|built_in| built_in.execution())
    }

    /// The enabled ones.
    pub fn iter(&self) -> impl Iterator<Item = &dyn BuiltIn> {
        self.enabled.iter().map(Arc::as_ref)
    }
}

/// Cuts a list to the whole rows that fit in `max_bytes` of JSON, and says so if it cut any.
pub fn keep_rows_within(rows: &mut Vec<Value>, max_bytes: usize) -> Option<String> {
    let (total, mut bytes) = (rows.len(), "[".len());
    let kept = rows.iter().position(|row| {
        bytes += json::size(row) + ",".len();
        bytes > max_bytes
    })?;
    rows.truncate(kept);
    Some(format!(
        "{} of {total} rows were cut by WORKFLOW_RESULT_MAX_BYTES ({max_bytes})",
        total - kept
    ))
}
