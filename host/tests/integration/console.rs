//! The console's guards and its answers to bad input. `slow/browser` has it in Chromium.

use serde_json::json;

use crate::support::*;

const MARKUP: &str = "<script>alert(1)</script>";

#[test]
fn a_viewer_signs_in_with_pkce_and_gets_what_the_api_would_give() {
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

#[test]
fn a_session_takes_no_form_from_another_site_and_ends_with_its_token() {
    let host = Host::new().in_production("serve").started();
    let token = host.json(&[
        "token",
        "create",
        "boss",
        "--role",
        "seizu-admin",
        "--data",
        "data",
    ]);
    let mut browser = host.browser();
    let id = host.api().create(&workflow("kept", &[rows(json!([]))]));
    assert_eq!(
        browser.post("/login", &[("token", "airlock_0")]).status,
        401
    );
    assert_eq!(
        browser
            .post("/login", &[("token", token["token"].as_str().unwrap())])
            .status,
        303
    );
    for forged in [
        ("origin", "http://evil.example"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("accept", "*/*"),
    ] {
        browser.headers[0] = (forged.0, forged.1.into());
        assert_eq!(
            browser.post(&format!("/workflows/{id}/delete"), &[]).status,
            403,
            "{forged:?}"
        );
    }
    assert_mentions(browser.get("/?name=KEP").html, &["kept"]);
    host.json(&[
        "token",
        "revoke",
        token["id"].as_str().unwrap(),
        "--data",
        "data",
    ]);
    assert_eq!(browser.get("/").status, 303);
}

#[test]
fn the_editor_puts_an_error_beside_its_field_and_warns_of_a_newer_version() {
    let host = Host::new().started();
    let id = host.api().create(&workflow("first", &[rows(json!([]))]));
    let mut browser = host.browser();
    let path = format!("/workflows/{id}/edit");
    let good = [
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
    for (field, text, reason) in [
        ("name", " ", "must be one line"),
        ("cron", "soon", "five fields"),
        ("0.0.output", "Not Snake", "snake case"),
        ("0.0.input", "later", "earlier stage"),
        ("0.0.p.max_rows", "ten", "must be a number"),
        ("0.0.p.max_rows", "0", "minimum"),
        ("0.0.other", "[unclosed", "line 1"),
    ] {
        let page = browser.post(&path, &[&good[..], &[(field, text)]].concat());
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
    host.api().ok(
        &format!("PUT /workflows/{id}"),
        &workflow("theirs", &[rows(json!([]))]),
    );
    assert_mentions(
        browser.post(&path, &good).html,
        &[
            "saved a newer version",
            "+name: theirs",
            r#"name="base" value="2""#,
        ],
    );
    assert_eq!(
        host.api().get(&format!("/workflows/{id}"))["name"],
        "theirs"
    );
    assert_eq!(
        browser
            .post(&path, &[&good[..], &[("base", "2")]].concat())
            .status,
        303
    );
    assert_mentions(browser.get("/").html, &["mine", "-01-01 00:00:00 UTC"]);
    for button in [
        "remove 9.9",
        "raise-stage 0",
        "add 7",
        "query x",
        "remove-stage 18446744073709551615",
    ] {
        assert!(
            browser
                .post(&path, &[&good[..], &[("do", button)]].concat())
                .status
                < 500,
            "{button}"
        );
    }
}

#[test]
fn a_run_shows_its_denial_and_why_it_has_errors_and_markup_stays_text() {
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
    let pages = [
        &format!("/runs/{id}"),
        "/plugins/scripted",
        "/audit?outcome=denied",
    ]
    .map(|path| browser.get(path).html);
    assert_mentions(
        &pages[0],
        &[
            r#"mixed">completed with errors"#,
            "has no grant for probe.agent",
            "phase denied",
            "1 denied",
        ],
    );
    assert_mentions(
        &pages[1],
        &["it asks for:", "for probe.publish in phase push"],
    );
    for html in pages {
        assert!(html.contains("alert(1)"), "{html}");
        assert!(!html.contains(MARKUP), "{html}");
        assert!(!html.contains("href=\"javascript"), "{html}");
    }
    assert_eq!(
        browser
            .post("/plugins/scripted/approve", &[("digest", &"0".repeat(64))])
            .status,
        409
    );
}

#[test]
fn with_temporal_down_pages_open_and_say_so() {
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
