//! One run, with all that ran below it. Each part is shown to those whom the API gives it to.

mod family;
mod results;

use std::time::Duration;

use airlock_policy::{Manifest, Phase};
use airlock_runs::{Activity, NewestActivities, RunInTree, RunSummary, workflow_of};
use airlock_store::AuditRecord;
use airlock_types::{Permission, Refusal, RunStatus, WorkflowId};
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};

use super::runs::name_of;
use crate::Console;
use crate::access::Visitor;
use crate::page::{PageResult, page};
use crate::parts::{Badge, Timeline, When, took};
use family::{Family, label};
use results::Results;

const MAX_DESCENDANTS: usize = 300;
const MAX_PHASE_CHANGES: u32 = 3000;
const MAX_DENIALS: u32 = 100;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visitor: &'a Visitor,
    run: &'a RunSummary,
    name: &'a str,
    status: Badge,
    started: When,
    took: String,
    /// The run that this one is below, unless it is a root itself.
    root: Option<&'a WorkflowId>,
    /// The ID of the stored workflow that it is a run of.
    workflow: Option<&'a str>,
    temporal_link: Option<String>,
    error: Option<String>,
    timeline: Timeline,
    /// Whether the timeline leaves out some of the descendants.
    has_more_runs: bool,
    rows: Vec<ActivityRow>,
    has_earlier_rows: bool,
    denials: Vec<AuditRecord>,
    results: Results,
}

/// Stands in for a run's page while Temporal is down.
#[derive(Template)]
#[template(path = "run_unknown.html")]
struct UnknownRun<'a> {
    id: &'a WorkflowId,
}

/// One activity of a definition, or one call of a plugin.
struct ActivityRow {
    label: String,
    status: Badge,
    took: String,
    activity: Activity,
}

impl ActivityRow {
    fn new(activity: Activity) -> Self {
        let label = if activity.activity_id.contains(':') {
            label(&activity.activity_id)
        } else {
            activity.activity_type.clone()
        };
        Self {
            label,
            status: Badge::of(activity.status),
            took: took(activity.scheduled_at, activity.closed_at),
            activity,
        }
    }
}

impl RunPage<'_> {
    fn is_running(&self) -> bool {
        self.run.status == RunStatus::Running
    }

    fn may_retry(&self) -> bool {
        let ended_badly = matches!(
            self.run.status,
            RunStatus::Failed
                | RunStatus::Cancelled
                | RunStatus::CompletedWithErrors
                | RunStatus::SuccessWithErrors
        );
        ended_badly && self.root.is_none() && self.visitor.sees_results()
    }

    /// Counts the calls that were denied to a plugin in one of its phases.
    fn denials_in(&self, manifest: &Manifest, phase: &Phase) -> usize {
        self.denials
            .iter()
            .filter(|denial| denial.entry.plugin.as_deref() == Some(manifest.name.as_str()))
            .filter(|denial| denial.entry.phase.as_ref() == Some(&phase.name))
            .count()
    }
}

/// Shows a run's page.
pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<WorkflowId>,
) -> PageResult {
    if visitor.temporal_is_down {
        return page("Run", &UnknownRun { id: &id });
    }
    let runs = &console.api.runs;
    let store = &console.api.store;
    let RunInTree { run, root } = runs.summary(&id).await?;
    let name = name_of(&console, &run).await?;
    let workflow = workflow_of(&id);

    let sees_results = visitor.sees_results();
    let sees_activities = sees_results || workflow.is_some();
    let sees_denials = visitor.may(Permission::AuditRead);
    let outcome = async { runs.show(&id, Duration::ZERO).await.map(Some) };
    let phase_changes = store.newest_events(&root, &id, true, MAX_PHASE_CHANGES);
    let (descendants, listed, outcome, start, events, denials) = tokio::try_join!(
        runs.descendants(&id, MAX_DESCENDANTS),
        only_if(sees_activities, runs.activities(&run, sees_results)),
        only_if(sees_activities, outcome),
        only_if(sees_results, runs.input(&id, &run.run_id)),
        only_if(sees_results, phase_changes),
        only_if(sees_denials, store.denials_of(&root, &id, MAX_DENIALS)),
    )?;
    let NewestActivities {
        activities,
        has_earlier: has_earlier_rows,
    } = listed;

    let family = Family {
        run: &run,
        root: &root,
        name: &name,
        descendants: &descendants,
        activities: &activities,
        events: &events,
        denials: &denials,
    };
    let error = outcome.as_ref().and_then(|outcome| outcome.error.clone());
    let output = outcome.map(|outcome| outcome.output).unwrap_or_default();
    let results = Results::read(&console, &visitor, &family, start, output);
    let results = only_if(sees_results, results).await?;
    let body = RunPage {
        visitor: &visitor,
        run: &run,
        name: &name,
        status: Badge::of(run.status),
        started: When::of(run.started_at),
        took: took(run.started_at, run.ended_at),
        root: (root != id).then_some(&root),
        workflow,
        temporal_link: temporal_link(&console, &id, &run),
        error,
        timeline: Timeline::new(family.lanes()),
        has_more_runs: descendants.len() == MAX_DESCENDANTS,
        rows: activities.into_iter().map(ActivityRow::new).collect(),
        has_earlier_rows,
        denials,
        results,
    };
    page(&name, &body)
}

/// Reads a part of the page if the visitor may see it, and else leaves that part empty.
async fn only_if<T: Default, E: Into<Refusal>>(
    is_allowed: bool,
    read: impl Future<Output = Result<T, E>>,
) -> Result<T, Refusal> {
    if !is_allowed {
        return Ok(T::default());
    }
    read.await.map_err(Into::into)
}

fn temporal_link(console: &Console, id: &WorkflowId, run: &RunSummary) -> Option<String> {
    let ui = console.settings.temporal_ui.as_ref()?;
    let namespace = console.api.runs.temporal().namespace();
    let run_id = &run.run_id;
    Some(format!(
        "{ui}/namespaces/{namespace}/workflows/{id}/{run_id}/history"
    ))
}
