use airlock_engine::{Call, Caller, Capability, Guest, Reply};
use airlock_policy::Action;
use airlock_types::CallError;
use async_trait::async_trait;
use serde_json::{Value, json};
use wasmtime::component::Linker;

use crate::host::{self, wit};
use crate::{
    CHECK_DETAILS, CHECKS, COMMENT, FIND_BRANCH, FIND_PULLS, FORK, GitHub, NAME, OPEN_PULL,
    PUBLISH, Publication, StoredPatch,
};

#[async_trait]
impl Capability for GitHub {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:github/github@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        &[
            FIND_PULLS,
            FIND_BRANCH,
            CHECKS,
            CHECK_DETAILS,
            FORK,
            PUBLISH,
            OPEN_PULL,
            COMMENT,
        ]
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Reply, CallError> {
        // It marks what a call has written, so that a repeat of the call finds it.
        let key = format!("{}/{}", caller.entry.run_id, caller.entry.call_number);
        let answer = match call.action.as_str() {
            "publish" => Box::pin(self.publish_stored(call, &key, caller)).await,
            _ => {
                caller
                    .unless_cancelled(Box::pin(self.ask(call, &key)))
                    .await
            }
        };
        self.secrets().mask_answer(answer).map(Reply::from)
    }

    async fn diagnose(&self) -> Result<String, String> {
        let who = self
            .api
            .whoami()
            .await
            .map_err(|error| self.secrets().mask(&error.to_string()))?;
        Ok(format!(
            "{who} at {}, pushing to {}",
            self.settings.api_url,
            if self.settings.use_fork {
                "forks"
            } else {
                "the repositories"
            }
        ))
    }
}

impl GitHub {
    async fn ask(&self, call: &Call, key: &str) -> Result<Value, CallError> {
        Ok(match call.action.as_str() {
            "find_pulls" => json!(self.find_pulls(call.arguments()?).await?),
            "find_branch" => json!(self.find_branch(call.arguments()?).await?),
            "checks" => json!(self.checks(call.arguments()?).await?),
            "check_details" => json!(self.check_details(call.arguments()?).await?),
            "fork" => {
                let wit::Branch { repository, name } = call.arguments()?;
                json!(self.ensure_fork(&repository, &name).await?)
            }
            "open_pull" => json!(self.open_pull(call.arguments()?, key).await?),
            _ => json!(self.comment(call.arguments()?, &call.patterns, key).await?),
        })
    }

    async fn publish_stored(
        &self,
        call: &Call,
        key: &str,
        caller: &Caller<'_>,
    ) -> Result<Value, CallError> {
        let wit::Publication {
            branch, message, ..
        } = &call.arguments()?;
        let (handle, StoredPatch { base, content }) = call.handle()?;
        let patch = &self.store.blob(&content).await.map_err(CallError::store)?;
        let repository = handle.repository.as_deref().unwrap_or_default();
        self.publish(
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
