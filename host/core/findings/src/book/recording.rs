//! Works a source's report in. Only this can open a finding, or make it fixed.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Datelike;

use super::Book;
use crate::blind_spots::BlindSpots;
use crate::{
    Account, EventKind, Facts, Finding, FindingId, Package, Progress, Rating, Sighting, Source,
    State, Survey, TallyKey, week_of,
};

/// Tells whether a default branch's lock files show that another source's account is outdated, or
/// that it holds. It gives None if they show neither.
pub type Vouching<'a> = &'a (dyn Fn(&Package, &Facts) -> Option<bool> + Sync);

/// An earlier time stands for none, as the year 1 does in Go.
const EARLIEST_YEAR: i32 = 1990;

/// What has changed in the accounts of one finding.
#[derive(Default)]
struct News {
    /// In words, for its history. It is empty if only a score or a text has changed.
    detail: String,
    /// Whether a fix would now have something else to work with.
    has_new_basis: bool,
}

impl Book {
    /// Takes a source's report in place of its last one.
    pub fn record(&mut self, source: &Source, survey: Survey) {
        self.take_in(source, survey, None);
    }

    /// Takes a scan of the default branch in, which can also overrule other sources.
    pub fn record_scan(&mut self, survey: Survey, is_outdated: Vouching<'_>) {
        self.take_in(&Source::scan(), survey, Some(is_outdated));
    }

    fn take_in(&mut self, source: &Source, survey: Survey, is_outdated: Option<Vouching<'_>>) {
        let mut seen = self.gather(survey.sightings);
        let named_as_gone = |gone: &Sighting| self.find(&gone.package, &gone.facts.names);
        let closed: BTreeSet<FindingId> = survey.closed.iter().flat_map(named_as_gone).collect();
        let blind_spots = BlindSpots::of(survey.blind_spots);
        let ids: Vec<FindingId> = self.findings.keys().copied().collect();
        for id in ids {
            let finding = &self.findings[&id];
            let mut news = match seen.remove(&id) {
                Some(mut facts) => {
                    if let Some(old) = finding.accounts.get(source)
                        && blind_spots.hide_a_file_of(finding)
                    {
                        facts.absorb(&old.facts);
                    }
                    self.hear(id, source, facts)
                }
                None if blind_spots.hide(finding) && !closed.contains(&id) => continue,
                None => self.lose(id, source),
            };
            if let Some(is_outdated) = is_outdated
                && self.overrule(id, is_outdated)
            {
                news.get_or_insert_default();
            }
            if let Some(news) = news {
                self.settle(id, source, news);
            }
        }
    }

    /// Gives each finding the facts of all its sightings, and makes the findings that are new.
    fn gather(&mut self, sightings: Vec<Sighting>) -> BTreeMap<FindingId, Facts> {
        let mut seen = BTreeMap::<FindingId, Facts>::new();
        for sighting in sightings {
            let mut facts = Facts::default();
            facts.absorb(&sighting.facts);
            if facts.names.is_empty() {
                continue;
            }
            let mut same = self.find(&sighting.package, &facts.names).into_iter();
            let id = same.next().unwrap_or_else(|| self.add(&sighting));
            for duplicate in same {
                // A sighting with no ecosystem can fit two packages that are not the same.
                if !self.findings[&id]
                    .package
                    .is(&self.findings[&duplicate].package)
                {
                    continue;
                }
                self.merge(id, duplicate);
                facts.absorb(&seen.remove(&duplicate).unwrap_or_default());
            }
            let ecosystem = &sighting.package.ecosystem;
            if self.findings[&id].package.ecosystem.is_empty() && !ecosystem.is_empty() {
                self.edit(id).package.ecosystem = ecosystem.clone();
            }
            self.index(id, &sighting.package, &facts.names);
            seen.entry(id).or_default().absorb(&facts);
        }
        seen
    }

    /// Adds a finding with no account and no history yet.
    fn add(&mut self, sighting: &Sighting) -> FindingId {
        self.revision.last_id += 1;
        let id = self.revision.last_id;
        let now = self.occasion.at;
        let since = sighting.since.filter(|since| since.year() >= EARLIEST_YEAR);
        let finding = Finding {
            id,
            repo: self.repo.clone(),
            package: sighting.package.clone(),
            facts: Facts::default(),
            accounts: BTreeMap::new(),
            sources: Vec::new(),
            rating: Rating::default(),
            progress: Progress::begun(now),
            opened_at: since.unwrap_or(now).min(now),
            attempted_at: None,
            spend_usd: 0.0,
            absorbed: Vec::new(),
            events: 0,
        };
        self.findings.insert(id, finding);
        id
    }

    /// Makes one of two findings that a new alias shows to be the same.
    fn merge(&mut self, id: FindingId, duplicate: FindingId) {
        let is_live = |finding: &Finding| finding.progress.state != State::Fixed;
        let is_stored = self.findings[&duplicate].events > 0;
        if is_stored && is_live(&self.findings[&duplicate]) && is_live(&self.findings[&id]) {
            self.tally_of_opening(duplicate).opened -= 1;
        }
        let Some(other) = self.findings.remove(&duplicate) else {
            return;
        };
        self.index(id, &other.package, &other.facts.names);
        if !is_stored {
            return;
        }

        let finding = self.edit(id);
        if is_live(&other) && !is_live(finding) {
            finding.opened_at = other.opened_at;
        }
        if other.progress.weight() > finding.progress.weight() {
            finding.progress = other.progress;
        }
        finding.facts.absorb(&other.facts);
        finding.spend_usd += other.spend_usd;
        finding.absorbed.push(other.id);
        finding.absorbed.extend(other.absorbed);
        for (source, account) in other.accounts {
            let own = finding.accounts.entry(source).or_insert(account.clone());
            own.facts.absorb(&account.facts);
            own.is_overruled &= account.is_overruled;
        }
        for source in other.sources {
            if !finding.sources.contains(&source) {
                finding.sources.push(source);
            }
        }
        self.revision.removed.push(duplicate);
        let detail = format!("{} is the same flaw", other.facts.advisory());
        self.note(id, EventKind::Merged, &detail);
    }

    /// Notes what a source says. It gives None if the source has said just that before.
    fn hear(&mut self, id: FindingId, source: &Source, mut facts: Facts) -> Option<News> {
        if self.findings[&id].facts.names.is_empty() {
            self.edit(id).facts.names = facts.names.clone();
        }
        // The finding keeps the order of its names, and another order in a report is no news.
        facts.names.sort();
        let mut news = News::default();
        let mut is_overruled = false;
        match self.findings[&id].accounts.get(source) {
            Some(old) if old.facts == facts => return None,
            Some(old) if old.facts.has_basis_of(&facts) => is_overruled = old.is_overruled,
            Some(old) => {
                news.has_new_basis = true;
                if old.facts.versions != facts.versions {
                    news.detail = format!("it is now in {}", facts.versions.join(", "));
                }
            }
            None => news.detail = format!("{source} reports it too"),
        }
        let accounts = &mut self.edit(id).accounts;
        if !source.is_plugin() {
            accounts.remove(&Source::statements());
        }
        let account = Account {
            facts,
            is_overruled,
        };
        accounts.insert(source.clone(), Box::new(account));
        Some(news)
    }

    fn lose(&mut self, id: FindingId, source: &Source) -> Option<News> {
        self.findings[&id].accounts.get(source)?;
        self.edit(id).accounts.remove(source);
        Some(News {
            detail: format!("{source} no longer reports it"),
            has_new_basis: false,
        })
    }

    /// Holds the other sources' accounts against a scan, and tells whether that changed any.
    fn overrule(&mut self, id: FindingId, is_outdated: Vouching<'_>) -> bool {
        let finding = &self.findings[&id];
        let mut sources = Vec::new();
        for (source, account) in &finding.accounts {
            let is_misjudged =
                || is_outdated(&finding.package, &account.facts) == Some(!account.is_overruled);
            if *source != Source::scan() && is_misjudged() {
                sources.push(source.clone());
            }
        }
        for source in &sources {
            let accounts = &mut self.edit(id).accounts;
            let account = accounts.entry(source.clone());
            account.and_modify(|account| account.is_overruled = !account.is_overruled);
        }
        !sources.is_empty()
    }

    /// Gives a finding the state that follows from its accounts.
    fn settle(&mut self, id: FindingId, source: &Source, news: News) {
        let finding = self.edit(id);
        let state = finding.progress.state;
        if !finding.is_reported() {
            if state != State::Fixed {
                self.close_as_fixed(id, source);
            }
            return;
        }
        if finding.events == 0 || state == State::Fixed {
            return self.open(id);
        }

        let had_no_fix = finding.facts.has_no_fix;
        finding.sum_up();
        let has_other_prospects = finding.facts.has_no_fix != had_no_fix;
        let is_released = match state {
            State::Stuck => news.has_new_basis || has_other_prospects,
            State::Open | State::NoFix => has_other_prospects,
            _ => false,
        };
        if !news.detail.is_empty() {
            self.note(id, EventKind::Reported, &news.detail);
        }
        if is_released {
            self.start_over(id);
            let detail = "its manifests, its lock files or its advisory have changed";
            self.note(id, EventKind::Released, detail);
        }
    }

    fn open(&mut self, id: FindingId) {
        let now = self.occasion.at;
        let finding = self.edit(id);
        let is_new = finding.events == 0;
        if !is_new {
            finding.opened_at = now;
            finding.progress.pull_request = None;
            finding.spend_usd = 0.0;
            finding.sources.clear();
        }
        finding.sum_up();
        self.start_over(id);
        self.tally_of_opening(id).opened += 1;
        if is_new {
            self.revision.changes.opened += 1;
            self.note(id, EventKind::Opened, "");
        } else {
            self.revision.changes.reopened += 1;
            self.note(id, EventKind::Reopened, "");
        }
    }

    fn close_as_fixed(&mut self, id: FindingId, source: &Source) {
        let cause = if *source == Source::scan() {
            "the default branch no longer has it".to_owned()
        } else {
            format!("{source} no longer reports it")
        };
        self.enter(id, State::Fixed, &cause);
        let finding = &self.findings[&id];
        let key = TallyKey {
            week: week_of(self.occasion.at),
            severity: finding.facts.severity,
        };
        let tally = self.revision.tallies.entry(key).or_default();
        tally.fixed += 1;
        tally.seconds_to_fix += (self.occasion.at - finding.opened_at).num_seconds();
        tally.spend_usd += finding.spend_usd;
        self.revision.changes.fixed += 1;
        let pull_request = finding.progress.pull_request.clone();
        self.note(id, EventKind::Fixed, &cause).pull_request = pull_request;
    }
}
