//! Reads findings.

use std::collections::BTreeMap;

use airlock_findings::{Event, Finding, FindingId, State};
use airlock_types::Origin;
use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Criteria, Part, Statement, listed};
use crate::columns::json_in;
use crate::{Store, now};

const BY_URGENCY: &str = "ORDER BY urgency DESC, opened_at, id";

/// As much of a finding as it takes to say whose turn it is.
#[derive(Debug, Clone)]
pub struct Queued {
    /// Its number.
    pub id: FindingId,
    /// Its repository.
    pub repo: String,
    /// Its package's key.
    pub package_key: String,
    /// Whether its state is open.
    pub is_open: bool,
    /// When a plugin last reported on it, in milliseconds since the epoch, or 0.
    pub attempted_at: i64,
    /// Who had a say in its repository's name.
    pub origin: Origin,
}

impl Store {
    /// Gives a page of findings, the most urgent first.
    pub async fn findings(
        &self,
        criteria: &Criteria,
        skipped: u32,
        limit: u32,
    ) -> Result<Vec<Finding>> {
        let mut statement = Statement::default();
        let condition = criteria.condition(&mut statement);
        let sql = format!(
            "SELECT body FROM findings WHERE id IN
                (SELECT id FROM findings WHERE {condition} {BY_URGENCY} LIMIT {limit} OFFSET {skipped})
             {BY_URGENCY}"
        );
        statement.fetch_findings(sql, &self.readers).await
    }

    /// Counts findings.
    pub async fn count_findings(&self, criteria: &Criteria) -> Result<u64> {
        let mut statement = Statement::default();
        let condition = criteria.condition(&mut statement);
        let sql = format!("SELECT COUNT(*) FROM findings WHERE {condition}");
        let rows = statement.fetch(sql, &self.readers).await?;
        let count: i64 = rows.first().map_or(Ok(0), |row| row.try_get(0))?;
        Ok(count.try_into()?)
    }

    /// Lists all wanted findings in brief, the most urgent first.
    pub async fn findings_in_brief(&self, criteria: &Criteria) -> Result<Vec<Queued>> {
        let mut statement = Statement::default();
        let condition = criteria.condition(&mut statement);
        let sql = format!(
            "SELECT id, repo, package_key, state, attempted_at, is_plugins
             FROM findings WHERE {condition} {BY_URGENCY}"
        );
        let rows = statement.fetch(sql, &self.readers).await?;
        rows.into_iter().map(read_queued).collect()
    }

    /// Gives up to `limit` of a repository's findings whose numbers follow `after`, in that order.
    pub async fn findings_of(
        &self,
        repo: &str,
        part: Part<'_>,
        after: FindingId,
        limit: u32,
    ) -> Result<Vec<Finding>> {
        let mut statement = Statement::default();
        let condition = part.condition(repo, &mut statement);
        let sql = format!(
            "SELECT body FROM findings WHERE id IN
                (SELECT id FROM findings WHERE {condition} AND id > {after} ORDER BY id LIMIT {limit})
             ORDER BY id"
        );
        statement.fetch_findings(sql, &self.readers).await
    }

    /// Gives a finding's history, oldest first, with that of the findings which it has absorbed.
    pub async fn history_of(&self, finding: &Finding) -> Result<Vec<Event>> {
        let ids = listed(finding.absorbed.iter().chain([&finding.id]));
        let sql = format!(
            "SELECT body FROM finding_events WHERE finding IN {ids} ORDER BY finding, number"
        );
        let rows = Statement::default().fetch(sql, &self.readers).await?;
        let events = rows.iter().map(|row| json_in(row, "body"));
        let mut events: Vec<Event> = events.collect::<Result<_>>()?;
        events.sort_by_key(|event| event.at);
        Ok(events)
    }

    /// Lists the findings whose acceptance has run out, by repository.
    pub async fn expired_findings(&self) -> Result<BTreeMap<String, Vec<FindingId>>> {
        let statement = "SELECT id, repo FROM findings WHERE expires_at > 0 AND expires_at <= $1";
        let rows = sqlx::query(statement)
            .bind(now())
            .fetch_all(&self.readers)
            .await?;
        let mut by_repo = BTreeMap::<String, Vec<FindingId>>::new();
        for row in rows {
            by_repo
                .entry(row.try_get("repo")?)
                .or_default()
                .push(row.try_get("id")?);
        }
        Ok(by_repo)
    }

    /// Lists the repositories that have been scanned or have had a finding, in order.
    pub async fn finding_repositories(&self) -> Result<Vec<String>> {
        let statement = "SELECT repo FROM finding_repositories ORDER BY repo";
        Ok(sqlx::query_scalar(statement)
            .fetch_all(&self.readers)
            .await?)
    }

    /// Lists the keys of the packages that a repository has had findings in.
    pub async fn package_keys(&self, repo: &str) -> Result<Vec<String>> {
        let keys = sqlx::query_scalar("SELECT DISTINCT package_key FROM findings WHERE repo = $1")
            .bind(repo.to_ascii_lowercase())
            .fetch_all(&self.readers)
            .await?;
        Ok(keys)
    }

    /// Gives the scan's note of what it last read in a repository. It is empty if there is none.
    pub async fn last_scan(&self, repo: &str) -> Result<String> {
        let note = sqlx::query_scalar("SELECT last_scan FROM finding_repositories WHERE repo = $1")
            .bind(repo.to_ascii_lowercase())
            .fetch_optional(&self.readers)
            .await?;
        Ok(note.unwrap_or_default())
    }
}

fn read_queued(row: AnyRow) -> Result<Queued> {
    let state: String = row.try_get("state")?;
    let is_plugins: i64 = row.try_get("is_plugins")?;
    Ok(Queued {
        id: row.try_get("id")?,
        repo: row.try_get("repo")?,
        package_key: row.try_get("package_key")?,
        is_open: state == State::Open.as_str(),
        attempted_at: row.try_get("attempted_at")?,
        origin: if is_plugins == 0 {
            Origin::Operator
        } else {
            Origin::Plugin
        },
    })
}
