//! When a stored workflow runs.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cron;

/// The years that Temporal's calendars can name.
const YEARS: RangeInclusive<u16> = 2000..=2100;

/// All of Seizu's fields are always written out, as its client compares them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    #[serde(rename = "type")]
    kind: Kind,
    interval_minutes: Option<u16>,
    interval_hours: Option<u16>,
    /// 0 is Monday.
    #[serde(default)]
    days_of_week: Vec<u16>,
    #[serde(default)]
    hour: u16,
    #[serde(default)]
    minute: u16,
    #[serde(default)]
    days_of_month: Vec<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timezone: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Interval,
    Hourly,
    Daily,
    Monthly,
    Cron,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Timing {
    Every(Duration),
    /// Whenever any of the calendars matches. `catch_up` is how late a missed time may still run.
    At {
        calendars: Vec<Calendar>,
        timezone: String,
        catch_up: Duration,
    },
}

/// Matches a minute that is in all of its sets.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Calendar {
    pub minutes: BTreeSet<u16>,
    pub hours: BTreeSet<u16>,
    pub days_of_month: BTreeSet<u16>,
    pub months: BTreeSet<u16>,
    /// 0 is Sunday.
    pub days_of_week: BTreeSet<u16>,
    /// Any year, if empty.
    pub years: BTreeSet<u16>,
}

impl Calendar {
    pub(crate) fn every_day(hours: BTreeSet<u16>, minutes: BTreeSet<u16>) -> Self {
        let (days_of_month, months, days_of_week) =
            ((1..=31).collect(), (1..=12).collect(), (0..=6).collect());
        Self {
            minutes,
            hours,
            days_of_month,
            months,
            days_of_week,
            years: BTreeSet::new(),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = format!(
            "at {:02}:{:02} {}",
            self.hour,
            self.minute,
            self.timezone.as_deref().unwrap_or("UTC")
        );
        match self.kind {
            Kind::Interval => write!(
                formatter,
                "Every {} min",
                self.interval_minutes.unwrap_or(0)
            ),
            Kind::Hourly => write!(formatter, "Every {} h", self.interval_hours.unwrap_or(0)),
            Kind::Daily => {
                let days = self
                    .days_of_week
                    .iter()
                    .filter_map(|day| Self::WEEKDAYS.get(usize::from(*day)).copied());
                write!(formatter, "{} {at}", Vec::from_iter(days).join(", "))
            }
            Kind::Monthly => write!(
                formatter,
                "Day {} {at}",
                Vec::from_iter(self.days_of_month.iter().map(u16::to_string)).join(", ")
            ),
            Kind::Cron => write!(
                formatter,
                "{} {}",
                self.cron.as_deref().unwrap_or_default(),
                self.timezone.as_deref().unwrap_or("UTC")
            ),
        }
    }
}

impl Schedule {
    /// In the order of `days_of_week`.
    pub const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

    pub fn timing(&self) -> Result<Timing, String> {
        let every = |field, count: Option<u16>, most, seconds: u64| {
            if self.timezone.is_some() {
                return Err("`timezone` has no effect on an interval; remove it".into());
            }
            Ok(Timing::Every(Duration::from_secs(
                u64::from(within(field, count.unwrap_or(0), 1..=most)?) * seconds,
            )))
        };
        let at_its_time = || {
            Ok::<_, String>(Calendar::every_day(
                [within("hour", self.hour, 0..=23)?].into(),
                [within("minute", self.minute, 0..=59)?].into(),
            ))
        };
        let (calendars, catch_up_minutes) = match self.kind {
            Kind::Interval => return every("interval_minutes", self.interval_minutes, 43_200, 60),
            Kind::Hourly => return every("interval_hours", self.interval_hours, 720, 3600),
            Kind::Daily => {
                let days_of_week = days("days_of_week", &self.days_of_week, 0..=6)?
                    .iter()
                    .map(|day| (day + 1) % 7)
                    .collect();
                (
                    vec![Calendar {
                        days_of_week,
                        ..at_its_time()?
                    }],
                    12 * 60,
                )
            }
            Kind::Monthly => (
                monthly(
                    days("days_of_month", &self.days_of_month, 1..=31)?,
                    &at_its_time()?,
                ),
                12 * 60,
            ),
            Kind::Cron => (
                cron::parse(self.cron.as_deref().unwrap_or_default())
                    .map_err(|reason| format!("`cron` {reason}"))?,
                10,
            ),
        };
        let zone = self.timezone.as_deref().unwrap_or("UTC").trim();
        let known = chrono_tz::TZ_VARIANTS
            .iter()
            .map(|zone: &Tz| zone.name())
            .find(|name| name.eq_ignore_ascii_case(zone));
        let timezone = known
            .ok_or("`timezone` must be a name such as Europe/Paris")?
            .to_owned();
        Ok(Timing::At {
            calendars,
            timezone,
            catch_up: Duration::from_secs(catch_up_minutes * 60),
        })
    }
}

fn within(field: &str, value: u16, range: RangeInclusive<u16>) -> Result<u16, String> {
    if range.contains(&value) {
        Ok(value)
    } else {
        Err(format!(
            "`{field}` must be from {} to {}",
            range.start(),
            range.end()
        ))
    }
}

fn days(field: &str, days: &[u16], range: RangeInclusive<u16>) -> Result<BTreeSet<u16>, String> {
    if days.is_empty() {
        return Err(format!("`{field}` needs at least one day"));
    }
    days.iter()
        .map(|day| within(field, *day, range.clone()))
        .collect()
}

/// A day that a month lacks becomes its last day.
fn monthly(days_of_month: BTreeSet<u16>, time: &Calendar) -> Vec<Calendar> {
    let latest = days_of_month.last().copied().unwrap_or(0);
    let common_years: BTreeSet<_> = YEARS
        .filter(|year| year % 4 != 0 || *year == 2100)
        .collect();
    let short_months = [
        (30, vec![4, 6, 9, 11], BTreeSet::new()),
        (29, vec![2], BTreeSet::new()),
        (28, vec![2], common_years),
    ];
    let last_days = short_months
        .into_iter()
        .filter(|(last, ..)| latest > *last)
        .map(|(last, months, years)| Calendar {
            days_of_month: [last].into(),
            months: months.into_iter().collect(),
            years,
            ..time.clone()
        });
    last_days
        .chain([Calendar {
            days_of_month,
            ..time.clone()
        }])
        .collect()
}
