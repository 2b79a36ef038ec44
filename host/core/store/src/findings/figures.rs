//! Counts findings, without reading any.

use std::collections::BTreeMap;

use airlock_findings::{State, Tally, TallyKey};
use airlock_types::packages::Severity;
use anyhow::{Context, Result};
use chrono::{DateTime, NaiveDate, Utc};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::criteria::{overdue_condition, repos_condition};
use super::{Cutoffs, Statement};
use crate::Store;
use crate::spend::to_dollars;

/// How many findings have one state and one severity.
#[derive(Debug, Clone)]
pub struct Census {
    /// Their state.
    pub state: State,
    /// Their severity.
    pub severity: Severity,
    /// All of them.
    pub count: i64,
    /// Those that were opened before their severity's cutoff.
    pub past_cutoff: i64,
    /// Those that were opened before each of the times that were asked about.
    pub older: Vec<i64>,
}

impl Store {
    /// Counts the findings of some repositories, or of all.
    pub async fn census(
        &self,
        repos: Option<&[String]>,
        cutoffs: &Cutoffs,
        times: &[DateTime<Utc>],
    ) -> Result<Vec<Census>> {
        let count_of = |condition: String| format!(", COUNT(*) FILTER (WHERE {condition})");
        let mut counts = count_of(overdue_condition(cutoffs));
        for time in times {
            counts += &count_of(format!("opened_at < {}", time.timestamp_millis()));
        }
        let sql = format!(
            "SELECT state, severity, COUNT(*) {counts} FROM findings WHERE {} GROUP BY state, severity",
            repos_condition(repos)
        );
        let rows = Statement::default().fetch(sql, &self.readers).await?;
        rows.iter().map(read_census).collect()
    }

    /// Gives the weekly totals of some repositories, or of all, from a Monday on.
    pub async fn tallies(
        &self,
        repos: Option<&[String]>,
        first_week: NaiveDate,
    ) -> Result<BTreeMap<TallyKey, Tally>> {
        let sql = format!(
            "SELECT week, severity, CAST(SUM(opened) AS BIGINT) AS opened,
                CAST(SUM(fixed) AS BIGINT) AS fixed, CAST(SUM(spend) AS BIGINT) AS spend,
                CAST(SUM(seconds_to_fix) AS BIGINT) AS seconds_to_fix
             FROM finding_tallies WHERE week >= '{first_week}' AND {} GROUP BY week, severity",
            repos_condition(repos)
        );
        let mut tallies = BTreeMap::new();
        for row in Statement::default().fetch(sql, &self.readers).await? {
            let key = TallyKey {
                week: row.try_get::<String, _>("week")?.parse()?,
                severity: severity_in(&row)?,
            };
            let tally = Tally {
                opened: row.try_get("opened")?,
                fixed: row.try_get("fixed")?,
                seconds_to_fix: row.try_get("seconds_to_fix")?,
                spend_usd: to_dollars(row.try_get("spend")?),
            };
            tallies.insert(key, tally);
        }
        Ok(tallies)
    }
}

fn read_census(row: &AnyRow) -> Result<Census> {
    let state: String = row.try_get("state")?;
    let older = (4..row.len()).map(|column| row.try_get(column));
    Ok(Census {
        state: State::from_word(&state).with_context(|| format!("{state} is no state"))?,
        severity: severity_in(row)?,
        count: row.try_get(2)?,
        past_cutoff: row.try_get(3)?,
        older: older.collect::<Result<_, _>>()?,
    })
}

fn severity_in(row: &AnyRow) -> Result<Severity> {
    Ok(Severity::read(&row.try_get::<String, _>("severity")?))
}
