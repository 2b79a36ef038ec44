//! Dependabot's alerts.

use airlock_types::{Repository, Setback};

use crate::GitHub;
use crate::api::FULL_PAGES;
use crate::names::check_organization;
use crate::replies::DependabotAlert;

/// Whose alerts to list.
#[derive(Clone, Copy)]
pub enum AlertSource<'a> {
    Repository(&'a Repository),
    Organization(&'a str),
}

/// A vulnerable dependency of one repository.
pub struct Alert {
    pub repository: String,
    pub package: String,
    pub ecosystem: String,
    pub manifest_path: Option<String>,
    pub vulnerable_version_range: String,
    /// The first version without the flaw, if there is one yet.
    pub patched_version: Option<String>,
    pub cve_id: Option<String>,
    pub ghsa_id: String,
    /// GitHub's word for it, such as `high`.
    pub severity: String,
    pub summary: String,
    pub url: String,
    pub created_at: String,
}

impl Alert {
    /// `source` is the repository, if the reply names none.
    fn new(reply: DependabotAlert, source: &str) -> Self {
        let advisory = reply.security_advisory;
        let flaw = reply.security_vulnerability;
        let repository = match reply.repository {
            Some(repository) => repository.full_name,
            None => source.to_owned(),
        };
        Self {
            repository,
            package: flaw.package.name,
            ecosystem: flaw.package.ecosystem,
            manifest_path: reply.dependency.manifest_path,
            vulnerable_version_range: flaw.vulnerable_version_range,
            patched_version: flaw.first_patched_version.map(|version| version.identifier),
            cve_id: advisory.cve_id,
            ghsa_id: advisory.ghsa_id,
            severity: flaw.severity,
            summary: advisory.summary,
            url: reply.html_url,
            created_at: reply.created_at,
        }
    }
}

impl GitHub {
    /// Lists the open alerts of a repository or of a whole organization.
    pub async fn open_alerts(&self, source: AlertSource<'_>) -> Result<Vec<Alert>, Setback> {
        let query = [("state", "open"), FULL_PAGES];
        match source {
            AlertSource::Repository(repository) => {
                let path = format!("/repos/{repository}/dependabot/alerts");
                let keep = |reply| Some(Alert::new(reply, repository.as_str()));
                self.api.on(repository).list(&path, &query, keep).await
            }
            AlertSource::Organization(name) => {
                check_organization(name)?;
                let path = format!("/orgs/{name}/dependabot/alerts");
                let keep = |reply| Some(Alert::new(reply, name));
                self.api
                    .on_organization(name)
                    .list(&path, &query, keep)
                    .await
            }
        }
    }
}
