use std::fmt::Write;

use airlock_store::{Kind, LastRun, SchedulesPaused};
use axum::extract::State;

use crate::Api;

const LAST_SUCCESS: &str = "airlock_workflow_last_success_timestamp_seconds";

pub async fn of_process(State(api): State<Api>) -> String {
    api.metrics.render()
}

pub async fn of_server(State(api): State<Api>) -> String {
    let stored = of_store(&api)
        .await
        .inspect_err(|fault| tracing::warn!("the workflows' metrics are left out: {fault:#}"));
    api.metrics.render() + &stored.unwrap_or_default()
}

/// Read for each scrape, so that every server says the same, and a workflow that is gone has no series.
async fn of_store(api: &Api) -> anyhow::Result<String> {
    let (last_runs, SchedulesPaused(paused)) = (
        api.store.notes::<LastRun>().await?,
        api.store.note("").await?,
    );
    let mut text = format!(
        "# TYPE airlock_schedules_paused gauge\nairlock_schedules_paused {}\n# TYPE {LAST_SUCCESS} gauge\n",
        u8::from(paused)
    );
    for workflow in api
        .store
        .documents(Kind::Workflow, "")
        .await?
        .iter()
        .filter(|workflow| workflow.body["workflow"]["enabled"] == true)
    {
        let (id, name) = (
            &workflow.key.id,
            workflow.name.replace('\\', r"\\").replace('"', r#"\""#),
        );
        let seconds = last_runs
            .get(id)
            .and_then(|last| last.last_success_at)
            .map_or(0, |at| at.timestamp());
        writeln!(
            text,
            r#"{LAST_SUCCESS}{{workflow_id="{id}",workflow="{name}"}} {seconds}"#
        )?;
    }
    Ok(text)
}
