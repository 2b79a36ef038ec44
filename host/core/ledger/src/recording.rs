//! What sources and plugins write into the ledger.

use std::collections::BTreeMap;

use airlock_findings::{Changes, Effort, Occasion, Outcome, Source, Survey, Vouching};
use airlock_store::Part;
use airlock_types::WorkflowId;
use anyhow::Result;

use crate::Ledger;

/// After so many findings a transaction ends, so that others can write, and memory stays small.
const WRITTEN_AT_ONCE: usize = 2000;

/// What a source says of a repository, or of some of its packages.
struct Piece {
    repo: String,
    /// The keys of those packages.
    packages: Option<Vec<String>>,
    survey: Survey,
}

impl Ledger {
    /// Takes a source's reports in place of its last ones on those repositories.
    pub async fn record(
        &self,
        source: &Source,
        surveys: BTreeMap<String, Survey>,
        occasion: &Occasion,
    ) -> Result<Changes> {
        let mut changes = Changes::default();
        let mut pieces = self.cut_up(surveys).await?.into_iter().peekable();
        while pieces.peek().is_some() {
            let mut edit = self.store.edit_findings().await?;
            let mut handled = 0;
            while handled < WRITTEN_AT_ONCE
                && let Some(Piece {
                    repo,
                    packages,
                    survey,
                }) = pieces.next()
            {
                let part = packages.as_deref().map_or(Part::Whole, Part::Packages);
                let mut book = edit.book(&repo, part, occasion).await?;
                book.record(source, survey);
                handled += book.findings().count() + 1;
                let made = edit.save(book).await?;
                if made.total() > 0 {
                    // The next scan has this source's accounts to check.
                    edit.set_last_scan(&repo, "").await?;
                }
                changes.add(made);
            }
            edit.commit().await?;
        }
        Ok(changes)
    }

    async fn cut_up(&self, surveys: BTreeMap<String, Survey>) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (repo, survey) in surveys {
            if survey.sightings.len() <= WRITTEN_AT_ONCE {
                pieces.push(Piece {
                    repo,
                    packages: None,
                    survey,
                });
                continue;
            }
            let known = self.store.package_keys(&repo).await?;
            for (keys, survey) in survey.split(known, WRITTEN_AT_ONCE / 2) {
                pieces.push(Piece {
                    repo: repo.clone(),
                    packages: Some(keys),
                    survey,
                });
            }
        }
        Ok(pieces)
    }

    /// Takes a scan of a default branch in, with the scan's own `note` of what it has read.
    pub async fn record_scan(
        &self,
        repo: &str,
        survey: Survey,
        is_outdated: Vouching<'_>,
        note: &str,
        occasion: &Occasion,
    ) -> Result<Changes> {
        let mut edit = self.store.edit_findings().await?;
        let mut book = edit.book(repo, Part::Whole, occasion).await?;
        book.record_scan(survey, is_outdated);
        let changes = edit.save(book).await?;
        edit.set_last_scan(repo, note).await?;
        edit.commit().await?;
        Ok(changes)
    }

    /// Notes what has come of a plugin's work in one run below `root`, and counts the findings that
    /// this concerns. They share what that run's agents have cost, as the host has it on record.
    pub async fn report(
        &self,
        repo: &str,
        outcomes: &[Outcome],
        root: &WorkflowId,
        occasion: &Occasion,
    ) -> Result<usize> {
        let mut edit = self.store.edit_findings().await?;
        let mut effort = match &occasion.run {
            Some(run) => edit.effort_of(root, run).await?,
            None => Effort::default(),
        };
        let keys: Vec<String> = outcomes
            .iter()
            .map(|outcome| outcome.package.key())
            .collect();
        let mut book = edit.book(repo, Part::Packages(&keys), occasion).await?;
        let mut concerned = BTreeMap::new();
        for outcome in outcomes {
            concerned.extend(book.concerned(outcome).into_iter().map(|id| (id, outcome)));
        }
        effort.spend_usd /= concerned.len().max(1) as f64;
        for (id, outcome) in &concerned {
            book.report(*id, outcome, effort);
        }
        edit.save(book).await?;
        edit.commit().await?;
        Ok(concerned.len())
    }
}
