//! What sources and plugins write into the ledger.

use std::collections::BTreeMap;

use airlock_findings::{Changes, Effort, Occasion, Outcome, Source, Survey, Vouching};
use airlock_store::Part;
use airlock_types::WorkflowId;
use anyhow::Result;

use crate::Ledger;

/// After so many findings a transaction ends, so that others can write.
const WRITTEN_AT_ONCE: usize = 5000;

impl Ledger {
    /// Takes a source's reports in place of its last ones on those repositories.
    pub async fn record(
        &self,
        source: &Source,
        surveys: BTreeMap<String, Survey>,
        occasion: &Occasion,
    ) -> Result<Changes> {
        let mut changes = Changes::default();
        let mut surveys = surveys.into_iter().peekable();
        while surveys.peek().is_some() {
            let mut edit = self.store.edit_findings().await?;
            let mut handled = 0;
            while handled < WRITTEN_AT_ONCE
                && let Some((repo, survey)) = surveys.next()
            {
                let mut book = edit.book(&repo, Part::Whole, occasion).await?;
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
