//! Stored workflows over REST.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_edit_is_a_version_and_concurrent_ones_lose_none() {
    let host = Host::new().started();
    let id = host.api().create(&workflow("first", &[rows(json!([]))]));
    std::thread::scope(|scope| {
        for number in 0..8 {
            let api = host.api();
            let edit = with(
                workflow(&format!("edit {number}"), &[rows(json!([]))]),
                "comment",
                json!("why"),
            );
            let line = format!("PUT /workflows/{id}");
            scope.spawn(move || api.ok(&line, &edit));
        }
    });

    let versions = host.api().get(&format!("/workflows/{id}/versions"))["versions"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(
        versions
            .iter()
            .map(|version| &version["version"])
            .collect::<Vec<_>>(),
        [9, 8, 7, 6, 5, 4, 3, 2, 1]
    );
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(versions.iter().map(|version| &version["name"]))
            .len(),
        9
    );
    assert_eq!(versions[0]["comment"], "why");
    assert_eq!(
        host.api().get(&format!("/workflows/{id}/versions/1"))["name"],
        "first"
    );
}

#[test]
fn a_bad_body_gets_seizus_status_and_form() {
    let api_of = Host::new()
        .set(
            "WORKFLOW_ACTIVITY_MODULES",
            "reporting.scheduled_query_modules.sqs",
        )
        .started();
    let api = api_of.api();
    let good = workflow("good", &[rows(json!([]))]);
    for (body, status, expected) in [
        (with(good.clone(), "stagez", json!([])), 422, "stagez"),
        (
            with(
                good.clone(),
                "schedule",
                json!({ "type": "daily", "days_of_week": [7] }),
            ),
            422,
            "`days_of_week` must be from 0 to 6",
        ),
        (
            with(
                good.clone(),
                "watch_scans",
                json!([{ "group_type": "CVE" }]),
            ),
            422,
            "unknown field `group_type`",
        ),
        (
            with(good.clone(), "watch_scans", json!([{ "groupid": "(" }])),
            422,
            "`groupid` is not a regular expression",
        ),
        (
            with(good.clone(), "trigger_workflows", json!([" "])),
            422,
            "blank",
        ),
        (
            workflow("x", &[json!({ "type": "slack", "output": "x" })]),
            400,
            "the enabled ones are query, rows, github_alerts, log, sqs",
        ),
        (
            workflow("x", &[json!({ "type": "log", "output": "x" })]),
            400,
            "Stage 1 activity 1 ('log'): it needs rows",
        ),
    ] {
        let (answered, answer) = api.send("POST /workflows", &body);
        assert_eq!(answered, status, "{answer}");
        assert_mentions(
            if status == 422 {
                &answer["detail"][0]["msg"]
            } else {
                &answer["error"]
            },
            &[expected],
        );
    }
    assert_eq!(
        api.send_text("POST /workflows", Some("[".repeat(100_000)))
            .0,
        422
    );
    assert_eq!(
        api.send_text("POST /workflows", Some(" ".repeat((4 << 20) + 1)))
            .0,
        413
    );
    assert_eq!(api.get("/workflows"), json!({ "workflows": [] }));
}

#[test]
fn one_run_runs_one_waits_and_the_rest_are_skipped() {
    let host = Host::new().scripted();
    let api = host.api();
    let id = api.create(&workflow(
        "slow",
        &[scripted("x", json!([held("open", "work")]))],
    ));
    api.run(&id);
    host.await_effect("open work");
    let (waiting, _) = api.run(&id);
    api.await_runs(&id, &["running", "waiting"]);
    let skipped = host.airlock(&["run", "--workflow", "slow", "--json"]);
    assert_eq!(skipped.code, Some(1));
    assert_eq!(skipped.json()["status"], "skipped");
    assert_eq!(
        api.get("/workflows")["workflows"][0]["last_run_status"],
        "waiting"
    );

    api.ok(&format!("POST {waiting}/cancel"), &Value::Null);
    api.await_runs(&id, &["running", "canceled", "skipped"]);
    api.run(&id);
    api.await_runs(&id, &["running", "canceled", "skipped", "waiting"]);
    host.open("work");
    api.await_runs(&id, &["completed", "canceled", "skipped", "completed"]);
    assert_eq!(host.effects().len(), 2);
    assert_eq!(
        api.send(&format!("POST {waiting}/cancel"), &Value::Null).0,
        409
    );
}

#[test]
fn a_workflow_whose_run_was_terminated_stops_showing_as_running() {
    let host = Host::new().set("WORKFLOW_RECONCILE_SECONDS", 1).scripted();
    let api = host.api();
    let (_, run) = api.run(&api.create(&workflow(
        "slow",
        &[scripted("x", json!([held("open", "work")]))],
    )));
    let status = || api.get("/workflows")["workflows"][0]["last_run_status"].take();
    host.await_effect("open work");
    assert_eq!(status(), "running");

    host.temporal(&["workflow", "terminate", "--workflow-id", &run]);
    eventually("its slot is free", || status().is_null().then_some(()));
}

#[test]
fn a_running_run_shows_its_activities_and_can_be_cancelled_only_under_its_own_workflow() {
    let host = Host::new().scripted();
    let api = host.api();
    let id = api.create(&workflow(
        "slow",
        &[
            rows(json!([{ "text": "x".repeat(5000) }])),
            scripted("x", json!([held("open", "work")])),
        ],
    ));
    let other = api.create(&workflow("other", &[rows(json!([]))]));
    let (run, _) = api.run(&id);
    host.await_effect("open work");

    let activities = api.get(&run)["activities"].take();
    let shown = |activity: &Value| {
        format!(
            "{} {}",
            activity["activity_id"].as_str().unwrap(),
            activity["status"].as_str().unwrap()
        )
    };
    assert_eq!(
        activities
            .as_array()
            .unwrap()
            .iter()
            .map(shown)
            .collect::<Vec<_>>(),
        [
            "stage:1:activity:1:found:rows completed",
            "stage:2:activity:1:x:scripted running"
        ]
    );
    assert_eq!(
        activities[0]["result_preview"]
            .as_str()
            .unwrap()
            .chars()
            .count(),
        2049
    );
    let child = eventually("the child is listed", || {
        api.get(&format!("/workflows/{id}/runs"))["runs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|run| run["workflow_name"] == "scripted")
            .cloned()
    });
    let pending = api.get(&format!(
        "/workflows/{id}/runs/{}/{}",
        child["workflow_id"].as_str().unwrap(),
        child["run_id"].as_str().unwrap()
    ));
    assert_eq!(pending["activities"][0]["activity_type"], "probe.open");
    assert_eq!(pending["activities"][0]["status"], "running");

    let foreign = run.replacen(&id, &other, 1);
    assert_eq!(
        [format!("GET {foreign}"), format!("POST {foreign}/cancel")]
            .map(|line| api.send(&line, &Value::Null).0),
        [404, 404]
    );
    api.ok(&format!("POST {run}/cancel"), &Value::Null);
    api.await_runs(&id, &["canceled"]);
}

#[test]
fn the_last_errors_give_the_real_cause_until_a_success_clears_them() {
    let host = Host::new().with_graph().started();
    let api = host.api();
    let query = |cypher| {
        workflow(
            "q",
            &[json!({ "type": "query", "output": "x", "parameters": { "cypher": cypher } })],
        )
    };
    let id = api.create(&query("RETURN nonsense("));
    (0..6).for_each(|_| assert_eq!(host.airlock(&["run", "--workflow", &id]).code, Some(1)));
    let (run, workflow_id) = api.run(&id);
    host.wait(&workflow_id);
    let failed = api.get(&format!("/workflows/{id}"));
    assert_eq!(failed["last_run_status"], "failure");
    assert_eq!(failed["last_errors"].as_array().unwrap().len(), 5);
    assert_mentions(
        &failed["last_errors"][0]["error"],
        &["Stage 1 activity 1", "SyntaxError"],
    );
    assert_mentions(
        &api.get(&run)["activities"][0],
        &["\"status\":\"failed\"", "SyntaxError"],
    );

    api.ok(
        &format!("PUT /workflows/{id}"),
        &with(query("RETURN 1"), "enabled", json!(false)),
    );
    assert_eq!(host.airlock(&["run", "--workflow", "q"]).code, Some(0));
    let fixed = api.get(&format!("/workflows/{id}"));
    assert_eq!(fixed["last_run_status"], "success");
    assert_eq!(fixed["last_errors"], json!([]));
}

#[test]
fn triggers_start_by_id_or_name_and_cycles_are_refused() {
    let host = Host::new().started();
    let api = host.api();
    let plain = |name| workflow(name, &[rows(json!([]))]);
    let last = api.create(&plain("last"));
    let off = api.create(&with(plain("off"), "enabled", json!(false)));
    let middle = api.create(&with(
        plain("middle"),
        "trigger_workflows",
        json!([last, off, "404"]),
    ));
    api.create(&plain("2026"));
    let by_digits = api.create(&with(
        plain("by digits"),
        "trigger_workflows",
        json!(["2026", "404"]),
    ));
    assert_eq!(
        api.get(&format!("/workflows/{by_digits}"))["trigger_workflows"],
        json!(["2026"])
    );
    api.create(&with(
        plain("first"),
        "trigger_workflows",
        json!([" middle", "middle", "not yet saved"]),
    ));

    let run = host.json(&["run", "--workflow", "first"]);
    assert_mentions(&run["error"], &["not yet saved", "was not triggered"]);
    [
        (&middle, "completed"),
        (&last, "completed"),
        (&off, "skipped"),
    ]
    .into_iter()
    .for_each(|(id, status)| api.await_runs(id, &[status]));
    let (status, refusal) = api.send(
        &format!("PUT /workflows/{last}"),
        &with(plain("last"), "trigger_workflows", json!(["first"])),
    );
    assert_eq!(status, 400);
    assert_eq!(
        refusal["error"],
        "`trigger_workflows` makes a cycle: last -> first -> middle -> last"
    );
}

#[test]
fn a_scheduled_query_is_a_workflow_but_not_the_other_way_round() {
    let host = Host::new().with_graph().started();
    let api = host.api();
    let staged = api.create(&workflow("staged", &[rows(json!([]))]));
    let action = json!({
        "action_type": "log",
        "action_config": { "log_attrs": ["n"], "message": "legacy" },
    });
    let legacy = json!({
        "name": "old",
        "cypher": "RETURN {n: $n} AS details",
        "params": [{ "name": "n", "value": 7 }],
        "frequency": 60,
        "actions": [action],
    });
    let id = api.ok("POST /scheduled-queries", &legacy)["scheduled_query_id"]
        .as_str()
        .unwrap()
        .to_owned();
    host.await_log(r#"legacy row={"n":7}"#);

    assert_eq!(
        api.get(&format!("/workflows/{id}"))["stages"][1]["activities"][0]["output"],
        "action_1"
    );
    assert_eq!(
        api.get("/scheduled-queries")["scheduled_queries"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        api.send(&format!("GET /scheduled-queries/{staged}"), &Value::Null)
            .0,
        404
    );
    assert_mentions(
        &api.send(
            "POST /scheduled-queries",
            &with(legacy, "cypher", json!("CREATE (n)")),
        )
        .1["errors"],
        &["read-only"],
    );
}

#[test]
fn an_update_that_would_break_a_stored_workflow_waits() {
    let host = Host::new().scripted();
    host.api()
        .create(&workflow("relies on it", &[scripted("x", json!([]))]));
    let update = host.drop_in(
        "scripted",
        &Scripted::named("scripted")
            .with("/parameters/properties", json!({}))
            .build(),
    );

    assert_eq!(update["state"], "awaiting_approval");
    assert_mentions(
        &update["reason"],
        &[
            "would break the workflow",
            "relies on it",
            "unknown parameter `steps`",
        ],
    );
}
