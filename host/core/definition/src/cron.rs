//! Five-field cron. Temporal reads such text too, but wants both day fields to match where cron
//! takes either, and could not be asked while it is down.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use airlock_types::names::shorten;

use crate::Calendar;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const LONGEST_MONTH: [u16; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const SHORTHANDS: [(&str, &str); 5] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
];

pub fn parse(expression: &str) -> Result<Vec<Calendar>, String> {
    let lower = expression.trim().to_ascii_lowercase();
    let expanded = SHORTHANDS
        .iter()
        .find(|(name, _)| *name == lower)
        .map_or(lower.as_str(), |(_, fields)| fields);
    let [minute, hour, day, month, weekday] = Vec::from_iter(expanded.split_whitespace())[..]
    else {
        return Err("needs five fields: minute, hour, day of month, month and day of week".into());
    };
    let any_day = Calendar {
        months: field(month, 1..=12, &MONTHS)?,
        ..Calendar::every_day(field(hour, 0..=23, &[])?, field(minute, 0..=59, &[])?)
    };
    let days_of_month = field(day, 1..=31, &[])?;
    let days_of_week = field(weekday, 0..=7, &WEEKDAYS)?
        .iter()
        .map(|day| day % 7)
        .collect();
    if !day.starts_with('*') && !weekday.starts_with('*') {
        return Ok(vec![
            Calendar {
                days_of_month,
                ..any_day.clone()
            },
            Calendar {
                days_of_week,
                ..any_day
            },
        ]);
    }
    if !any_day.months.iter().any(|month| {
        days_of_month
            .first()
            .is_some_and(|day| *day <= LONGEST_MONTH[usize::from(month - 1)])
    }) {
        return Err("names a day that its months never have".into());
    }
    Ok(vec![Calendar {
        days_of_month,
        days_of_week,
        ..any_day
    }])
}

fn field(text: &str, range: RangeInclusive<u16>, names: &[&str]) -> Result<BTreeSet<u16>, String> {
    let (first, last) = (*range.start(), *range.end());
    let value = |text: &str| {
        (first..)
            .zip(names)
            .find(|(_, name)| **name == text)
            .map(|(value, _)| value)
            .or(text.parse().ok())
            .filter(|value| range.contains(value))
    };
    let part = |part: &str| {
        let (span, step) = part
            .split_once('/')
            .map_or((part, None), |(span, step)| (span, Some(step)));
        let (from, to) = match span.split_once('-') {
            _ if span == "*" => (first, last),
            Some((from, to)) => (value(from)?, value(to)?),
            None => (
                value(span)?,
                if step.is_some() { last } else { value(span)? },
            ),
        };
        let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0))?;
        (from <= to).then(|| (from..=to).step_by(step))
    };
    let parts: Option<Vec<_>> = text.split(',').map(part).collect();
    let parts = parts.ok_or_else(|| {
        format!(
            "has {:?} where it takes values from {first} to {last}",
            shorten(text, 40)
        )
    })?;
    Ok(parts.into_iter().flatten().collect())
}
