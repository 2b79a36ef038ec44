use std::sync::Arc;

use airlock_policy::Action;
use airlock_protocol::{AuditEntry, Call, Handle, Reply};
use airlock_types::{CallError, Permission};
use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wasmtime::component::Linker;

use crate::Guest;

/// A WIT interface and the I/O behind it. The two halves never meet: `link` turns a guest's call
/// into a request inside the workflow, and `perform` acts on that request in an activity.
#[async_trait]
pub trait Capability: Send + Sync {
    fn name(&self) -> &'static str;

    /// Every released version of its interface, such as `airlock:query/query@1.0.0`.
    fn interfaces(&self) -> &'static [&'static str];

    fn actions(&self) -> &'static [Action];

    /// Its host functions must be deterministic, and reach the world only through [`Guest`].
    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()>;

    /// Where its calls run, if only some workers are to hold its credentials.
    fn task_queue(&self) -> Option<TaskQueue> {
        None
    }

    /// A schema that depends on the operator's settings. A manifest asks for it with `x-airlock-schema`.
    fn schema(&self, _name: &str) -> Option<Value> {
        None
    }

    /// The capability's own part of the gate. A refusal is audited as a denial.
    fn screen(&self, _call: &Call) -> Result<(), String> {
        Ok(())
    }

    /// How often this call may be begun, where that depends on its arguments.
    fn attempts(&self, _call: &Call, action: &Action) -> u32 {
        action.execution.attempts
    }

    /// Runs after both gates and the audit record. `Unavailable` is retried, as far as the action
    /// allows. Once `caller.cancelled` fires it must stop its work, and return only when that has stopped.
    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Reply, CallError>;

    /// Destroys what a handle stands for. It passes no gate, and may be called for a thing that is gone.
    async fn release(&self, _handle: &Handle) {}

    /// For `airlock doctor`: whether the service behind it answers.
    async fn diagnose(&self) -> Result<String, String>;
}

/// One of Temporal's task queues.
#[derive(Debug, Clone)]
pub struct TaskQueue {
    pub name: String,
    /// The setting that chooses the name.
    pub setting: &'static str,
}

/// Who a call is made for.
pub struct Caller<'a> {
    pub entry: &'a AuditEntry,
    pub standing: &'a dyn Standing,
    pub cancelled: CancellationToken,
    /// The task queue that only this worker serves.
    pub home: &'a str,
}

/// The gate in the activity, for a call that does several things and must ask before each.
#[async_trait]
pub trait Standing: Send + Sync {
    /// `Denied` unless the plugin may still run, and its user is active and holds `permissions`.
    async fn check(&self, entry: &AuditEntry, permissions: &[Permission]) -> Result<(), CallError>;
}

impl Caller<'_> {
    pub async fn check(&self, permissions: &[Permission]) -> Result<(), CallError> {
        self.standing.check(self.entry, permissions).await
    }

    /// For work that has stopped once it is dropped.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        self.cancelled
            .run_until_cancelled(work)
            .await
            .unwrap_or(Err(CallError::Cancelled))
    }
}

#[derive(Clone)]
pub struct Capabilities(Vec<Arc<dyn Capability>>);

impl Capabilities {
    pub fn new(capabilities: Vec<Arc<dyn Capability>>) -> Self {
        Self(capabilities)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Capability> {
        self.0.iter().map(Arc::as_ref)
    }

    /// Finds the capability with this name.
    pub fn get(&self, name: &str) -> Option<&dyn Capability> {
        self.iter().find(|capability| capability.name() == name)
    }

    pub fn actions(&self) -> Vec<Action> {
        self.iter()
            .flat_map(|capability| capability.actions())
            .copied()
            .collect()
    }

    /// Puts the host's schemas in the places that ask for them.
    pub fn complete(&self, schema: &mut Value) {
        let provided = schema["x-airlock-schema"].as_str().and_then(|id| {
            let (capability, name) = id.split_once('.')?;
            self.iter()
                .find(|known| known.name() == capability)?
                .schema(name)
        });
        match (provided, schema) {
            (Some(provided), schema) => *schema = provided,
            (None, Value::Object(fields)) => {
                fields.values_mut().for_each(|inner| self.complete(inner))
            }
            (None, Value::Array(items)) => items.iter_mut().for_each(|inner| self.complete(inner)),
            _ => {}
        }
    }

    /// Looks up an ID such as `query.read`.
    pub fn action(&self, id: &str) -> Option<(&dyn Capability, &'static Action)> {
        let (name, action) = id.split_once('.')?;
        let capability = self.iter().find(|capability| capability.name() == name)?;
        Some((
            capability,
            capability
                .actions()
                .iter()
                .find(|known| known.name == action)?,
        ))
    }
}
