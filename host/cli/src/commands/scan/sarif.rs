//! A scan as a SARIF 2.1.0 log, with one run for each repository.

use std::collections::BTreeMap;

use airlock_findings::Package;
use airlock_intake::purl;
use airlock_proof::Finding;
use airlock_store::derived_id;
use airlock_types::packages::Severity;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Scan;

const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn log_of(scan: &Scan) -> Value {
    let mut by_repo = BTreeMap::<Option<&str>, Vec<&Finding>>::new();
    for finding in &scan.findings {
        by_repo
            .entry(finding.repo.as_deref())
            .or_default()
            .push(&finding.item);
    }
    if by_repo.is_empty() {
        // A log with no run would say that nothing was scanned.
        by_repo.insert(None, Vec::new());
    }
    let has_several = by_repo.len() > 1;
    let run_of = |(repo, findings): (Option<&str>, Vec<&Finding>)| {
        let mut run = run_of(scan, &findings);
        if let Some(repo) = repo.filter(|_| has_several) {
            run["automationDetails"] = json!({ "id": format!("{repo}/") });
        }
        run
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": by_repo.into_iter().map(run_of).collect::<Vec<_>>(),
    })
}

fn run_of(scan: &Scan, findings: &[&Finding]) -> Value {
    let by_advisory: BTreeMap<&str, &Finding> =
        findings.iter().map(|one| (&*one.advisory, *one)).collect();
    let rules: Vec<Value> = by_advisory.into_values().map(rule_of).collect();
    let notification_of = |reason| json!({ "level": "error", "message": { "text": reason } });
    json!({
        "tool": { "driver": { "name": "Airlock", "rules": rules } },
        "invocations": [{
            "executionSuccessful": scan.is_complete(),
            "toolExecutionNotifications": scan.unchecked().map(notification_of).collect::<Vec<_>>(),
        }],
        "results": findings.iter().copied().map(result_of).collect::<Vec<_>>(),
    })
}

fn rule_of(finding: &Finding) -> Value {
    let title = json!({ "text": format!("A dependency is affected by {}", finding.advisory) });
    let mut rule = json!({
        "id": finding.advisory,
        "deprecatedIds": finding.aliases,
        "shortDescription": title,
        "fullDescription": title,
        "help": { "text": "Each result names its package, and the version that fixes it." },
        "properties": { "tags": ["security"] },
    });
    // Code scanning takes a severity only as a score, so each gets the lowest of its own.
    let score = match finding.severity {
        Severity::Critical => "9.0",
        Severity::High => "7.0",
        Severity::Medium => "4.0",
        Severity::Low => "0.1",
        Severity::Unknown => return rule,
    };
    rule["properties"]["security-severity"] = score.into();
    rule
}

fn result_of(finding: &Finding) -> Value {
    let Finding {
        package,
        version,
        advisory,
        ..
    } = finding;
    let level = match finding.severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium | Severity::Unknown => "warning",
        Severity::Low => "note",
    };
    let named = Package::new(finding.ecosystem.as_str(), package);
    // Code scanning tells alerts apart by this alone, and all of a file's are on its first line.
    let fingerprint = derived_id(&format!("{package} {version} {}", finding.file));
    let uri = utf8_percent_encode(&finding.file, UNSAFE_IN_PATH).to_string();
    json!({
        "ruleId": advisory,
        "level": level,
        "message": { "text": format!("{package} {version} is affected by {advisory}. {}", remedy_for(finding)) },
        "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": 1 } } }],
        "partialFingerprints": { "primaryLocationLineHash": format!("{fingerprint}:1") },
        "properties": {
            "purl": purl::write(&named, Some(version)),
            "severity": finding.severity,
            "fixed_version": finding.fixed_version.as_deref().unwrap_or_default(),
        },
    })
}

fn remedy_for(finding: &Finding) -> String {
    match &finding.fixed_version {
        Some(version) => format!("Version {version} fixes it."),
        None => "No release is known to fix it.".into(),
    }
}
