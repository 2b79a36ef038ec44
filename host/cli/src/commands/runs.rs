use std::process::ExitCode;

use airlock_runs::{Run, RunSummary};
use airlock_store::AuditRecord;
use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};

use super::follow::{conclude, follow};
use crate::arguments::Runs;
use crate::client::Client;
use crate::output::{report, table};

pub async fn run(client: &Client, command: Runs, as_json: bool) -> Result<ExitCode> {
    match command {
        Runs::List { limit } => {
            let runs: Vec<RunSummary> = client
                .get(&["runs"], &[("limit", limit.try_into()?)])
                .await?;
            report(as_json, &runs, |runs| {
                table(
                    ["WORKFLOW ID", "TYPE", "STATUS", "STARTED", "ENDED"],
                    runs.iter().map(run_row),
                )
            })?;
        }
        Runs::Show {
            id, audit: true, ..
        } => {
            let records: Vec<AuditRecord> = client.get(&["runs", &id, "audit"], &[]).await?;
            let header = [
                "TIME",
                "USER",
                "PLUGIN",
                "PHASE",
                "ACTION",
                "OUTCOME",
                "TARGET AND REASON",
            ];
            report(as_json, &records, |records| {
                table(header, records.iter().map(audit_row))
            })?;
        }
        Runs::Show { id, wait: true, .. } => return conclude(&follow(client, &id).await?, as_json),
        Runs::Show { id, .. } => return conclude(&client.get(&["runs", &id], &[]).await?, as_json),
        Runs::Retry { id, no_wait } => {
            return super::run::started(
                client,
                client.post(&["runs", &id, "retry"], &()).await?,
                no_wait,
                as_json,
            )
            .await;
        }
        Runs::Cancel { id } => {
            let run: Run = client.post(&["runs", &id, "cancel"], &()).await?;
            report(as_json, &run, |run| {
                format!("{} was asked to stop", run.workflow_id)
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run_row(run: &RunSummary) -> [String; 5] {
    let [started, ended] =
        [run.started_at, run.ended_at].map(|at| at.map(time).unwrap_or_default());
    [
        run.workflow_id.to_string(),
        run.kind.clone(),
        run.status.to_string(),
        started,
        ended,
    ]
}

fn audit_row(record: &AuditRecord) -> [String; 7] {
    let AuditRecord {
        entry,
        outcome,
        reason,
        recorded_at,
    } = record.clone();
    let detail = if reason.is_empty() {
        entry.target
    } else {
        format!("{} ({reason})", entry.target)
    };
    [
        time(recorded_at),
        entry.user.to_string(),
        entry.plugin.unwrap_or_default().to_string(),
        entry.phase.unwrap_or_default(),
        entry.action,
        outcome.to_string(),
        detail,
    ]
}

fn time(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Secs, true)
}
