//! Hands each call to the function that performs it.

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::Action;
use airlock_protocol::{Call, Reply};
use airlock_types::Setback;
use async_trait::async_trait;
use serde_json::json;
use wasmtime::component::Linker;

use crate::reading::Reader;
use crate::{Dependencies, NAME, actions, host};

airlock_engine::actions! {
    enum DependenciesAction {
        List => actions::LIST,
        Assess => actions::ASSESS,
        Resolve => actions::RESOLVE,
        Prove => actions::PROVE,
        Attest => actions::ATTEST,
    }
}

#[async_trait]
impl Capability for Dependencies {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:dependencies/dependencies@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        DependenciesAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let git = self.open_git(&caller.cancelled).await?;
        let reader = Reader {
            host: self,
            caller,
            git,
        };
        let reply = Box::pin(act(&reader, call)).await;
        reader.git.close().await;
        Ok(reply?.into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        self.receipt_key
            .check()
            .map_err(|error| format!("{error:#}"))?;
        self.advisories.describe()
    }
}

async fn act(reader: &Reader<'_>, call: &Call) -> Result<Reply, Setback> {
    Ok(match DependenciesAction::of(call)? {
        DependenciesAction::List => json!(reader.list(call).await?).into(),
        DependenciesAction::Assess => json!(reader.assess(call).await?).into(),
        DependenciesAction::Resolve => reader.resolve(call).await?,
        DependenciesAction::Prove => json!(reader.prove(call).await?).into(),
        DependenciesAction::Attest => json!(reader.attest(call).await?).into(),
    })
}
