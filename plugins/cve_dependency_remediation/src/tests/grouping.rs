//! From rows to groups, and what becomes of a bad row.

use airlock_sdk::sandbox::Task;
use airlock_sdk::testing::Status;

use super::*;

#[test]
fn rows_share_seizus_branch_as_their_ecosystem_says() {
    let row_in = |ecosystem: &str, package: &str, version: &str| {
        json!({
            "repo": "Acme/Shop",
            "ecosystem": ecosystem,
            "package": package,
            "patched_version": version,
        })
    };
    let unfixed = |cve: &str| {
        json!({
            "repo": "acme/shop",
            "package": "zlib",
            "cve_id": cve,
            "patched_version": null,
        })
    };
    let rows = json!([
        row("acme-router", "3.1.12"),
        row("acme-router", " 3.1.4 "),
        row_in("", "acme-router", "3.0.0"),
        row("@acme/router", "3.1.12"),
        row_in("pip", "Flask_Cors", "4.0.1"),
        row_in("PyPI", "flask-cors", "5.0"),
        row_in("pip", "acme-router", "1!2.0+x"),
        unfixed("CVE-2"),
        unfixed("CVE-1"),
        unfixed("CVE-2"),
    ]);
    let branches = [
        "npm-acme-router-3.1.12-aca0f634",
        "npm-acme-router-3.1.12",
        "pip-acme-router-1-2.0-x",
        "pip-flask-cors-5.0",
        "dep-zlib-be3e67c88d",
    ];
    let report = harness(rows, "success").run();
    assert_eq!(column(&report, "branch_name"), branches);
}

#[test]
fn a_patched_version_may_be_written_as_any_scanner_does() {
    let cells = ["3.1.4", "2.4.9, 3.1.12", "v3.1.12", ">=3.1.13", "N/A", "-"];
    let report = harness(cells.map(|cell| row("a", cell)).into(), "success").run();
    assert_eq!(column(&report, "status"), ["completed"]);
    assert_eq!(column(&report, "branch_name"), ["npm-a-3.1.13"]);
}

#[test]
fn advisories_with_no_cve_and_no_version_get_branches_of_their_own() {
    let branch_for = |id: &str| {
        let rows = json!([{ "repo": "acme/shop", "package": "a", "ghsa_id": id }]);
        column(&harness(rows, "success").run(), "branch_name")
    };
    assert_ne!(branch_for("GHSA-1"), branch_for("GHSA-2"));
}

/// Prepares a run of five bad rows, and a good one at index 4.
fn mostly_bad_rows() -> Harness {
    let rows = json!([
        { "repo": "../..", "package": "a" },
        row("a; rm -rf ~", "1.0.0"),
        row("b", "1.0.0^{}"),
        row("c", "1.lock"),
        row("good", "1.0.0"),
        { "repo": "acme/shop", "package": "h", "default_branch": "--upload-pack=x" },
    ]);
    harness(rows, "success")
}

#[test]
fn a_bad_row_fails_only_its_own_group() {
    let report = mostly_bad_rows().run();
    let causes = [
        "owner/name",
        "`package` is",
        "`patched_version` is",
        "1.lock\" is not a branch",
        "-",
        "x\" is not a branch",
    ];
    let errors = column(&report, "error");
    assert_eq!(errors.len(), causes.len());
    for (error, cause) in errors.iter().zip(causes) {
        assert!(error.contains(cause), "{cause:?} is not in {error:?}");
    }
    assert_eq!(report.status, Status::CompletedWithErrors);
}

#[test]
fn a_bad_row_reaches_no_prompt() {
    let (harness, tasks) = spy::<Task>(mostly_bad_rows(), "sandbox.agent", json!(outcome()));
    harness.run();
    let prompts: Vec<String> = tasks.try_iter().map(|task| task.prompt).collect();
    assert_eq!(prompts.len(), 1);
    assert!(prompts[0].starts_with("Upgrade the npm package `good`"));
}

#[test]
fn even_a_bad_row_has_a_harmless_branch() {
    let report = mostly_bad_rows().run();
    assert_eq!(column(&report, "branch_name")[1], "npm-a-rm-rf-1.0.0");
}

#[test]
fn a_retry_repeats_only_the_rows_of_failed_groups() {
    assert_eq!(mostly_bad_rows().run().retry_rows, [0, 1, 2, 3, 5]);
}

#[test]
fn a_version_that_yaml_took_for_a_decimal_is_refused_with_the_remedy() {
    let rows = json!([{ "repo": "acme/shop", "package": "a", "patched_version": 1.10 }]);
    let report = harness(rows, "success").run();
    assert!(column(&report, "error")[0].contains("put it in quotes"));
}
