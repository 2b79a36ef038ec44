//! Hearing of a failure.

use airlock_testkit::{SLACK_TOKEN, SlackStandIn};
use serde_json::json;

use crate::support::*;

#[test]
fn each_recipient_hears_once_of_a_bad_end_and_one_that_fails_changes_nothing() {
    let slack = SlackStandIn::start();
    let desk = Desk::start();
    let host = Host::new()
        .set("AIRLOCK_SLACK_API_URL", &slack.api_url)
        .set("SLACK_OAUTH_BOT_TOKEN", SLACK_TOKEN)
        .set(
            "AIRLOCK_WEBHOOK_PAGER",
            format!("{}/hook-secret-path", desk.url),
        )
        .set(
            "AIRLOCK_WEBHOOK_MOVED",
            format!("{}/to?{}/login", desk.url, desk.url),
        )
        .set("AIRLOCK_ON_FAILURE_WEBHOOK", "pager")
        .set("AIRLOCK_PUBLIC_URL", "https://airlock.example.com/")
        .scripted();
    let run = |name: &str, step, on_failure| {
        host.api().create(&with(
            workflow(name, &[scripted("done", json!([step]))]),
            "on_failure",
            on_failure,
        ));
        host.json(&["run", "--workflow", name])
    };
    assert_eq!(
        run(
            "clean \"one\"",
            json!({ "log": "fine" }),
            json!({ "slack": "C1" })
        )["status"],
        "success"
    );
    let mixed = run(
        "mixed",
        json!({ "problem": "<!channel> broke" }),
        json!({ "slack": "C1", "webhook": "pager" }),
    );
    let link = format!(
        "https://airlock.example.com/runs/{}",
        mixed["workflow_id"].as_str().unwrap()
    );
    assert_eq!(slack.messages().len(), 1);
    assert_eq!(desk.seen("line").len(), 1);
    assert_mentions(
        &slack.messages()[0]["text"],
        &[
            "\"mixed\" ended with errors",
            "&lt;!channel&gt; broke",
            &link,
        ],
    );
    assert_mentions(
        &desk.seen("body")[0],
        &[r#""status":"success_with_errors""#, &link],
    );

    let failed = run(
        "failed",
        json!({ "panic": "on purpose" }),
        json!({ "slack": "X1", "webhook": "unknown" }),
    );
    assert_eq!(failed["status"], "failed");
    assert_eq!(desk.seen("line").len(), 2);
    assert_mentions(&desk.seen("body")[1], &["on purpose"]);
    assert_mentions(
        host.log(),
        &["channel_not_found", "AIRLOCK_WEBHOOK_UNKNOWN is not set"],
    );
    assert!(!String::from_utf8_lossy(&host.stored()).contains("hook-secret-path"));

    let metrics = request(&format!("GET {}/metrics", host.url), &[], None).1;
    assert_mentions(
        metrics.as_str().unwrap(),
        &[
            r#"workflow="mixed"} 0"#,
            r#"workflow="clean \"one\""} 1"#,
            "airlock_notifications_failed_total 2",
        ],
    );
    run(
        "moved",
        json!({ "problem": "again" }),
        json!({ "webhook": "moved" }),
    );
    assert_mentions(host.log(), &["the webhook answered 307"]);
    let (status, refusal) = host.api().send(
        "POST /workflows",
        &with(
            workflow("url", &[rows(json!([]))]),
            "on_failure",
            json!({ "webhook": desk.url }),
        ),
    );
    assert!(status == 422, "{refusal}");
    assert!(!refusal.to_string().contains(&desk.url), "{refusal}");
}

#[test]
fn a_stored_run_that_passes_a_limit_is_concluded_like_any_failure() {
    let host = Host::new()
        .set("WORKFLOW_RESULT_MAX_BYTES", 4_000_000)
        .started();
    let logs = (0..90).map(|number| {
        json!({ "type": "log", "input": "found", "output": format!("log_{number}"), "parameters": { "log_attrs": [] } })
    });
    let large = rows(json!([{ "text": "x".repeat(3_000_000) }]));
    let stages = json!([{ "activities": [large] }, { "activities": Vec::from_iter(logs) }]);
    let id = host
        .api()
        .create(&json!({ "name": "large", "stages": stages }));
    host.api().run(&id);

    assert_mentions(
        host.api().await_last_status("large"),
        &["failure", "256 MB"],
    );
}
