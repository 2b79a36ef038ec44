//! Tests on reference data that is not in the repository. `make test-compat` runs them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

fn reference(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("REFERENCE_DATA").expect("`make test-compat` sets REFERENCE_DATA")).join(name)
}

#[test]
#[ignore = "needs the reference data"]
fn real_advisories_are_digested_correctly() {
    let file = reference("cve-rows.json");
    let rows: Vec<Value> = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let mut by_repo = BTreeMap::<&str, usize>::new();
    rows.iter().for_each(|row| *by_repo.entry(row["details"]["repo"].as_str().unwrap()).or_default() += 1);
    let host = Host::new().started();
    host.drop_in("severity_digest", &built_plugin("severity_digest"));

    let run = host.json(&["run", "severity_digest", "--rows", file.to_str().unwrap()]);
    let by_severity = json!({ "CRITICAL": 23, "HIGH": 26, "MEDIUM": 37, "LOW": 6 });
    assert_eq!(
        (&run["status"], &run["output"]),
        (&json!("completed"), &json!({ "total": 92, "by_severity": by_severity, "by_repo": by_repo }))
    );
}

#[test]
#[ignore = "needs the reference data"]
fn every_query_of_seizus_sample_passes_the_read_only_guard() {
    fn collect(value: &Value, queries: &mut Vec<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            queries.extend(inner.as_str().filter(|text| key == "cypher" && text.contains(' ')).map(str::to_owned));
            if key == "queries" {
                queries.extend(
                    inner.as_object().into_iter().flatten().filter_map(|(_, query)| query.as_str()).map(str::to_owned),
                );
            }
            collect(inner, queries);
        }
        value.as_array().into_iter().flatten().for_each(|item| collect(item, queries));
    }
    let mut queries = Vec::new();
    collect(
        &serde_saphyr::from_str(&std::fs::read_to_string(reference("seizu-sample.yaml")).unwrap()).unwrap(),
        &mut queries,
    );
    assert!(queries.len() >= 50);
    let activity = |(number, cypher)| json!({ "type": "query", "output": format!("q{number}"), "parameters": { "cypher": cypher } });
    let host = Host::new().set("TEMPORAL_WORKER_ENABLED", false).started();
    host.write(
        "all.yaml",
        json!({ "stages": [{ "activities": Vec::from_iter(queries.iter().enumerate().map(activity)) }] }).to_string(),
    );

    assert_eq!(host.json(&["run", "--file", "all.yaml", "--no-wait"])["status"], "running");
}
