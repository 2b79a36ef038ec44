//! Counts advisories by severity and by repository, after a durable sleep.

use std::collections::BTreeMap;
use std::time::Duration;

use airlock_sdk::{Input, Result, plugin, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

plugin! { run: digest }

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// How long to sleep first
    #[serde(default)]
    pause_seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Advisory {
    repo: Option<String>,
    severity: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Digest {
    total: usize,
    by_severity: BTreeMap<String, usize>,
    by_repo: BTreeMap<String, usize>,
}

fn digest(input: Input<Parameters, Advisory>) -> Result<Digest> {
    let pause = input.parameters.pause_seconds;
    if pause > 0 {
        workflow::progress(0, Some(input.rows.len()), format!("pausing for {pause} s"));
        workflow::sleep(Duration::from_secs(pause.into()))?;
    }
    let mut digest = Digest {
        total: input.rows.len(),
        ..Digest::default()
    };
    for advisory in input.rows {
        let severity = or_unknown(advisory.severity).to_uppercase();
        let repo = or_unknown(advisory.repo);
        *digest.by_severity.entry(severity).or_default() += 1;
        *digest.by_repo.entry(repo).or_default() += 1;
    }
    Ok(digest)
}

fn or_unknown(value: Option<String>) -> String {
    match value.as_deref().map(str::trim) {
        None | Some("") => "unknown".to_owned(),
        Some(text) => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use airlock_sdk::json;
    use airlock_sdk::testing::{Harness, Status};

    use super::*;

    #[test]
    fn rows_count_however_they_are_written() {
        let rows = json!([
            { "details": { "repo": "acme/shop", "severity": "HIGH" } },
            { "repo": "acme/shop", "severity": " high" },
            { "repo": "acme/api", "severity": null },
        ]);
        let report = Harness::new(plugin).rows(rows).run();

        let expected = json!({
            "total": 3,
            "by_severity": { "HIGH": 2, "UNKNOWN": 1 },
            "by_repo": { "acme/api": 1, "acme/shop": 2 },
        });
        assert_eq!(report.output, expected);
        assert_eq!(report.status, Status::Completed);
    }

    #[test]
    fn the_pause_passes_in_virtual_time() {
        let report = Harness::new(plugin)
            .parameters(json!({ "pause_seconds": 86_400 }))
            .run();

        assert_eq!(report.elapsed, Duration::from_secs(86_400));
        assert_eq!(report.status, Status::Completed);
    }

    #[test]
    fn a_malformed_row_shows_in_the_status() {
        let report = Harness::new(plugin)
            .rows(json!([{ "severity": "LOW" }, { "severity": 7 }]))
            .run();

        assert_eq!(report.status, Status::CompletedWithErrors);
        assert_eq!(report.output["total"], 1);
        assert!(report.problems[0].contains("severity"), "{report:?}");
    }
}
