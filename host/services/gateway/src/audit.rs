//! What the audit log says of a gateway's connections.

use airlock_protocol::{AuditEntry, Verdict};
use airlock_types::Secrets;

use crate::Gateway;

/// The action under which a sandbox's connection to a host is recorded.
pub const CONNECT_ACTION: &str = "sandbox.connect";

impl Gateway {
    /// Gives a record for each host that `call` was let through to or kept from.
    pub fn audit_records(
        &self,
        call: &AuditEntry,
        secrets: &Secrets,
    ) -> Vec<(AuditEntry, Verdict)> {
        let entry_for = |host: String| AuditEntry {
            action: CONNECT_ACTION.into(),
            target: secrets.mask(&host),
            ..call.clone()
        };
        let mut records = Vec::new();
        for host in self.reached_hosts() {
            records.push((entry_for(host), Verdict::Allowed));
        }
        for host in self.blocked_hosts() {
            let denial = Verdict::Denied("it is not in AIRLOCK_SANDBOX_ALLOWED_HOSTS".into());
            records.push((entry_for(host), denial));
        }
        records
    }
}
