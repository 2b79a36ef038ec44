use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_git::{Forge, Publication, StoredPatch};
use airlock_github::{Proposal, Remark, parse_repository};
use airlock_policy::Action;
use airlock_protocol::Call;
use airlock_types::{CallError, Repository, Secrets, Setback};
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::host::{self, wit};
use crate::{ForgeAction, Forges, NAME};

#[async_trait]
impl Capability for Forges {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:github/github@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        ForgeAction::ALL
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        // It marks what a call has written, so that a repeat of the call finds it.
        let key = format!("{}/{}", caller.entry.run_id, caller.entry.call_number);
        let action = ForgeAction::of(call)?;
        let work = Box::pin(self.act(action, call, &key, caller));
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
        let who = self
            .github
            .whoami()
            .await
            .map_err(|error| self.github.secrets().mask(&error.to_string()))?;
        Ok(format!(
            "{who} at {}, pushing to {}",
            self.github.settings.api_url,
            if self.github.settings.use_fork {
                "forks"
            } else {
                "the repositories"
            }
        ))
    }
}

impl Forges {
    async fn act(
        &self,
        action: ForgeAction,
        call: &Call,
        key: &str,
        caller: &Caller<'_>,
    ) -> Result<Value, Setback> {
        Ok(match action {
            ForgeAction::FindPulls => {
                let wit::PullQuery { repository, filter } = call.arguments()?;
                let pulls = self
                    .github
                    .find_pulls(&parse_repository(&repository)?, filter.into())
                    .await?;
                json!(pulls.into_iter().map(wit::Pull::from).collect::<Vec<_>>())
            }
            ForgeAction::FindBranch => {
                let wit::BranchQuery { branch, base } = call.arguments()?;
                let report = self
                    .github
                    .find_branch(&parse_repository(&branch.repository)?, &branch.name, base)
                    .await?;
                json!(wit::Standing::from(report))
            }
            ForgeAction::Checks => {
                let wit::PullNumber { repository, number } = call.arguments()?;
                let checks = self
                    .github
                    .checks(&parse_repository(&repository)?, number)
                    .await?;
                json!(wit::Checks::from(checks))
            }
            ForgeAction::CheckDetails => {
                let wit::CheckRun { repository, id } = call.arguments()?;
                let details = self
                    .github
                    .check_details(&parse_repository(&repository)?, id)
                    .await?;
                json!(wit::Details::from(details))
            }
            ForgeAction::Fork => {
                let wit::Branch { repository, name } = call.arguments()?;
                let fork = self
                    .github
                    .ensure_fork(&parse_repository(&repository)?, &name)
                    .await?;
                json!(fork.as_ref().map(Repository::as_str))
            }
            ForgeAction::OpenPull => {
                let asked: wit::Proposal = call.arguments()?;
                let proposal = Proposal {
                    branch: &asked.branch.name,
                    base: &asked.base,
                    title: &asked.title,
                    body: &asked.body,
                    key,
                };
                json!(wit::Pull::from(
                    self.github
                        .open_pull(&parse_repository(&asked.branch.repository)?, proposal)
                        .await?
                ))
            }
            ForgeAction::Publish => self.publish_stored(call, key, caller).await?,
            ForgeAction::Comment => {
                let asked: wit::Remark = call.arguments()?;
                let remark = Remark {
                    pull_number: asked.pull.number,
                    granted_branches: &call.patterns,
                    heading: &asked.heading,
                    text: &asked.text,
                    key,
                };
                json!(
                    self.github
                        .comment(&parse_repository(&asked.pull.repository)?, remark)
                        .await?
                )
            }
        })
    }

    async fn publish_stored(
        &self,
        call: &Call,
        key: &str,
        caller: &Caller<'_>,
    ) -> Result<Value, Setback> {
        let wit::Publication {
            branch, message, ..
        } = &call.arguments()?;
        let (handle, StoredPatch { base, content }) = call.handle()?;
        let patch = &self.store.blob(&content).await.map_err(CallError::store)?;
        let repository = &parse_repository(handle.repository.as_deref().unwrap_or_default())?;
        self.github
            .publish(
                Publication {
                    repository,
                    base: &base,
                    patch,
                    branch,
                    message,
                    key,
                },
                &caller.cancelled,
            )
            .await
            .map(Value::from)
    }
}
