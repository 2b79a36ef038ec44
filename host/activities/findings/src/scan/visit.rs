//! The scan of one repository.

use std::collections::BTreeSet;

use airlock_advisories::Known;
use airlock_findings::{Changes, Finding, Occasion};
use airlock_git::Revision;
use airlock_lockfiles::Inventory;
use airlock_proof::ecosystems_of;
use airlock_scanner::{Listed, Scanned, digest_of_files};
use airlock_types::packages::Ecosystem;
use airlock_types::{CallError, Setback};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Scan;

/// What came of one repository's scan.
#[derive(Default)]
pub struct Visit {
    pub is_unchanged: bool,
    pub changes: Changes,
    /// What was not checked.
    pub notes: Vec<String>,
}

/// What a scan has read, so that the next can tell whether anything has changed.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    commit: String,
    /// A digest of the lock files and the manifests.
    files: String,
    ecosystems: BTreeSet<Ecosystem>,
    /// A digest of those ecosystems' advisories.
    advisories: String,
    /// The lock files that could not be read, each with the cause.
    unreadable: Vec<String>,
}

impl Mark {
    fn of(commit: String, inventory: &Inventory, known: &Known) -> Self {
        let files = &inventory.files;
        Self {
            commit,
            files: digest_of_files(files, files.paths()),
            ecosystems: ecosystems_of(inventory),
            advisories: known.digest(),
            unreadable: inventory
                .unreadable
                .iter()
                .map(ToString::to_string)
                .collect(),
        }
    }

    fn notes(&self, repo: &str, known: &Known) -> Vec<String> {
        let unreadable = self
            .unreadable
            .iter()
            .map(|file| format!("in {repo}, {file}"));
        unreadable.chain(known.gaps.iter().cloned()).collect()
    }
}

impl Scan {
    pub(super) async fn visit(
        &self,
        listed: &Listed,
        occasion: &Occasion,
    ) -> Result<Visit, Setback> {
        let repo = listed.repository.as_str();
        let Some(head) = self.scanner.head_of(listed).await? else {
            return Ok(Visit {
                is_unchanged: true,
                ..Visit::default()
            });
        };
        let note = self
            .ledger
            .store
            .last_scan(repo)
            .await
            .map_err(CallError::store)?;
        let last: Mark = serde_json::from_str(&note).unwrap_or_default();
        let known = self.scanner.advisories.known(last.ecosystems.clone()).await;
        let held = self.ledger.held(repo).await.map_err(CallError::store)?;
        if last.commit == head.commit && last.advisories == known.digest() && held.is_empty() {
            return Ok(Visit {
                is_unchanged: true,
                changes: Changes::default(),
                notes: last.notes(repo, &known),
            });
        }

        let commit = head.commit.clone();
        let inventory = self
            .scanner
            .inventory(&listed.repository, Revision::Commit(head))
            .await?;
        let known = self
            .scanner
            .advisories
            .known(ecosystems_of(&inventory))
            .await;
        let mark = Mark::of(commit, &inventory, &known);
        let occasion = &Occasion {
            at: Utc::now(),
            ..occasion.clone()
        };
        let mut visit = Visit {
            is_unchanged: mark.files == last.files && mark.advisories == last.advisories,
            changes: Changes::default(),
            notes: mark.notes(repo, &known),
        };
        let scanned = Scanned {
            inventory: &inventory,
            known: &known,
        };
        let is_outdated = |package: &_, facts: &_| scanned.shows_outdated(package, facts);
        let note = json!(mark).to_string();
        let recording =
            self.ledger
                .record_scan(repo, scanned.survey(), &is_outdated, &note, occasion);
        visit.changes = recording.await.map_err(CallError::store)?;

        for finding in self.ledger.held(repo).await.map_err(CallError::store)? {
            match self.release_if_helped(&finding, &inventory, occasion).await {
                Ok(is_released) => visit.changes.updated += usize::from(is_released),
                Err(error) => {
                    let package = &finding.package.name;
                    visit.notes.push(format!(
                        "new releases of {package} were not looked for: {error}"
                    ));
                }
            }
        }
        Ok(visit)
    }

    /// Has a held finding tried again if there is a new release that could help. It tells if so.
    async fn release_if_helped(
        &self,
        finding: &Finding,
        inventory: &Inventory,
        occasion: &Occasion,
    ) -> Result<bool, CallError> {
        let since = finding.progress.since;
        let Some(release) = self
            .scanner
            .release_since(inventory, &finding.package, since)
            .await?
        else {
            return Ok(false);
        };
        let reason = format!("{release} has been released");
        let releasing = self
            .ledger
            .release(&finding.repo, finding.id, &reason, occasion);
        releasing.await.map_err(CallError::store)?;
        Ok(true)
    }
}
