use airlock_definition::{StoredWorkflow, Workflow};
use airlock_protocol::slot_of;
use airlock_store::{
    Document, Kind, LastRun, Offer, Profile, ScheduleSync, SchedulesPaused, Version, WatchError,
};
use airlock_types::{Permission, StoredWorkflowId, UserId, WorkflowStatus};
use askama::Template;
use axum::extract::{Path, Query, State};
use axum::{Extension, Form};

use super::runs::RunTable;
use super::{PAGE_LENGTH, Pager, Search, Switch, run_path};
use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, Failure, go_to, page};
use crate::parts::{Badge, Diff, Names, When, yaml};

const RUNS_SHOWN: usize = 20;

struct Item {
    id: String,
    workflow: Workflow,
    status: Option<Badge>,
    last_run: When,
    next_run: When,
    /// Why its schedule or its watch starts nothing.
    trouble: Option<String>,
}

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
    acts_as: String,
    document: &'a Document,
    /// The ID and the name of whoever it is offered to.
    offered_to: Option<(UserId, String)>,
    /// Those whom the visitor may offer it to.
    heirs: Vec<Profile>,
    last_error: Option<String>,
    runs: Option<RunTable>,
    /// Each with its author and time.
    versions: Vec<(Version, String, When)>,
}

#[derive(Template)]
#[template(path = "version.html")]
struct OneVersion<'a> {
    document: &'a Document,
    version: &'a Version,
    author: String,
    when: When,
    diff: Option<Diff>,
    text: String,
}

#[derive(serde::Deserialize)]
pub struct Handover {
    user: Option<UserId>,
    version: Option<i64>,
}

impl Item {
    fn new(
        console: &Console,
        document: &Document,
        last: &LastRun,
        sync: ScheduleSync,
        queued: usize,
    ) -> anyhow::Result<Self> {
        let (id, StoredWorkflow { workflow, .. }) = (document.key.id.clone(), document.read()?);
        let trouble = sync.paused_reason.or(sync.error);
        let next_run = console
            .api
            .workflows
            .next_run(&id.as_str().into(), &workflow)
            .filter(|_| workflow.enabled && trouble.is_none());
        let status = WorkflowStatus::while_queued(queued)
            .or(last.last_run_status)
            .map(Badge::of);
        Ok(Self {
            id,
            workflow,
            status,
            last_run: When::of(last.last_run_at),
            next_run: When::of(next_run),
            trouble,
        })
    }

    fn starts(&self) -> String {
        match &self.workflow.schedule {
            Some(schedule) => schedule.to_string(),
            None if self.workflow.watch_scans.is_empty() => "When asked".into(),
            None => "After a sync".into(),
        }
    }
}

pub async fn list(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(search): Query<Search>,
) -> Answer {
    let store = &console.api.store;
    let (mut found, mut last_runs, mut syncs, queues) = tokio::try_join!(
        store.search(
            Kind::Workflow,
            search.name.trim(),
            search.skip(),
            PAGE_LENGTH + 1
        ),
        store.notes::<LastRun>(),
        store.notes::<ScheduleSync>(),
        store.queue_lengths()
    )?;
    let pager = search.pager("/", &mut found);
    let item = |document: &Document| {
        let id = &document.key.id;
        let queued = queues
            .get(&slot_of(&id.as_str().into()))
            .map_or(0, |length| *length as usize);
        Item::new(
            &console,
            document,
            &last_runs.remove(id).unwrap_or_default(),
            syncs.remove(id).unwrap_or_default(),
            queued,
        )
    };
    let items = found.iter().map(item).collect::<Result<_, _>>()?;
    page(
        "Workflows",
        &List {
            visitor: &visitor,
            search: &search.name,
            items,
            pager,
            all_paused: store.note::<SchedulesPaused>("").await?.0,
        },
    )
}

pub async fn show(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
) -> Answer {
    let (api, document) = (&console.api, console.api.workflows.document(&id).await?);
    let (last, names): (LastRun, _) = (
        api.store.note(&id).await?,
        Names::read(&console, &visitor).await?,
    );
    let mut item = Item::new(
        &console,
        &document,
        &last,
        api.store.note(&id).await?,
        api.store.queue(&slot_of(&id)).await?.len(),
    )?;
    let WatchError(watch_error) = api.store.note(&id).await?;
    item.trouble = item
        .trouble
        .or(watch_error.filter(|_| !item.workflow.watch_scans.is_empty()));
    let runs = match visitor.temporal_is_down {
        true => None,
        false => {
            Some(RunTable::new(&console, api.runs.summaries_of(&id, RUNS_SHOWN).await?).await?)
        }
    };
    let stamped = |version: Version| {
        let (author, when) = (names.of(&version.created_by), When::of(version.created_at));
        (version, author, when)
    };
    let Offer(offer) = api.store.note(&id).await?;
    let may_offer = visitor.may(Permission::WorkflowsWrite)
        && visitor.may(Permission::UsersRead)
        && (document.created_by == visitor.user.id || visitor.may(Permission::UsersWrite));
    let mut heirs = if may_offer {
        api.store.profiles().await?
    } else {
        Vec::new()
    };
    heirs.retain(|user| user.archived_at.is_none() && document.created_by != user.user_id);
    let detail = Detail {
        document: &document,
        offered_to: offer.map(|(user, _)| (user.clone(), names.of(&user))),
        heirs,
        visitor: &visitor,
        item: &item,
        acts_as: names.of(&document.actor()),
        last_error: last.last_errors.into_iter().next().map(|last| last.error),
        versions: api
            .store
            .versions(&document.key)
            .await?
            .into_iter()
            .map(stamped)
            .collect(),
        runs,
    };
    page(&document.name, &detail)
}

pub async fn version(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path((id, number)): Path<(StoredWorkflowId, i64)>,
) -> Answer {
    let document = console.api.workflows.document(&id).await?;
    let versions = console.api.store.versions(&document.key).await?;
    let mut from_here = versions
        .iter()
        .skip_while(|version| version.version != number);
    let version = from_here
        .next()
        .ok_or_else(|| Failure::missing("version"))?;
    let text = yaml(&version.body["workflow"]);
    let diff = from_here
        .next()
        .map(|before| Diff::between(&yaml(&before.body["workflow"]), &text));
    let (author, when) = (
        Names::read(&console, &visitor)
            .await?
            .of(&version.created_by),
        When::of(version.created_at),
    );
    page(
        &format!("{}, version {number}", document.name),
        &OneVersion {
            document: &document,
            version,
            author,
            when,
            diff,
            text,
        },
    )
}

pub async fn run(
    State(Console { api, .. }): State<Console>,
    Path(id): Path<StoredWorkflowId>,
) -> Answer {
    api.workflows.document(&id).await?;
    go_to(&run_path(&api.runs.start_manually(&id).await?.workflow_id))
}

pub async fn set_enabled(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
    Form(switch): Form<Switch>,
) -> Answer {
    api.workflows
        .set_enabled(&id, switch.enabled, &visitor.user.id)
        .await?;
    go_to(&format!("/workflows/{id}"))
}

pub async fn set_all_enabled(
    State(Console { api, .. }): State<Console>,
    Form(switch): Form<Switch>,
) -> Answer {
    api.workflows.set_all_paused(!switch.enabled).await?;
    go_to("/")
}

pub async fn offer(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
    Form(asked): Form<Handover>,
) -> Answer {
    api.workflows
        .offer(&id, asked.user.as_ref(), &visitor.user)
        .await?;
    go_to(&format!("/workflows/{id}"))
}

pub async fn accept(
    State(Console { api, .. }): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
    Form(asked): Form<Handover>,
) -> Answer {
    api.workflows
        .accept(&id, asked.version.unwrap_or(0), &visitor.user.id)
        .await?;
    go_to(&format!("/workflows/{id}"))
}

pub async fn delete(
    State(Console { api, .. }): State<Console>,
    Path(id): Path<StoredWorkflowId>,
) -> Answer {
    api.workflows.document(&id).await?;
    api.workflows.delete(&id).await?;
    go_to("/")
}
