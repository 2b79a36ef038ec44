//! What the host does for every capability, shown on one that does nothing for itself.

use serde_json::json;

use crate::support::*;

#[test]
fn the_gate_masks_a_secret_that_a_capability_lets_slip() {
    let host = Host::new()
        .set("SLACK_OAUTH_BOT_TOKEN", "xoxb-a-long-enough-secret")
        .scripted();
    let results = host.results(json!([probe("open", "leak")]));
    assert_mentions(&results[0], &["the probe knows ***"]);
}

/// Starts a run whose one call stays pending until the file `answer` is there.
fn begin_waiting() -> (Host, String) {
    let host = Host::new().started();
    let waiter = Scripted::named("scripted").with(
        "/phases/0/grants",
        json!({ "query.read": [], "probe.wait": [] }),
    );
    host.install("scripted", &waiter.build());
    let id = host.begin(json!([held("wait", "answer")]));
    host.await_effect("wait answer");
    (host, id)
}

/// Wakes the run's call, and waits until the capability has looked again or the run has ended.
fn wake(host: &Host, id: &str) {
    let audit = host.with_store(async |store| store.audit_of(&id.into()).await);
    let looks = host.effects().len();
    host.with_temporal(async |temporal| temporal.wake(&audit[0].entry).await.unwrap());
    eventually("the call was looked at", || {
        let has_ended = host.api().get(&format!("/runs/{id}"))["status"] != "running";
        (has_ended || host.effects().len() > looks).then_some(())
    });
}

#[test]
fn a_pending_call_outlasts_its_worker_and_ends_when_it_is_woken() {
    let (mut host, id) = begin_waiting();
    host.stop("KILL");
    host.start();
    host.open("answer");
    wake(&host, &id);
    assert_eq!(host.results_of(&id), json!(["ok"]));
}

#[test]
fn looking_at_a_pending_call_adds_nothing_to_history() {
    let (host, id) = begin_waiting();
    let events = host.history(&id).events.len();
    for _ in 0..3 {
        wake(&host, &id);
    }
    assert_eq!(host.history(&id).events.len(), events);
}

#[test]
fn a_woken_call_passes_the_gate_again() {
    let (host, id) = begin_waiting();
    host.airlock(&["plugin", "disable", "scripted"]);
    host.open("answer");
    wake(&host, &id);
    assert_denied(&host.results_of(&id)[0], "is disabled");
}
