//! Runs a capability's calls with no guest, no Temporal and no store.

use airlock_protocol::{Answer, AuditEntry, Call, Handle};
use airlock_types::{CallError, Limits, Permission, Setback};
use async_trait::async_trait;
use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{Caller, Capability, Performed, RightsCheck};

/// Stands for one run that calls one capability. A test may change any field between two calls.
pub struct Harness<C> {
    /// What is tested.
    pub capability: C,
    /// The stamp of the last call. Each call gets the next number.
    pub entry: AuditEntry,
    /// The patterns of the phase's grant.
    pub patterns: Vec<String>,
    /// The handles that calls use.
    pub handles: Vec<Handle>,
    /// The most JSON that a reply may hold.
    pub result_bytes: usize,
    /// The permissions that the user lacks. They hold all others.
    pub lacking: Vec<Permission>,
    /// Cancels the calls.
    pub cancelled: CancellationToken,
}

impl<C: Capability> Harness<C> {
    /// Makes a run of the plugin `sample`, for a user who may do everything.
    pub fn new(capability: C) -> Self {
        let entry = AuditEntry {
            workflow_id: "sample-run".into(),
            plugin: Some("sample".into()),
            phase: Some("main".into()),
            ..AuditEntry::outside_a_run("sample-run", &"tester".into(), "", "")
        };
        Self {
            capability,
            entry,
            patterns: Vec::new(),
            handles: Vec::new(),
            result_bytes: Limits::default().result_bytes,
            lacking: Vec::new(),
            cancelled: CancellationToken::new(),
        }
    }

    /// Makes one attempt at a new call, and gives what a guest would get if it were the last.
    ///
    /// # Panics
    /// If the call stays pending.
    pub async fn call(&mut self, action: &str, arguments: impl Serialize) -> Answer {
        self.entry.call_number += 1;
        match self.attempt(action, arguments).await {
            Ok(Performed::Replied(reply)) => Ok(reply),
            Ok(Performed::Pending) => panic!("{action} stays pending"),
            Err(setback) => Err(setback.error),
        }
    }

    /// Makes one attempt under the last call's number, as Temporal does after a crash.
    ///
    /// # Panics
    /// If the capability has no such action.
    pub async fn attempt(
        &mut self,
        action: &str,
        arguments: impl Serialize,
    ) -> Result<Performed, Setback> {
        let mut actions = self.capability.actions().iter();
        let action = actions
            .find(|known| known.name == action)
            .expect("the capability has this action");
        self.entry.action = action.id();
        let call = Call {
            action: action.name.to_owned(),
            version: None,
            arguments: json!(arguments),
            handles: self.handles.clone(),
            patterns: self.patterns.clone(),
            result_bytes: self.result_bytes,
        };
        let caller = Caller {
            entry: &self.entry,
            rights: &Lacking(&self.lacking),
            cancelled: self.cancelled.clone(),
            home: "this-worker",
        };
        caller.check(&[action.permission]).await?;
        self.capability.screen(&call).map_err(CallError::Denied)?;
        self.capability.perform(&call, &caller).await
    }
}

struct Lacking<'a>(&'a [Permission]);

#[async_trait]
impl RightsCheck for Lacking<'_> {
    async fn check(&self, _: &AuditEntry, permissions: &[Permission]) -> Result<(), CallError> {
        match permissions
            .iter()
            .find(|permission| self.0.contains(permission))
        {
            Some(lacking) => Err(CallError::Denied(format!(
                "the user lacks the permission {lacking}"
            ))),
            None => Ok(()),
        }
    }
}
