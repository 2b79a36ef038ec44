//! The calls on pull requests.

use airlock_engine::Caller;
use airlock_hosting::{
    Assignment, CheckDetails, Closing, Grant, Proposal, Pull, PullFilter, PullState, Remark,
};
use airlock_protocol::Call;
use airlock_types::names::{last_bytes, shorten};
use airlock_types::{CallError, Setback};
use serde_json::{Value, json};

use super::host::wit;
use super::{BODY_START_BYTES, Forges, Hosted};
use crate::key_of;

const BODY_TAIL_BYTES: usize = 500;

impl From<Pull> for wit::Pull {
    fn from(pull: Pull) -> Self {
        Self {
            state: match pull.state {
                PullState::Open => wit::PullState::Open,
                PullState::Closed if pull.is_withdrawn() => wit::PullState::Withdrawn,
                PullState::Closed => wit::PullState::Closed,
                PullState::Merged => wit::PullState::Merged,
            },
            number: pull.number,
            url: pull.url,
            title: pull.title,
            branch: pull.branch,
            commit: pull.commit,
            base: pull.base,
            is_draft: pull.is_draft,
            labels: pull.labels,
            body_start: shorten(&pull.description, BODY_START_BYTES),
            body_tail: last_bytes(&pull.description, BODY_TAIL_BYTES).to_owned(),
        }
    }
}

impl Hosted<'_> {
    /// Names a pull request that may be changed if its branch fits the call's grant.
    pub(super) fn grant<'a>(&'a self, pull: &wit::PullNumber, call: &'a Call) -> Grant<'a> {
        Grant {
            repository: &self.repository,
            number: pull.number,
            branches: &call.patterns,
        }
    }
}

impl Forges {
    pub(super) async fn find_pulls(&self, call: &Call) -> Result<Vec<wit::Pull>, Setback> {
        let query: wit::PullQuery = call.arguments()?;
        let Hosted { site, repository } = self.find(&query.repository)?;
        let filter = match query.filter {
            wit::PullFilter::FromBranches(branches) => PullFilter::FromBranches(branches),
            wit::PullFilter::OpenWithPrefixes(prefixes) => PullFilter::OpenWithPrefixes(prefixes),
        };
        let pulls = site.find_pulls(&repository, filter).await?;
        Ok(pulls.into_iter().map(wit::Pull::from).collect())
    }

    pub(super) async fn inspect_pull(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<wit::Inspection, Setback> {
        let pull: wit::PullNumber = call.arguments()?;
        let Hosted { site, repository } = self.find(&pull.repository)?;
        let inspection = caller
            .unless_cancelled(site.inspect(&repository, pull.number))
            .await?;
        let conflicts = site
            .conflicts(&repository, &inspection, &caller.cancelled)
            .await?;
        let receipt = self
            .store
            .receipt_of_commit(&repository, &inspection.pull.commit)
            .await;
        Ok(wit::Inspection {
            pull: inspection.pull.into(),
            persons_commit: inspection.persons_commit,
            conflicts,
            has_receipt: receipt.map_err(CallError::store)?.is_some(),
        })
    }

    pub(super) async fn find_labeller(&self, call: &Call) -> Result<Option<String>, Setback> {
        let wit::LabelQuery { pull, label } = call.arguments()?;
        let Hosted { site, repository } = self.find(&pull.repository)?;
        site.find_labeller(&repository, pull.number, &label).await
    }

    pub(super) async fn checks(&self, call: &Call) -> Result<Value, Setback> {
        let pull: wit::PullNumber = call.arguments()?;
        let Hosted { site, repository } = self.find(&pull.repository)?;
        let found = site.checks(&repository, pull.number).await?;
        Ok(json!({ "pull": wit::Pull::from(found.pull), "checks": found.checks }))
    }

    pub(super) async fn check_details(&self, call: &Call) -> Result<CheckDetails, Setback> {
        let run: wit::CheckRun = call.arguments()?;
        let Hosted { site, repository } = self.find(&run.repository)?;
        site.check_details(&repository, run.id).await
    }

    pub(super) async fn open_pull(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<wit::Pull, Setback> {
        let asked: wit::Proposal = call.arguments()?;
        let wit::WorkBranch { branch, base } = &asked.branch;
        let Hosted { site, repository } = self.find(&branch.repository)?;
        let proposal = Proposal {
            branch: &branch.name,
            base,
            title: &asked.title,
            body: &asked.body,
            is_draft: asked.is_draft,
            key: &key_of(caller),
        };
        Ok(site.open_pull(&repository, proposal).await?.into())
    }

    /// Gives what the forge would not add.
    pub(super) async fn assign(&self, call: &Call) -> Result<Vec<String>, Setback> {
        let asked: wit::Assignment = call.arguments()?;
        let hosted = self.find(&asked.pull.repository)?;
        let assignment = Assignment {
            labels: &asked.labels,
            reviewers: &asked.reviewers,
            assignees: &asked.assignees,
        };
        hosted
            .site
            .assign(hosted.grant(&asked.pull, call), assignment)
            .await
    }

    /// Gives the comment's URL.
    pub(super) async fn comment(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<String, Setback> {
        let asked: wit::Remark = call.arguments()?;
        let hosted = self.find(&asked.pull.repository)?;
        let remark = Remark {
            heading: &asked.heading,
            text: &asked.text,
            key: &key_of(caller),
        };
        hosted
            .site
            .comment(hosted.grant(&asked.pull, call), remark)
            .await
    }

    pub(super) async fn close_pull(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<wit::Pull, Setback> {
        let asked: wit::Closing = call.arguments()?;
        let hosted = self.find(&asked.pull.repository)?;
        let closing = Closing {
            reason: &asked.reason,
            successor: asked.successor,
            key: &key_of(caller),
        };
        let grant = hosted.grant(&asked.pull, call);
        Ok(hosted.site.close_pull(grant, closing).await?.into())
    }
}
