//! `runs`: lists, shows, retries and cancels runs.

use std::process::ExitCode;

use airlock_runs::{Run, RunSummary};
use airlock_store::AuditRecord;
use airlock_types::WorkflowId;
use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};

use super::follow::{follow, print_id, print_outcome, see_through};
use crate::arguments::Runs;
use crate::client::Client;
use crate::output::{Format, table};

const RUN_COLUMNS: [&str; 5] = ["WORKFLOW ID", "TYPE", "STATUS", "STARTED", "ENDED"];
const AUDIT_COLUMNS: [&str; 7] = [
    "TIME",
    "USER",
    "PLUGIN",
    "PHASE",
    "ACTION",
    "OUTCOME",
    "TARGET AND REASON",
];

pub async fn run(client: &Client, command: Runs, format: Format) -> Result<ExitCode> {
    match command {
        Runs::List { limit } => list(client, limit, format).await,
        Runs::Show { id, wait, audit } => {
            if audit {
                return show_audit(client, &id, format).await;
            }
            let run = if wait {
                follow(client, &id).await?
            } else {
                client.get(&["runs", &id]).await?
            };
            print_outcome(&run, format)
        }
        Runs::Retry { id, no_wait } => {
            let run: Run = client.post(&["runs", &id, "retry"], &()).await?;
            if no_wait {
                return print_id(&run, format);
            }
            see_through(client, &run.workflow_id, format).await
        }
        Runs::Cancel { id } => cancel(client, &id, format).await,
    }
}

async fn list(client: &Client, limit: usize, format: Format) -> Result<ExitCode> {
    let limit = i64::try_from(limit)?;
    let runs: Vec<RunSummary> = client.get_with(&["runs"], &[("limit", limit)]).await?;
    format.print(&runs, |runs| table(RUN_COLUMNS, runs.iter().map(run_row)))?;
    Ok(ExitCode::SUCCESS)
}

async fn show_audit(client: &Client, id: &WorkflowId, format: Format) -> Result<ExitCode> {
    let records: Vec<AuditRecord> = client.get(&["runs", id, "audit"]).await?;
    format.print(&records, |records| {
        table(AUDIT_COLUMNS, records.iter().map(audit_row))
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn cancel(client: &Client, id: &WorkflowId, format: Format) -> Result<ExitCode> {
    let run: Run = client.post(&["runs", id, "cancel"], &()).await?;
    format.print(&run, |run| format!("{} was asked to stop", run.workflow_id))?;
    Ok(ExitCode::SUCCESS)
}

fn run_row(run: &RunSummary) -> [String; 5] {
    [
        run.workflow_id.to_string(),
        run.kind.clone(),
        run.status.to_string(),
        run.started_at.map(time).unwrap_or_default(),
        run.ended_at.map(time).unwrap_or_default(),
    ]
}

fn audit_row(record: &AuditRecord) -> [String; 7] {
    let entry = record.entry.clone();
    let detail = if record.reason.is_empty() {
        entry.target
    } else {
        format!("{} ({})", entry.target, record.reason)
    };
    [
        time(record.recorded_at),
        entry.user.to_string(),
        entry.plugin.unwrap_or_default().to_string(),
        entry.phase.unwrap_or_default(),
        entry.action,
        record.outcome.to_string(),
        detail,
    ]
}

fn time(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Secs, true)
}
