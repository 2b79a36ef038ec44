//! Shows a run while it goes on, and how it ended.

use std::process::ExitCode;
use std::time::Duration;

use airlock_api::EventPage;
use airlock_runs::Run;
use airlock_store::{Event, EventKind};
use airlock_types::RunStatus;
use anyhow::{Context, Result};
use tokio::time::Instant;

use crate::client::{Client, Unreachable};
use crate::output;

const POLL_MILLISECONDS: i64 = 500;
/// A run outlives a restart of the host, and so does following it.
const OUTAGE_LIMIT: Duration = Duration::from_secs(60);

pub async fn follow(client: &Client, id: &str) -> Result<Run> {
    let (mut position, mut outage_began) = (0, None);
    loop {
        match poll(client, id, &mut position).await {
            Ok(run) if run.status != RunStatus::Running => return Ok(run),
            Ok(_) => outage_began = None,
            Err(error)
                if error.is::<Unreachable>()
                    && outage_began.is_none_or(|began: Instant| began.elapsed() < OUTAGE_LIMIT) =>
            {
                if outage_began.is_none() {
                    output::note(&format!("waiting: {error}"));
                    outage_began = Some(Instant::now());
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Err(error) => {
                return Err(error).with_context(|| {
                    format!("stopped following; `airlock runs show {id} --wait` resumes")
                });
            }
        }
    }
}

async fn poll(client: &Client, id: &str, position: &mut i64) -> Result<Run> {
    let run = client
        .get(&["runs", id], &[("wait_ms", POLL_MILLISECONDS)])
        .await?;
    loop {
        let page: EventPage = client
            .get(&["runs", id, "events"], &[("after", *position)])
            .await?;
        page.events
            .iter()
            .for_each(|event| output::note(&output::one_line(&describe(event, id))));
        if std::mem::replace(position, page.position) == page.position {
            return Ok(run);
        }
    }
}

fn describe(event: &Event, followed: &str) -> String {
    let what = match &event.kind {
        EventKind::Log { level, message } => format!("{level}: {message}"),
        EventKind::Progress {
            done,
            total: Some(total),
            message,
        } => format!("{done}/{total} {message}"),
        EventKind::Progress {
            done,
            total: None,
            message,
        } => format!("{done} {message}"),
        EventKind::Phase { name } => format!("phase {name}"),
        EventKind::Activity { label, status } => format!("{label}: {status}"),
    };
    let time = event.at.format("%H:%M:%S");
    match event
        .workflow_id
        .strip_prefix(followed)
        .and_then(|rest| rest.strip_prefix(':'))
    {
        Some(child) => format!("{time} [{child}] {what}"),
        None => format!("{time} {what}"),
    }
}

/// Prints the run, and gives 0 for a clean end or none yet, 2 for an end with errors, and else 1.
pub fn conclude(run: &Run, as_json: bool) -> Result<ExitCode> {
    if as_json || !run.output.is_null() {
        output::report(as_json, run, |run| format!("{:#}", run.output))?;
    }
    let error = run
        .error
        .as_ref()
        .map(|error| format!(": {error}"))
        .unwrap_or_default();
    output::note(&format!("{} {}{error}", run.workflow_id, run.status));
    Ok(match run.status {
        RunStatus::Running | RunStatus::Completed | RunStatus::Success => ExitCode::SUCCESS,
        RunStatus::CompletedWithErrors | RunStatus::SuccessWithErrors => ExitCode::from(2),
        RunStatus::Failed | RunStatus::Cancelled | RunStatus::Skipped => ExitCode::FAILURE,
    })
}
