//! What one agent may spend, out of what its run has left.

use airlock_protocol::AuditEntry;
use airlock_types::CallError;

use crate::Sandboxes;

impl Sandboxes {
    /// Sets one agent's budget aside, and gives it. `plugins_total` is the plugin's cap on the run.
    ///
    /// It is on record first, so that an agent whose worker dies, or whose spend is unknown,
    /// counts in full.
    pub(super) async fn reserve_budget(
        &self,
        entry: &AuditEntry,
        plugins_total: Option<f64>,
    ) -> Result<f64, CallError> {
        let total = self.total_budget(plugins_total);
        let budget = self
            .store
            .reserve_spend(entry, self.agent.budget_usd, total)
            .await
            .map_err(CallError::store)?;
        if budget <= 0.0 {
            let total = total.unwrap_or_default();
            return Err(CallError::Denied(format!(
                "the run has spent its ${total} for agents"
            )));
        }
        Ok(budget)
    }

    /// Gives the lower of the plugin's and the operator's caps on a run.
    pub(crate) fn total_budget(&self, plugins_total: Option<f64>) -> Option<f64> {
        match (plugins_total, self.agent.total_budget_usd) {
            (Some(plugins), Some(operators)) => Some(plugins.min(operators)),
            (plugins, operators) => plugins.or(operators),
        }
    }

    /// Replaces what was set aside with what the agent spent.
    pub(super) async fn settle_budget(&self, entry: &AuditEntry, spent_usd: f64) {
        if let Err(fault) = self.store.settle_spend(entry, spent_usd).await {
            tracing::warn!("an agent counts with its whole budget: {fault:#}");
        }
    }

    /// Says why an agent that used up `budget` was stopped.
    pub(super) fn describe_exhaustion(&self, budget: f64) -> String {
        let source = if budget < self.agent.budget_usd {
            "what the run had left"
        } else {
            "SANDBOX_AGENT_CREDENTIAL_PROXY_MAX_BUDGET"
        };
        format!("it spent its budget of ${budget} ({source})")
    }
}
