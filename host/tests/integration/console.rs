//! The console's guards and its answers to bad input. `slow/browser` has it in Chromium.

use std::sync::LazyLock;

use serde_json::json;

use crate::support::*;

const MARKUP: &str = "<script>alert(1)</script>";

#[test]
fn a_viewer_who_signs_in_with_pkce_has_only_a_viewers_rights() {
    let host = Host::new()
        .in_production("serve")
        .signing_in_as("seizu-viewer")
        .started();
    let _worker = host.beside("worker");
    let id = host.api().create(&workflow(
        "digest",
        &[rows(json!([{ "note": "from the graph" }]))],
    ));
    let run = format!(
        "/runs/{}",
        host.json(&["run", "--workflow", "digest"])["workflow_id"]
            .as_str()
            .unwrap()
    );
    let mut browser = host.browser();
    assert_eq!(
        browser.get("/users").header("location"),
        "/login?next=%2Fusers"
    );
    let provider = browser
        .get("/login/provider?next=/users")
        .header("location")
        .to_owned();
    assert_mentions(&provider, &["code_challenge_method=S256"]);
    let back = browser.get(&provider).header("location").to_owned();
    assert_mentions(
        host.browser().get(&back).html,
        &["not begun in this browser"],
    );
    let admitted = browser.get(&back);
    assert_eq!(admitted.header("location"), "/users");
    assert_mentions(admitted.header("set-cookie"), &["HttpOnly", "SameSite=Lax"]);

    let page = browser.get(&run);
    assert!(page.html.contains("found (rows)"), "{}", page.html);
    assert!(!page.html.contains("from the graph"), "{}", page.html);
    assert_mentions(
        page.header("content-security-policy"),
        &["default-src 'none'", "frame-ancestors 'none'"],
    );
    assert_eq!(
        ["/audit", "/workflows/new"].map(|path| browser.get(path).status),
        [403; 2]
    );
    for path in [
        format!("/workflows/{id}/run"),
        format!("/workflows/{id}/delete"),
        format!("{run}/cancel"),
        "/plugins/a/approve".into(),
    ] {
        assert_eq!(browser.post(&path, &[]).status, 403, "{path}");
    }
    assert_eq!(browser.get("/api/v1/me").status, 401);
    host.json(&["user", "archive", "seizu-viewer@example.com"]);
    assert_eq!(browser.get("/").status, 403);
}

/// A browser that has signed in with a new token.
struct Session {
    browser: Browser,
    token_id: String,
}

fn sign_in(host: &Host, user: &str) -> Session {
    let made = host.json(&[
        "token",
        "create",
        user,
        "--role",
        "seizu-admin",
        "--data",
        "data",
    ]);
    let mut browser = host.browser();
    let form = [("token", made["token"].as_str().unwrap())];
    assert_eq!(browser.post("/login", &form).status, 303);
    Session {
        browser,
        token_id: made["id"].as_str().unwrap().to_owned(),
    }
}

#[test]
fn a_wrong_token_begins_no_session() {
    let mut browser = PRODUCTION_HOST.get().browser();
    assert_eq!(
        browser.post("/login", &[("token", "airlock_0")]).status,
        401
    );
}

#[test]
fn a_session_takes_no_form_from_another_site() {
    let host = PRODUCTION_HOST.get();
    let id = host.api().create(&workflow("kept", &[rows(json!([]))]));
    let mut browser = sign_in(&host, "boss").browser;
    for (name, value) in [
        ("origin", "http://evil.example"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("accept", "*/*"),
    ] {
        browser.headers[0] = (name, value.into());
        let page = browser.post(&format!("/workflows/{id}/delete"), &[]);
        assert_eq!(page.status, 403, "{name}: {value}");
    }
    assert_mentions(browser.get("/?name=KEP").html, &["kept"]);
}

#[test]
fn a_session_ends_with_its_token() {
    let host = PRODUCTION_HOST.get();
    let mut session = sign_in(&host, "leaver");
    assert_eq!(session.browser.get("/").status, 200);

    host.json(&["token", "revoke", &session.token_id, "--data", "data"]);
    assert_eq!(session.browser.get("/").status, 303);
}

/// A form that the editor would save.
const GOOD_FORM: [(&str, &str); 9] = [
    ("do", "save"),
    ("enabled", "on"),
    ("base", "1"),
    ("name", "mine"),
    ("start", "cron"),
    ("cron", "@yearly"),
    ("0.0.type", "query"),
    ("0.0.output", "found"),
    ("0.0.p.cypher", "RETURN 'typed'"),
];

/// Gives [`GOOD_FORM`] with a later value for one field.
fn form_with<'a>(field: &'a str, text: &'a str) -> Vec<(&'a str, &'a str)> {
    let mut form = GOOD_FORM.to_vec();
    form.push((field, text));
    form
}

static EDITOR_HOST: SharedHost = SharedHost::new(|| Host::new().started());

/// Stores a workflow, and gives its path in the API and in the console.
fn stored_workflow(host: &Host, name: &str) -> String {
    let id = host.api().create(&workflow(name, &[rows(json!([]))]));
    format!("/workflows/{id}")
}

#[test]
fn the_editor_puts_an_error_beside_its_field() {
    let host = EDITOR_HOST.get();
    let path = format!("{}/edit", stored_workflow(&host, "mistyped"));
    let mut browser = host.browser();
    for (field, text, reason) in [
        ("name", " ", "must be one line"),
        ("cron", "soon", "five fields"),
        ("0.0.output", "Not Snake", "snake case"),
        ("0.0.input", "later", "earlier stage"),
        ("0.0.p.max_rows", "ten", "must be a number"),
        ("0.0.p.max_rows", "0", "minimum"),
        ("0.0.other", "[unclosed", "line 1"),
    ] {
        let page = browser.post(&path, &form_with(field, text));
        let beside = page
            .html
            .split(&format!(r#"id="{field}-about""#))
            .nth(1)
            .unwrap()
            .split("</div>")
            .next()
            .unwrap();
        assert_mentions(beside, &[reason]);
        assert_mentions(&page.html, &["typed", text]);
    }
}

#[test]
fn the_editor_warns_before_it_saves_over_a_newer_version() {
    let host = EDITOR_HOST.get();
    let stored = stored_workflow(&host, "first");
    let path = format!("{stored}/edit");
    let mut browser = host.browser();
    host.api().ok(
        &format!("PUT {stored}"),
        &workflow("theirs", &[rows(json!([]))]),
    );
    assert_mentions(
        browser.post(&path, &GOOD_FORM).html,
        &[
            "saved a newer version",
            "+name: theirs",
            r#"name="base" value="2""#,
        ],
    );
    assert_eq!(host.api().get(&stored)["name"], "theirs");
    assert_eq!(browser.post(&path, &form_with("base", "2")).status, 303);
    assert_mentions(browser.get("/").html, &["mine", "-01-01 00:00:00 UTC"]);
}

#[test]
fn a_button_for_a_part_that_is_not_there_does_not_break_the_editor() {
    let host = EDITOR_HOST.get();
    let path = format!("{}/edit", stored_workflow(&host, "pressed"));
    let mut browser = host.browser();
    for button in [
        "remove 9.9",
        "raise-stage 0",
        "add 7",
        "query x",
        "remove-stage 18446744073709551615",
    ] {
        assert!(
            browser.post(&path, &form_with("do", button)).status < 500,
            "{button}"
        );
    }
}

/// The pages about a plugin that puts [`MARKUP`] wherever it can.
struct HostilePages {
    run: String,
    plugin: String,
    audit: String,
    /// The status of an approval for a digest that is not the waiting one.
    stale_approval: u16,
}

static HOSTILE_PAGES: LazyLock<HostilePages> = LazyLock::new(|| {
    let host = Host::new().scripted();
    let steps = json!([
        probe("agent", MARKUP),
        { "enter": "agent" },
        { "log": MARKUP },
        { "problem": MARKUP },
        { "rows": null },
    ]);
    let id = host.begin_with_rows(
        steps,
        json!([{ MARKUP: MARKUP, "url": "javascript:alert(1)" }]),
    );
    host.wait(&id);
    let update =
        Scripted::named("scripted").with("/phases/2/grants/probe.publish", json!([MARKUP]));
    host.drop_in(
        "scripted",
        &update
            .with(
                "/parameters/properties",
                json!({ MARKUP: { "description": MARKUP } }),
            )
            .build(),
    );
    let mut browser = host.browser();
    let another_digest = "0".repeat(64);
    HostilePages {
        run: browser.get(&format!("/runs/{id}")).html,
        plugin: browser.get("/plugins/scripted").html,
        audit: browser.get("/audit?outcome=denied").html,
        stale_approval: browser
            .post("/plugins/scripted/approve", &[("digest", &another_digest)])
            .status,
    }
});

#[test]
fn the_page_of_a_run_says_why_it_has_errors() {
    assert_mentions(
        &HOSTILE_PAGES.run,
        &[
            r#"mixed">completed with errors"#,
            "has no grant for probe.agent",
            "phase denied",
            "1 denied",
        ],
    );
}

#[test]
fn the_page_of_a_plugin_says_what_its_update_asks_for() {
    assert_mentions(
        &HOSTILE_PAGES.plugin,
        &["it asks for:", "for probe.publish in phase push"],
    );
}

#[test]
fn markup_stays_text() {
    for html in [
        &HOSTILE_PAGES.run,
        &HOSTILE_PAGES.plugin,
        &HOSTILE_PAGES.audit,
    ] {
        assert!(html.contains("alert(1)"), "{html}");
        assert!(!html.contains(MARKUP), "{html}");
        assert!(!html.contains("href=\"javascript"), "{html}");
    }
}

#[test]
fn only_the_digest_that_was_reviewed_can_be_approved() {
    assert_eq!(HOSTILE_PAGES.stale_approval, 409);
}

#[test]
fn pages_say_so_when_temporal_is_down() {
    let folder = tempfile::tempdir().unwrap();
    let temporal = Server::own_temporal(airlock_testkit::free_port(), folder.path());
    let host = Host::new()
        .set("TEMPORAL_ADDRESS", temporal.address())
        .set("TEMPORAL_WORKER_ENABLED", false)
        .started();
    let id = host.api().create(&workflow("kept", &[rows(json!([]))]));
    drop(temporal);
    for path in ["/", &format!("/workflows/{id}"), "/runs", "/runs/any"] {
        let page = host.browser().get(path);
        assert_eq!(page.status, 200, "{path}");
        assert!(page.html.contains("Temporal does not answer"), "{path}");
    }
}

#[test]
fn the_preview_of_a_schedule_agrees_with_temporal_across_a_change_of_clocks() {
    let host = Host::new().set("TEMPORAL_WORKER_ENABLED", false).started();
    for (cron, from, to) in [
        ("30 2 * * *", "2031-03-28", "2031-04-02"),
        ("30 2 * * *", "2031-10-24", "2031-10-28"),
        ("0 9 13 * fri", "2031-01-01", "2031-02-20"),
    ] {
        let schedule = json!({ "type": "cron", "cron": cron, "timezone": "Europe/Paris" });
        let id = host.api().create(&with(
            workflow("timed", &[rows(json!([]))]),
            "schedule",
            schedule.clone(),
        ));
        let [from, to] = [from, to].map(|day| format!("{day}T00:00:00Z"));
        let theirs = host.matching_times(&format!("seizu-workflow-schedule:{id}"), &from, &to);
        let timing = serde_json::from_value::<airlock_definition::Schedule>(schedule)
            .unwrap()
            .timing()
            .unwrap();
        let ours = timing.firings(
            from.parse().unwrap(),
            Default::default(),
            theirs.len().max(3),
        );
        assert_eq!(
            ours.iter()
                .map(|at| at.format("%FT%R").to_string())
                .collect::<Vec<_>>(),
            theirs
        );
    }
}
