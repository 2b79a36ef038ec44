//! Changes the ledger.

use airlock_findings::{Book, Changes, Effort, Finding, FindingId, Occasion, Revision};
use airlock_types::names::shorten;
use airlock_types::{Origin, WorkflowId};
use anyhow::Result;
use sqlx::{Any, Row, Transaction};

use super::{Cell, Statement, exploits, insert, listed};
use crate::Store;
use crate::spend::{to_dollars, to_millionths};

/// Postgres refuses an entry of an index that is much larger.
const MAX_SEARCH_BYTES: usize = 1200;

/// Reads the highest number that a finding has had. Being a write, it also takes the lock.
const LOCK: &str = "
    INSERT INTO notes (topic, subject, note) VALUES ('last_finding', '', '0')
    ON CONFLICT (topic, subject) DO UPDATE SET note = notes.note RETURNING note";
const PUT_FINDINGS: &str = "
    INSERT INTO findings (id, repo, package_key, state, severity, urgency, opened_at, attempted_at,
                          expires_at, turn, is_plugins, sources, search, body)
    VALUES {} ON CONFLICT (id) DO UPDATE SET
        state = excluded.state, severity = excluded.severity, urgency = excluded.urgency,
        opened_at = excluded.opened_at, attempted_at = excluded.attempted_at,
        expires_at = excluded.expires_at, turn = excluded.turn, is_plugins = excluded.is_plugins,
        sources = excluded.sources, search = excluded.search, body = excluded.body";
const ADD_EVENTS: &str = "INSERT INTO finding_events (finding, number, run, spend, body) VALUES {}";
const ADD_TALLIES: &str = "
    INSERT INTO finding_tallies AS old (week, severity, repo, opened, fixed, seconds_to_fix, spend)
    VALUES {} ON CONFLICT (repo, week, severity) DO UPDATE SET
        opened = old.opened + excluded.opened, fixed = old.fixed + excluded.fixed,
        seconds_to_fix = old.seconds_to_fix + excluded.seconds_to_fix,
        spend = old.spend + excluded.spend";
const EFFORT: &str = "
    SELECT COUNT(*) AS agents, CAST(COALESCE(SUM(amount), 0) AS BIGINT) AS spent,
        (SELECT CAST(COALESCE(SUM(spend), 0) AS BIGINT) FROM finding_events
         WHERE run = $2 AND spend > 0) AS charged,
        (SELECT COUNT(*) FROM receipts WHERE root = $1 AND workflow_id = $2) AS receipts
    FROM agent_spend WHERE root = $1
        AND run_id IN (SELECT run_id FROM audit WHERE root = $1 AND workflow_id = $2)";

/// Which of a repository's findings a change needs.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// All of them.
    Whole,
    /// Those of the packages with these keys.
    Packages(&'a [String]),
    /// Those with these numbers.
    Findings(&'a [FindingId]),
}

impl Part<'_> {
    pub(super) fn condition(self, repo: &str, statement: &mut Statement) -> String {
        let of_repo = format!("repo = {}", statement.bind(repo.to_ascii_lowercase()));
        match self {
            Self::Whole => of_repo,
            Self::Packages(keys) => {
                let keys = statement.bind_all(keys.iter().map(String::as_str));
                format!("{of_repo} AND package_key IN {keys}")
            }
            Self::Findings(ids) => format!("{of_repo} AND id IN {}", listed(ids)),
        }
    }
}

/// A change of the ledger, which no other overlaps. Nothing of it is kept unless it is committed.
pub struct FindingsEdit {
    transaction: Transaction<'static, Any>,
    last_id: FindingId,
    has_changes: bool,
}

impl Store {
    /// Begins a change of the ledger.
    pub async fn edit_findings(&self) -> Result<FindingsEdit> {
        let mut transaction = self.writer.begin().await?;
        let last_id: String = sqlx::query_scalar(LOCK)
            .fetch_one(&mut *transaction)
            .await?;
        Ok(FindingsEdit {
            transaction,
            last_id: last_id.parse()?,
            has_changes: false,
        })
    }
}

impl FindingsEdit {
    /// Reads findings of one repository, to be changed and then [saved](Self::save).
    pub async fn book(&mut self, repo: &str, part: Part<'_>, occasion: &Occasion) -> Result<Book> {
        let mut statement = Statement::default();
        let condition = part.condition(repo, &mut statement);
        let sql = format!("SELECT body FROM findings WHERE {condition}");
        let findings = statement
            .fetch_findings(sql, &mut *self.transaction)
            .await?;
        Ok(Book::new(repo, findings, self.last_id, occasion.clone()))
    }

    /// Gives each of a book's findings what the feeds now say of it.
    pub async fn rate_all(&mut self, book: &mut Book) -> Result<()> {
        let ids = book.findings().map(|finding| finding.id).collect();
        exploits::rate(&mut self.transaction, book, ids).await
    }

    /// Writes what has changed in a book, with what the feeds say of those findings.
    pub async fn save(&mut self, mut book: Book) -> Result<Changes> {
        let changed = book.changed().map(|finding| finding.id).collect();
        exploits::rate(&mut self.transaction, &mut book, changed).await?;
        let repo = book.repo().to_owned();
        let revision = book.close();
        let changes = revision.changes;
        if !revision.findings.is_empty() {
            self.has_changes = true;
            self.last_id = self.last_id.max(revision.last_id);
            self.write(&repo, revision).await?;
        }
        Ok(changes)
    }

    async fn write(&mut self, repo: &str, revision: Revision) -> Result<()> {
        let connection = &mut *self.transaction;
        if !revision.removed.is_empty() {
            let sql = format!(
                "DELETE FROM findings WHERE id IN {}",
                listed(&revision.removed)
            );
            Statement::default().fetch(sql, &mut *connection).await?;
        }
        insert(
            connection,
            PUT_FINDINGS,
            revision.findings.into_iter().map(cells_of),
        )
        .await?;

        let events = revision
            .events
            .into_iter()
            .map(|((finding, number), event)| {
                Ok([
                    finding.into(),
                    i64::from(number).into(),
                    event.run.as_deref().unwrap_or_default().into(),
                    to_millionths(event.spend_usd.unwrap_or_default()).into(),
                    serde_json::to_string(&event)?.into(),
                ])
            });
        insert(connection, ADD_EVENTS, events).await?;

        let tallies = revision.tallies.into_iter().map(|(key, tally)| {
            Ok([
                key.week.to_string().into(),
                key.severity.as_str().into(),
                repo.into(),
                tally.opened.into(),
                tally.fixed.into(),
                tally.seconds_to_fix.into(),
                to_millionths(tally.spend_usd).into(),
            ])
        });
        insert(connection, ADD_TALLIES, tallies).await
    }

    /// Lists a repository, with the scan's note of what it has read. With an empty note, the next
    /// scan does not skip it.
    pub async fn set_last_scan(&mut self, repo: &str, note: &str) -> Result<()> {
        let statement = "
            INSERT INTO finding_repositories (repo, last_scan) VALUES ($1, $2)
            ON CONFLICT (repo) DO UPDATE SET last_scan = $2";
        sqlx::query(statement)
            .bind(repo.to_ascii_lowercase())
            .bind(note)
            .execute(&mut *self.transaction)
            .await?;
        self.has_changes = true;
        Ok(())
    }

    /// Gives what the host has on record of one run below `root`.
    pub async fn effort_of(&mut self, root: &WorkflowId, run: &WorkflowId) -> Result<Effort> {
        let row = sqlx::query(EFFORT)
            .bind(root.as_str())
            .bind(run.as_str())
            .fetch_one(&mut *self.transaction)
            .await?;
        let number = |column: &str| row.try_get::<i64, _>(column);
        let uncharged = number("spent")? - number("charged")?;
        Ok(Effort {
            had_agent: number("agents")? > 0,
            spend_usd: to_dollars(uncharged.max(0)),
            has_receipt: number("receipts")? > 0,
        })
    }

    /// Keeps the change.
    pub async fn commit(mut self) -> Result<()> {
        if !self.has_changes {
            return Ok(self.transaction.rollback().await?);
        }
        sqlx::query("UPDATE notes SET note = $1 WHERE topic = 'last_finding'")
            .bind(self.last_id.to_string())
            .execute(&mut *self.transaction)
            .await?;
        Ok(self.transaction.commit().await?)
    }
}

fn cells_of(finding: Finding) -> Result<[Cell; 14]> {
    let acceptance = finding.progress.acceptance.as_ref();
    let expires_at = acceptance.and_then(|acceptance| acceptance.expires_at());
    let sources: String = finding
        .sources
        .iter()
        .map(|source| format!("{source},"))
        .collect();
    let names = finding.facts.names.join(" ");
    let search = format!("{} {} {names}", finding.repo, finding.package.name);
    Ok([
        finding.id.into(),
        finding.repo.as_str().into(),
        finding.package.key().into(),
        finding.progress.state.as_str().into(),
        finding.facts.severity.as_str().into(),
        i64::from(finding.urgency()).into(),
        finding.opened_at.timestamp_millis().into(),
        finding
            .attempted_at
            .map_or(0, |at| at.timestamp_millis())
            .into(),
        expires_at.map_or(0, |at| at.timestamp_millis()).into(),
        finding.turn().as_str().into(),
        i64::from(finding.origin() == Origin::Plugin).into(),
        format!(",{sources}").into(),
        shorten(&search.to_lowercase(), MAX_SEARCH_BYTES).into(),
        serde_json::to_string(&finding)?.into(),
    ])
}
