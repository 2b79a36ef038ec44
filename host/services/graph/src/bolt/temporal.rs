//! Writes Cypher's dates, times and durations in the forms of ISO 8601.

use chrono::{DateTime, Datelike, Offset, TimeZone};
use chrono_tz::Tz;

const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
const DAYS_PER_400_YEARS: i64 = 146_097;

/// Writes the date that is `days` after 1970-01-01.
pub fn date(days: i64) -> Option<String> {
    // Cypher's years reach far beyond chrono's, but the calendar repeats every 400.
    let cycles = days.div_euclid(DAYS_PER_400_YEARS);
    let days_in_cycle = days.rem_euclid(DAYS_PER_400_YEARS);
    let in_cycle = DateTime::from_timestamp(days_in_cycle * SECONDS_PER_DAY, 0)?;
    let year = i64::from(in_cycle.year()) + 400 * cycles;
    let month = in_cycle.month();
    let day = in_cycle.day();
    if (0..=9999).contains(&year) {
        Some(format!("{year:04}-{month:02}-{day:02}"))
    } else {
        Some(format!("{year:+05}-{month:02}-{day:02}"))
    }
}

/// Writes the time that is `nanos` after midnight.
pub fn time(nanos: i64) -> String {
    let seconds = nanos / NANOS_PER_SECOND;
    let hour = seconds / 3600;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let fraction = fraction(nanos);
    format!("{hour:02}:{minute:02}:{second:02}{fraction}")
}

/// Writes what `nanos` holds below a whole second, such as `.5`. For none it writes nothing.
fn fraction(nanos: i64) -> String {
    let below_a_second = (nanos % NANOS_PER_SECOND).unsigned_abs();
    if below_a_second == 0 {
        return String::new();
    }
    let digits = format!(".{below_a_second:09}");
    digits.trim_end_matches('0').to_owned()
}

/// Writes an offset from UTC, such as `-03:30`.
pub fn offset(seconds: i64) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    let total = seconds.unsigned_abs();
    let hours = total / 3600;
    let minutes = total / 60 % 60;
    match total % 60 {
        0 => format!("{sign}{hours:02}:{minutes:02}"),
        seconds => format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

/// Writes a date and time with no zone, from the seconds since 1970 on the same clock.
pub fn date_time(seconds: i64, nanos: i64) -> Option<String> {
    let days = seconds.div_euclid(SECONDS_PER_DAY);
    let seconds_of_day = seconds.rem_euclid(SECONDS_PER_DAY);
    let nanos_of_day = (seconds_of_day * NANOS_PER_SECOND).checked_add(nanos)?;
    Some(format!("{}T{}", date(days)?, time(nanos_of_day)))
}

/// Writes what a local clock shows, and that clock's offset.
pub fn local_at_offset(local_seconds: i64, nanos: i64, offset_seconds: i64) -> Option<String> {
    Some(date_time(local_seconds, nanos)? + &offset(offset_seconds))
}

/// Writes an instant as a clock at this offset shows it.
pub fn utc_at_offset(utc_seconds: i64, nanos: i64, offset_seconds: i64) -> Option<String> {
    let local_seconds = utc_seconds.checked_add(offset_seconds)?;
    local_at_offset(local_seconds, nanos, offset_seconds)
}

/// Writes an instant as a clock in `zone` shows it. For a zone that this host does not know it
/// writes UTC, which is the same instant.
pub fn utc_in_zone(utc_seconds: i64, nanos: i64, zone: &str) -> Option<String> {
    let offset_seconds = offset_at_instant(zone, utc_seconds).unwrap_or(0);
    let text = utc_at_offset(utc_seconds, nanos, offset_seconds)?;
    Some(format!("{text}[{zone}]"))
}

/// Writes what a clock in `zone` shows, with its offset if that can be known.
pub fn local_in_zone(local_seconds: i64, nanos: i64, zone: &str) -> Option<String> {
    let text = match offset_at_local_time(zone, local_seconds) {
        Some(offset_seconds) => local_at_offset(local_seconds, nanos, offset_seconds)?,
        None => date_time(local_seconds, nanos)?,
    };
    Some(format!("{text}[{zone}]"))
}

fn offset_at_instant(zone: &str, utc_seconds: i64) -> Option<i64> {
    let zone: Tz = zone.parse().ok()?;
    let instant = DateTime::from_timestamp(utc_seconds, 0)?.naive_utc();
    let offset = zone.offset_from_utc_datetime(&instant);
    Some(offset.fix().local_minus_utc().into())
}

/// Finds a zone's offset from its own clock. In an hour that the zone repeats, it takes the first.
fn offset_at_local_time(zone: &str, local_seconds: i64) -> Option<i64> {
    let zone: Tz = zone.parse().ok()?;
    let on_the_clock = DateTime::from_timestamp(local_seconds, 0)?.naive_utc();
    let offset = zone.offset_from_local_datetime(&on_the_clock).earliest()?;
    Some(offset.fix().local_minus_utc().into())
}

/// Writes a duration, such as `P1Y2M3DT4H`. Each part has its own sign.
pub fn duration(months: i64, days: i64, seconds: i64, nanos: i64) -> String {
    let date = [
        amount(months / 12, 'Y'),
        amount(months % 12, 'M'),
        amount(days, 'D'),
    ]
    .concat();
    let time = duration_of_time(seconds, nanos);
    if !time.is_empty() {
        format!("P{date}T{time}")
    } else if !date.is_empty() {
        format!("P{date}")
    } else {
        "PT0S".into()
    }
}

/// Writes the hours, minutes and seconds of a duration.
fn duration_of_time(seconds: i64, nanos: i64) -> String {
    let nanos_per_second = i128::from(NANOS_PER_SECOND);
    let nanos_per_minute = 60 * nanos_per_second;
    let total_nanos = i128::from(seconds) * nanos_per_second + i128::from(nanos);
    let minutes = total_nanos / nanos_per_minute;
    let nanos_of_minute = (total_nanos % nanos_per_minute) as i64;

    let mut text = amount(minutes / 60, 'H') + &amount(minutes % 60, 'M');
    if nanos_of_minute != 0 {
        let sign = if nanos_of_minute < 0 { "-" } else { "" };
        let whole = nanos_of_minute.abs() / NANOS_PER_SECOND;
        text += &format!("{sign}{whole}{}S", fraction(nanos_of_minute));
    }
    text
}

/// Writes one part of a duration, or nothing if it is zero.
fn amount(count: impl Into<i128>, unit: char) -> String {
    match count.into() {
        0 => String::new(),
        count => format!("{count}{unit}"),
    }
}
