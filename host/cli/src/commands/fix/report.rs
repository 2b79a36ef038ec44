//! What `airlock fix` prints.

use std::cmp::Reverse;
use std::path::PathBuf;

use airlock_lockfiles::Unreadable;
use airlock_runs::Run;
use airlock_types::RunStatus;
use airlock_types::packages::Severity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::commands::scan::Scan;
use crate::output::{one_line, table};

const COLUMNS: [&str; 5] = ["PACKAGE", "SEVERITY", "FROM", "TO", "RESULT"];

/// It has the fields of any run, and those of the scan that say what was not checked.
#[derive(Serialize)]
pub struct Report {
    status: RunStatus,
    output: Value,
    error: Option<String>,
    pub changed_files: Vec<String>,
    pub receipts: Vec<PathBuf>,
    /// The public key that they are checked with.
    pub key: Option<PathBuf>,
    unreadable: Vec<Unreadable>,
    gaps: Vec<String>,
    #[serde(skip)]
    scan: Scan,
    #[serde(skip)]
    shows_patches: bool,
}

/// The fields of the plugin's `per_dependency` that are shown.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    package: String,
    severity: Severity,
    status: String,
    skipped_as: Option<String>,
    fixed_by: Option<String>,
    tools: Vec<String>,
    reason: Option<String>,
    error: Option<String>,
    pr_url: Option<String>,
    ci_status: String,
    proof: Option<EntryProof>,
    patch: Option<String>,
}

#[derive(Deserialize)]
struct EntryProof {
    verdict: String,
    remaining: Vec<String>,
    changes: Vec<Versions>,
    other_files: Vec<String>,
}

#[derive(Deserialize)]
struct Versions {
    before: Vec<String>,
    after: Vec<String>,
}

impl Report {
    /// Makes the report of a scan that has led to no run.
    pub fn new(scan: Scan) -> Self {
        let summary = match scan.lock_files {
            _ if !scan.is_complete() => "nothing to fix in what could be checked",
            0 => "there is no lock file to check",
            _ => "nothing to fix",
        };
        Self {
            status: RunStatus::Completed,
            output: json!({ "summary": summary, "per_dependency": [] }),
            error: None,
            changed_files: Vec::new(),
            receipts: Vec::new(),
            key: None,
            unreadable: scan
                .unreadable
                .iter()
                .map(|file| file.item.clone())
                .collect(),
            gaps: scan.gaps.clone(),
            scan,
            shows_patches: false,
        }
    }

    pub fn add_run(&mut self, run: Run, shows_patches: bool) {
        self.status = run.status;
        self.output = run.output;
        self.error = run.error;
        self.shows_patches = shows_patches;
    }

    pub fn has_fixed_all(&self) -> bool {
        let is_fixed = |entry: &Entry| match &entry.proof {
            Some(proof) => proof.remaining.is_empty(),
            None => entry.skipped_as.as_deref() == Some("already_fixed"),
        };
        self.status == RunStatus::Completed && self.entries().iter().all(is_fixed)
    }

    pub fn render(&self) -> String {
        let entries = self.entries();
        let mut paragraphs = Vec::new();
        if self.shows_patches {
            paragraphs.extend(entries.iter().flat_map(|entry| entry.patch.clone()));
        }
        if !entries.is_empty() {
            paragraphs.push(table(
                COLUMNS,
                entries.iter().map(|entry| self.row_of(entry)),
            ));
        }
        let reasons: Vec<String> = entries.iter().filter_map(Entry::explanation).collect();
        if !reasons.is_empty() {
            paragraphs.push(reasons.join("\n"));
        }
        let mut closing = vec![
            self.output["summary"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
        ];
        if !self.changed_files.is_empty() {
            closing.push(format!("changed: {}", self.changed_files.join(", ")));
        }
        closing.extend(
            self.receipts
                .iter()
                .map(|path| format!("receipt: {}", path.display())),
        );
        closing.extend(
            self.key
                .iter()
                .map(|path| format!("public key: {}", path.display())),
        );
        paragraphs.push(closing.join("\n"));
        paragraphs.join("\n\n")
    }

    /// Gives the entries, the most severe first.
    fn entries(&self) -> Vec<Entry> {
        let mut entries =
            Vec::<Entry>::deserialize(&self.output["per_dependency"]).unwrap_or_default();
        entries.sort_by_key(|entry| Reverse(entry.severity));
        entries
    }

    fn row_of(&self, entry: &Entry) -> [String; 5] {
        let changes = entry.proof.iter().flat_map(|proof| &proof.changes);
        let mut before = joined(changes.clone().flat_map(|change| &change.before));
        let mut after = joined(changes.flat_map(|change| &change.after));
        if before.is_empty() {
            let findings = self
                .scan
                .findings
                .iter()
                .map(|finding| &finding.item)
                .filter(|finding| finding.package == entry.package);
            before = joined(findings.map(|finding| &finding.version));
        } else if after.is_empty() {
            after = "removed".into();
        }
        [
            entry.package.clone(),
            entry.severity.to_string(),
            before,
            after,
            entry.result(),
        ]
    }
}

impl Entry {
    fn result(&self) -> String {
        let Some(proof) = &self.proof else {
            let outcome = self.skipped_as.as_ref().unwrap_or(&self.status);
            return outcome.replace('_', " ");
        };
        let maker = match self.fixed_by.as_deref() {
            Some("agent") => "an agent".to_owned(),
            _ => self.tools.join(", "),
        };
        let mut parts = vec![format!("fixed by {maker}"), proof.verdict.clone()];
        parts.extend(self.pr_url.clone());
        parts.extend((!self.ci_status.is_empty()).then(|| format!("CI {}", self.ci_status)));
        parts.join(", ")
    }

    /// Says what is left to do or to look at, if anything.
    fn explanation(&self) -> Option<String> {
        let mut remarks: Vec<String> = self.error.iter().chain(&self.reason).cloned().collect();
        if let Some(proof) = &self.proof {
            let remark = |words: &str, list: &[String]| {
                (!list.is_empty()).then(|| format!("{words} {}", list.join(", ")))
            };
            remarks.extend(remark("no release fixes", &proof.remaining));
            remarks.extend(remark("an agent also changed", &proof.other_files));
        }
        (!remarks.is_empty())
            .then(|| one_line(&format!("{}: {}", self.package, remarks.join("; "))))
    }
}

/// Joins versions, each once.
fn joined<'a>(versions: impl Iterator<Item = &'a String>) -> String {
    let mut distinct: Vec<&str> = Vec::new();
    for version in versions {
        if !distinct.contains(&version.as_str()) {
            distinct.push(version);
        }
    }
    distinct.join(", ")
}
