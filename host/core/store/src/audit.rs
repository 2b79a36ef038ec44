use airlock_protocol::{AuditEntry, Budget, Verdict};
use airlock_types::{AuditOutcome, PluginName, WorkflowId};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Store, identifier, now, time};

/// The answer to a call that asked to go ahead.
#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    /// How many counted attempts it has made, this one included.
    Attempt(u32),
    OverBudget(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    #[serde(flatten)]
    pub entry: AuditEntry,
    pub outcome: AuditOutcome,
    pub reason: String,
    #[schemars(with = "String")]
    pub recorded_at: DateTime<Utc>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AuditFilter {
    /// Also finds the calls that they made jointly.
    pub user: String,
    pub plugin: String,
    pub outcome: String,
    pub action: String,
    pub before: Option<DateTime<Utc>>,
    pub limit: Option<u32>,
}

/// One statement, so that a record and its share of the budget are written together. A call that
/// was once allowed stays so, as its effect may have happened; a later denial only adds its reason.
const RECORD: &str = "
    INSERT INTO audit (run_id, call_number, root, workflow_id, user_id, plugin, digest, phase, action,
                       target, recorded_at, attempts, budget, spent, outcome, reason, fingerprint)
    SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, used + $19,
           CASE WHEN used < $14 THEN $15 ELSE 'denied' END,
           CASE WHEN used < $14 THEN $16 ELSE $17 END, $18
    FROM (SELECT COALESCE(MAX(spent), 0) AS used FROM audit WHERE root = $3 AND budget = $13) AS total
    WHERE true
    ON CONFLICT (run_id, call_number, fingerprint) DO UPDATE SET
        attempts = audit.attempts + $12,
        outcome = CASE WHEN excluded.outcome = 'allowed' THEN 'allowed' ELSE audit.outcome END,
        reason = CASE WHEN $15 = 'denied' OR excluded.outcome = 'allowed' THEN $16 ELSE audit.reason END
    RETURNING outcome, reason, attempts";

impl Store {
    /// Records that a call is about to take effect, unless its budget is spent.
    pub async fn admit(
        &self,
        entry: &AuditEntry,
        budget: Option<&Budget>,
        counts_as_attempt: bool,
    ) -> Result<Admission> {
        let row = self
            .write_audit(entry, &Verdict::Allowed, budget, counts_as_attempt)
            .await?;
        Ok(match read_outcome(&row)? {
            AuditOutcome::Allowed => {
                Admission::Attempt(row.try_get::<i64, _>("attempts")?.try_into()?)
            }
            _ => Admission::OverBudget(row.try_get("reason")?),
        })
    }

    /// Records a decision that draws on no budget.
    pub async fn record(&self, entry: &AuditEntry, verdict: &Verdict) -> Result<()> {
        self.write_audit(entry, verdict, None, false)
            .await
            .map(drop)
    }

    async fn write_audit(
        &self,
        entry: &AuditEntry,
        verdict: &Verdict,
        budget: Option<&Budget>,
        attempt: bool,
    ) -> Result<AnyRow> {
        let (outcome, reason) = match verdict {
            Verdict::Allowed => (AuditOutcome::Allowed, ""),
            Verdict::Denied(reason) => (AuditOutcome::Denied, reason.as_str()),
            Verdict::Cancelled => (AuditOutcome::Cancelled, ""),
        };
        // Postgres takes no NUL in text, and a call whose record cannot be written waits for ever.
        let statement = sqlx::query(RECORD)
            .bind(entry.run_id.as_str())
            .bind(i64::from(entry.call_number))
            .bind(entry.root.as_str())
            .bind(entry.workflow_id.as_str())
            .bind(entry.user.as_str())
            .bind(entry.plugin.as_deref())
            .bind(entry.digest.as_ref().map(|digest| digest.0.clone()))
            .bind(entry.phase.clone())
            .bind(&entry.action)
            .bind(entry.target.replace('\0', " "))
            .bind(now())
            .bind(i64::from(attempt))
            .bind(budget.map_or("", |budget| &budget.name))
            .bind(budget.map_or(i64::MAX, |budget| budget.limit.into()))
            .bind(outcome.as_str())
            .bind(reason.replace('\0', " "))
            .bind(budget.map_or("", |budget| &budget.exhausted))
            .bind(hex::encode(
                &Sha256::digest(serde_json::to_vec(&(
                    &entry.phase,
                    &entry.action,
                    &entry.target,
                ))?)[..16],
            ))
            .bind(budget.map_or(1, |budget| i64::from(budget.cost)));
        // Read to the end: SQLite hands out the row before it has committed.
        let mut rows = match budget.filter(|_| self.is_postgres) {
            None => statement.fetch_all(&self.writer).await?,
            Some(budget) => {
                let mut transaction = self.exclusively(&budget.name).await?;
                let rows = statement.fetch_all(&mut *transaction).await?;
                transaction.commit().await.map(|()| rows)?
            }
        };
        rows.pop()
            .ok_or_else(|| anyhow::anyhow!("the audit record was not written"))
    }

    /// Newest first, and at most 1,000.
    pub async fn search_audit(&self, filter: &AuditFilter) -> Result<Vec<AuditRecord>> {
        let search = sqlx::query(
            "SELECT * FROM audit WHERE recorded_at < $1
             AND ($2 = '' OR REPLACE('+' || user_id || '+', '+' || $2 || '+', '') <> '+' || user_id || '+')
             AND ($3 = '' OR plugin = $3) AND ($4 = '' OR outcome = $4)
             AND ($6 = '' OR action = $6) ORDER BY recorded_at DESC LIMIT $5",
        )
        .bind(filter.before.map_or(i64::MAX, |before| before.timestamp_millis()))
        .bind(&filter.user)
        .bind(&filter.plugin)
        .bind(&filter.outcome)
        .bind(i64::from(filter.limit.unwrap_or(100).min(1000)))
        .bind(&filter.action);
        search
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(read_record)
            .collect()
    }

    /// The newest denials of a run and those below it.
    pub async fn denials_of(
        &self,
        root: &WorkflowId,
        run: &WorkflowId,
        limit: u32,
    ) -> Result<Vec<AuditRecord>> {
        let list = sqlx::query(
            "SELECT * FROM audit WHERE root = $1 AND outcome = 'denied'
             AND SUBSTR(workflow_id || ':', 1, LENGTH($2)) = $2 ORDER BY recorded_at DESC LIMIT $3",
        );
        let list = list
            .bind(root.as_str())
            .bind(format!("{run}:"))
            .bind(i64::from(limit));
        list.fetch_all(&self.readers)
            .await?
            .iter()
            .map(read_record)
            .collect()
    }

    /// The records of `root` and of all runs below it, oldest first.
    pub async fn audit_of(&self, root: &WorkflowId) -> Result<Vec<AuditRecord>> {
        let rows = sqlx::query(
            "SELECT * FROM audit WHERE root = $1 ORDER BY recorded_at, run_id, call_number",
        )
        .bind(root.as_str())
        .fetch_all(&self.readers)
        .await?;
        rows.iter().map(read_record).collect()
    }
}

fn read_record(row: &AnyRow) -> Result<AuditRecord> {
    Ok(AuditRecord {
        entry: AuditEntry {
            run_id: identifier(row, "run_id")?,
            call_number: row.try_get::<i64, _>("call_number")?.try_into()?,
            root: identifier(row, "root")?,
            workflow_id: identifier(row, "workflow_id")?,
            user: identifier(row, "user_id")?,
            plugin: row
                .try_get::<Option<String>, _>("plugin")?
                .map(PluginName::from),
            digest: row
                .try_get::<Option<String>, _>("digest")?
                .map(airlock_types::Digest),
            phase: row.try_get("phase")?,
            action: row.try_get("action")?,
            target: row.try_get("target")?,
        },
        outcome: read_outcome(row)?,
        reason: row.try_get("reason")?,
        recorded_at: time(row.try_get("recorded_at")?),
    })
}

fn read_outcome(row: &AnyRow) -> Result<AuditOutcome> {
    let word: String = row.try_get("outcome")?;
    AuditOutcome::from_word(&word)
        .ok_or_else(|| anyhow::anyhow!("{word:?} is no outcome of a call"))
}
