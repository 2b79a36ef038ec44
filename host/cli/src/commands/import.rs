//! Reads a live Seizu through its REST API, with GET alone, and hands each document to Airlock.

use std::collections::BTreeMap;
use std::time::Duration;

use airlock_schedules::{ImportItem, Imported};
use airlock_store::Kind;
use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use crate::client::Client;
use crate::environment::Environment;
use crate::output::{changes, report};

/// Seizu's default. It takes up to 500.
const REPORTS_PER_PAGE: &str = "100";
const MAX_REPORTS: usize = 100_000;
const MAX_REPLY_BYTES: usize = 256 << 20;
/// Keeps a request below Airlock's limit, however many versions a report has.
const REPORT_VERSIONS_AT_ONCE: usize = 20;
const NEVER_COPIED: &str = "chat sessions, query history, past runs, and other users' private reports, which Seizu shows only to them";

#[derive(Default, Serialize)]
struct Summary {
    dry_run: bool,
    created: Vec<String>,
    updated: Vec<String>,
    unchanged: Vec<String>,
    left_behind: Vec<String>,
}

struct Import<'a> {
    airlock: &'a Client,
    http: reqwest::Client,
    seizu: Url,
    token: Option<&'a str>,
    users: BTreeMap<String, Value>,
    summary: Summary,
}

pub async fn run(
    airlock: &Client,
    environment: &Environment,
    from: &str,
    dry_run: bool,
    as_json: bool,
) -> Result<()> {
    let seizu = Url::parse(from.trim_end_matches('/').trim_end_matches("/api/v1"))
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut import = Import {
        airlock,
        http: reqwest::Client::builder()
            .timeout(Duration::from_secs(60))
            .build()?,
        seizu: seizu.context("--from must look like https://seizu.example.com")?,
        token: environment.text("SEIZU_TOKEN"),
        users: BTreeMap::new(),
        summary: Summary {
            dry_run,
            ..Summary::default()
        },
    };
    import.everything().await.context(
        "the import stopped; what it has copied stays, and running it again goes on from there",
    )?;
    report(
        as_json,
        &import.summary,
        |Summary {
             created,
             updated,
             unchanged,
             left_behind,
             ..
         }| {
            let ending = if dry_run {
                "this was a dry run, so nothing was stored"
            } else {
                "workflows are paused until `airlock workflow resume NAME`"
            };
            changes(
                [created, updated, unchanged],
                &[("left behind", left_behind)],
            ) + "; "
                + ending
        },
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Import<'_> {
    async fn everything(&mut self) -> Result<()> {
        for kind in [Kind::Role, Kind::Toolset, Kind::Skillset, Kind::Workflow] {
            let collection = format!("{}s", kind.name());
            for listed in self.list(&[&collection], &[]).await? {
                let id = text(&listed[format!("{}_id", kind.name())]).to_owned();
                if self.copy(kind, &[&collection], listed, false).await?
                    && let Some(member) = kind.member()
                {
                    let path = [collection.as_str(), &id, &format!("{}s", member.name())];
                    for listed in self.list(&path, &[]).await? {
                        self.copy(member, &path, listed, false).await?;
                    }
                }
            }
        }
        let dashboard = self.get(&["reports", "dashboard"], &[]).await?;
        for listed in self.reports().await? {
            let is_dashboard = listed["report_id"] == dashboard["report_id"];
            self.copy(Kind::Report, &["reports"], listed, is_dashboard)
                .await?;
        }
        for space in self.get(&["spaces"], &[]).await?["spaces"]
            .as_array()
            .into_iter()
            .flatten()
        {
            self.summary.left_behind.push(format!(
                "space {}: Airlock has no spaces, but has its reports",
                space["name"]
            ));
        }
        self.summary.left_behind.push(NEVER_COPIED.into());
        Ok(())
    }

    async fn reports(&self) -> Result<Vec<Value>> {
        let mut reports = Vec::new();
        for page in 1.. {
            let listed = self
                .list(
                    &["reports"],
                    &[("page", &page.to_string()), ("per_page", REPORTS_PER_PAGE)],
                )
                .await?;
            if listed.is_empty() {
                break;
            }
            reports.extend(listed);
            ensure!(
                reports.len() <= MAX_REPORTS,
                "Seizu lists more than {MAX_REPORTS} reports"
            );
        }
        Ok(reports)
    }

    /// False for what was left behind, so that nothing is copied into a set that is not Seizu's.
    async fn copy(
        &mut self,
        kind: Kind,
        collection: &[&str],
        listed: Value,
        is_dashboard: bool,
    ) -> Result<bool> {
        let (id, parent) = (
            text(&listed[format!("{}_id", kind.name())]).to_owned(),
            collection.get(1).copied().unwrap_or_default(),
        );
        let label = format!("{} {}", kind.name(), listed["name"]);
        if id.starts_with("__") {
            self.summary
                .left_behind
                .push(format!("{label}: it is part of Seizu itself"));
            return Ok(false);
        }
        let mut reply = self
            .get(&[collection, &[&id, "versions"]].concat(), &[])
            .await?;
        let mut versions: Vec<Value> =
            serde_json::from_value(reply["versions"].take()).unwrap_or_default();
        versions.sort_by_key(|version| version["version"].as_i64());
        if versions.is_empty() && kind == Kind::Report {
            self.summary.left_behind.push(format!(
                "{label}: it has no versions, or was deleted meanwhile"
            ));
            return Ok(false);
        }
        versions.extend(versions.is_empty().then(|| listed.clone()));
        let mut outcome = Imported::Unchanged;
        for versions in versions.chunks(if kind == Kind::Report {
            REPORT_VERSIONS_AT_ONCE
        } else {
            usize::MAX
        }) {
            let users = self
                .authors(
                    versions
                        .iter()
                        .chain([&listed])
                        .filter(|_| kind == Kind::Report),
                )
                .await?;
            let item = ImportItem {
                kind,
                parent: parent.into(),
                id: id.clone(),
                listed: listed.clone(),
                versions: versions.into(),
                users,
                is_dashboard,
                dry_run: self.summary.dry_run,
            };
            let next = self
                .airlock
                .post(&["import"], &item)
                .await
                .with_context(|| label.clone())?;
            if outcome == Imported::Unchanged || matches!(next, Imported::LeftBehind(_)) {
                outcome = next;
            }
        }
        match outcome {
            Imported::Created => self.summary.created.push(label),
            Imported::Updated => self.summary.updated.push(label),
            Imported::Unchanged => self.summary.unchanged.push(label),
            Imported::LeftBehind(reason) => {
                let members = kind.member().map_or(String::new(), |member| {
                    format!(", with its {}s", member.name())
                });
                self.summary
                    .left_behind
                    .push(format!("{label}{members}: {reason}"));
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn authors(
        &mut self,
        versions: impl Iterator<Item = &Value>,
    ) -> Result<BTreeMap<String, Value>> {
        let mut authors = BTreeMap::new();
        for id in versions
            .map(|version| text(&version["created_by"]))
            .filter(|id| !id.is_empty())
        {
            if !self.users.contains_key(id) {
                self.users
                    .insert(id.into(), self.get(&["users", id], &[]).await?);
            }
            authors.insert(id.to_owned(), self.users[id].clone());
        }
        Ok(authors)
    }

    /// The reply holds the list under the path's last word.
    async fn list(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<Value>> {
        let listed = self
            .get(path, query)
            .await?
            .get_mut(path[path.len() - 1])
            .map(Value::take)
            .unwrap_or_default();
        serde_json::from_value(listed).ok().with_context(|| {
            format!(
                "{} gives no list at /api/v1/{}; is it Seizu?",
                self.seizu.origin().ascii_serialization(),
                path.join("/")
            )
        })
    }

    /// Null for what is not there.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        let mut url = self.seizu.clone();
        url.path_segments_mut()
            .ok()
            .context("--from cannot have a path")?
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        let (place, request) = (url.path().to_owned(), self.http.get(url).query(query));
        let request = self
            .token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token));
        let mut response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .context("cannot reach Seizu")?;
        match response.status() {
            StatusCode::NOT_FOUND => return Ok(Value::Null),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!(
                    "Seizu answered {place} with {status}; put an administrator's token in SEIZU_TOKEN"
                )
            }
            status => ensure!(status.is_success(), "Seizu answered {place} with {status}"),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            bytes.extend(chunk);
            ensure!(
                bytes.len() <= MAX_REPLY_BYTES,
                "Seizu's reply to {place} passes the limit of {} MB",
                MAX_REPLY_BYTES >> 20
            );
        }
        serde_json::from_slice::<serde_json::Map<String, Value>>(&bytes)
            .map(Value::from)
            .with_context(|| format!("the reply to {place} is not JSON; is it Seizu?"))
    }
}
