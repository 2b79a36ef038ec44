//! The `findings` capability: the ledger, as far as it concerns a run's repositories.

mod calls;
mod host;

use std::sync::Arc;
use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_ledger::Ledger;
use airlock_policy::{Action, Power};
use airlock_protocol::Call;
use airlock_types::{Execution, Permission, Setback};
use async_trait::async_trait;
use serde_json::json;
use wasmtime::component::Linker;

const NAME: &str = "findings";

const READ: Action = Action {
    capability: NAME,
    name: "read",
    power: Power::Read,
    reaches: "the ledger's findings in the run's repositories",
    credential: None,
    permission: Permission::WorkflowsWrite,
    may_stay_pending: false,
    execution: Execution {
        quick: true,
        attempts: 5,
        timeout: Duration::from_secs(60),
    },
};
const UPDATE: Action = Action {
    name: "update",
    power: Power::Exchange,
    reaches: "the states of the findings in the run's repositories, short of fixed and accepted",
    execution: Execution {
        quick: false,
        ..READ.execution
    },
    ..READ
};
const REPORT: Action = Action {
    name: "report",
    reaches: "the ledger, as a source of findings in the run's repositories",
    execution: Execution {
        // It may have to wait for a download of advisories.
        timeout: Duration::from_secs(900),
        ..UPDATE.execution
    },
    ..UPDATE
};

airlock_engine::actions! {
    enum FindingsAction {
        Read => READ,
        Update => UPDATE,
        Report => REPORT,
    }
}

/// Lets plugins read and add to the ledger.
pub struct Findings {
    pub ledger: Arc<Ledger>,
}

#[async_trait]
impl Capability for Findings {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:findings/findings@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        FindingsAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    fn opens_listed_forges(&self) -> bool {
        true
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let value = match FindingsAction::of(call)? {
            FindingsAction::Read => json!(self.read(call.arguments()?, call.result_bytes).await?),
            FindingsAction::Update => json!(self.update(call.arguments()?, caller.entry).await?),
            FindingsAction::Report => {
                let reporting = self.report(call.arguments()?, caller.entry);
                json!(caller.unless_cancelled(reporting).await?)
            }
        };
        Ok(value.into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        Ok("findings are kept in Airlock's database".into())
    }
}
