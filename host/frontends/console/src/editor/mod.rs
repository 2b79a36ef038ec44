//! The workflow editor. Every button sends the whole form, and gets the whole form back.

mod button;
mod draft;
mod field;
mod input;
mod mistake;
mod preview;
mod start;
mod texts;
mod types;
mod view;

use airlock_api::SEES_RESULTS;
use airlock_definition::{StoredWorkflow, Workflow, parse_yaml};
use airlock_schedules::{SaveAs, parse_at};
use airlock_types::{Refusal, StoredWorkflowId};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Form};

use crate::Console;
use crate::access::Visitor;
use crate::page::{Failure, PageResult, go_to, page};
use crate::parts::{Diff, Names, value_html, yaml};
use button::Button;
use draft::{Draft, Place};
use mistake::Mistake;
use texts::Texts;
use types::Types;
use view::{Conflict, Editor, Notes, Preview};

pub use field::Field;

/// The most stages, and the most activities, in a form.
///
/// It is above what can be saved, so that the usual message explains that limit.
const MAX_PARTS: usize = 250;

/// Opens the editor on a new workflow.
pub async fn create(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
) -> PageResult {
    let editing = Editing::new(&console, &visitor, None, Draft::blank()).await?;
    editing.show()
}

/// Opens the editor on the newest version of a stored workflow.
pub async fn edit(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<StoredWorkflowId>,
) -> PageResult {
    let document = console.api.workflows.document(&id).await?;
    let mut editing = Editing::new(&console, &visitor, Some(id), Draft::default()).await?;
    let stored: StoredWorkflow = document.read()?;
    editing.draft = Draft::of(&stored.workflow, &editing.types);
    editing.set_base(document.version);
    editing.show()
}

/// Carries out the button that was pressed, and shows the form again unless it was saved.
pub async fn submit(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    id: Option<Path<StoredWorkflowId>>,
    Form(pairs): Form<Vec<(String, String)>>,
) -> PageResult {
    let id = id.map(|Path(id)| id);
    let draft = Draft::from_form(pairs);
    check_size(&draft)?;
    let button = Button::parse(draft.texts.text("do"));
    let mut editing = Editing::new(&console, &visitor, id, draft).await?;
    match button {
        Some(Button::Save) => return editing.save().await,
        Some(Button::SwitchView) => editing.switch_view(),
        Some(Button::Preview(place)) => editing.preview_query(place).await?,
        Some(Button::Refresh) => editing.notes.focus = Some("start".into()),
        Some(Button::Rearrange(change)) => {
            editing.notes.focus = change.apply(&mut editing.draft, &editing.types);
        }
        None => {}
    }
    editing.show()
}

fn check_size(draft: &Draft) -> Result<(), Refusal> {
    let activities = draft.stages.iter().flatten().count();
    if draft.stages.len() > MAX_PARTS || activities > MAX_PARTS {
        let reason = format!("the editor takes at most {MAX_PARTS} stages and activities");
        return Err(Refusal::Invalid(reason));
    }
    Ok(())
}

/// One request to the editor.
struct Editing<'a> {
    console: &'a Console,
    visitor: &'a Visitor,
    /// The stored workflow that is edited, unless it is a new one.
    id: Option<StoredWorkflowId>,
    types: Types,
    draft: Draft,
    notes: Notes,
}

impl<'a> Editing<'a> {
    async fn new(
        console: &'a Console,
        visitor: &'a Visitor,
        id: Option<StoredWorkflowId>,
        draft: Draft,
    ) -> Result<Self, Failure> {
        Ok(Self {
            console,
            visitor,
            id,
            types: Types::new(console.api.planner.activity_types().await?),
            draft,
            notes: Notes::default(),
        })
    }

    fn show(self) -> PageResult {
        let status = if self.notes.errors.is_empty() {
            StatusCode::OK
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        let title = if self.id.is_some() {
            "Edit workflow"
        } else {
            "New workflow"
        };
        let editor = Editor {
            id: self.id.as_deref(),
            draft: &self.draft,
            types: &self.types,
            notes: self.notes,
            may_query: self.visitor.may(SEES_RESULTS),
        };
        Ok((status, page(title, &editor)?).into_response())
    }

    /// Gives the version that the form was opened on.
    fn base(&self) -> i64 {
        self.draft.texts.text("base").parse().unwrap_or(0)
    }

    fn set_base(&mut self, version: i64) {
        self.draft.texts.set("base", version.to_string());
    }

    /// Reads the draft as a workflow, if its shape allows. Every mistake goes into the notes.
    fn parse(&mut self) -> Option<Workflow> {
        let parsed = if self.draft.is_yaml() {
            parse_yaml(self.draft.texts.text("yaml"))
        } else {
            let json = self.draft.read(&self.types, &mut self.notes.errors);
            parse_at(json).map_err(|problem| problem.message)
        };
        match parsed {
            Ok(workflow) if self.notes.errors.is_empty() => Some(workflow),
            Ok(_) => None,
            Err(message) => {
                self.note_mistake(&message);
                None
            }
        }
    }

    /// Turns the form into YAML, or the YAML into a form. A draft with a mistake stays as it is.
    fn switch_view(&mut self) {
        let Some(workflow) = self.parse() else { return };
        let mut switched = if self.draft.is_yaml() {
            Draft::of(&workflow, &self.types)
        } else {
            let json = self.draft.read(&self.types, &mut Texts::default());
            Draft::of_yaml(yaml(&json))
        };
        for kept in ["base", "comment"] {
            switched.texts.set(kept, self.draft.texts.text(kept));
        }
        self.draft = switched;
    }

    /// Saves the draft and goes to the workflow's page, or shows the form with what is in the way.
    async fn save(mut self) -> PageResult {
        let Some(workflow) = self.parse() else {
            return self.show();
        };
        if !self.draft.is_yaml() {
            self.note_missing_parameters(&workflow);
        }
        if !self.notes.errors.is_empty() {
            return self.show();
        }
        match self.store(workflow).await {
            Ok(id) => return go_to(&format!("/workflows/{id}")),
            Err(Refusal::Conflict(_)) if self.id.is_some() => {
                if let Err(refusal) = self.note_conflict().await {
                    self.note_mistake(&refusal.to_string());
                }
            }
            Err(refusal) => self.note_mistake(&refusal.to_string()),
        }
        self.show()
    }

    async fn store(&self, mut workflow: Workflow) -> Result<StoredWorkflowId, Refusal> {
        let comment = self.draft.texts.text("comment").trim();
        workflow.comment = (!comment.is_empty()).then(|| comment.to_owned());
        let stored = workflow.checked().map_err(Refusal::Invalid)?;
        let save_as = match self.id.clone() {
            Some(id) => SaveAs::VersionAfter {
                id,
                base: self.base(),
            },
            None => SaveAs::New,
        };
        let workflows = &self.console.api.workflows;
        workflows.save(save_as, stored, &self.visitor.user.id).await
    }

    fn note_missing_parameters(&mut self, workflow: &Workflow) {
        let definition = workflow.definition();
        for placed in definition.stages().flatten() {
            let Some(form) = self.types.get(&placed.activity.kind) else {
                continue;
            };
            // A definition counts from 1.
            let place = Place {
                stage: placed.stage - 1,
                index: placed.index - 1,
            };
            for field in &form.fields {
                if field.is_required && !placed.activity.parameters.contains_key(&field.name) {
                    self.notes
                        .errors
                        .set(place.field(&field.key()), "Fill this in.");
                }
            }
        }
    }

    /// Notes who has saved meanwhile, and what they changed.
    ///
    /// The form then names the newest version, so that saving again goes through.
    async fn note_conflict(&mut self) -> Result<(), Refusal> {
        let api = &self.console.api;
        let id = self.id.clone().unwrap_or_default();
        let newest = api.workflows.document(&id).await?;
        let opened = api.store.version(&newest.key, self.base()).await?;
        let opened_text = opened
            .map(|opened| yaml(&opened.body["workflow"]))
            .unwrap_or_default();
        let names = Names::read(self.console, self.visitor).await?;
        self.notes.conflict = Some(Conflict {
            author: names.of(&newest.updated_by),
            diff: Diff::between(&opened_text, &yaml(&newest.body["workflow"])),
        });
        self.set_base(newest.version);
        Ok(())
    }

    /// Puts a message of the shared checks beside the field that it names.
    fn note_mistake(&mut self, message: &str) {
        let mistake = Mistake::locate(message, &self.draft);
        self.notes.errors.set(mistake.field, mistake.text);
    }

    /// Runs the `query` at `place` as the visitor, and notes its first rows or its error.
    async fn preview_query(&mut self, place: Place) -> Result<(), Failure> {
        self.visitor.require(SEES_RESULTS)?;
        let api = &self.console.api;
        let query = api
            .planner
            .built_ins
            .get("query")
            .ok_or_else(|| Failure::missing("activity"))?;
        let workflow = self.draft.read(&self.types, &mut self.notes.errors);
        let activity = &workflow["stages"][place.stage]["activities"][place.index];
        let parameters = activity["parameters"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let cypher_field = place.field("p.cypher");
        self.notes.focus = Some(cypher_field.clone());
        let user = &self.visitor.user.id;
        match preview::first_rows(query, parameters, user, &api.store).await {
            Ok(rows) => {
                let html = value_html(&rows);
                self.notes.preview = Some(Preview { place, html });
            }
            Err(error) => self.notes.errors.set(cypher_field, error),
        }
        Ok(())
    }
}
