//! Dependabot's alerts.

use airlock_hosting::api::Access;
use airlock_types::{Repository, Setback};
use chrono::{DateTime, Utc};

use crate::names::check_organization;
use crate::replies::DependabotAlert;
use crate::{FULL_PAGES, GitHub, route};

/// Whose alerts to list.
#[derive(Clone, Copy)]
pub enum AlertSource<'a> {
    Repository(&'a Repository),
    Organization(&'a str),
}

/// A vulnerable dependency of one repository.
#[derive(Default)]
pub struct Alert {
    pub repository: String,
    /// `open`, `fixed`, `dismissed` or `auto_dismissed`.
    pub state: String,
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
    /// `runtime` or `development`.
    pub scope: Option<String>,
    /// `direct`, `transitive`, or a word for not knowing.
    pub relationship: Option<String>,
    /// The score in the newest version of CVSS that has one.
    pub cvss: Option<f64>,
    pub epss: Option<f64>,
}

impl Alert {
    fn new(reply: DependabotAlert, source: AlertSource<'_>) -> Self {
        let advisory = reply.security_advisory;
        let flaw = reply.security_vulnerability;
        let repository = match source {
            AlertSource::Repository(repository) => Some(repository.to_string()),
            AlertSource::Organization(_) => reply.repository.map(|named| named.full_name),
        };
        let versions = advisory.cvss_severities.into_iter();
        let ratings = versions
            .flat_map(|all| [all.cvss_v4, all.cvss_v3])
            .chain([advisory.cvss]);
        let mut scores = ratings.filter_map(|rating| rating?.score);
        Self {
            cvss: scores.find(|score| *score > 0.0),
            epss: advisory.epss.and_then(|epss| epss.percentage),
            scope: reply.dependency.scope,
            relationship: reply.dependency.relationship,
            repository: repository.unwrap_or_default(),
            state: reply.state,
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
    /// Lists the open alerts of a repository or of a whole organization, and with a time also those
    /// that were closed since then.
    pub async fn alerts(
        &self,
        source: AlertSource<'_>,
        closed_since: Option<DateTime<Utc>>,
    ) -> Result<Vec<Alert>, Setback> {
        let (access, path) = match source {
            AlertSource::Repository(repository) => {
                (Access::Repository(repository), route(repository, ""))
            }
            AlertSource::Organization(name) => {
                check_organization(name)?;
                (Access::Alerts(name), format!("/orgs/{name}"))
            }
        };
        let states = match closed_since {
            Some(_) => "open,fixed,dismissed,auto_dismissed",
            None => "open",
        };
        let keep = |reply: DependabotAlert| {
            let is_recent = closed_since.is_some_and(|since| reply.updated_at >= since);
            (reply.state == "open" || is_recent).then(|| Alert::new(reply, source))
        };
        let path = format!("{path}/dependabot/alerts");
        let query = [("state", states), FULL_PAGES];
        self.api.with(access).list(&path, &query, keep).await
    }
}
