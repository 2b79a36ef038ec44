//! Decides whether a tool may be called, and keeps the audit record of changes and refusals.

use airlock_policy::gate::matches_any;
use airlock_protocol::{AuditEntry, Verdict};
use airlock_types::names::shorten;
use airlock_types::{CallError, Permission};
use serde_json::Value;

use super::{Handler, Tool, Toolbox};

impl Toolbox<'_> {
    /// Says whether a pattern of the phase's grant matches this target.
    pub(super) fn grants(&self, target: &str) -> bool {
        matches_any(&self.call.patterns, target)
    }

    /// Says whether the phase grants a tool.
    pub(super) fn is_granted(&self, tool: &Tool) -> bool {
        match tool.handler {
            Handler::SubmitRows(_) => true,
            Handler::Stored(_) => {
                self.grants(&tool.name) || self.grants(&format!("stored:{}", tool.name))
            }
            _ => self.grants(&tool.name),
        }
    }

    /// Checks the grant, and then the user's rights.
    pub(super) async fn check_allowed(&self, tool: &Tool) -> Result<(), CallError> {
        if matches!(tool.handler, Handler::SubmitRows(_)) {
            return Ok(());
        }
        if !self.is_granted(tool) {
            let reason = "the plugin's phase does not grant this tool";
            return Err(CallError::Denied(reason.into()));
        }
        let mut permissions = vec![Permission::ChatToolsCall];
        permissions.extend(tool.permissions);
        // Nobody is there to confirm a change.
        if tool.mutates {
            permissions.push(Permission::ChatBypassPermissions);
        }
        self.caller.check(&permissions).await
    }

    /// Writes the audit record of a call. An allowed change must be on record before it is made.
    pub(super) async fn audit(
        &self,
        tool: &Tool,
        subject: &Value,
        verdict: Verdict,
    ) -> Result<(), CallError> {
        let number = self.next_audit_number();
        let subject = self.chat.secrets.mask(&subject.to_string());
        let entry = AuditEntry {
            action: "chat.tool".into(),
            target: format!("{} #{number} {}", tool.name, shorten(&subject, 300)),
            ..self.caller.entry.clone()
        };
        let recorded = self.chat.store.record(&entry, &verdict).await;
        recorded.map_err(CallError::store)
    }

    fn next_audit_number(&self) -> u32 {
        let mut state = self.state.lock();
        state.audit_records += 1;
        state.audit_records
    }
}
