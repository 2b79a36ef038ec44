//! From alerts to rows, the most severe first.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use airlock_definition::keep_rows_within;
use airlock_github::Alert;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Severity {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    /// Reads an alert's severity. A word that is not known counts as the worst.
    pub fn of(alert: &Alert) -> Self {
        Self::deserialize(json!(alert.severity)).unwrap_or(Self::Critical)
    }
}

/// Keeps the open alerts, and one closed alert for each package that has no open one. So a closed
/// row always means that its package needs no fix, whatever a filter or a cap leaves out.
pub fn without_outdated(mut alerts: Vec<Alert>) -> impl Iterator<Item = Alert> {
    alerts.sort_by_cached_key(rank);
    let mut seen = BTreeSet::new();
    alerts.into_iter().filter(move |alert| {
        let package = format!("{} {} {}", alert.repository, alert.ecosystem, alert.package);
        seen.insert(package.to_lowercase()) || is_open(alert)
    })
}

pub fn is_open(alert: &Alert) -> bool {
    alert.state == "open"
}

/// Puts the open alerts first, and among those the most severe.
fn rank(alert: &Alert) -> impl Ord + use<> {
    Reverse((is_open(alert), Severity::of(alert)))
}

/// Gives the rows of the most severe alerts, as many as fit both limits.
pub fn most_severe(mut alerts: Vec<Alert>, max_rows: usize, max_bytes: usize) -> Vec<Value> {
    alerts.sort_by_cached_key(rank);
    let mut rows = alerts.iter().take(max_rows).map(row).collect();
    keep_rows_within(&mut rows, max_bytes);
    rows
}

fn row(alert: &Alert) -> Value {
    let mut row = json!({ "details": {
        "repo": alert.repository,
        "package": alert.package,
        "ecosystem": alert.ecosystem,
        "manifest_path": alert.manifest_path,
        "vulnerable_version_range": alert.vulnerable_version_range,
        "patched_version": alert.patched_version,
        "cve_id": alert.cve_id,
        "ghsa_id": alert.ghsa_id,
        "severity": alert.severity.to_ascii_uppercase(),
        "summary": alert.summary,
        "url": alert.url,
        "created_at": alert.created_at,
        "scope": alert.scope,
        "relationship": alert.relationship,
        "cvss": alert.cvss,
        "epss": alert.epss,
    }});
    if !is_open(alert) {
        row["details"]["alert_state"] = alert.state.as_str().into();
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alert(severity: &str) -> Alert {
        Alert {
            repository: "acme/shop".into(),
            state: "open".into(),
            package: "acme-router".into(),
            ecosystem: "npm".into(),
            severity: severity.into(),
            ..Alert::default()
        }
    }

    fn kept(severities: &[&str], max_rows: usize) -> Vec<Value> {
        let alerts = severities.iter().map(|severity| alert(severity)).collect();
        let rows = most_severe(alerts, max_rows, usize::MAX);
        rows.iter()
            .map(|row| row["details"]["severity"].clone())
            .collect()
    }

    #[test]
    fn a_closed_alert_counts_only_for_a_package_with_no_open_one() {
        let closed = |package: &str| Alert {
            state: "dismissed".into(),
            package: package.into(),
            ..alert("high")
        };
        let alerts = vec![
            closed("acme-router"),
            closed("other"),
            closed("other"),
            alert("low"),
        ];
        let kept =
            without_outdated(alerts).map(|alert| format!("{} {}", alert.package, alert.state));
        assert_eq!(
            kept.collect::<Vec<_>>(),
            ["acme-router open", "other dismissed"]
        );
    }

    #[test]
    fn the_least_severe_are_left_out() {
        assert_eq!(
            kept(&["low", "high", "medium", "critical"], 3),
            ["CRITICAL", "HIGH", "MEDIUM"]
        );
    }

    #[test]
    fn an_unknown_severity_counts_as_the_worst() {
        assert_eq!(kept(&["high", "dire"], 1), ["DIRE"]);
    }
}
