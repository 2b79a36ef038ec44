//! Runs and activities as bars on one axis. It is SVG, since the content security policy allows no inline style.

use askama::Template;
use chrono::{DateTime, Utc};

use super::{Badge, length, took};

pub struct Lane {
    pub label: String,
    /// The workflow ID, if it has a page of its own.
    pub run: Option<String>,
    pub depth: usize,
    pub status: Badge,
    pub began: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    /// Each with the time at which it was entered, and whether a call was denied in it.
    pub phases: Vec<(String, DateTime<Utc>, bool)>,
}

struct Band<'a> {
    name: &'a str,
    class: &'static str,
    title: String,
    /// Both in percent.
    left: f64,
    width: f64,
}

#[derive(Template)]
#[template(path = "parts/timeline.html")]
pub struct Timeline {
    lanes: Vec<Lane>,
    began: DateTime<Utc>,
    ended: DateTime<Utc>,
}

impl Lane {
    fn took(&self) -> String {
        took(Some(self.began), self.ended)
    }
}

impl Timeline {
    pub fn new(lanes: Vec<Lane>) -> Self {
        let began = lanes
            .iter()
            .map(|lane| lane.began)
            .min()
            .unwrap_or_default();
        let ended = lanes
            .iter()
            .map(|lane| lane.ended.unwrap_or_else(Utc::now))
            .max()
            .unwrap_or_default();
        Self {
            lanes,
            began,
            ended,
        }
    }

    fn ticks(&self) -> [String; 3] {
        [
            "0".into(),
            length((self.ended - self.began) / 2),
            length(self.ended - self.began),
        ]
    }

    /// The lane's own bar, and then its phases.
    fn bands<'a>(&self, lane: &'a Lane) -> Vec<Band<'a>> {
        const THINNEST: f64 = 0.5;
        let percent = |at: DateTime<Utc>| {
            (at - self.began).as_seconds_f64() * 100.0
                / (self.ended - self.began).as_seconds_f64().max(1e-3)
        };
        let band = |name: &'a str, class, from, to: DateTime<Utc>| {
            let (left, title) = (
                percent(from).clamp(0.0, 100.0 - THINNEST),
                format!("{name} {}", length(to - from)),
            );
            Band {
                name,
                class,
                title,
                left,
                width: (percent(to) - left).max(THINNEST),
            }
        };
        let end = lane.ended.unwrap_or(self.ended);
        let phases = lane
            .phases
            .iter()
            .enumerate()
            .map(|(index, (name, from, has_denial))| {
                let class = if *has_denial {
                    "phase denied"
                } else {
                    ["phase", "phase odd"][index % 2]
                };
                band(
                    name,
                    class,
                    *from,
                    lane.phases.get(index + 1).map_or(end, |next| next.1),
                )
            });
        [band("", lane.status.tone(), lane.began, end)]
            .into_iter()
            .chain(phases)
            .collect()
    }
}
