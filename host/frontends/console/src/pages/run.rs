//! One run, with all that ran below it. Each part is shown to those whom the API gives it to.

use std::collections::HashSet;
use std::time::Duration;

use airlock_policy::{Manifest, Phase};
use airlock_protocol::Start;
use airlock_runs::{Activity, RunSummary, workflow_of};
use airlock_store::{AuditRecord, ChatSession, Event, EventKind};
use airlock_types::{Digest, Permission, Refusal, RunStatus, WorkflowId};
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use serde_json::{Value, json};

use super::run_lanes::{Family, label};
use super::runs::name_of;
use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, page};
use crate::parts::{Badge, Diff, Names, Timeline, When, shown, took};

const MAX_DESCENDANTS: usize = 300;
const MAX_PHASE_CHANGES: u32 = 3000;
const MAX_LOG_LINES: u32 = 200;
const MAX_DENIALS: u32 = 100;
const MAX_PATCHES: u32 = 20;
const MAX_PATCH_BYTES: i32 = 100_000;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visitor: &'a Visitor,
    run: &'a RunSummary,
    name: &'a str,
    status: Badge,
    started: When,
    took: String,
    root: Option<&'a WorkflowId>,
    workflow: Option<&'a str>,
    temporal_link: Option<String>,
    error: Option<String>,
    timeline: Timeline,
    has_more_runs: bool,
    steps: Vec<Step>,
    has_earlier_steps: bool,
    denials: Vec<AuditRecord>,
    results: Results,
}

#[derive(Template)]
#[template(path = "run_unknown.html")]
struct Unknown<'a> {
    id: &'a str,
}

struct Step {
    label: String,
    status: Badge,
    took: String,
    activity: Activity,
}

/// What a run read or made. Empty for those who could not run it themselves.
#[derive(Default)]
struct Results {
    acts_as: Option<String>,
    input: Option<String>,
    output: Option<String>,
    spend: f64,
    /// Each plugin, with the phases that it has entered.
    plugins: Vec<(Manifest, Digest, HashSet<String>)>,
    patches: Vec<Diff>,
    chats: Vec<(ChatSession, Badge)>,
    /// Time, level, source and text.
    log: Vec<[String; 4]>,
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

    fn denials_in(&self, manifest: &Manifest, phase: &Phase) -> usize {
        let is_in = |denial: &&AuditRecord| {
            denial.entry.plugin.as_deref() == Some(manifest.name.as_str())
                && denial.entry.phase.as_ref() == Some(&phase.name)
        };
        self.denials.iter().filter(is_in).count()
    }
}

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<WorkflowId>,
) -> Answer {
    if visitor.temporal_is_down {
        return page("Run", &Unknown { id: &id });
    }
    let (runs, store, sees_results) = (
        &console.api.runs,
        &console.api.store,
        visitor.sees_results(),
    );
    let (run, root) = runs.summary(&id).await?;
    let (name, workflow) = (name_of(&console, &run).await?, workflow_of(&id));
    let sees_steps = sees_results || workflow.is_some();
    let (descendants, (activities, has_earlier_steps), ended, start, events, denials) = tokio::try_join!(
        runs.descendants(&id, MAX_DESCENDANTS),
        only_if(sees_steps, runs.activities(&run, sees_results)),
        only_if(sees_steps, async {
            runs.show(&id, Duration::ZERO).await.map(Some)
        }),
        only_if(sees_results, runs.input(&id, &run.run_id)),
        only_if(
            sees_results,
            store.newest_events(&root, &id, true, MAX_PHASE_CHANGES)
        ),
        only_if(
            visitor.may(Permission::AuditRead),
            store.denials_of(&root, &id, MAX_DENIALS)
        ),
    )?;
    let family = Family {
        run: &run,
        name: &name,
        descendants: &descendants,
        activities: &activities,
        events: &events,
        denials: &denials,
    };
    let (output, error) = ended
        .map(|ended| (ended.output, ended.error))
        .unwrap_or_default();
    let results = only_if(
        sees_results,
        results(&console, &visitor, &family, &root, start, output),
    )
    .await?;
    let namespace = runs.temporal().namespace();
    let body = RunPage {
        visitor: &visitor,
        run: &run,
        name: &name,
        status: Badge::of(run.status),
        started: When::of(run.started_at),
        took: took(run.started_at, run.ended_at),
        root: (root != id).then_some(&root),
        workflow,
        temporal_link: (console.settings.temporal_ui.as_ref()).map(|ui| {
            format!(
                "{ui}/namespaces/{namespace}/workflows/{id}/{}/history",
                run.run_id
            )
        }),
        error,
        timeline: Timeline::new(family.lanes()),
        has_more_runs: descendants.len() == MAX_DESCENDANTS,
        steps: activities.into_iter().map(step).collect(),
        has_earlier_steps,
        denials,
        results,
    };
    page(&name, &body)
}

async fn only_if<T: Default, E: Into<Refusal>>(
    is_allowed: bool,
    read: impl Future<Output = Result<T, E>>,
) -> Result<T, Refusal> {
    if is_allowed {
        read.await.map_err(Into::into)
    } else {
        Ok(T::default())
    }
}

fn step(activity: Activity) -> Step {
    let label = if activity.activity_id.contains(':') {
        label(&activity.activity_id)
    } else {
        activity.activity_type.clone()
    };
    Step {
        label,
        status: Badge::of(activity.status),
        took: took(activity.scheduled_at, activity.closed_at),
        activity,
    }
}

async fn results(
    console: &Console,
    visitor: &Visitor,
    family: &Family<'_>,
    root: &WorkflowId,
    start: Option<Start>,
    output: Value,
) -> anyhow::Result<Results> {
    let (store, id) = (&console.api.store, &family.run.workflow_id);
    let (spend, mut chats, log, patches) = tokio::try_join!(
        store.spend_of(root),
        store.chats_of(root),
        store.newest_events(root, id, false, MAX_LOG_LINES),
        store.patches_of(
            root,
            MAX_PATCH_BYTES,
            if root == id { MAX_PATCHES } else { 0 }
        )
    )?;
    chats.retain(|chat| chat.workflow_id.is_within(id));
    let is_ours = |run_id: &str| {
        root == id
            || family
                .descendants
                .iter()
                .chain([family.run])
                .any(|run| run.run_id.as_str() == run_id)
    };
    let agents = spend
        .iter()
        .filter(|(run_id, _)| is_ours(run_id))
        .map(|(_, dollars)| *dollars);
    let spend = agents
        .chain(
            chats
                .iter()
                .filter_map(|chat| chat.ending.budget["cost_usd"].as_f64()),
        )
        .sum();
    chats.retain(|chat| super::chats::is_readable(chat, visitor));
    let (user, input, digest) = match start {
        Some(Start::Plugin(start)) => (
            Some(start.scope.user),
            json!({ "parameters": start.parameters, "rows": start.rows }),
            Some(start.scope.digest),
        ),
        Some(Start::Definition(start)) => (Some(start.user), json!(start.definition), None),
        _ => (None, Value::Null, None),
    };
    let names = Names::read(console, visitor).await?;
    let if_any = |value: Value| (!value.is_null()).then(|| shown(&value));
    let stamped = |chat: ChatSession| {
        let status = Badge::of(&chat.ending.run_status);
        (chat, status)
    };
    Ok(Results {
        acts_as: user.map(|user| names.of(&user)),
        input: if_any(input),
        output: if_any(output),
        spend,
        plugins: plugins(console, family, digest).await?,
        patches: patches
            .iter()
            .map(|patch| Diff::of_patch(&String::from_utf8_lossy(patch)))
            .collect(),
        chats: chats.into_iter().map(stamped).collect(),
        log: log
            .into_iter()
            .filter_map(|event| log_line(event, id))
            .collect(),
    })
}

async fn plugins(
    console: &Console,
    family: &Family<'_>,
    own: Option<Digest>,
) -> anyhow::Result<Vec<(Manifest, Digest, HashSet<String>)>> {
    let mut plugins: Vec<(Manifest, Digest, HashSet<String>)> = Vec::new();
    for digest in own.iter().chain(
        family
            .activities
            .iter()
            .filter_map(|activity| activity.digest.as_ref()),
    ) {
        if plugins.iter().any(|(_, known, _)| known == digest) {
            continue;
        }
        let manifest = console
            .api
            .components
            .contract(digest)
            .await?
            .manifest
            .clone();
        let runs = family
            .descendants
            .iter()
            .chain([family.run])
            .filter(|run| run.kind == manifest.name);
        let runs = HashSet::<_>::from_iter(runs.map(|run| &run.workflow_id));
        let entered = family
            .events
            .iter()
            .filter(|event| runs.contains(&event.workflow_id))
            .filter_map(|event| match &event.kind {
                EventKind::Phase { name } => Some(name.clone()),
                _ => None,
            });
        let entered = entered
            .chain((manifest.phases.len() == 1).then(|| manifest.first_phase().to_owned()))
            .collect();
        plugins.push((manifest, digest.clone(), entered));
    }
    Ok(plugins)
}

fn log_line(event: Event, shown_run: &str) -> Option<[String; 4]> {
    let (level, text) = match event.kind {
        EventKind::Log { level, message } => (level.to_string(), message),
        EventKind::Progress {
            done,
            total,
            message,
        } => (
            "progress".into(),
            format!(
                "{done}{} {message}",
                total.map(|total| format!("/{total}")).unwrap_or_default()
            ),
        ),
        EventKind::Phase { .. } | EventKind::Activity { .. } => return None,
    };
    Some([
        event.at.format("%T").to_string(),
        level,
        label(event.workflow_id.strip_prefix(shown_run)?),
        text,
    ])
}
