//! The reports that real scanners wrote.

use serde_json::json;

use super::reference;
use crate::findings::{all_findings, import};
use crate::support::workplace::assert_has;
use crate::support::*;

/// Each report, with the number of distinct pairs of a package and an advisory that it has.
const REPORTS: [(&str, usize); 22] = [
    ("anchore_grype/fix_available.json", 1),
    ("anchore_grype/many_vulns_with_epss_values.json", 15),
    ("anchore_grype/no_vuln.json", 0),
    ("anchore_grype/same_cve_different_paths.json", 1),
    ("cargo_audit/many_findings.json", 3),
    ("cargo_audit/no_findings.json", 0),
    ("cyclonedx/jake2.json", 7),
    ("cyclonedx/log4j.json", 8),
    ("cyclonedx/log4j.xml", 8),
    ("npm_audit/many_vuln.json", 5),
    ("npm_audit_7_plus/many_vulns.json", 3),
    ("npm_audit_7_plus/no_vuln.json", 0),
    ("osv_scanner/some_findings.json", 1),
    ("pip_audit/many_vulns.json", 7),
    ("pip_audit/many_vulns_new.json", 7),
    ("pip_audit/zero_vulns_new.json", 0),
    ("sarif/dependency_check.sarif", 9),
    ("sarif/no_runs.sarif", 0),
    ("trivy/all_statuses.json", 7),
    ("trivy/issue_9333.json", 13),
    ("trivy/scheme_2_many_vulns.json", 5),
    ("trivy/scheme_2_no_vuln.json", 0),
];

fn text_of(name: &str) -> String {
    std::fs::read_to_string(reference("scanners").join(name)).unwrap()
}

#[test]
#[ignore = "needs the reference data"]
fn each_report_gives_its_findings_once_and_half_of_one_is_refused() {
    let host = Host::new().started();
    for (number, (name, count)) in REPORTS.into_iter().enumerate() {
        let text = text_of(name);
        let flags = ["--repo", &format!("acme/r{number}")];
        let half = &text[..text.floor_char_boundary(text.len() / 2)];
        assert_mentions(import(&host, half, &flags).refusal(), &["cut short"]);
        assert_eq!(
            import(&host, &text, &flags).json()["changes"]["opened"],
            count,
            "{name}"
        );
        let again = import(&host, &text, &flags).json();
        assert_has(
            &again["changes"],
            json!({ "opened": 0, "fixed": 0, "updated": 0 }),
        );
    }
    let failed = import(
        &host,
        &text_of("npm_audit/empty_with_error.json"),
        &["--repo", "acme/r9"],
    );
    assert_mentions(failed.refusal(), &["ENOAUDIT"]);
    assert!(
        all_findings(&host)
            .iter()
            .all(|finding| finding["state"] != "fixed")
    );
}

#[test]
#[ignore = "needs the reference data"]
fn the_advisories_give_a_report_the_aliases_and_the_fixes_that_it_lacks() {
    let advisories = reference("advisories");
    let host = Host::new()
        .set("AIRLOCK_ADVISORIES", advisories.display())
        .started();
    import(
        &host,
        &text_of("pip_audit/many_vulns.json"),
        &["--repo", "acme/shop"],
    );
    let by_cve = "package,ecosystem,version,cve\nAIOHTTP,pip,3.6.2,CVE-2021-21330";
    assert_eq!(
        import(&host, by_cve, &["--repo", "acme/shop"]).json()["changes"]["opened"],
        0
    );
    let found = host.api().get("/findings?search=aiohttp");
    let expected = json!({ "advisory_id": "PYSEC-2021-76", "patched_version": "3.7.4", "sources": ["pip-audit", "rows"] });
    assert_has(&found["findings"][0], expected);
}
