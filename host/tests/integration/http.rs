//! The `http` and `state` capabilities, and rules 1 and 3 for them.

use prost::Message;
use serde_json::json;

use crate::support::*;

fn fetching() -> Host {
    let host = Host::new()
        .set("WORKFLOW_RESULT_MAX_BYTES", 50_000)
        .sharing_compiled_code()
        .started();
    host.install("fetcher", &built_plugin("fetcher"));
    host
}

#[test]
fn a_secret_goes_only_to_its_own_service_and_never_comes_back() {
    let host = fetching();
    let desk = Desk::start();
    let other = Desk::start();
    host.allow(&desk, &[&other.url]);
    let with_secret = |url: String| json!({ "url": url, "secret": "desk" });
    let requests = json!([
        with_secret(format!("{}/echo", desk.url)),
        with_secret(format!("{}/direct", other.url)),
        with_secret(format!("{}/to?{}/hop", desk.url, other.url)),
        { "url": desk.url, "secret": "other" },
        { "url": desk.url, "secret": "desk", "header": "Host" },
    ]);
    let run = host.run_plugin("fetcher", json!({}), requests);
    let results = &run["output"];
    assert!(results[0]["body"] == "Bearer ***", "{run}");
    assert!(!results[0].to_string().contains("cookie"), "{run}");
    assert_mentions(&results[1], &["denied", "is only for"]);
    assert_mentions(&results[3], &["denied", "in full"]);
    assert_mentions(&results[4], &["invalid", "the host's to set"]);
    assert_eq!(other.seen("line"), ["GET /hop"]);
    assert_eq!(other.seen("token"), vec![String::new()]);
    assert_eq!(desk.seen("token"), vec![format!("Bearer {DESK_TOKEN}"); 2]);
    let history = host
        .history(run["workflow_id"].as_str().unwrap())
        .encode_to_vec();
    assert!(
        !String::from_utf8_lossy(&[history, host.stored(), host.log().into_bytes()].concat())
            .contains(DESK_TOKEN)
    );

    let large = host.run_plugin(
        "fetcher",
        json!({}),
        json!([with_secret(format!("{}/large", desk.url))]),
    );
    assert!(large["status"] != "completed", "{large}");
    assert!(!large.to_string().contains("desk-"), "{large}");
}

#[test]
fn only_granted_hosts_and_methods_are_reached_and_a_private_one_only_if_it_is_listed() {
    let host = fetching();
    let desk = Desk::start();
    let unlisted = Desk::start();
    let by_name = unlisted
        .url
        .replace("http://127.0.0.1", "https://localhost");
    let ungranted = unlisted.url.replace("127.0.0.1", "127.0.0.2");
    host.allow(&desk, &[&ungranted]);
    let cases = [
        (json!({ "url": unlisted.url }), "has no TLS"),
        (json!({ "url": by_name }), "has no public address"),
        (
            json!({ "url": format!("{}/to?{by_name}", desk.url) }),
            "has no public address",
        ),
        (
            json!({ "url": format!("{}/to?{ungranted}", desk.url) }),
            "the phase does not grant",
        ),
        (
            json!({ "url": ungranted.replace("//", "//127.0.0.1:1@") }),
            "does not grant http.get",
        ),
        (
            json!({ "url": desk.url, "method": "DELETE" }),
            r#"add `.grant(http::grant(http::DELETE, [\"127.0.0.1:"#,
        ),
        (json!({ "url": "file:///etc/passwd" }), "is not an HTTP URL"),
    ];
    let run = host.run_plugin(
        "fetcher",
        json!({}),
        cases.iter().map(|(request, _)| request.clone()).collect(),
    );
    cases
        .iter()
        .enumerate()
        .for_each(|(index, (_, reason))| assert_mentions(&run["output"][index], &[reason]));
    assert_eq!(desk.seen("line").len(), 2);
    assert_eq!(unlisted.seen("line").len(), 0);
}

#[test]
fn an_unsafe_method_is_repeated_only_with_an_idempotency_key() {
    let host = fetching();
    let desk = Desk::start();
    host.allow(&desk, &[]);
    let post = json!({ "method": "POST", "url": format!("{}/busy", desk.url) });
    let run = host.run_plugin(
        "fetcher",
        json!({}),
        json!([post, with(post.clone(), "key", json!("k"))]),
    );
    assert_eq!(run["output"][0]["status"], 503);
    assert_eq!(desk.seen("key"), ["", "k", "k", "k"]);
    assert_mentions(&run["output"][1], &["unavailable", "answered 503"]);
}

#[test]
fn the_example_opens_each_ticket_once() {
    let (host, desk) = (Host::new().sharing_compiled_code().started(), Desk::start());
    host.install("ticket_once", &built_plugin("ticket_once"));
    let run = |ids: &[&str]| {
        let rows = ids
            .iter()
            .map(|id| json!({ "repo": "acme/shop", "cve_id": id }))
            .collect();
        host.run_plugin("ticket_once", json!({ "url": desk.url }), rows)
    };
    assert_mentions(
        &run(&["CVE-1"])["error"],
        &["the policy file has no secret"],
    );
    host.allow(&desk, &[]);
    assert_eq!(
        run(&["CVE-1", "CVE-1"])["output"],
        json!({ "opened": [1], "already_open": [1] })
    );
    assert_eq!(
        run(&["CVE-2", "CVE-1"])["output"],
        json!({ "opened": [2], "already_open": [1] })
    );
    assert_eq!(desk.seen("key"), ["acme/shop/CVE-1", "acme/shop/CVE-2"]);
    assert_mentions(&run(&[&"x".repeat(600)])["error"], &["1 to 512 bytes"]);
}
