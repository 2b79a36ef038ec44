use std::io::Write;
use std::path::Path;
use std::time::Duration;

use airlock_testkit::{CannedServer, use_ring};
use airlock_types::packages::{Ecosystem, Severity};
use serde_json::{Value, json};

use super::*;

const NPM: Ecosystem = Ecosystem::Npm;

fn document(id: &str, events: Value) -> Value {
    let ranges = json!([{ "type": "ECOSYSTEM", "events": events }]);
    let package = json!({ "ecosystem": "npm", "name": "web" });
    json!({ "id": id, "affected": [{ "package": package, "ranges": ranges }] })
}

fn fixed_in(id: &str, version: &str) -> Value {
    document(id, json!([{ "introduced": "0" }, { "fixed": version }]))
}

fn read(document: &Value) -> Vec<Advisory> {
    let entries = osv::read(document.to_string().as_bytes(), NPM).unwrap();
    entries.into_iter().map(|entry| entry.advisory).collect()
}

/// Keeps the versions that any of the advisories affects.
fn affected(advisories: &[Advisory], versions: &str) -> String {
    let is_affected = |version: &&str| advisories.iter().any(|one| one.affects(NPM, version));
    let versions: Vec<&str> = versions.split(' ').filter(is_affected).collect();
    versions.join(" ")
}

#[test]
fn events_are_paired_by_their_versions_and_not_their_order() {
    let events = json!([
        { "last_affected": "3.1.0" }, { "fixed": "1.10.0" }, { "introduced": "3.1.0" }, { "introduced": "0" },
    ]);
    let found = affected(
        &read(&document("A", events)),
        "0.0.0-a 1.9.0 1.10.0 3.1.0 3.1.1",
    );
    assert_eq!(found, "0.0.0-a 1.9.0 3.1.0");
}

#[test]
fn a_limit_ends_a_range_and_a_listed_version_adds_to_it() {
    let mut document = document(
        "A",
        json!([{ "introduced": "1.0.0" }, { "limit": "2.0.0" }]),
    );
    document["affected"][0]["versions"] = json!(["5.0.0"]);
    assert_eq!(
        affected(&read(&document), "0.9.0 1.5.0 2.0.0 5.0.0"),
        "1.5.0 5.0.0"
    );
}

#[test]
fn a_withdrawn_advisory_affects_nothing() {
    let mut document = fixed_in("A", "2.0.0");
    document["withdrawn"] = "2025-01-01T00:00:00Z".into();
    assert_eq!(read(&document), []);
}

#[test]
fn a_cvss_vector_gives_the_severity() {
    let mut document = fixed_in("A", "2.0.0");
    let score = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H";
    document["severity"] = json!([{ "type": "CVSS_V3", "score": score }]);
    assert_eq!(read(&document)[0].severity, Severity::Critical);
}

fn report(id: &str, range: Option<&str>, patched: &str) -> Report {
    Report {
        ids: id.split_whitespace().map(str::to_owned).collect(),
        vulnerable_range: range.map(str::to_owned),
        patched_version: Some(patched.to_owned()),
        severity: None,
    }
}

fn affected_by(reports: &[Report], versions: &str) -> String {
    affected(&advisories_of(NPM, reports, &[]), versions)
}

#[test]
fn a_rows_range_is_read_as_github_writes_it() {
    let reports = [report(
        "A",
        Some(">= 1.0, < 1.2 || = 2.0.0 || >3 <=3.5"),
        "",
    )];
    let found = affected_by(&reports, "0.9.0 1.0.0 1.2.0 2.0.0 3.0.0 3.5.0 3.5.1");
    assert_eq!(found, "1.0.0 2.0.0 3.5.0");
}

#[test]
fn each_release_line_has_its_own_fix() {
    let reports = [
        report("A", None, "3.1.4"),
        report("A", None, "2.4.9, 3.1.12"),
    ];
    let found = affected_by(&reports, "1.0.0 2.4.8 2.4.9 3.1.4 3.1.12");
    assert_eq!(found, "1.0.0 2.4.8 3.1.4");
}

#[test]
fn rows_on_different_flaws_do_not_share_their_lines() {
    let reports = [report("A", None, "5.7.2"), report("B", None, "7.5.2")];
    assert_eq!(affected_by(&reports, "5.7.2 7.5.2"), "5.7.2");
}

#[test]
fn a_row_with_no_fix_takes_nothing_from_another_on_the_same_flaw() {
    let reports = [report("A", None, "N/A"), report("A", None, "v2.0.0")];
    assert_eq!(affected_by(&reports, "1.0.0 2.0.0"), "1.0.0");
}

#[test]
fn the_database_says_where_a_rows_flaw_begins() {
    let mut known = read(&document(
        "GHSA-1",
        json!([{ "introduced": "2.0.0" }, { "fixed": "2.1.0" }]),
    ));
    known[0].aliases.push("CVE-1".into());
    let advisories = advisories_of(NPM, &[report("cve-1", None, "2.1.0")], &known);
    assert_eq!(affected(&advisories, "1.0.0 2.0.0"), "2.0.0");
}

fn database(source: AdvisorySource, cache: &Path, refresh_after: Duration) -> Database {
    use_ring();
    Database::new(AdvisorySettings {
        source,
        cache: cache.to_owned(),
        refresh_after,
        outbound: Default::default(),
    })
}

async fn known_in(folder: &Path) -> Known {
    let source = AdvisorySource::Path(folder.to_owned());
    let database = database(source, &folder.join(".cache"), Duration::ZERO);
    database.known([NPM]).await
}

fn archive_of(document: &Value) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    archive.start_file("a.json", options).unwrap();
    write!(archive, "{document}").unwrap();
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn two_accounts_of_one_flaw_are_one_advisory() {
    let folder = tempfile::tempdir().unwrap();
    let mut second = fixed_in("B", "3.0.0");
    second["aliases"] = json!(["A"]);
    std::fs::write(
        folder.path().join("a.json"),
        fixed_in("A", "2.0.0").to_string(),
    )
    .unwrap();
    std::fs::write(folder.path().join("more.zip"), archive_of(&second)).unwrap();
    let advisories = known_in(folder.path()).await.of(NPM, "web");
    assert_eq!(advisories.len(), 1);
    assert_eq!(
        advisories[0].fix_for(NPM, "1.0.0").unwrap().as_str(),
        "3.0.0"
    );
}

#[tokio::test]
async fn a_changed_folder_is_indexed_again() {
    let folder = tempfile::tempdir().unwrap();
    for (count, id) in [(1, "A"), (2, "B")] {
        let path = folder.path().join(format!("{id}.json"));
        std::fs::write(path, fixed_in(id, "2.0.0").to_string()).unwrap();
        assert_eq!(known_in(folder.path()).await.of(NPM, "web").len(), count);
    }
}

#[tokio::test]
async fn a_broken_document_and_an_empty_database_are_gaps() {
    let folder = tempfile::tempdir().unwrap();
    assert!(known_in(folder.path()).await.gaps[0].contains("has none"));
    std::fs::write(folder.path().join("a.json"), "{").unwrap();
    assert!(known_in(folder.path()).await.gaps[0].contains("a.json: EOF"));
}

/// Downloads once, and then starts again with a server that answers `status`.
async fn second_start(status: u16, refresh_after: Duration) -> (Known, CannedServer) {
    let server = CannedServer::start().await;
    let cache = tempfile::tempdir().unwrap();
    let source = AdvisorySource::Url(server.url.parse().unwrap());
    server.respond(
        200,
        &[("etag", "\"1\"")],
        archive_of(&fixed_in("A", "2.0.0")),
    );
    server.respond(status, &[], "");
    let start = || database(source.clone(), cache.path(), refresh_after);
    start().known([NPM]).await;
    let known = start().known([NPM]).await;
    assert_eq!(known.of(NPM, "web").len(), 1);
    (known, server)
}

#[tokio::test]
async fn a_fresh_download_is_not_repeated() {
    let (_, server) = second_start(500, Duration::from_secs(3600)).await;
    assert_eq!(server.request_lines(), ["GET /npm/all.zip"]);
}

#[tokio::test]
async fn an_old_download_is_kept_if_the_server_has_no_newer() {
    let (known, server) = second_start(304, Duration::ZERO).await;
    assert_eq!(server.requests()[1].header("if-none-match"), Some("\"1\""));
    assert_eq!(known.gaps, [""; 0]);
}

#[tokio::test]
async fn an_old_download_serves_through_an_outage_and_says_so() {
    let (known, _) = second_start(503, Duration::ZERO).await;
    assert!(
        known.gaps[0].contains("could not be refreshed"),
        "{:?}",
        known.gaps
    );
}
