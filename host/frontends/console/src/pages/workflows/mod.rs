//! The list of stored workflows, the page of one, and the page of one of its versions.

mod controls;

use airlock_definition::{StoredWorkflow, Workflow};
use airlock_protocol::slot_of;
use airlock_store::{
    Document, Kind, LastRun, Offer, Profile, ScheduleSync, SchedulesPaused, WatchError,
};
use airlock_types::{Permission, StoredWorkflowId, UserId, WorkflowStatus};
use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query, State};

use super::runs::RunTable;
use super::{PAGE_LENGTH, Pager, Search, VersionRow};
use crate::Console;
use crate::access::Visitor;
use crate::page::{Failure, PageResult, page};
use crate::parts::{Badge, Diff, Names, When, visible_users, yaml};

pub use controls::{accept, delete, offer, run, set_all_enabled, set_enabled};

const RUNS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "workflows.html")]
struct List<'a> {
    visitor: &'a Visitor,
    search: &'a str,
    items: Vec<Item>,
    pager: Pager,
    all_paused: bool,
}

#[derive(Template)]
#[template(path = "workflow.html")]
struct Detail<'a> {
    visitor: &'a Visitor,
    item: &'a Item,
    /// The names of the users whose rights its runs have.
    acts_as: String,
    document: &'a Document,
    offered_to: Option<Heir>,
    /// Those whom the visitor may offer it to.
    heirs: Vec<Profile>,
    last_error: Option<String>,
    /// There is no table while Temporal is down.
    runs: Option<RunTable>,
    versions: Vec<VersionRow>,
}

#[derive(Template)]
#[template(path = "version.html")]
struct VersionPage<'a> {
    document: &'a Document,
    version: VersionRow,
    /// What changed since the version before, if there is one.
    diff: Option<Diff>,
    text: String,
}

/// The user to whom a workflow is offered.
struct Heir {
    id: UserId,
    name: String,
}

/// What both the list and a workflow's own page show of it.
struct Item {
    id: StoredWorkflowId,
    workflow: Workflow,
    status: Option<Badge>,
    last_run: When,
    next_run: When,
    /// Why its schedule or its watch starts nothing.
    trouble: Option<String>,
}

impl Item {
    /// Makes the item of a workflow that has `queued` runs in its slot.
    fn new(
        console: &Console,
        document: &Document,
        last: &LastRun,
        sync: ScheduleSync,
        queued: usize,
    ) -> anyhow::Result<Self> {
        let id = StoredWorkflowId::from(document.key.id.as_str());
        let StoredWorkflow { workflow, .. } = document.read()?;
        let trouble = sync.paused_reason.or(sync.error);
        let next_run = if workflow.enabled && trouble.is_none() {
            console.api.workflows.next_run(&id, &workflow)
        } else {
            None
        };
        let status = WorkflowStatus::while_queued(queued).or(last.last_run_status);
        Ok(Self {
            id,
            workflow,
            status: status.map(Badge::of),
            last_run: When::of(last.last_run_at),
            next_run: When::of(next_run),
            trouble,
        })
    }

    /// Says what starts the workflow.
    fn starts(&self) -> String {
        match &self.workflow.schedule {
            Some(schedule) => schedule.to_string(),
            None if self.workflow.watch_scans.is_empty() => "When asked".into(),
            None => "After a sync".into(),
        }
    }
}

/// Shows one page of the workflows whose names match the search.
pub async fn list(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(search): Query<Search>,
) -> PageResult {
    let store = &console.api.store;
    // One more than a page is read, to learn whether there is a next page.
    let finding = store.search(
        Kind::Workflow,
        search.name.trim(),
        search.skipped(),
        PAGE_LENGTH + 1,
    );
    let (mut found, mut last_runs, mut syncs, queue_lengths) = tokio::try_join!(
        finding,
        store.notes::<LastRun>(),
        store.notes::<ScheduleSync>(),
        store.queue_lengths()
    )?;
    let pager = search.paginate("/", &mut found);
    let mut items = Vec::new();
    for document in &found {
        let id = document.key.id.as_str();
        let last = last_runs.remove(id).unwrap_or_default();
        let sync = syncs.remove(id).unwrap_or_default();
        let queued = queue_lengths
            .get(&slot_of(&id.into()))
            .copied()
            .unwrap_or(0);
        items.push(Item::new(&console, document, &last, sync, queued as usize)?);
    }
    let SchedulesPaused(all_paused) = store.note("").await?;
    let list = List {
        visitor: &visitor,
        search: &search.name,
        items,
        pager,
        all_paused,
    };
    page("Workflows", &list)
}

/// Shows a workflow, with its recent runs and its versions.
pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
) -> PageResult {
    let store = &console.api.store;
    let document = console.api.workflows.document(&id).await?;
    let last: LastRun = store.note(&id).await?;
    let sync: ScheduleSync = store.note(&id).await?;
    let queued = store.queue(&slot_of(&id)).await?.len();
    let mut item = Item::new(&console, &document, &last, sync, queued)?;
    let WatchError(watch_error) = store.note(&id).await?;
    if item.trouble.is_none() && !item.workflow.watch_scans.is_empty() {
        item.trouble = watch_error;
    }

    let runs = if visitor.temporal_is_down {
        None
    } else {
        let recent = console.api.runs.summaries_of(&id, RUNS_SHOWN).await?;
        Some(RunTable::new(&console, &recent).await?)
    };
    let users = visible_users(&console, &visitor).await?;
    let names = Names::new(&users);
    let Offer(offer) = store.note(&id).await?;
    let offered_to = offer.map(|(id, _version)| Heir {
        name: names.of(&id),
        id,
    });
    let versions = store.versions(&document.key).await?;
    let detail = Detail {
        visitor: &visitor,
        item: &item,
        acts_as: names.of(&document.actor()),
        document: &document,
        offered_to,
        heirs: possible_heirs(users, &document, &visitor),
        last_error: last.last_errors.first().map(|newest| newest.error.clone()),
        runs,
        versions: versions
            .iter()
            .map(|version| VersionRow::new(version, &names))
            .collect(),
    };
    page(&document.name, &detail)
}

/// Keeps the users whom the visitor may offer a workflow to: none, unless it is theirs to give.
fn possible_heirs(mut users: Vec<Profile>, document: &Document, visitor: &Visitor) -> Vec<Profile> {
    let owner = &document.created_by;
    let is_theirs_to_give = *owner == visitor.user.id || visitor.may(Permission::UsersWrite);
    if !is_theirs_to_give || !visitor.may(Permission::WorkflowsWrite) {
        return Vec::new();
    }
    users.retain(|user| user.archived_at.is_none() && *owner != user.user_id);
    users
}

/// Shows one version of a workflow, and how it differs from the one before.
pub async fn version(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((id, number)): Path<(StoredWorkflowId, i64)>,
) -> PageResult {
    let document = console.api.workflows.document(&id).await?;
    let newest_first = console.api.store.versions(&document.key).await?;
    let Some(position) = newest_first
        .iter()
        .position(|found| found.version == number)
    else {
        return Err(Failure::missing("version"));
    };
    let version = &newest_first[position];
    let text = yaml(&version.body["workflow"]);
    let before = newest_first.get(position + 1);
    let names = Names::read(&console, &visitor).await?;
    let body = VersionPage {
        document: &document,
        version: VersionRow::new(version, &names),
        diff: before.map(|before| Diff::between(&yaml(&before.body["workflow"]), &text)),
        text,
    };
    page(&format!("{}, version {number}", document.name), &body)
}
