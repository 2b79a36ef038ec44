//! The figures of the findings' page, its metrics and the digest.

use std::collections::BTreeMap;

use airlock_findings::{State, Tally, week_of};
use airlock_store::Census;
use airlock_types::Refusal;
use airlock_types::packages::Severity;
use chrono::{NaiveDate, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Filter, Ledger};

/// The ages, in days, at which each class but the youngest begins.
const AGES: [i64; 3] = [7, 30, 90];
const WEEKS: i64 = 12;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// How the findings of some repositories stand.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// The figures of all severities together.
    pub all: SeverityFigures,
    /// Those of each.
    pub by_severity: BTreeMap<Severity, SeverityFigures>,
    /// The last twelve weeks, ending with this one.
    pub weeks: Vec<Week>,
    /// What all coding agents have cost in this calendar month.
    pub month_spend_usd: f64,
    /// The operator's cap on that.
    pub month_budget_usd: Option<f64>,
}

/// How the findings of one severity stand, or those of all.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SeverityFigures {
    /// How many are in each state.
    pub by_state: BTreeMap<State, i64>,
    /// How many are neither fixed nor accepted.
    pub open: i64,
    /// Those by age: up to 7 days, up to 30, up to 90, and older.
    pub by_age: [i64; 4],
    /// Those that are past their deadline.
    pub overdue: i64,
    /// That deadline.
    pub deadline_days: Option<u16>,
    /// How many were fixed in the last twelve weeks.
    pub fixed: i64,
    /// How long those were open, on average.
    pub mean_days_to_fix: Option<f64>,
    /// What agents cost for each of those, on average.
    pub spend_per_fix_usd: Option<f64>,
}

/// What happened in one week.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Week {
    /// Its first day, in UTC.
    #[schemars(with = "String")]
    pub monday: NaiveDate,
    /// How many findings were opened or reopened.
    pub opened: i64,
    /// How many were fixed.
    pub fixed: i64,
}

impl SeverityFigures {
    fn new<'a>(
        counts: impl Iterator<Item = &'a Census>,
        tallies: impl Iterator<Item = &'a Tally>,
    ) -> Self {
        let mut figures = Self {
            by_state: State::ALL.into_iter().map(|state| (state, 0)).collect(),
            ..Self::default()
        };
        counts.for_each(|census| figures.count(census));
        let total = sum(tallies);
        figures.fixed = total.fixed;
        if total.fixed > 0 {
            let days = total.seconds_to_fix as f64 / SECONDS_PER_DAY;
            figures.mean_days_to_fix = Some(days / total.fixed as f64);
            figures.spend_per_fix_usd = Some(total.spend_usd / total.fixed as f64);
        }
        figures
    }

    fn count(&mut self, census: &Census) {
        *self.by_state.entry(census.state).or_default() += census.count;
        if !census.state.needs_work() {
            return;
        }
        self.open += census.count;
        self.overdue += census.past_cutoff;
        let mut left = census.count;
        for (class, count) in self.by_age.iter_mut().enumerate() {
            let older = census.older.get(class).copied().unwrap_or_default();
            *count += left - older;
            left = older;
        }
    }
}

fn sum<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Tally {
    let mut total = Tally::default();
    tallies.for_each(|tally| total.add(tally));
    total
}

impl Ledger {
    /// Sums up the repositories that a filter names. Its other fields do not count.
    pub async fn overview(&self, filter: &Filter) -> Result<Overview, Refusal> {
        let now = Utc::now();
        let repos = self.criteria(filter).await?.repos;
        let first_week = week_of(now) - TimeDelta::weeks(WEEKS - 1);
        let cutoffs = self.settings.cutoffs(now);
        let times = AGES.map(|days| now - TimeDelta::days(days));
        let (counts, tallies, month_spend_usd) = tokio::try_join!(
            self.store.census(repos.as_deref(), &cutoffs, &times),
            self.store.tallies(repos.as_deref(), first_week),
            self.store.month_spend()
        )?;

        let figures_of = |severity: Severity| {
            let counts = counts.iter().filter(|census| census.severity == severity);
            let own = tallies.iter().filter(|(key, _)| key.severity == severity);
            SeverityFigures {
                deadline_days: self.settings.deadline_days.get(&severity).copied(),
                ..SeverityFigures::new(counts, own.map(|(_, tally)| tally))
            }
        };
        let week_after = |weeks: i64| {
            let monday = first_week + TimeDelta::weeks(weeks);
            let own = tallies.iter().filter(|(key, _)| key.week == monday);
            let Tally { opened, fixed, .. } = sum(own.map(|(_, tally)| tally));
            Week {
                monday,
                opened,
                fixed,
            }
        };
        Ok(Overview {
            all: SeverityFigures::new(counts.iter(), tallies.values()),
            by_severity: Severity::WORST_FIRST
                .map(|severity| (severity, figures_of(severity)))
                .into(),
            weeks: (0..WEEKS).map(week_after).collect(),
            month_spend_usd,
            month_budget_usd: self.settings.month_budget_usd,
        })
    }
}
