//! Times and lengths of time, in words.

use askama::Template;
use chrono::{DateTime, TimeDelta, Utc};

/// Shows a time by its distance from now, or a dash if there is none.
#[derive(Template)]
#[template(path = "parts/when.html")]
pub struct When {
    at: Option<DateTime<Utc>>,
}

impl When {
    pub fn of(at: impl Into<Option<DateTime<Utc>>>) -> Self {
        Self { at: at.into() }
    }

    fn distance(&self) -> String {
        distance(self.at.unwrap_or_default(), Utc::now())
    }
}

/// Words how far `at` is from `now`. From two weeks on, it gives the date.
fn distance(at: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let is_ahead = at > now;
    let span = (at - now).abs();
    if span.num_minutes() == 0 && !is_ahead {
        return "just now".into();
    }
    let amount = if span.num_hours() == 0 {
        format!("{} min", span.num_minutes().max(1))
    } else if span.num_days() < 2 {
        format!("{} h", span.num_hours())
    } else if span.num_weeks() < 2 {
        format!("{} days", span.num_days())
    } else {
        return at.format("%F").to_string();
    };
    if is_ahead {
        format!("in {amount}")
    } else {
        format!("{amount} ago")
    }
}

/// Words a length of time, in the units that suit it.
pub fn length(span: TimeDelta) -> String {
    match span.num_milliseconds().max(0) {
        milliseconds @ ..1000 => format!("{milliseconds} ms"),
        milliseconds @ ..60_000 => format!("{:.1} s", milliseconds as f64 / 1e3),
        ..3_600_000 => format!("{} min {} s", span.num_minutes(), span.num_seconds() % 60),
        _ => format!("{} h {} min", span.num_hours(), span.num_minutes() % 60),
    }
}

/// Words how long something took: until now if it has not ended, and nothing if it has not begun.
pub fn took(began: Option<DateTime<Utc>>, ended: Option<DateTime<Utc>>) -> String {
    let Some(began) = began else {
        return String::new();
    };
    length(ended.unwrap_or_else(Utc::now) - began)
}
