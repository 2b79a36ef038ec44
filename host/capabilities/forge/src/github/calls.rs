//! One function for each action, from its arguments to its reply.

use airlock_engine::Caller;
use airlock_github::parse_repository;
use airlock_hosting::{
    BranchReport, CheckDetails, Grant, Proposal, Pull, PullFilter, PullState, Remark,
};
use airlock_protocol::Call;
use airlock_types::Setback;
use airlock_types::names::last_bytes;
use serde_json::{Value, json};

use super::host::wit;
use super::{DefaultGitHub, ci};
use crate::{Publishing, key_of, repository_of_patch};

const BODY_TAIL_BYTES: usize = 500;

impl From<Pull> for wit::Pull {
    fn from(pull: Pull) -> Self {
        Self {
            number: pull.number,
            url: pull.url,
            state: match pull.state {
                PullState::Open => wit::PullState::Open,
                PullState::Closed => wit::PullState::Closed,
                PullState::Merged => wit::PullState::Merged,
            },
            branch: pull.branch,
            commit: pull.commit,
            base: pull.base,
            body_tail: last_bytes(&pull.description, BODY_TAIL_BYTES).to_owned(),
        }
    }
}

impl DefaultGitHub {
    pub(super) async fn find_pulls(&self, call: &Call) -> Result<Vec<wit::Pull>, Setback> {
        let query: wit::PullQuery = call.arguments()?;
        let repository = parse_repository(&query.repository)?;
        let filter = match query.filter {
            wit::PullFilter::FromBranch(branch) => PullFilter::FromBranches(vec![branch]),
            wit::PullFilter::OpenWithPrefix(prefix) => PullFilter::OpenWithPrefixes(vec![prefix]),
        };
        let pulls = self.site.find_pulls(&repository, filter).await?;
        Ok(pulls.into_iter().map(wit::Pull::from).collect())
    }

    pub(super) async fn find_branch(&self, call: &Call) -> Result<BranchReport, Setback> {
        let wit::BranchQuery { branch, base } = call.arguments()?;
        let repository = parse_repository(&branch.repository)?;
        self.site.find_branch(&repository, &branch.name, base).await
    }

    pub(super) async fn checks(&self, call: &Call) -> Result<Value, Setback> {
        let pull: wit::PullNumber = call.arguments()?;
        let repository = parse_repository(&pull.repository)?;
        let found = self.site.checks(&repository, pull.number).await?;
        Ok(json!({ "pull": wit::Pull::from(found.pull), "checks": found.checks }))
    }

    pub(super) async fn check_details(&self, call: &Call) -> Result<CheckDetails, Setback> {
        let run: wit::CheckRun = call.arguments()?;
        let repository = parse_repository(&run.repository)?;
        self.site.check_details(&repository, run.id).await
    }

    pub(super) async fn failing_checks(&self, call: &Call) -> Result<Vec<String>, Setback> {
        let branch: ci::wit::Branch = call.arguments()?;
        let repository = parse_repository(&branch.repository)?;
        self.site.failing_checks(&repository, &branch.name).await
    }

    /// Gives the fork's name, if the operator uses forks.
    pub(super) async fn fork(&self, call: &Call) -> Result<Option<String>, Setback> {
        let base: wit::Branch = call.arguments()?;
        let repository = parse_repository(&base.repository)?;
        let fork = self.site.fork(&repository, &base.name).await?;
        Ok(fork.map(|fork| fork.to_string()))
    }

    /// Gives the commit. This interface lets a patch on a pull request's head follow anyone's.
    pub(super) async fn publish(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<String, Setback> {
        let asked: wit::Publication = call.arguments()?;
        let publishing = Publishing {
            repository: &parse_repository(repository_of_patch(call)?)?,
            branch: &asked.branch,
            message: &asked.message,
            may_follow_people: true,
        };
        publishing.push(&self.site, &self.store, call, caller).await
    }

    pub(super) async fn open_pull(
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
            is_draft: false,
            key: &key_of(caller),
        };
        Ok(self.site.open_pull(&repository, proposal).await?.into())
    }

    /// Gives the comment's URL.
    pub(super) async fn comment(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<String, Setback> {
        let asked: wit::Remark = call.arguments()?;
        let grant = Grant {
            repository: &parse_repository(&asked.pull.repository)?,
            number: asked.pull.number,
            branches: &call.patterns,
        };
        let remark = Remark {
            heading: &asked.heading,
            text: &asked.text,
            key: &key_of(caller),
        };
        self.site.comment(grant, remark).await
    }
}
