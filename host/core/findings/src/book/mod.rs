//! One repository's findings, and all that can happen to them.

mod deciding;
mod recording;
#[cfg(test)]
mod tests;
mod working;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sighting::clean;
use crate::{
    Event, EventKind, Finding, FindingId, Occasion, Package, Rating, State, Tally, TallyKey,
    week_of,
};

pub use recording::Vouching;
pub use working::{Effort, Outcome};

const MAX_CAUSE_BYTES: usize = 1500;

/// Findings of one repository, while they are being changed.
pub struct Book {
    repo: String,
    occasion: Occasion,
    findings: BTreeMap<FindingId, Finding>,
    /// The findings that have each pair of a package's key and an advisory's name.
    by_name: HashMap<String, Vec<FindingId>>,
    changed: BTreeSet<FindingId>,
    revision: Revision,
}

/// What has to be stored of a [`Book`].
#[derive(Debug, Default)]
pub struct Revision {
    /// The findings that are new or have changed.
    pub findings: Vec<Finding>,
    /// Those that others have absorbed.
    pub removed: Vec<FindingId>,
    /// The new events, by their findings and their places in those findings' histories.
    pub events: BTreeMap<(FindingId, u32), Event>,
    /// What is to be added to the weekly totals.
    pub tallies: BTreeMap<TallyKey, Tally>,
    /// The highest number that any finding has had.
    pub last_id: FindingId,
    /// What has happened, in numbers.
    pub changes: Changes,
}

/// How many findings something has happened to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// Those that are new.
    pub opened: usize,
    /// Those that have come back.
    pub reopened: usize,
    /// Those that are gone.
    pub fixed: usize,
    /// Those that have changed in another way.
    pub updated: usize,
}

impl Changes {
    /// Adds another's numbers to its own.
    pub fn add(&mut self, other: Self) {
        self.opened += other.opened;
        self.reopened += other.reopened;
        self.fixed += other.fixed;
        self.updated += other.updated;
    }

    /// Counts all that have changed.
    pub fn total(&self) -> usize {
        self.opened + self.reopened + self.fixed + self.updated
    }
}

impl Book {
    /// Takes a repository's findings. `last_id` is the highest number that any finding has had.
    pub fn new(repo: &str, findings: Vec<Finding>, last_id: FindingId, occasion: Occasion) -> Self {
        let mut book = Self {
            repo: repo.to_ascii_lowercase(),
            occasion,
            findings: BTreeMap::new(),
            by_name: HashMap::new(),
            changed: BTreeSet::new(),
            revision: Revision {
                last_id,
                ..Revision::default()
            },
        };
        for finding in findings {
            book.index(finding.id, &finding.package, &finding.facts.names);
            book.findings.insert(finding.id, finding);
        }
        book
    }

    /// Gives the repository's name, in lower case.
    pub fn repo(&self) -> &str {
        &self.repo
    }

    /// Lists the findings, oldest first.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values()
    }

    /// Gives the finding with a number.
    pub fn get(&self, id: FindingId) -> Option<&Finding> {
        self.findings.get(&id)
    }

    /// Lists the findings that have changed so far.
    pub fn changed(&self) -> impl Iterator<Item = &Finding> {
        self.changed.iter().filter_map(|id| self.findings.get(id))
    }

    /// Finds a package's findings that have one of these names, oldest first.
    pub fn find(&self, package: &Package, names: &[String]) -> BTreeSet<FindingId> {
        let key = package.key();
        let listed = names
            .iter()
            .filter_map(|name| self.by_name.get(&index_key(&key, name)));
        let is_same = |id: &FindingId| self.get(*id).is_some_and(|found| found.package.is(package));
        listed.flatten().copied().filter(is_same).collect()
    }

    /// Gives a finding what the feeds say of it.
    pub fn rate(&mut self, id: FindingId, rating: Rating) {
        if self.get(id).is_some_and(|finding| finding.rating != rating) {
            self.edit(id).rating = rating;
        }
    }

    /// Ends the changes.
    pub fn close(mut self) -> Revision {
        let mut revision = self.revision;
        let changed = self
            .changed
            .iter()
            .filter_map(|id| self.findings.remove(id));
        revision.findings = changed.collect();
        let counted = revision.changes.total();
        revision.changes.updated = revision.findings.len().saturating_sub(counted);
        revision
    }

    fn index(&mut self, id: FindingId, package: &Package, names: &[String]) {
        let key = package.key();
        for name in names {
            let ids = self.by_name.entry(index_key(&key, name)).or_default();
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
    }

    /// Gives a finding of this book, which then counts as changed.
    fn edit(&mut self, id: FindingId) -> &mut Finding {
        self.changed.insert(id);
        self.findings
            .get_mut(&id)
            .expect("the numbers come from this book")
    }

    fn enter(&mut self, id: FindingId, state: State, cause: &str) {
        let now = self.occasion.at;
        let progress = &mut self.edit(id).progress;
        if progress.state != state {
            progress.since = now;
        }
        progress.state = state;
        progress.cause = clean(cause, MAX_CAUSE_BYTES);
        progress.acceptance = None;
        progress.is_paid_for = false;
    }

    /// Puts a finding at the start of its work, which for one that no release fixes is a wait.
    fn start_over(&mut self, id: FindingId) {
        let finding = self.edit(id);
        finding.attempted_at = None;
        let state = if finding.facts.has_no_fix {
            State::NoFix
        } else {
            State::Open
        };
        self.enter(id, state, "");
    }

    /// Adds to a finding's history, and gives the entry for more particulars.
    fn note(&mut self, id: FindingId, kind: EventKind, detail: &str) -> &mut Event {
        let finding = self.edit(id);
        finding.events += 1;
        let number = finding.events;
        let event = Event {
            state: finding.progress.state,
            at: self.occasion.at,
            kind,
            by: self.occasion.by.clone(),
            detail: clean(detail, MAX_CAUSE_BYTES),
            run: self.occasion.run.clone(),
            pull_request: None,
            has_receipt: false,
            spend_usd: None,
        };
        self.revision.events.entry((id, number)).or_insert(event)
    }

    /// Gives the totals of the week in which a finding was opened.
    fn tally_of_opening(&mut self, finding: FindingId) -> &mut Tally {
        let finding = &self.findings[&finding];
        let key = TallyKey {
            week: week_of(finding.opened_at),
            severity: finding.facts.severity,
        };
        self.revision.tallies.entry(key).or_default()
    }
}

fn index_key(package_key: &str, name: &str) -> String {
    format!("{package_key}\n{}", name.to_ascii_uppercase())
}
