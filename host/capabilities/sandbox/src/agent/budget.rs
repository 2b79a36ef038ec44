//! What one agent may spend, out of what its run has left.

use airlock_protocol::AuditEntry;
use airlock_store::SpendCaps;
use airlock_types::CallError;

use crate::Sandboxes;

/// Gives what is left of a cap, in the whole millionths that the store counts in.
pub(crate) fn left_of(cap: f64, spent: f64) -> f64 {
    ((cap - spent) * 1e6).round().max(0.0) / 1e6
}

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
        let caps = SpendCaps {
            run: total,
            month: self.agent.month_budget_usd,
        };
        let budget = self
            .store
            .reserve_spend(entry, self.agent.budget_usd, caps)
            .await
            .map_err(CallError::store)?;
        if budget <= 0.0 {
            if self.left_this_month().await? == Some(0.0) {
                let reason =
                    "agents have spent this month's budget (AIRLOCK_AGENT_MONTH_BUDGET_USD)";
                return Err(CallError::Denied(reason.into()));
            }
            let total = total.unwrap_or_default();
            return Err(CallError::Denied(format!(
                "the run has spent its ${total} for agents"
            )));
        }
        Ok(budget)
    }

    /// Gives what is left of the operator's cap on this month, if there is one.
    pub(crate) async fn left_this_month(&self) -> Result<Option<f64>, CallError> {
        let Some(cap) = self.agent.month_budget_usd else {
            return Ok(None);
        };
        let spent = self.store.month_spend().await.map_err(CallError::store)?;
        Ok(Some(left_of(cap, spent)))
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
            "what the run or the month had left"
        } else {
            "SANDBOX_AGENT_CREDENTIAL_PROXY_MAX_BUDGET"
        };
        format!("it spent its budget of ${budget} ({source})")
    }
}
