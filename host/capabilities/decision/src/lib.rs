//! The `decision` capability: a plugin's own question to a person.

mod host;
mod question;
#[cfg(test)]
mod tests;

use airlock_decisions::EXECUTION;
use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::{Action, Power};
use airlock_protocol::Call;
use airlock_store::{Decision, DecisionState, Store};
use airlock_types::{CallError, Permission, Setback};
use async_trait::async_trait;
use chrono::SecondsFormat;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use host::wit;

const NAME: &str = "decision";

const ASK: Action = Action {
    capability: NAME,
    name: "ask",
    power: Power::Exchange,
    reaches: "the people who answer decisions, and the channels that tell them",
    credential: None,
    permission: Permission::WorkflowsWrite,
    may_stay_pending: true,
    execution: EXECUTION,
};

/// Puts plugins' questions into the inbox, and gives them the answers.
pub struct Decisions {
    pub store: Store,
}

#[async_trait]
impl Capability for Decisions {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:decision/decision@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        &[ASK]
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let asking = question::read(call, &self.store).await?;
        let decision = asking.ask(&self.store, caller.entry).await?;
        let outcome = match decision.state {
            DecisionState::Waiting => return Ok(Performed::Pending),
            DecisionState::Approved => wit::Outcome::Approved,
            DecisionState::Rejected => wit::Outcome::Rejected,
            DecisionState::Expired => wit::Outcome::Expired,
            DecisionState::Withdrawn => return Err(CallError::Failed(decision.outcome()).into()),
        };
        Ok(json!(answer_of(decision, outcome)).into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        Ok("questions for people are kept in Airlock's database".into())
    }
}

fn answer_of(decision: Decision, outcome: wit::Outcome) -> wit::Answer {
    let by = decision
        .answer
        .as_ref()
        .map(|ruling| ruling.by_name.clone());
    let ruling = decision.answer.unwrap_or_default();
    let ended_at = decision.ended_at.unwrap_or(decision.deadline);
    wit::Answer {
        id: decision.id,
        outcome,
        by,
        at: ended_at.to_rfc3339_opts(SecondsFormat::Secs, true),
        reason: ruling.reason,
        choice: ruling.choice,
        fields: Value::Object(ruling.fields).to_string(),
    }
}
