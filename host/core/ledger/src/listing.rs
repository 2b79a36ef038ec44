//! Lists and shows findings.

use std::collections::BTreeSet;

use airlock_findings::{Event, Finding, FindingId, Package, Source, Turn};
use airlock_store::{Criteria, Part};
use airlock_types::Refusal;
use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Entry, Filter, Ledger};

/// How many findings are read from the store at once, and so how many a page may have.
pub(crate) const MAX_PAGE: u32 = 1000;

/// Some of the findings that a filter lets through, the most urgent first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    /// Those on this page.
    pub findings: Vec<Entry>,
    /// How many there are on all pages.
    pub total: u64,
}

/// A finding, with all that has happened to it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Detail {
    /// The finding.
    pub finding: Entry,
    /// Its history, oldest first.
    pub history: Vec<Event>,
}

impl Ledger {
    /// Gives up to `limit` findings, after the first `skipped`.
    pub async fn list(&self, filter: &Filter, skipped: u32, limit: u32) -> Result<Page, Refusal> {
        if limit > MAX_PAGE {
            let reason = format!("a page has at most {MAX_PAGE} findings; an export has them all");
            return Err(Refusal::Invalid(reason));
        }
        let criteria = self.criteria(filter).await?;
        let (findings, total) = tokio::try_join!(
            self.store.findings(&criteria, skipped, limit),
            self.store.count_findings(&criteria)
        )?;
        Ok(Page {
            findings: self.entries(findings),
            total,
        })
    }

    /// Gives one finding, with its history.
    pub async fn show(&self, id: FindingId) -> Result<Detail, Refusal> {
        self.end_acceptances().await?;
        let Some(finding) = self.read(&[id]).await?.pop() else {
            return Err(missing(id));
        };
        Ok(Detail {
            history: self.store.history_of(&finding).await?,
            finding: Entry::of(finding, &self.settings),
        })
    }

    /// Gives a page of one repository's findings in any state, by rising number. With `packages`,
    /// it gives only theirs.
    pub async fn of_repository(
        &self,
        repo: &str,
        packages: &[String],
        after: FindingId,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        self.end_acceptances().await?;
        let keys: Vec<String> = packages.iter().map(|name| Package::key_of(name)).collect();
        let part = match &keys[..] {
            [] => Part::Whole,
            keys => Part::Packages(keys),
        };
        let findings = self.store.findings_of(repo, part, after, limit).await?;
        Ok(self.entries(findings))
    }

    /// Lists the teams that own the ledger's repositories.
    pub async fn teams(&self) -> Result<BTreeSet<String>> {
        let repos = self.store.finding_repositories().await?;
        Ok(repos
            .iter()
            .map(|repo| self.settings.team_of(repo))
            .collect())
    }

    /// Lists the repositories in which a source has findings that are not fixed.
    pub async fn repositories_reported_by(&self, source: &Source) -> Result<BTreeSet<String>> {
        let mut states = airlock_findings::State::unresolved();
        states.push(airlock_findings::State::Accepted);
        let criteria = Criteria {
            source: Some(source.to_string()),
            states,
            ..Criteria::default()
        };
        let queue = self.store.findings_in_brief(&criteria).await?;
        Ok(queue.into_iter().map(|queued| queued.repo).collect())
    }

    /// Gives a repository's findings that are held.
    pub async fn held(&self, repo: &str) -> Result<Vec<Finding>> {
        let criteria = Criteria {
            repos: Some(vec![repo.to_ascii_lowercase()]),
            turns: vec![Turn::Held],
            ..Criteria::default()
        };
        self.store.findings(&criteria, 0, MAX_PAGE).await
    }

    /// Reads findings by their numbers, the most urgent first.
    pub(crate) async fn read(&self, ids: &[FindingId]) -> Result<Vec<Finding>> {
        let criteria = Criteria {
            ids: Some(ids.to_vec()),
            ..Criteria::default()
        };
        self.store
            .findings(&criteria, 0, ids.len().try_into()?)
            .await
    }

    pub(crate) fn entries(&self, findings: Vec<Finding>) -> Vec<Entry> {
        let entry_of = |finding| Entry::of(finding, &self.settings);
        findings.into_iter().map(entry_of).collect()
    }
}

pub(crate) fn missing(id: FindingId) -> Refusal {
    Refusal::NotFound(format!(
        "there is no finding {id}; `airlock findings list` shows their numbers"
    ))
}
