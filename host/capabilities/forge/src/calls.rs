//! One function for each action, from its arguments to its reply.

use airlock_engine::Caller;
use airlock_git::{Forge, Publication, StoredPatch};
use airlock_github::{Proposal, Remark, parse_repository};
use airlock_protocol::Call;
use airlock_types::{CallError, Setback};

use crate::host::wit;
use crate::{Forges, ci};

impl Forges {
    pub(crate) async fn find_pulls(&self, call: &Call) -> Result<Vec<wit::Pull>, Setback> {
        let query: wit::PullQuery = call.arguments()?;
        let repository = parse_repository(&query.repository)?;
        let filter = query.filter.into();
        let pulls = self.github.find_pulls(&repository, filter).await?;
        Ok(pulls.into_iter().map(wit::Pull::from).collect())
    }

    pub(crate) async fn find_branch(&self, call: &Call) -> Result<wit::Standing, Setback> {
        let wit::BranchQuery { branch, base } = call.arguments()?;
        let repository = parse_repository(&branch.repository)?;
        let report = self
            .github
            .find_branch(&repository, &branch.name, base)
            .await?;
        Ok(report.into())
    }

    pub(crate) async fn checks(&self, call: &Call) -> Result<wit::Checks, Setback> {
        let pull: wit::PullNumber = call.arguments()?;
        let repository = parse_repository(&pull.repository)?;
        let checks = self.github.checks(&repository, pull.number).await?;
        Ok(checks.into())
    }

    pub(crate) async fn check_details(&self, call: &Call) -> Result<wit::Details, Setback> {
        let run: wit::CheckRun = call.arguments()?;
        let repository = parse_repository(&run.repository)?;
        let details = self.github.check_details(&repository, run.id).await?;
        Ok(details.into())
    }

    pub(crate) async fn failing_checks(&self, call: &Call) -> Result<Vec<String>, Setback> {
        let branch: ci::wit::Branch = call.arguments()?;
        let repository = parse_repository(&branch.repository)?;
        self.github.failing_checks(&repository, &branch.name).await
    }

    /// Gives the fork's name, if the operator uses forks.
    pub(crate) async fn fork(&self, call: &Call) -> Result<Option<String>, Setback> {
        let base: wit::Branch = call.arguments()?;
        let repository = parse_repository(&base.repository)?;
        let fork = self.github.ensure_fork(&repository, &base.name).await?;
        Ok(fork.map(|fork| fork.to_string()))
    }

    /// Gives the commit. The patch goes to the repository that its handle came from.
    pub(crate) async fn publish(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<String, Setback> {
        let asked: wit::Publication = call.arguments()?;
        let (handle, StoredPatch { base, content, .. }) = call.handle()?;
        let patch = self.store.blob(&content).await.map_err(CallError::store)?;
        let repository = parse_repository(handle.repository.as_deref().unwrap_or_default())?;
        let publication = Publication {
            repository: &repository,
            base: &base,
            patch: &patch,
            branch: &asked.branch,
            message: &asked.message,
            key: &key_of(caller),
        };
        self.github.publish(publication, &caller.cancelled).await
    }

    pub(crate) async fn open_pull(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<wit::Pull, Setback> {
        let asked: wit::Proposal = call.arguments()?;
        let repository = parse_repository(&asked.branch.repository)?;
        let proposal = Proposal {
            branch: &asked.branch.name,
            base: &asked.base,
            title: &asked.title,
            body: &asked.body,
            key: &key_of(caller),
        };
        let pull = self.github.open_pull(&repository, proposal).await?;
        Ok(pull.into())
    }

    /// Gives the comment's URL.
    pub(crate) async fn comment(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<String, Setback> {
        let asked: wit::Remark = call.arguments()?;
        let repository = parse_repository(&asked.pull.repository)?;
        let remark = Remark {
            pull_number: asked.pull.number,
            granted_branches: &call.patterns,
            heading: &asked.heading,
            text: &asked.text,
            key: &key_of(caller),
        };
        self.github.comment(&repository, remark).await
    }
}

/// Gives the key that marks what a call has written, so that a repeat of the call finds it.
fn key_of(caller: &Caller<'_>) -> String {
    format!("{}/{}", caller.entry.run_id, caller.entry.call_number)
}
