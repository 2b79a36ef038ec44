use serde_json::json;

use crate::support::*;

const SEED: &str = "\
queries:
  one: RETURN 1 AS n
spaces: {}
workflows:
  - name: Counts
    schedule: {type: hourly, interval_hours: 1}
    stages:
      - activities:
          - {type: rows, output: found, parameters: {rows: [{}]}}
      - activities:
          - {type: row_count, input: found, output: counted}
  - name: Asks
    trigger_workflows: [Counts]
    stages:
      - activities:
          - type: query
            output: found
            parameters:
              cypher: one
              max_rows: 5
dashboard: main
reports:
  main: {name: Main, pinned: yes, rows: [{name: Top, panels: [{type: count}]}]}
toolsets:
  cves:
    name: CVEs
    tools:
      get: {name: Get, cypher: RETURN $id, parameters: [{name: id, type: string}]}
skillsets:
  help:
    name: Help
    skills:
      greet: {name: Greet, template: 'Hello {% $who %}', parameters: [{name: who, type: string}]}
";

#[test]
fn a_seed_that_comes_before_its_plugin_takes_effect_once() {
    let host = Host::new().started();
    let api = host.api();
    host.write("seed.yaml", SEED);
    let first = host.json(&["seed", "seed.yaml"]);
    assert_eq!(first["created"].as_array().unwrap().len(), 7);
    assert_eq!(first["unused"], json!(["spaces"]));
    assert_mentions(&first["paused"], &["Counts", "no activity type"]);
    host.write(
        "seed.yaml",
        format!("\u{FEFF}{}", SEED.replace('\n', "\r\n")),
    );
    assert_eq!(
        host.airlock(&["seed", "seed.yaml"]).stdout.lines().last(),
        Some("0 created, 0 updated, 7 unchanged")
    );
    assert_eq!(api.get("/reports/dashboard")["name"], "Main");

    let named = |name: &str| {
        api.get("/workflows")["workflows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|item| item["name"] == name)
            .unwrap()
            .clone()
    };
    assert_eq!(
        named("Asks")["stages"][0]["activities"][0]["parameters"]["cypher"],
        "RETURN 1 AS n"
    );
    let paused = eventually("the pause is recorded", || {
        Some(named("Counts")).filter(|item| item["paused_reason"].is_string())
    });
    let id = paused["workflow_id"].as_str().unwrap();
    api.await_runs(id, &[]);
    host.drop_in("row_count", &built_plugin("row_count"));
    api.await_runs(id, &["completed"]);
    assert_eq!(named("Counts")["paused_reason"], json!(null));
    assert_eq!(named("Counts")["current_version"], 1);
}

#[test]
fn a_bad_seed_is_refused_whole_with_the_place_of_its_error() {
    let host = Host::new().started();
    for (old, new, expected) in [
        (
            "max_rows: 5",
            "max_rows: many",
            ["line 20: workflow \"Asks\"", "`max_rows`"],
        ),
        (
            "output: found\n",
            "output: [found]\n",
            [
                "line 17: workflow \"Asks\"",
                "stages[0].activities[0].output",
            ],
        ),
        (
            "interval_hours: 1",
            "interval_hours: 0",
            ["line 6: workflow \"Counts\"", "`interval_hours` must be"],
        ),
        (
            "[Counts]",
            "[Asks]",
            ["line 13: workflow \"Asks\"", "cycle"],
        ),
        (
            "RETURN $id",
            "RETURN $other",
            ["line 28: tool cves__get", "$other"],
        ),
        (
            "{% $who %}",
            "{%$whom%}",
            ["line 33: skill help__greet", "$whom"],
        ),
        (
            "type: count",
            "type: gauge",
            ["line 23: report \"main\"", "panel 1 in row 1"],
        ),
        (
            "dashboard: main",
            "dashboard: other",
            ["line 21", "`dashboard`"],
        ),
        ("  - name: Asks", " - name: Asks", ["line 12", "seed.yaml"]),
    ] {
        host.write("seed.yaml", SEED.replace(old, new));
        assert_mentions(host.airlock(&["seed", "seed.yaml"]).refusal(), &expected);
    }
    assert!(host.sql("SELECT id FROM documents").is_empty());
}

#[test]
fn seeds_that_race_make_each_workflow_once() {
    let host = Host::new().started();
    let seed = json!({
        "yaml": json!({ "workflows": [workflow("once", &[rows(json!([]))])] }).to_string(),
    });
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| host.api().send("POST /seed", &seed));
        }
    });

    assert_eq!(
        host.api().get("/workflows")["workflows"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
