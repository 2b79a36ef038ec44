use std::time::Duration;

use askama::Template;
use similar::TextDiff;

const MAX_LINES: usize = 2000;

#[derive(Template)]
#[template(path = "parts/diff.html")]
pub struct Diff {
    /// Each with its class.
    lines: Vec<(&'static str, String)>,
    is_cut: bool,
}

impl Diff {
    pub fn between(old: &str, new: &str) -> Self {
        let diff = TextDiff::configure()
            .timeout(Duration::from_millis(200))
            .diff_lines(old, new);
        Self::of_patch(&diff.unified_diff().context_radius(4).to_string())
    }

    pub fn of_patch(patch: &str) -> Self {
        let class = |line: &str| match line.as_bytes() {
            [b'd', b'i', b'f', b'f', ..] | [b'@', b'@', ..] => "place",
            [b'+', ..] => "added",
            [b'-', ..] => "removed",
            _ => "same",
        };
        let mut lines = patch.lines().map(|line| (class(line), line.to_owned()));
        Self {
            lines: lines.by_ref().take(MAX_LINES).collect(),
            is_cut: lines.next().is_some(),
        }
    }
}
