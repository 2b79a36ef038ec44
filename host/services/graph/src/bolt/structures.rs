//! The JSON form of each Bolt structure. `docs/definitions.md` lists them.

use airlock_types::json::size;
use chrono::{DateTime, Datelike, Offset, TimeZone};
use chrono_tz::Tz;
use serde_json::{Value, json};

const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
const DAYS_PER_400_YEARS: i64 = 146_097;
/// A path lists each node once and may visit it often, so its JSON can be far larger than its message.
const MAX_PATH_BYTES: usize = 32 << 20;

/// None if the fields do not fit the tag.
pub fn to_json(tag: u8, mut fields: Vec<Value>) -> Option<Value> {
    let integer = |index: usize| fields.get(index)?.as_i64();
    let text = |index: usize| fields.get(index)?.as_str();
    Some(match tag {
        b'N' => fields.get_mut(2)?.take(),
        b'R' => json!({ "type": text(3)?, "properties": fields.get(4)? }),
        b'r' => json!({ "type": text(1)?, "properties": fields.get(2)? }),
        b'P' => path(
            fields.first()?.as_array()?,
            fields.get(1)?.as_array()?,
            fields.get(2)?.as_array()?,
        )?,
        b'X' => json!({ "srid": integer(0)?, "x": fields.get(1)?, "y": fields.get(2)? }),
        b'Y' => {
            json!({ "srid": integer(0)?, "x": fields.get(1)?, "y": fields.get(2)?, "z": fields.get(3)? })
        }
        b'D' => date(integer(0)?)?.into(),
        b't' => time(integer(0)?).into(),
        b'T' => (time(integer(0)?) + &offset(integer(1)?)).into(),
        b'd' => date_time(integer(0)?, integer(1)?)?.into(),
        b'I' => (date_time(integer(0)?.checked_add(integer(2)?)?, integer(1)?)?
            + &offset(integer(2)?))
            .into(),
        b'i' => in_zone(integer(0)?, integer(1)?, text(2)?)?.into(),
        // Before Bolt 5 these two count seconds on the local clock, not in UTC.
        b'F' => (date_time(integer(0)?, integer(1)?)? + &offset(integer(2)?)).into(),
        b'f' => local_in_zone(integer(0)?, integer(1)?, text(2)?)?.into(),
        b'E' => duration(integer(0)?, integer(1)?, integer(2)?, integer(3)?).into(),
        _ => return None,
    })
}

/// Nodes and relationships in turn. `steps` pairs a relationship, counted from 1 and negative when
/// it is walked backward, with the node that it leads to.
fn path(nodes: &[Value], relationships: &[Value], steps: &[Value]) -> Option<Value> {
    let (mut walk, mut bytes) = (vec![nodes.first()?.clone()], 0);
    for step in steps.chunks(2) {
        let (number, node) = (
            step.first()?.as_i64()?,
            nodes.get(usize::try_from(step.get(1)?.as_u64()?).ok()?)?,
        );
        let mut relationship = relationships
            .get(
                usize::try_from(number.unsigned_abs())
                    .ok()?
                    .checked_sub(1)?,
            )?
            .clone();
        relationship.as_object_mut()?.insert(
            "direction".into(),
            if number > 0 { "forward" } else { "backward" }.into(),
        );
        bytes = Some(bytes + size(node) + size(&relationship))
            .filter(|bytes| *bytes <= MAX_PATH_BYTES)?;
        walk.extend([relationship, node.clone()]);
    }
    Some(walk.into())
}

/// Cypher's years reach far beyond chrono's, but the calendar repeats every 400.
fn date(days: i64) -> Option<String> {
    let in_cycle =
        DateTime::from_timestamp(days.rem_euclid(DAYS_PER_400_YEARS) * SECONDS_PER_DAY, 0)?;
    let year = i64::from(in_cycle.year()) + 400 * days.div_euclid(DAYS_PER_400_YEARS);
    let year = if (0..=9999).contains(&year) {
        format!("{year:04}")
    } else {
        format!("{year:+05}")
    };
    Some(format!(
        "{year}-{:02}-{:02}",
        in_cycle.month(),
        in_cycle.day()
    ))
}

fn time(nanos: i64) -> String {
    let seconds = nanos / NANOS_PER_SECOND;
    format!(
        "{:02}:{:02}:{:02}{}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        fraction((nanos % NANOS_PER_SECOND).unsigned_abs())
    )
}

fn fraction(nanos: u64) -> String {
    format!(".{nanos:09}")
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

fn offset(seconds: i64) -> String {
    let (sign, seconds) = (if seconds < 0 { '-' } else { '+' }, seconds.unsigned_abs());
    let rest = if seconds % 60 == 0 {
        String::new()
    } else {
        format!(":{:02}", seconds % 60)
    };
    format!("{sign}{:02}:{:02}{rest}", seconds / 3600, seconds / 60 % 60)
}

fn date_time(seconds: i64, nanos: i64) -> Option<String> {
    let of_day = (seconds.rem_euclid(SECONDS_PER_DAY) * NANOS_PER_SECOND).checked_add(nanos)?;
    Some(format!(
        "{}T{}",
        date(seconds.div_euclid(SECONDS_PER_DAY))?,
        time(of_day)
    ))
}

/// A zone that this host does not know is shown in UTC, which is the same instant.
fn in_zone(utc_seconds: i64, nanos: i64, zone: &str) -> Option<String> {
    let known = zone
        .parse::<Tz>()
        .ok()
        .zip(DateTime::from_timestamp(utc_seconds, 0));
    let shift = known.map_or(0, |(zone, at)| {
        zone.offset_from_utc_datetime(&at.naive_utc())
            .fix()
            .local_minus_utc()
            .into()
    });
    Some(format!(
        "{}{}[{zone}]",
        date_time(utc_seconds.checked_add(shift)?, nanos)?,
        offset(shift)
    ))
}

fn local_in_zone(local_seconds: i64, nanos: i64, zone: &str) -> Option<String> {
    let known = zone
        .parse::<Tz>()
        .ok()
        .zip(DateTime::from_timestamp(local_seconds, 0));
    let shift =
        known.and_then(|(zone, at)| zone.offset_from_local_datetime(&at.naive_utc()).earliest());
    let shift = shift
        .map(|shift| offset(shift.fix().local_minus_utc().into()))
        .unwrap_or_default();
    Some(format!(
        "{}{shift}[{zone}]",
        date_time(local_seconds, nanos)?
    ))
}

fn duration(months: i64, days: i64, seconds: i64, nanos: i64) -> String {
    let part = |amount: i128, unit: &str| {
        if amount == 0 {
            String::new()
        } else {
            format!("{amount}{unit}")
        }
    };
    let (months, second) = (i128::from(months), i128::from(NANOS_PER_SECOND));
    let nanos = i128::from(seconds) * second + i128::from(nanos);
    let of_minute = (nanos % (60 * second)).unsigned_abs() as u64;
    let seconds = match of_minute {
        0 => String::new(),
        _ => format!(
            "{}{}{}S",
            if nanos < 0 { "-" } else { "" },
            of_minute / 1_000_000_000,
            fraction(of_minute % 1_000_000_000)
        ),
    };
    let date = part(months / 12, "Y") + &part(months % 12, "M") + &part(days.into(), "D");
    let time =
        part(nanos / (3600 * second), "H") + &part(nanos / (60 * second) % 60, "M") + &seconds;
    match (date.is_empty(), time.is_empty()) {
        (true, true) => "PT0S".into(),
        (_, true) => format!("P{date}"),
        _ => format!("P{date}T{time}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn temporal_values_keep_their_meaning_at_the_edges() {
        let cases = [
            (b'D', json!([-1]), "1969-12-31"),
            (b'D', json!([365_241_780_471_i64]), "+999999999-12-31"),
            (b'D', json!([-719_529]), "-0001-12-31"),
            (b'T', json!([1_500_000_000, -12_600]), "00:00:01.5-03:30"),
            (b'd', json!([-1, 1]), "1969-12-31T23:59:59.000000001"),
            (
                b'I',
                json!([4500, 42, 3600]),
                "1970-01-01T02:15:00.000000042+01:00",
            ),
            (
                b'F',
                json!([8100, 42, 3600]),
                "1970-01-01T02:15:00.000000042+01:00",
            ),
            (
                b'i',
                json!([4500, 0, "Europe/Paris"]),
                "1970-01-01T02:15:00+01:00[Europe/Paris]",
            ),
            (
                b'f',
                json!([8100, 0, "Europe/Paris"]),
                "1970-01-01T02:15:00+01:00[Europe/Paris]",
            ),
            (
                b'i',
                json!([0, 0, "Mars/Olympus"]),
                "1970-01-01T00:00:00+00:00[Mars/Olympus]",
            ),
            (b'E', json!([0, 0, 0, 0]), "PT0S"),
            (b'E', json!([0, 0, -1, 500_000_000]), "PT-0.5S"),
            (b'E', json!([-14, 3, -3661, 0]), "P-1Y-2M3DT-1H-1M-1S"),
        ];
        for (tag, fields, expected) in cases {
            assert_eq!(
                to_json(tag, fields.as_array().unwrap().clone()),
                Some(expected.into())
            );
        }
    }

    #[test]
    fn extreme_fields_never_panic() {
        for tag in *b"NRrPXYDtTdIiFfE" {
            for extreme in [i64::MIN, i64::MAX] {
                to_json(tag, vec![extreme.into(); 8]);
                to_json(tag, vec![extreme.into(), extreme.into(), "UTC".into()]);
            }
            assert_eq!(to_json(tag, Vec::new()), None);
        }
    }
}
