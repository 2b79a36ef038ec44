//! The fields that say when a workflow starts: its schedule, or its watches.

use airlock_definition::{Schedule, Workflow};
use chrono::Utc;
use serde_json::{Value, json};

use super::draft::{Texts, text};

pub const KINDS: [(&str, &str); 7] = [
    ("", "Only when asked"),
    ("interval", "Every few minutes"),
    ("hourly", "Every few hours"),
    ("daily", "On days of the week"),
    ("monthly", "On days of the month"),
    ("cron", "By a cron expression"),
    ("watch", "After a sync of the graph"),
];
pub const WATCH_FIELDS: [(&str, &str); 3] = [
    ("grouptype", "Group type"),
    ("syncedtype", "Synced type"),
    ("groupid", "Group ID"),
];
const FIRINGS_SHOWN: usize = 5;

fn fields_of(kind: &str) -> &'static [&'static str] {
    match kind {
        "interval" => &["interval_minutes"],
        "hourly" => &["interval_hours"],
        "daily" => &["days_of_week", "hour", "minute", "timezone"],
        "monthly" => &["days_of_month", "hour", "minute", "timezone"],
        "cron" => &["cron", "timezone"],
        _ => &[],
    }
}

pub fn watch_count(texts: &Texts) -> usize {
    (0..)
        .take_while(|number| texts.contains_key(&format!("watch.{number}.grouptype")))
        .count()
}

pub fn write(workflow: &Workflow) -> Texts {
    let mut texts = Texts::new();
    let plain = |value: &Value| {
        value.as_str().map_or_else(
            || value.to_string().replace(['[', ']'], "").replace(',', ", "),
            str::to_owned,
        )
    };
    let schedule = json!(workflow.schedule);
    let kind = schedule["type"]
        .as_str()
        .unwrap_or(if workflow.watch_scans.is_empty() {
            ""
        } else {
            "watch"
        });
    for field in fields_of(kind)
        .iter()
        .filter(|field| !schedule[field].is_null())
    {
        texts.insert((*field).into(), plain(&schedule[field]));
    }
    texts.extend(
        schedule["days_of_week"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|day| (format!("day.{day}"), "on".into())),
    );
    for (number, watch) in workflow.watch_scans.iter().enumerate() {
        let watch = json!(watch);
        texts.extend(WATCH_FIELDS.map(|(field, _)| {
            (
                format!("watch.{number}.{field}"),
                watch[field].as_str().unwrap_or(".*").into(),
            )
        }));
    }
    texts.insert("start".into(), kind.into());
    texts
}

/// Only the fields of the chosen kind count. The others keep their text, for a change of mind.
pub fn read(texts: &Texts, workflow: &mut Value, errors: &mut Texts) {
    let kind = text(texts, "start");
    if kind == "watch" {
        let watch = |number| {
            let typed = WATCH_FIELDS.map(|(field, _)| {
                (
                    field,
                    text(texts, &format!("watch.{number}.{field}")).trim(),
                )
            });
            typed
                .iter()
                .any(|(_, text)| !text.is_empty())
                .then(|| Value::from_iter(typed.into_iter().filter(|(_, text)| !text.is_empty())))
        };
        workflow["watch_scans"] = (0..watch_count(texts)).filter_map(watch).collect();
        if workflow["watch_scans"] == json!([]) {
            errors.insert(
                "watch_scans".into(),
                "Fill in at least one pattern; .* matches anything.".into(),
            );
        }
    }
    for &field in fields_of(kind) {
        let typed = text(texts, field).trim();
        let numbers: Result<Vec<u16>, _> = typed
            .split([',', ' '])
            .filter(|part| !part.is_empty())
            .map(str::parse)
            .collect();
        workflow["schedule"]["type"] = kind.into();
        workflow["schedule"][field] = match (field, numbers.as_deref()) {
            ("days_of_week", _) => (0..7)
                .filter(|day| texts.contains_key(&format!("day.{day}")))
                .collect(),
            _ if typed.is_empty() => continue,
            ("cron" | "timezone", _) => typed.into(),
            ("days_of_month", Ok(days)) => days.into(),
            (_, Ok([number])) => (*number).into(),
            _ => {
                errors.insert(field.into(), "This takes whole numbers only.".into());
                continue;
            }
        };
    }
}

/// The next times, or why there are none.
pub fn preview(workflow: &Value) -> Result<Vec<String>, String> {
    let schedule: Option<Schedule> =
        serde_json::from_value(workflow["schedule"].clone()).map_err(|error| error.to_string())?;
    let Some(timing) = schedule.map(|schedule| schedule.timing()).transpose()? else {
        return Ok(Vec::new());
    };
    Ok(timing
        .firings(Utc::now(), Utc::now(), FIRINGS_SHOWN)
        .iter()
        .map(|at| at.format("%a %F %R UTC").to_string())
        .collect())
}
