//! Hands each call to the function that performs it.

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::Action;
use airlock_protocol::Call;
use airlock_types::{Secrets, Setback};
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::{Forges, NAME, actions, ci, host};

airlock_engine::actions! {
    enum ForgeAction {
        FindPulls => actions::FIND_PULLS,
        FindBranch => actions::FIND_BRANCH,
        Checks => actions::CHECKS,
        CheckDetails => actions::CHECK_DETAILS,
        Fork => actions::FORK,
        Publish => actions::PUBLISH,
        OpenPull => actions::OPEN_PULL,
        Comment => actions::COMMENT,
        FailingChecks => actions::FAILING_CHECKS,
    }
}

#[async_trait]
impl Capability for Forges {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:github/github@1.0.0", "airlock:ci/ci@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        ForgeAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)?;
        ci::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let action = ForgeAction::of(call)?;
        let work = Box::pin(self.act(action, call, caller));
        // A push has a sandbox to close, and so stops by itself.
        let value = if action == ForgeAction::Publish {
            work.await?
        } else {
            caller.unless_cancelled(work).await?
        };
        Ok(value.into())
    }

    fn secrets(&self) -> Secrets {
        self.github.secrets()
    }

    async fn diagnose(&self) -> Result<String, String> {
        let who = match self.github.whoami().await {
            Ok(who) => who,
            Err(setback) => return Err(self.secrets().mask(&setback.to_string())),
        };
        let settings = &self.github.settings;
        let homes = if settings.use_fork {
            "forks"
        } else {
            "the repositories"
        };
        Ok(format!("{who} at {}, pushing to {homes}", settings.api_url))
    }
}

impl Forges {
    async fn act(
        &self,
        action: ForgeAction,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<Value, Setback> {
        Ok(match action {
            ForgeAction::FindPulls => json!(self.find_pulls(call).await?),
            ForgeAction::FindBranch => json!(self.find_branch(call).await?),
            ForgeAction::Checks => json!(self.checks(call).await?),
            ForgeAction::CheckDetails => json!(self.check_details(call).await?),
            ForgeAction::FailingChecks => json!(self.failing_checks(call).await?),
            ForgeAction::Fork => json!(self.fork(call).await?),
            ForgeAction::Publish => json!(self.publish(call, caller).await?),
            ForgeAction::OpenPull => json!(self.open_pull(call, caller).await?),
            ForgeAction::Comment => json!(self.comment(call, caller).await?),
        })
    }
}
