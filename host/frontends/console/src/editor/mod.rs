//! The workflow editor. Every button sends the whole form, and gets the whole form back.

mod draft;
mod field;
mod start;
mod view;

use airlock_api::SEES_RESULTS;
use airlock_definition::{StoredWorkflow, Workflow, parse_yaml};
use airlock_protocol::{AuditEntry, BuiltInCall, Verdict};
use airlock_schedules::{Problem, SaveAs, parse_at};
use airlock_store::new_id;
use airlock_types::{Refusal, StoredWorkflowId};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Form};
use serde_json::Value;

use crate::Console;
use crate::access::Visitor;
use crate::page::{Answer, Failure, go_to, page};
use crate::parts::{Diff, Names, shown, yaml};
use draft::{Draft, Texts, Types, text};
use view::{Editor, Notes};

pub use field::Field;

const PREVIEW_ROWS: usize = 10;
/// Of stages, and of activities. It is above what can be saved, so that the usual message explains the limit.
const MAX_PARTS: usize = 250;

struct Editing<'a> {
    console: &'a Console,
    visitor: &'a Visitor,
    id: Option<StoredWorkflowId>,
    types: Types,
    draft: Draft,
    notes: Notes,
}

pub async fn create(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
) -> Answer {
    let draft = Draft {
        texts: [("enabled".into(), "on".into())].into(),
        stages: vec![Vec::new()],
    };
    Editing::new(&console, &visitor, None, draft).await?.show()
}

pub async fn edit(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
) -> Answer {
    let document = console.api.workflows.document(&id).await?;
    let mut editing = Editing::new(&console, &visitor, Some(id), Draft::default()).await?;
    editing.draft = Draft::of(&document.read::<StoredWorkflow>()?.workflow, &editing.types);
    editing
        .draft
        .texts
        .insert("base".into(), document.version.to_string());
    editing.show()
}

pub async fn submit(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    id: Option<Path<StoredWorkflowId>>,
    Form(pairs): Form<Vec<(String, String)>>,
) -> Answer {
    let mut editing = Editing::new(
        &console,
        &visitor,
        id.map(|Path(id)| id),
        Draft::from_form(pairs),
    )
    .await?;
    let button = text(&editing.draft.texts, "do").to_owned();
    let (verb, place) = button.split_once(' ').unwrap_or((&button, ""));
    let mut numbers = place
        .split('.')
        .map(|number| number.parse().unwrap_or(usize::MAX));
    let [stage, index] = [(); 2].map(|()| numbers.next().unwrap_or(usize::MAX));
    match verb {
        "save" => {
            if let Some(id) = editing.save().await? {
                return go_to(&format!("/workflows/{id}"));
            }
        }
        "yaml" | "form" => editing.switch_view(),
        "query" => editing.preview_query(stage, index).await?,
        "refresh" => editing.notes.focus = Some("start".into()),
        _ => editing.notes.focus = editing.draft.rearrange(verb, stage, index, &editing.types),
    }
    editing.show()
}

impl<'a> Editing<'a> {
    async fn new(
        console: &'a Console,
        visitor: &'a Visitor,
        id: Option<StoredWorkflowId>,
        draft: Draft,
    ) -> Result<Self, Failure> {
        if draft
            .stages
            .len()
            .max(draft.stages.iter().flatten().count())
            > MAX_PARTS
        {
            return Err(Refusal::Invalid(format!(
                "the editor takes at most {MAX_PARTS} stages and activities"
            ))
            .into());
        }
        Ok(Self {
            console,
            visitor,
            id,
            types: Types::new(console.api.planner.activity_types().await?),
            draft,
            notes: Notes::default(),
        })
    }

    fn show(self) -> Answer {
        let Self {
            id,
            types,
            draft,
            notes,
            visitor,
            ..
        } = self;
        let status = if notes.errors.is_empty() {
            StatusCode::OK
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        let editor = Editor {
            id: id.as_deref(),
            draft: &draft,
            types: &types,
            notes,
            may_query: visitor.may(SEES_RESULTS),
        };
        Ok((
            status,
            page(
                if id.is_some() {
                    "Edit workflow"
                } else {
                    "New workflow"
                },
                &editor,
            )?,
        )
            .into_response())
    }

    fn is_yaml(&self) -> bool {
        self.draft.texts.contains_key("yaml")
    }

    /// None if a field cannot be read.
    fn read(&mut self) -> Option<Workflow> {
        let read = match self.is_yaml() {
            true => parse_yaml(text(&self.draft.texts, "yaml")),
            false => parse_at(self.draft.read(&self.types, &mut self.notes.errors))
                .map_err(|problem| problem.message),
        };
        read.map_err(|message| self.refuse(message))
            .ok()
            .filter(|_| self.notes.errors.is_empty())
    }

    fn switch_view(&mut self) {
        let Some(workflow) = self.read() else { return };
        let kept = ["base", "comment"]
            .map(|name| (name.to_owned(), text(&self.draft.texts, name).to_owned()));
        self.draft = match self.is_yaml() {
            true => Draft::of(&workflow, &self.types),
            false => Draft {
                texts: [(
                    "yaml".into(),
                    yaml(&self.draft.read(&self.types, &mut Texts::new())),
                )]
                .into(),
                stages: Vec::new(),
            },
        };
        self.draft.texts.extend(kept);
    }

    /// Gives the ID, or None if there is something to show first.
    async fn save(&mut self) -> Result<Option<StoredWorkflowId>, Failure> {
        let read = self.read();
        self.note_missing_parameters(read.as_ref());
        let Some(mut workflow) = read.filter(|_| self.notes.errors.is_empty()) else {
            return Ok(None);
        };
        workflow.comment = Some(text(&self.draft.texts, "comment").trim().to_owned())
            .filter(|comment| !comment.is_empty());
        let base = self
            .id
            .as_ref()
            .map(|_| text(&self.draft.texts, "base").parse().unwrap_or(0));
        let save_as = match self.id.clone().zip(base) {
            Some((id, base)) => SaveAs::VersionAfter { id, base },
            None => SaveAs::New,
        };
        let saved = match workflow.checked() {
            Ok(stored) => {
                self.console
                    .api
                    .workflows
                    .save(save_as, stored, &self.visitor.user.id)
                    .await
            }
            Err(mistake) => Err(Refusal::Invalid(mistake)),
        };
        match (saved, base) {
            (Ok(id), _) => return Ok(Some(id)),
            (Err(Refusal::Conflict(_)), Some(base)) => self
                .note_conflict(base)
                .await
                .unwrap_or_else(|refusal| self.refuse(refusal.to_string())),
            (Err(refusal), _) => self.refuse(refusal.to_string()),
        }
        Ok(None)
    }

    fn note_missing_parameters(&mut self, workflow: Option<&Workflow>) {
        let Some(definition) = workflow
            .filter(|_| !self.is_yaml())
            .map(Workflow::definition)
        else {
            return;
        };
        for place in definition.stages().flatten() {
            let fields = self
                .types
                .get(&place.activity.kind)
                .into_iter()
                .flat_map(|(_, fields)| fields);
            for field in fields.filter(|field| {
                field.is_required && !place.activity.parameters.contains_key(&field.name)
            }) {
                self.notes.errors.insert(
                    format!("{}.{}.p.{}", place.stage - 1, place.index - 1, field.name),
                    "Fill this in.".into(),
                );
            }
        }
    }

    /// The form then names the newest version, so that saving again goes through.
    async fn note_conflict(&mut self, base: i64) -> Result<(), Refusal> {
        let api = &self.console.api;
        let newest = api
            .workflows
            .document(&self.id.clone().unwrap_or_default())
            .await?;
        let opened = api.store.version(&newest.key, base).await?;
        let diff = Diff::between(
            &opened
                .map(|opened| yaml(&opened.body["workflow"]))
                .unwrap_or_default(),
            &yaml(&newest.body["workflow"]),
        );
        self.notes.conflict = Some((
            Names::read(self.console, self.visitor)
                .await?
                .of(&newest.updated_by),
            diff,
        ));
        self.draft
            .texts
            .insert("base".into(), newest.version.to_string());
        Ok(())
    }

    /// Puts a message of the shared checks beside the field that it names.
    fn refuse(&mut self, message: String) {
        let steps = Problem::from(message.clone()).place();
        let (reason, quoted) = (
            message
                .split_once("): ")
                .map_or(&*message, |(_, reason)| reason),
            message.split('`').nth(3),
        );
        let (field, text) = match &Vec::from_iter(steps.iter().map(String::as_str))[..] {
            _ if self.is_yaml() => ("yaml".into(), &*message),
            ["stages", stage, _, index, rest @ ..] => (
                format!(
                    "{stage}.{index}{}",
                    self.field_in(stage, index, rest, reason)
                ),
                reason,
            ),
            ["schedule"] => (
                quoted.unwrap_or("start").into(),
                message.trim_start_matches("`schedule`: "),
            ),
            ["on_failure"] => (
                quoted.unwrap_or("form").into(),
                message.trim_start_matches("`on_failure`: "),
            ),
            [field @ ("name" | "watch_scans" | "trigger_workflows")] => {
                ((*field).into(), &*message)
            }
            _ => ("form".into(), &*message),
        };
        self.notes.errors.insert(field, text.to_owned());
    }

    /// With a dot before it. Empty for the activity as a whole.
    fn field_in(&self, stage: &str, index: &str, steps: &[&str], reason: &str) -> String {
        let activity =
            stage.parse().ok().zip(index.parse().ok()).and_then(
                |(stage, index): (usize, usize)| self.draft.stages.get(stage)?.get(index),
            );
        let named = steps
            .last()
            .and_then(|path| path.split('.').next())
            .map(|name| format!("p.{name}"));
        match named.filter(|key| activity.is_some_and(|activity| activity.contains_key(key))) {
            Some(key) => format!(".{key}"),
            None if reason.starts_with("the output") => ".output".into(),
            None if ["the input", "it needs rows"]
                .iter()
                .any(|start| reason.starts_with(start)) =>
            {
                ".input".into()
            }
            None => String::new(),
        }
    }

    /// Runs one `query` as the visitor, and audits that like any other.
    async fn preview_query(&mut self, stage: usize, index: usize) -> Result<(), Failure> {
        let (api, place) = (&self.console.api, format!("{stage}.{index}"));
        self.visitor
            .user
            .check(Some(SEES_RESULTS))
            .map_err(Refusal::Denied)?;
        let query = api
            .planner
            .built_ins
            .get("query")
            .ok_or_else(|| Failure::missing("activity"))?;
        let workflow = self.draft.read(&self.types, &mut self.notes.errors);
        let mut parameters = workflow["stages"][stage]["activities"][index]["parameters"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        parameters.insert("max_rows".into(), PREVIEW_ROWS.into());
        self.notes.focus = Some(format!("{place}.p.cypher"));
        let rows = async {
            query.check(&parameters)?;
            let (run, cypher) = (
                format!("preview:{}", new_id()),
                parameters
                    .get("cypher")
                    .and_then(Value::as_str)
                    .unwrap_or_default(),
            );
            let entry = AuditEntry::outside_a_run(&run, &self.visitor.user.id, "query", cypher);
            api.store
                .record(&entry, &Verdict::Allowed)
                .await
                .map_err(|fault| format!("{fault:#}"))?;
            let call = BuiltInCall {
                workflow: run,
                parameters,
                input: None,
                result_bytes: 1 << 20,
            };
            query.run(call).await.map_err(|error| error.to_string())
        };
        match rows.await {
            Ok(produced) => self.notes.preview = Some((place, shown(&produced.output))),
            Err(error) => drop(self.notes.errors.insert(format!("{place}.p.cypher"), error)),
        }
        Ok(())
    }
}
