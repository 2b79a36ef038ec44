//! A finding as one flat row, which is what people and plugins are given.

use airlock_findings::{Acceptance, Finding, FindingId, State, Turn};
use airlock_types::packages::Severity;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Settings;

/// A finding. Its fields have the names that the rows of `github_alerts` have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// Its number.
    pub id: FindingId,
    /// Its repository.
    pub repo: String,
    /// The team that owns that.
    pub team: String,
    /// Its package's ecosystem, if a source has said.
    pub ecosystem: Option<String>,
    /// Its package.
    pub package: String,
    /// The affected versions that are in use.
    pub versions: Vec<String>,
    /// The advisory's ID.
    pub advisory_id: String,
    /// The advisory's other names.
    pub aliases: Vec<String>,
    /// The first of its names that is a CVE.
    pub cve_id: Option<String>,
    /// The first of its names that is GitHub's.
    pub ghsa_id: Option<String>,
    /// How bad it is.
    pub severity: Severity,
    /// Its CVSS score.
    pub cvss: Option<f64>,
    /// The probability that it is exploited within 30 days.
    pub epss: Option<f64>,
    /// Whether it is known to be exploited.
    pub is_exploited: bool,
    /// Its rank. A higher one is to be fixed sooner.
    pub urgency: u32,
    /// The versions that fix it, with commas.
    pub patched_version: Option<String>,
    /// The affected versions, as a range.
    pub vulnerable_version_range: Option<String>,
    /// The files in which it was found.
    pub files: Vec<String>,
    /// `runtime` or `development`.
    pub scope: Option<String>,
    /// `direct` or `transitive`.
    pub relationship: Option<String>,
    /// The flaw in one line.
    pub summary: Option<String>,
    /// A page about it.
    pub url: Option<String>,
    /// Who has reported it.
    pub sources: Vec<String>,
    /// Where it stands.
    pub state: State,
    /// Why it stands there, or who it waits for.
    pub cause: String,
    /// Whether it is stuck, and no agent is paid for it again until something changes.
    pub is_held: bool,
    /// The decision, while it is accepted.
    pub acceptance: Option<Acceptance>,
    /// The page of its newest pull request.
    pub pull_request: Option<String>,
    /// What agents have cost for it.
    pub spend_usd: f64,
    /// When it was opened, or last reopened.
    #[schemars(with = "String")]
    pub opened_at: DateTime<Utc>,
    /// When it was fixed.
    #[schemars(with = "Option<String>")]
    pub fixed_at: Option<DateTime<Utc>>,
    /// Its deadline, while it needs work.
    #[schemars(with = "Option<String>")]
    pub due_at: Option<DateTime<Utc>>,
    /// Whether that has passed.
    pub is_overdue: bool,
}

impl Entry {
    pub(crate) fn of(finding: Finding, settings: &Settings) -> Self {
        let state = finding.progress.state;
        let deadline = settings.deadline(finding.facts.severity);
        let deadline = deadline.filter(|_| state.needs_work());
        let due_at = deadline.map(|deadline| finding.opened_at + deadline);
        let first_named = |prefix| finding.facts.names_with(prefix).next().cloned();
        let unless_empty = |text: String| (!text.is_empty()).then_some(text);
        Self {
            id: finding.id,
            team: settings.team_of(&finding.repo),
            advisory_id: finding.facts.advisory().to_owned(),
            cve_id: first_named("CVE-"),
            ghsa_id: first_named("GHSA-"),
            epss: finding.epss(),
            is_exploited: finding.is_exploited(),
            urgency: finding.urgency(),
            is_held: finding.turn() == Turn::Held,
            repo: finding.repo,
            ecosystem: unless_empty(finding.package.ecosystem),
            package: finding.package.name,
            versions: finding.facts.versions,
            aliases: finding.facts.names.into_iter().skip(1).collect(),
            severity: finding.facts.severity,
            cvss: finding.facts.cvss,
            patched_version: unless_empty(finding.facts.fixed_versions.join(", ")),
            vulnerable_version_range: finding.facts.vulnerable_range,
            files: finding.facts.files,
            scope: finding.facts.scope,
            relationship: finding.facts.relationship,
            summary: finding.facts.summary,
            url: finding.facts.url,
            sources: finding.sources.iter().map(ToString::to_string).collect(),
            state,
            cause: finding.progress.cause,
            acceptance: finding.progress.acceptance,
            pull_request: finding.progress.pull_request,
            spend_usd: finding.spend_usd,
            opened_at: finding.opened_at,
            fixed_at: (state == State::Fixed).then_some(finding.progress.since),
            due_at,
            is_overdue: due_at.is_some_and(|due_at| due_at < Utc::now()),
        }
    }
}
