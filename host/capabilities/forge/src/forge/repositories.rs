//! The calls on repositories and branches.

use airlock_engine::Caller;
use airlock_hosting::Summary;
use airlock_protocol::Call;
use airlock_types::names::{is_repository_or_glob, shorten, split_host};
use airlock_types::{CallError, Setback};
use serde_json::{Value, json};

use super::host::wit;
use super::{Forges, Hosted};
use crate::{Publishing, repository_of_patch};

fn record_of(host: Option<&str>, summary: Summary) -> wit::Summary {
    wit::Summary {
        name: match host {
            Some(host) => format!("{host}/{}", summary.path),
            None => summary.path,
        },
        url: summary.url,
        default_branch: summary.default_branch,
        is_private: summary.is_private,
        is_archived: summary.is_archived,
    }
}

impl Forges {
    pub(super) async fn list_repositories(
        &self,
        call: &Call,
    ) -> Result<Vec<wit::Summary>, Setback> {
        let glob: String = call.arguments()?;
        if !is_repository_or_glob(&glob) {
            let reason = format!("{:?} is not a glob of repositories", shorten(&glob, 200));
            return Err(CallError::Invalid(reason).into());
        }
        let (host, path) = split_host(&glob);
        let summaries = self.sites.at(host)?.list_repositories(path).await?;
        Ok(summaries
            .into_iter()
            .map(|summary| record_of(host, summary))
            .collect())
    }

    pub(super) async fn describe(&self, call: &Call) -> Result<Value, Setback> {
        let place: wit::Place = call.arguments()?;
        let Hosted { site, repository } = self.find(&place.repository)?;
        let described = site.describe(&repository, place.branch).await?;
        Ok(json!({
            "summary": record_of(repository.host(), described.summary),
            "branch": described.branch,
            "commit": described.commit,
            "wishes": described.wishes,
        }))
    }

    pub(super) async fn read_file(&self, call: &Call) -> Result<Option<String>, Setback> {
        let wit::FileQuery { place, path } = call.arguments()?;
        let Hosted { site, repository } = self.find(&place.repository)?;
        site.read_file(&repository, place.branch.as_deref(), &path)
            .await
    }

    pub(super) async fn find_obstacle(&self, call: &Call) -> Result<Option<String>, Setback> {
        let wit::WorkBranch { branch, base } = call.arguments()?;
        let Hosted { site, repository } = self.find(&branch.repository)?;
        let report = site
            .find_branch(&repository, &branch.name, Some(base))
            .await?;
        Ok(report.obstacle)
    }

    pub(super) async fn failing_checks(&self, call: &Call) -> Result<Vec<String>, Setback> {
        let branch: wit::Branch = call.arguments()?;
        let Hosted { site, repository } = self.find(&branch.repository)?;
        site.failing_checks(&repository, &branch.name).await
    }

    /// Gives the fork's name, if the operator uses forks.
    pub(super) async fn fork(&self, call: &Call) -> Result<Option<String>, Setback> {
        let base: wit::Branch = call.arguments()?;
        let Hosted { site, repository } = self.find(&base.repository)?;
        let fork = site.fork(&repository, &base.name).await?;
        Ok(fork.map(|fork| fork.to_string()))
    }

    pub(super) async fn try_branch(&self, call: &Call) -> Result<(), Setback> {
        let wit::WorkBranch { branch, base } = call.arguments()?;
        let Hosted { site, repository } = self.find(&branch.repository)?;
        site.try_branch(&repository, &branch.name, &base).await
    }

    /// Gives the commit. The patch goes to the repository that its handle came from.
    pub(super) async fn publish(
        &self,
        call: &Call,
        caller: &Caller<'_>,
    ) -> Result<String, Setback> {
        let asked: wit::Publication = call.arguments()?;
        let Hosted { site, repository } = self.find(repository_of_patch(call)?)?;
        let publishing = Publishing {
            repository: &repository,
            branch: &asked.branch,
            message: &asked.message,
            may_follow_people: false,
        };
        publishing.push(site, &self.store, call, caller).await
    }
}
