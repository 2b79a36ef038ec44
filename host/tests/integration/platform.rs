//! All that a platform team sets up, together: a registry, a signature, single sign-on, Vault,
//! encrypted payloads and traces, with a worker that dies.

use airlock_testkit::forges::{Gitea, MAINTAINER};
use serde_json::json;

use crate::support::*;

const PAYLOAD_KEY: &str = "MTExMTExMTExMTExMTExMTExMTExMTExMTExMTExMTE=";

#[test]
fn a_signed_plugin_is_pulled_approved_and_run_and_its_trace_outlasts_a_worker() {
    let registry = OciRegistry::start();
    let key = registry.new_key("author");
    let pinned = registry.push("team/fetcher:1.0", &built_plugin("fetcher"));
    registry.sign(&pinned, "author", &[]);
    let vault = Vault::start();
    vault.keep("desk", DESK_TOKEN);
    vault.keep("payloads", PAYLOAD_KEY);
    let desk = Desk::start();
    let policy = tempfile::NamedTempFile::new().unwrap();
    let text = json!({
        "trusted_keys": { "author": key },
        "private_services": [desk.url],
        "secrets": { "desk": { "service": desk.url, "vault": "secret/desk#token" } },
    });
    std::fs::write(&policy, text.to_string()).unwrap();
    let gitea = Gitea::start();
    let collector = Collector::down().started();
    let server = Host::new()
        .in_production("serve")
        .trusting_owners_at(&gitea)
        .logged_in_to(&registry)
        .with_vault(&vault)
        .tracing_to(&collector)
        .set("AIRLOCK_PAYLOAD_KEYS", "vault:secret/payloads#token")
        .set("AIRLOCK_POLICY_FILE", policy.path().display())
        .set("AIRLOCK_REQUIRE_SIGNATURES", true);
    let made = server.json(&[
        "token",
        "create",
        "runner",
        "--role",
        "seizu-admin",
        "--data",
        "data",
    ]);
    let server = server
        .set("AIRLOCK_TOKEN", made["token"].as_str().unwrap())
        .started();

    let pulled = server.json(&["plugin", "pull", &pinned, "--data", "data"]);
    server.await_entries(
        &[concat!(env!("CARGO_PKG_VERSION"), " awaiting_approval")],
        "",
    );
    let mut browser = server.sign_in_through(&gitea);
    let digest = pulled["digest"].as_str().unwrap();
    browser.post("/plugins/fetcher/approve", &[("digest", digest)]);
    server.await_entries(&[concat!(env!("CARGO_PKG_VERSION"), " ready")], "");
    assert_mentions(
        browser.get("/audit?action=plugin.approve").text(),
        &[MAINTAINER],
    );

    let mut worker = server.beside("worker");
    let request = |path: &str| json!({ "url": format!("{}{path}", desk.url), "secret": "desk" });
    let id = server.begin_plugin(
        "fetcher",
        json!({}),
        json!(["/first", "/stall", "/last"].map(request)),
    );
    await_that("the second request has come", || {
        desk.seen("line").len() == 2
    });
    worker.stop("KILL");
    let _next = server.beside("worker");

    server.results_of(&id);
    assert_eq!(desk.seen("token"), vec![format!("Bearer {DESK_TOKEN}"); 4]);
    let call = "run fetcher > phase fetch > http.get";
    assert_eq!(
        collector.paths_of(&id),
        ["run fetcher", "run fetcher > phase fetch", call, call, call]
    );
    assert!(!collector.everything().contains(DESK_TOKEN));
}
