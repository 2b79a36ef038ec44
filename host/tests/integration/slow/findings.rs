//! The ledger, held against OSV-Scanner and Trivy.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use airlock_testkit::forges::{Gitea, TestForge};
use airlock_testkit::{repository, tool};
use serde_json::{Value, json};

use crate::findings::{all_findings, import, states};
use crate::support::workplace::Workplace;
use crate::support::*;

const REPOSITORIES: usize = 20;

/// Runs OSV-Scanner on a folder's lock file, with the host's advisories, and gives its report.
fn osv_scanner(place: &Workplace, folder: &Path, format: &str) -> String {
    let script = format!(
        "export OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY={home}
        mkdir -p {home}/osv-scanner/npm
        (cd {advisories} && python3 -m zipfile -c {home}/osv-scanner/npm/all.zip *.json)
        {program} scan source --offline --format {format} -L package-lock.json || [ $? = 1 ]",
        home = place.scene.host.path("osv").display(),
        advisories = place.scene.host.path("advisories").display(),
        program = tool("osv-scanner").display(),
    );
    place.market.shell(folder, &script)
}

/// Gives `repo package advisory` for each finding of OSV-Scanner on a default branch.
fn theirs(place: &Workplace, path: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let lock = place.forge.git(path, &["show", "main:package-lock.json"]);
    std::fs::write(folder.path().join("package-lock.json"), lock.unwrap()).unwrap();
    let report: Value = serde_json::from_str(&osv_scanner(place, folder.path(), "json")).unwrap();
    let mut lines = Vec::new();
    for package in report["results"][0]["packages"]
        .as_array()
        .into_iter()
        .flatten()
    {
        for flaw in package["vulnerabilities"].as_array().unwrap() {
            let repo = place.forge.name_of(path);
            lines.push(
                format!("{repo} {} {}", package["package"]["name"], flaw["id"]).replace('"', ""),
            );
        }
    }
    lines
}

/// Reads the same from the console's page.
fn on_the_page(host: &Host) -> BTreeSet<String> {
    let html = host.browser().get("/findings").html;
    assert!(!html.contains(">Next</a>"), "there is a second page");
    let line_of = |rest: &str| {
        let label = rest.split('"').nth(2).unwrap();
        let [advisory, "in", package, "of", repo] = label.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{label}");
        };
        format!("{repo} {package} {advisory}")
    };
    html.split(r#"name="id" value=""#)
        .skip(1)
        .map(line_of)
        .collect()
}

#[test]
#[ignore = "slow"]
fn one_schedule_takes_twenty_repositories_from_a_scan_to_merged_fixes() {
    let gitea = Arc::new(Gitea::start());
    let glob = format!("{}/*", gitea.owner());
    let place = Workplace::on(gitea.clone())
        .set("AIRLOCK_FORGE_CORP_REPOS", glob)
        .started();
    let host = &place.scene.host;
    let mut paths = vec![place.shop.clone()];
    paths.extend((1..REPOSITORIES).map(|number| place.add(&format!("r{number}"), "")));
    // These keep findings, so that the two sides have something to agree on.
    gitea.commit(&paths[1], "main", "echo 'enabled: false' >.airlock.yaml");
    gitea.require_review(&paths[2]);

    let example = std::fs::read_to_string(repository().join("examples/findings.yaml")).unwrap();
    let each_minute = example
        .replace(
            "{type: cron, cron: \"0 2 * * *\"}",
            "{type: interval, interval_minutes: 1}",
        )
        .replace("max_rows: 100", "max_rows: 40");
    host.write("findings.yaml", each_minute);
    assert_eq!(host.airlock(&["seed", "findings.yaml"]).code, Some(0));

    let deadline = Instant::now() + Duration::from_secs(30 * 60);
    let mut judged = BTreeSet::new();
    let count =
        |state: &str| host.api().get(&format!("/findings?state={state}&limit=0"))["total"].clone();
    while count("fixed") != 3 * (REPOSITORIES - 2) || count("waiting") != 6 {
        assert!(Instant::now() < deadline, "{:#}", json!(all_findings(host)));
        for path in &paths {
            for commit in gitea.heads(path) {
                if judged.insert(format!("{path} {commit}")) {
                    gitea.judge(path, &commit, true);
                }
            }
        }
        std::thread::sleep(Duration::from_secs(1));
    }

    let expected: BTreeSet<String> = paths.iter().flat_map(|path| theirs(&place, path)).collect();
    assert_eq!(expected.len(), 6);
    assert_eq!(on_the_page(host), expected);
}

#[test]
#[ignore = "needs OSV-Scanner and Trivy"]
fn what_osv_scanner_and_trivy_write_of_a_project_is_the_same_three_findings() {
    let place = Workplace::on(Arc::new(Gitea::start())).started();
    let host = &place.scene.host;
    let project = host.path("project");
    let trivy = |format: &str| {
        let quiet =
            "--quiet --offline-scan --skip-db-update --skip-version-check --disable-telemetry";
        place.market.shell(
            &project,
            &format!("{} fs {quiet} --format {format} .", tool("trivy").display()),
        )
    };
    let reports = [
        osv_scanner(&place, &project, "json"),
        osv_scanner(&place, &project, "sarif"),
        osv_scanner(&place, &project, "cyclonedx-1-5"),
        osv_scanner(&place, &project, "spdx-2-3"),
        trivy("cyclonedx"),
        trivy("spdx-json"),
        trivy("spdx"),
    ];
    for (number, report) in reports.iter().enumerate() {
        let source = format!("tool{number}");
        import(host, report, &["--repo", "acme/shop", "--source", &source]).json();
        assert_eq!(
            host.api().get(&format!("/findings?source={source}"))["total"],
            3,
            "{report}"
        );
    }
    assert_eq!(states(host), ["deep open", "pinned open", "util open"]);
}
