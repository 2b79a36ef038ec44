//! Files as users bring them.

use std::io::Write;
use std::net::TcpStream;

use airlock_testkit::forges::TestForge;

use super::*;

const TRIVY: &str = r#"{"SchemaVersion": 2, "Results": [{"Target": "yarn.lock", "Type": "yarn",
    "Vulnerabilities": [{"VulnerabilityID": "CVE-2026-1", "PkgName": "util", "FixedVersion": "2"}]}]}"#;

#[test]
fn rows_are_read_as_tables_wrappers_and_pages_and_in_any_letter_case() {
    let host = Host::new().bundling(&["severity_digest"]);
    let run = |text: &str| {
        host.write("rows", text);
        host.airlock(&["run", "severity_digest", "--rows", "rows", "--json"])
    };
    let row = r#"{"repo": "acme/shop", "severity": "HIGH"}"#;
    let expected = run(&format!("[{row}, {row}, {row}]")).json()["output"].clone();
    assert_eq!(expected["by_severity"], json!({ "HIGH": 3 }));
    for text in [
        format!("repo,severity\n{}", "acme/shop,HIGH\n".repeat(3)),
        format!(
            "\u{feff}Repo\tSeverity\r\n{}",
            "acme/shop\tHIGH\r\n".repeat(3)
        ),
        format!(r#"{{"findings": [{row}, {row}, {row}], "count": 3}}"#),
        format!("[{row}, {row}][{row}]"),
        format!("[[{row}], [{row}, {row}]]"),
        r#"{"Repo": "acme/shop", "Severity": "HIGH"}"#.repeat(3),
    ] {
        assert_eq!(run(&text).json()["output"], expected, "{text}");
        let from_api = host.run_plugin("severity_digest", json!({}), json!(text));
        assert_eq!(from_api["output"], expected, "{text}");
    }
    assert_mentions(
        run(TRIVY).refusal(),
        &["a report of Trivy", "airlock findings import"],
    );
}

#[test]
fn a_bad_file_and_a_second_import_change_nothing() {
    let host = Host::new().started();
    let for_shop = ["--repo", "https://github.com/Acme/Shop"];
    assert_eq!(
        import(&host, TRIVY, &for_shop).json()["changes"]["opened"],
        1
    );
    let before = host.api().get("/findings/1");

    let again = import(&host, TRIVY, &for_shop).json();
    assert_eq!(
        again["changes"],
        json!({ "opened": 0, "reopened": 0, "fixed": 0, "updated": 0 })
    );
    for (text, flags, cause) in [
        (&TRIVY[..90], &for_shop[..], "cut short"),
        (r#"{"name": "shop"}"#, &for_shop, "no report of a kind"),
        (TRIVY, &[], "give one with --repo"),
        (TRIVY, &["--repo", "shop"], "is no repository"),
        (
            "repo,package,cve\nacme/shop,a,CVE-2\nacme/shop,,CVE-3",
            &[],
            "row 2 has no `package`",
        ),
    ] {
        assert_mentions(import(&host, text, flags).refusal(), &[cause]);
    }
    let mut stream = TcpStream::connect(host.url.trim_start_matches("http://")).unwrap();
    let head =
        "POST /api/v1/findings/import HTTP/1.0\r\nHost: localhost\r\nContent-Length: 999000000";
    write!(stream, "{head}\r\n\r\n").unwrap();
    assert_mentions(
        std::io::read_to_string(stream).unwrap(),
        &["413", "limit of 128 MB"],
    );
    assert_eq!(host.api().get("/findings/1"), before);
    assert_eq!(states(&host), ["util open"]);
}

#[test]
fn alerts_keep_their_scores_and_close_only_when_their_repository_says_so() {
    let scene = Scene::upgrading()
        .set("AIRLOCK_GITHUB_REPOS", "acme/*")
        .started();
    let read_alerts = || {
        run_stages(
            &scene.host,
            &[json!({ "type": "github_alerts", "output": "a" })],
        )
    };
    scene.github.add_empty("acme/gone");
    scene
        .github
        .world()
        .add_alert("acme/shop", "util", "high", "2.0.0");
    scene
        .github
        .world()
        .add_alert("acme/gone", "web", "low", "2.0.0");

    let kept = json!({ "scope": "runtime", "relationship": "direct", "cvss": 7.5, "epss": 0.004 });
    workplace::assert_has(&read_alerts()["output"]["a"][0]["details"], kept.clone());
    workplace::assert_has(&all_findings(&scene.host)[0], kept);

    scene.github.world().alerts.clear();
    std::fs::remove_dir_all(scene.github.world().path("acme/gone")).unwrap();
    read_alerts();
    assert_eq!(states(&scene.host), ["util fixed", "web open"]);
}

#[test]
fn a_plugin_reports_within_its_targets_and_closes_only_its_own() {
    let host = Host::new().started();
    host.install("forger", &built_plugin("forger"));
    import(&host, SPREADSHEET, &[]);
    let attempt = |steps: Value| {
        let run = host.run_plugin(
            "forger",
            json!({ "steps": steps }),
            json!([{ "repo": "acme/shop" }]),
        );
        run["output"].clone()
    };
    let results = attempt(json!([
        ["report", "acme/shop"],
        ["call_fixed", "acme/shop"],
        ["report", "acme/pay-api"],
        ["call_fixed", "acme/pay-api"],
    ]));
    assert_eq!(results[0], "ok");
    assert_mentions(&results[1], &["denied", "only a scan or its source"]);
    assert_mentions(&results[2], &["denied", "is not a target"]);
    assert_mentions(&results[3], &["denied", "is not a target"]);

    attempt(json!([["report_none", "acme/shop"]]));
    assert_eq!(states(&host), ["<b>x</b> open", "own fixed", "util open"]);
}

#[test]
fn a_plugin_that_has_the_name_of_a_new_built_in_goes_on_serving() {
    let host = Host::new().started();
    host.install("scan", &Scripted::named("scan").build());
    let activity = json!({ "type": "scan", "output": "old", "parameters": { "steps": [] } });
    assert_eq!(
        run_stages(&host, &[activity])["output"],
        json!({ "old": [] })
    );
}
