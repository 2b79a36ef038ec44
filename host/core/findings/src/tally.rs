//! Running totals for each week, so that a chart need not read any history.

use airlock_types::packages::Severity;
use chrono::{DateTime, NaiveDate, Utc, Weekday};

/// What one total is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TallyKey {
    /// The week's Monday.
    pub week: NaiveDate,
    /// The findings' severity at the time.
    pub severity: Severity,
}

/// How many findings were opened and fixed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    /// Those that were opened or reopened.
    pub opened: i64,
    /// Those that were fixed.
    pub fixed: i64,
    /// How long the fixed ones were open, in all.
    pub seconds_to_fix: i64,
    /// What agents cost for the fixed ones, in all.
    pub spend_usd: f64,
}

impl Tally {
    /// Adds another to it.
    pub fn add(&mut self, other: &Self) {
        self.opened += other.opened;
        self.fixed += other.fixed;
        self.seconds_to_fix += other.seconds_to_fix;
        self.spend_usd += other.spend_usd;
    }
}

/// Gives the Monday of a time's week, in UTC.
pub fn week_of(time: DateTime<Utc>) -> NaiveDate {
    time.date_naive().week(Weekday::Mon).first_day()
}
