//! The times at which Temporal will fire a schedule, worked out without asking it.

use std::collections::BTreeSet;

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use chrono_tz::Tz;

use crate::{Calendar, Timing};

/// A leap day falls on a given weekday once in 28 years.
const DAYS_AHEAD: usize = 29 * 366;

impl Timing {
    /// The first `count` after `now`. An interval passes through `anchor`.
    pub fn firings(
        &self,
        now: DateTime<Utc>,
        anchor: DateTime<Utc>,
        count: usize,
    ) -> Vec<DateTime<Utc>> {
        match self {
            Self::Every(interval) => {
                let (step, now) = (interval.as_secs().max(1).cast_signed(), now.timestamp());
                let last = now - (now - anchor.timestamp()).rem_euclid(step);
                (1..)
                    .take(count)
                    .filter_map(|number| DateTime::from_timestamp(last + number * step, 0))
                    .collect()
            }
            Self::At {
                calendars,
                timezone,
                ..
            } => {
                let zone: Tz = timezone.parse().unwrap_or(Tz::UTC);
                let on = |day| {
                    BTreeSet::from_iter(
                        calendars
                            .iter()
                            .flat_map(|calendar| calendar.times_on(day, zone)),
                    )
                };
                let days = now
                    .with_timezone(&zone)
                    .date_naive()
                    .iter_days()
                    .take(DAYS_AHEAD);
                days.flat_map(on)
                    .filter(|time| *time > now)
                    .take(count)
                    .collect()
            }
        }
    }
}

impl Calendar {
    /// As in Temporal, a time that the clocks skip is left out. Of one that they repeat, this gives the second,
    /// where Temporal takes either or both, by the zone.
    fn times_on(&self, day: NaiveDate, zone: Tz) -> Vec<DateTime<Utc>> {
        let has = |values: &BTreeSet<u16>, value: u32| values.contains(&(value as u16));
        let is_due = has(&self.months, day.month())
            && has(&self.days_of_month, day.day())
            && has(&self.days_of_week, day.weekday().num_days_from_sunday())
            && (self.years.is_empty() || has(&self.years, day.year_ce().1));
        let hours = self.hours.iter().filter(|_| is_due);
        let local = hours.flat_map(|hour| {
            self.minutes
                .iter()
                .filter_map(|minute| day.and_hms_opt((*hour).into(), (*minute).into(), 0))
        });
        local
            .filter_map(|time| time.and_local_timezone(zone).latest())
            .map(|time| time.to_utc())
            .collect()
    }
}
