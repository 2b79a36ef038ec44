//! The ledger on a real store.

use airlock_findings::{Occasion, Outcome, Package, Sighting, State};
use airlock_intake::{Component, Document};
use airlock_protocol::{AuditEntry, Verdict};
use airlock_store::SpendCaps;
use airlock_types::packages::Severity;
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use tempfile::TempDir;

use super::*;

/// Knows only that GHSA-a is CVE-1.
struct OneAlias;

#[async_trait]
impl Advisories for OneAlias {
    async fn complete(&self, sightings: &mut [Sighting]) {
        for sighting in sightings
            .iter_mut()
            .filter(|seen| seen.facts.names == ["GHSA-a"])
        {
            sighting.facts.names.push("CVE-1".into());
        }
    }

    async fn affecting(&self, _: &[Component]) -> Matches {
        Matches::default()
    }
}

struct Desk {
    ledger: Ledger,
    _folder: TempDir,
}

const THREE: &str = "repo,package,cve,severity,first_seen
Acme/Shop,util,CVE-1,low,
acme/shop,=cmd|x,CVE-2,critical,2020-01-01
other/api,100%,CVE-3,high,";

impl Desk {
    async fn with(rows: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut reach = Reach::default();
        reach.default_forge.host = "github.com".into();
        let ledger = Ledger {
            store: Store::open(&folder.path().join("store.db")).await.unwrap(),
            settings: Settings {
                deadline_days: [(Severity::Critical, 15)].into(),
                ..Settings::default()
            },
            reach,
            advisories: Arc::new(OneAlias),
        };
        let desk = Self {
            ledger,
            _folder: folder,
        };
        desk.import(rows, None).await;
        desk
    }

    async fn import(&self, text: &str, source: Option<&str>) -> Imported {
        let options = ImportOptions {
            repo: Some("acme/shop".into()),
            source: source.map(str::to_owned),
        };
        let document = Document::read(text).unwrap();
        self.ledger.import(document, &options, "ann").await.unwrap()
    }

    async fn listed(&self, filter: serde_json::Value) -> Vec<String> {
        let filter = serde_json::from_value(filter).unwrap();
        let page = self.ledger.list(&filter, 0, 100).await.unwrap();
        assert_eq!(page.total, page.findings.len() as u64);
        let line_of = |entry: &Entry| format!("{} {}", entry.advisory_id, entry.state);
        page.findings.iter().map(line_of).collect()
    }

    async fn all(&self) -> Vec<String> {
        self.listed(serde_json::json!({ "state": "all" })).await
    }

    async fn accept(&self, id: i64) {
        let chosen = Chosen {
            ids: vec![id],
            filter: None,
        };
        let terms = Terms {
            reason: "it is not reached".into(),
            until: Utc::now().date_naive() + TimeDelta::days(9),
            justification: None,
        };
        self.ledger.accept(&chosen, terms, "ann").await.unwrap();
    }

    async fn export(&self, format: Format) -> String {
        let all = Filter {
            state: "all".into(),
            ..Filter::default()
        };
        String::from_utf8(self.ledger.export(&all, format, "ann").await.unwrap()).unwrap()
    }

    /// Has an agent of the run `x` spend a dollar on `util`, and that run report it as stuck.
    async fn get_stuck(&self) {
        let store = &self.ledger.store;
        let entry = AuditEntry {
            workflow_id: "x".into(),
            ..AuditEntry::outside_a_run("x", &"ann".into(), "agent", "")
        };
        store.record(&entry, &Verdict::Allowed).await.unwrap();
        store
            .reserve_spend(&entry, 1.0, SpendCaps::default())
            .await
            .unwrap();
        let outcome = Outcome {
            package: Package::new("npm", "util"),
            advisories: Vec::new(),
            state: Some(State::Stuck),
            cause: "the agent gave up".into(),
            pull_request: None,
            had_agent: true,
        };
        let occasion = Occasion::now("fixer").in_run(&entry.workflow_id);
        self.ledger
            .report("ACME/shop", &[outcome], &entry.root, &occasion)
            .await
            .unwrap();
    }

    async fn next(&self) -> Vec<String> {
        let wanted = Wanted {
            max_rows: 10,
            max_bytes: 1 << 20,
            ..Wanted::default()
        };
        let rows = self.ledger.next_batch(&wanted).await.unwrap().rows;
        let name_of = |row: &serde_json::Value| row["advisory_id"].as_str().unwrap().to_owned();
        rows.iter().map(name_of).collect()
    }
}

#[tokio::test]
async fn each_filter_narrows_the_list() {
    let desk = Desk::with(THREE).await;
    for (filter, expected) in [
        (r#"{}"#, &["CVE-2", "CVE-3", "CVE-1"][..]),
        (
            r#"{"repo": "https://github.com/ACME/shop.git"}"#,
            &["CVE-2", "CVE-1"],
        ),
        (r#"{"team": "Other"}"#, &["CVE-3"]),
        (r#"{"severity": "High, low"}"#, &["CVE-3", "CVE-1"]),
        (r#"{"search": "SHOP cve-1"}"#, &["CVE-1"]),
        (r#"{"search": "%"}"#, &["CVE-3"]),
        (r#"{"overdue": true}"#, &["CVE-2"]),
        (r#"{"source": "row"}"#, &[]),
        (r#"{"state": "no fix yet"}"#, &[]),
    ] {
        let listed = desk.listed(serde_json::from_str(filter).unwrap()).await;
        let expected: Vec<String> = expected.iter().map(|name| format!("{name} open")).collect();
        assert_eq!(listed, expected, "{filter}");
    }
}

#[tokio::test]
async fn an_alias_that_only_the_advisories_know_makes_no_second_finding() {
    let desk = Desk::with(THREE).await;
    let imported = desk
        .import("package,ghsa\nutil,GHSA-a", Some("audit"))
        .await;
    assert_eq!((imported.changes.opened, imported.changes.updated), (0, 1));
}

#[tokio::test]
async fn rows_close_what_they_lack_only_under_a_source_of_their_own() {
    let desk = Desk::with("package,cve\na,CVE-1").await;
    desk.import("package,cve\nb,CVE-2", Some("weekly")).await;
    desk.import("package,cve\nc,CVE-3", None).await;
    desk.import("package,cve\n", Some("weekly")).await;
    assert_eq!(
        desk.all().await,
        ["CVE-1 open", "CVE-2 fixed", "CVE-3 open"]
    );
}

#[tokio::test]
async fn a_feed_reorders_old_findings_and_rates_new_ones() {
    let desk = Desk::with(THREE).await;
    desk.import("cve,epss,percentile\nCVE-3,0.4,1\nCVE-4,0.2,1", None)
        .await;
    desk.import("cveID,vendorProject\nCVE-1,Acme", None).await;
    desk.import("package,cve\nnew,cve-4", None).await;
    assert_eq!(desk.next().await, ["CVE-1", "CVE-3", "cve-4", "CVE-2"]);
}

#[tokio::test]
async fn a_run_is_charged_once_however_often_it_reports() {
    let desk = Desk::with(THREE).await;
    desk.get_stuck().await;
    desk.get_stuck().await;
    let Detail { finding, history } = desk.ledger.show(1).await.unwrap();
    assert_eq!(finding.spend_usd, 1.0);
    assert_eq!(history.len(), 2);
}

#[tokio::test]
async fn a_held_finding_is_given_only_with_a_new_one_of_its_package() {
    let desk = Desk::with(THREE).await;
    desk.get_stuck().await;
    assert_eq!(desk.next().await, ["CVE-2", "CVE-3"]);
    desk.import("package,cve\nutil,CVE-4", None).await;
    assert_eq!(desk.next().await, ["CVE-2", "CVE-3", "CVE-1", "CVE-4"]);
}

#[tokio::test]
async fn what_only_a_plugin_has_reported_is_no_target_without_an_allowlist() {
    let desk = Desk::with("[]").await;
    let Ok(Document::Listing(listing)) = Document::read("repo,package,cve\na/b,c,CVE-1") else {
        panic!();
    };
    let source = airlock_findings::Source::plugin("stranger");
    let occasion = Occasion::now("stranger");
    desk.ledger
        .record(&source, listing.surveys, &occasion)
        .await
        .unwrap();
    assert_eq!(desk.all().await, ["CVE-1 open"]);
    assert_eq!(desk.next().await, [""; 0]);
}

#[tokio::test]
async fn the_overview_counts_by_age_and_leaves_the_accepted_out() {
    let desk = Desk::with(THREE).await;
    desk.accept(3).await;
    let overview = desk.ledger.overview(&Filter::default()).await.unwrap();
    assert_eq!(overview.all.by_age, [1, 0, 0, 1]);
    assert_eq!(overview.by_severity[&Severity::Critical].overdue, 1);
    assert_eq!(overview.weeks.last().unwrap().opened, 2);
}

#[tokio::test]
async fn no_cell_of_an_export_is_a_formula() {
    let table = Desk::with(THREE).await.export(Format::Csv).await;
    assert!(table.contains(",'=cmd|x,"), "{table}");
}

#[tokio::test]
async fn openvex_carries_findings_and_acceptances_to_another_ledger() {
    let desk = Desk::with(THREE).await;
    desk.accept(1).await;
    let document = desk.export(Format::OpenVex).await;
    assert_eq!(desk.import(&document, None).await.changes.total(), 0);

    let other = Desk::with(&document).await;
    let mut carried = other.all().await;
    carried.sort();
    assert_eq!(carried, ["CVE-1 accepted", "CVE-2 open", "CVE-3 open"]);
    assert_eq!(other.import(&document, None).await.changes.total(), 0);
}

#[tokio::test]
async fn a_decision_on_an_unknown_finding_changes_none() {
    let desk = Desk::with(THREE).await;
    desk.accept(1).await;
    let chosen = Chosen {
        ids: vec![1, 99],
        filter: None,
    };
    let refusal = desk.ledger.retry(&chosen, "ann").await.unwrap_err();
    assert!(refusal.to_string().contains("no finding 99"));
    assert!(desk.all().await.contains(&"CVE-1 accepted".into()));
}

#[tokio::test]
async fn a_statement_on_another_version_accepts_nothing() {
    let desk = Desk::with("package,ecosystem,version,cve\nutil,npm,1.0.0,CVE-1").await;
    for (version, state) in [("2.0.0", "CVE-1 open"), ("1.0.0", "CVE-1 accepted")] {
        let statement = serde_json::json!({
            "vulnerability": { "name": "CVE-1" },
            "products": [{ "@id": format!("pkg:npm/util@{version}") }],
            "status": "not_affected",
            "justification": "component_not_present",
        });
        let document =
            serde_json::json!({ "@context": "openvex", "author": "bo", "statements": [statement] });
        desk.import(&document.to_string(), None).await;
        assert_eq!(desk.all().await, [state]);
    }
}

#[test]
fn a_decisions_filter_has_no_misspelt_field() {
    let error = serde_json::from_str::<Chosen>(r#"{"filter": {"repos": "a/b"}}"#).unwrap_err();
    assert!(error.to_string().contains("no field \"repos\""), "{error}");
}

#[tokio::test]
async fn a_report_that_is_written_in_pieces_still_closes_what_it_lacks() {
    let report = |numbers: std::ops::Range<u32>| -> String {
        let rows: String = numbers.map(|number| format!("p{number},CVE-1\n")).collect();
        format!("package,cve\n{rows}")
    };
    let desk = Desk::with("[]").await;
    desk.import(&report(0..3), Some("large")).await;
    let changes = desk.import(&report(1..2500), Some("large")).await.changes;
    assert_eq!(
        (changes.opened, changes.fixed, changes.updated),
        (2497, 1, 0)
    );
}
