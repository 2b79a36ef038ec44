use airlock_store::{Document, Version};
use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::Value;

use super::{Pager, Search};
use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, Failure, page};
use crate::parts::{Names, When, markdown};

#[derive(Template)]
#[template(path = "reports.html")]
struct List<'a> {
    search: &'a str,
    /// Each with its last author and time.
    reports: Vec<(Document, String, When)>,
    pager: Pager,
}

struct Panel<'a> {
    kind: &'a str,
    caption: &'a str,
    cypher: &'a str,
    html: String,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    report: &'a Document,
    shown: i64,
    rows: Vec<(&'a str, Vec<Panel<'a>>)>,
    versions: Vec<(&'a Version, String, When)>,
}

#[derive(Deserialize)]
pub struct Asked {
    version: Option<i64>,
}

pub async fn list(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(search): Query<Search>,
) -> Answer {
    let (mut reports, names) = (
        console.api.store.reports(&visitor.user.id).await?,
        Names::read(&console, &visitor).await?,
    );
    reports.retain(|report| {
        report
            .name
            .to_lowercase()
            .contains(&search.name.trim().to_lowercase())
    });
    reports.sort_by_key(|report| {
        std::cmp::Reverse((report.state["pinned"] == true, report.updated_at))
    });
    reports.drain(..reports.len().min(search.skip() as usize));
    let pager = search.pager("/reports", &mut reports);
    let stamped = |report: Document| {
        let (author, when) = (names.of(&report.updated_by), When::of(report.updated_at));
        (report, author, when)
    };
    page(
        "Reports",
        &List {
            search: &search.name,
            reports: reports.into_iter().map(stamped).collect(),
            pager,
        },
    )
}

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    Query(asked): Query<Asked>,
) -> Answer {
    let report = console
        .api
        .store
        .report(&id, &visitor.user.id)
        .await?
        .ok_or_else(|| Failure::missing("report"))?;
    let (store, shown) = (&console.api.store, asked.version.unwrap_or(report.version));
    let (versions, names) = (
        store.version_stamps(&report.key).await?,
        Names::read(&console, &visitor).await?,
    );
    let version = store
        .version(&report.key, shown)
        .await?
        .ok_or_else(|| Failure::missing("version"))?;
    let rows = items(&version.body["rows"])
        .map(|row| {
            (
                text(&row["name"]),
                items(&row["panels"]).map(panel).collect(),
            )
        })
        .collect();
    let versions = versions
        .iter()
        .map(|version| {
            (
                version,
                names.of(&version.created_by),
                When::of(version.created_at),
            )
        })
        .collect();
    page(
        &report.name,
        &Report {
            report: &report,
            shown,
            rows,
            versions,
        },
    )
}

fn panel(panel: &Value) -> Panel<'_> {
    let [kind, caption, cypher, source] =
        ["type", "caption", "cypher", "markdown"].map(|key| text(&panel[key]));
    Panel {
        kind,
        caption,
        cypher,
        html: markdown(source),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
