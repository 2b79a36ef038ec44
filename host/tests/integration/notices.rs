//! Hearing of a failure.

use std::sync::LazyLock;

use airlock_testkit::{SLACK_TOKEN, SlackStandIn};
use serde_json::{Value, json};

use crate::support::*;

/// What the recipients had been sent when a run ended.
struct Heard {
    run: Value,
    slack: Vec<String>,
    webhook: Vec<String>,
}

/// Four stored workflows that ran in turn, each with recipients of its own.
struct Notices {
    clean: Heard,
    mixed: Heard,
    /// Neither of its own recipients exists.
    failed: Heard,
    /// The metrics before the last run, whose webhook redirects.
    metrics: String,
    log: String,
    stored: String,
}

static NOTICES: LazyLock<Notices> = LazyLock::new(|| {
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
        let run = host.json(&["run", "--workflow", name]);
        let messages = slack.messages();
        Heard {
            run,
            slack: messages
                .iter()
                .map(|message| message["text"].clone())
                .collect(),
            webhook: desk.seen("body"),
        }
    };
    let clean = run(
        "clean \"one\"",
        json!({ "log": "fine" }),
        json!({ "slack": "C1" }),
    );
    let mixed = run(
        "mixed",
        json!({ "problem": "<!channel> broke" }),
        json!({ "slack": "C1", "webhook": "pager" }),
    );
    let failed = run(
        "failed",
        json!({ "panic": "on purpose" }),
        json!({ "slack": "X1", "webhook": "unknown" }),
    );
    let (_, metrics) = request(&format!("GET {}/metrics", host.url), &[], None);
    run(
        "moved",
        json!({ "problem": "again" }),
        json!({ "webhook": "moved" }),
    );
    Notices {
        clean,
        mixed,
        failed,
        metrics: metrics.as_str().unwrap().to_owned(),
        log: host.log(),
        stored: String::from_utf8_lossy(&host.stored()).into_owned(),
    }
});

#[test]
fn nobody_hears_of_a_success() {
    let Heard {
        run,
        slack,
        webhook,
    } = &NOTICES.clean;
    assert_eq!(run["status"], "success");
    assert!(slack.is_empty(), "{slack:?}");
    assert!(webhook.is_empty(), "{webhook:?}");
}

#[test]
fn each_recipient_hears_once_of_a_bad_end() {
    let Heard {
        run,
        slack,
        webhook,
    } = &NOTICES.mixed;
    let link = format!("https://airlock.example.com/runs/{}", workflow_id_of(run));
    assert_eq!(slack.len(), 1);
    assert_mentions(
        &slack[0],
        &[
            "\"mixed\" ended with errors",
            "&lt;!channel&gt; broke",
            &link,
        ],
    );
    assert_eq!(webhook.len(), 1);
    assert_mentions(&webhook[0], &[r#""status":"success_with_errors""#, &link]);
}

#[test]
fn a_recipient_that_fails_changes_nothing_for_the_others() {
    let Heard { run, webhook, .. } = &NOTICES.failed;
    assert_eq!(run["status"], "failed");
    assert_eq!(webhook.len(), 2);
    assert_mentions(&webhook[1], &["on purpose"]);
    assert_mentions(
        &NOTICES.log,
        &["channel_not_found", "AIRLOCK_WEBHOOK_UNKNOWN is not set"],
    );
}

#[test]
fn the_url_of_a_webhook_is_not_stored() {
    assert!(!NOTICES.stored.contains("hook-secret-path"));
}

#[test]
fn the_metrics_show_each_failure() {
    assert_mentions(
        &NOTICES.metrics,
        &[
            r#"workflow="mixed"} 0"#,
            r#"workflow="clean \"one\""} 1"#,
            "airlock_notifications_failed_total 2",
        ],
    );
}

#[test]
fn the_redirect_of_a_webhook_is_a_failure() {
    assert_mentions(&NOTICES.log, &["the webhook answered 307"]);
}

#[test]
fn a_url_in_place_of_a_webhooks_name_is_refused_without_being_repeated() {
    let host = SCRIPTED_HOST.get();
    let desk = Desk::start();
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
