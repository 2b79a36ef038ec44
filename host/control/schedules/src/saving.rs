//! Saves, pauses and deletes stored workflows.

use std::collections::HashMap;
use std::sync::Arc;

use airlock_definition::StoredWorkflow;
use airlock_store::{Change, Document, Kind, SchedulesPaused, new_id};
use airlock_types::{Refusal, StoredWorkflowId, UserId};
use anyhow::Result;
use serde_json::json;

use crate::Workflows;
use crate::triggers::{check_triggers, drop_unknown_ids};

/// Every stored workflow, by its ID.
pub(crate) type WorkflowsById = HashMap<StoredWorkflowId, StoredWorkflow>;

/// Says what a saved workflow becomes.
#[derive(Debug, Clone)]
pub enum SaveAs {
    /// A new workflow.
    New,
    /// The next version of this workflow, whichever is the newest.
    NextVersion { id: StoredWorkflowId },
    /// The version after `base`. It is a conflict if `base` is no longer the newest.
    VersionAfter { id: StoredWorkflowId, base: i64 },
}

impl Workflows {
    /// Checks a workflow and stores it. Gives its ID.
    pub async fn save(
        self: &Arc<Self>,
        save_as: SaveAs,
        mut stored: StoredWorkflow,
        user: &UserId,
    ) -> Result<StoredWorkflowId, Refusal> {
        if let Some(unavailable) = self.planner.check_workflow(&stored.workflow).await? {
            return Err(Refusal::Invalid(unavailable));
        }
        let id = match &save_as {
            SaveAs::New => new_id().into(),
            SaveAs::NextVersion { id } | SaveAs::VersionAfter { id, .. } => id.clone(),
        };
        if !stored.workflow.trigger_workflows.is_empty() {
            let mut all = self.all().await?;
            drop_unknown_ids(&mut stored.workflow.trigger_workflows, &all);
            all.insert(id.clone(), stored.clone());
            check_triggers(&id, &all).map_err(Refusal::Invalid)?;
        }

        let change = Change {
            is_new: matches!(save_as, SaveAs::New),
            ..next_version(&id, &stored)
        };
        if let SaveAs::VersionAfter { base, .. } = save_as {
            let is_saved = self.store.save_after(base, &change, user).await?;
            if !is_saved {
                return Err(outdated());
            }
        } else {
            let is_saved = self.store.save(&[change], user).await?;
            if !is_saved {
                return Err(missing(&id));
            }
        }
        self.sync_soon(vec![id.clone()]).await;
        Ok(id)
    }

    /// Pauses or resumes a workflow, by adding a version that differs in nothing else.
    ///
    /// It works even while one of the workflow's activity types is missing.
    pub async fn set_enabled(
        self: &Arc<Self>,
        id: &StoredWorkflowId,
        enabled: bool,
        user: &UserId,
    ) -> Result<(), Refusal> {
        let document = self.document(id).await?;
        let mut stored: StoredWorkflow = document.read()?;
        if stored.workflow.enabled == enabled {
            return Ok(());
        }
        stored.set_enabled(enabled);
        let comment = if enabled { "Resumed" } else { "Paused" };
        stored.workflow.comment = Some(comment.into());
        let change = next_version(id, &stored);
        let is_saved = self.store.save_switch(&document, &change, user).await?;
        if !is_saved {
            return Err(outdated());
        }
        self.sync_soon(vec![id.clone()]).await;
        Ok(())
    }

    /// Stops every schedule, watch and trigger from starting a run, or lets them again.
    ///
    /// It holds at once, as each run asks before it begins. Temporal's Schedules follow within
    /// seconds.
    pub async fn set_all_paused(&self, paused: bool) -> Result<()> {
        self.store.set_note("", &SchedulesPaused(paused)).await
    }

    /// Deletes a workflow and its schedule. If the schedule cannot be deleted, the workflow stays.
    pub async fn delete(&self, id: &StoredWorkflowId) -> Result<()> {
        let _scheduling = self.scheduling.lock().await;
        self.schedules.delete(id).await?;
        self.store.delete(&Kind::Workflow.key(id)).await
    }

    /// Reads the newest version of a workflow, which must exist.
    pub async fn document(&self, id: &StoredWorkflowId) -> Result<Document, Refusal> {
        let found = self.store.document(&Kind::Workflow.key(id)).await?;
        found.ok_or_else(|| missing(id))
    }

    /// Reads the newest version of every workflow.
    pub(crate) async fn all(&self) -> Result<WorkflowsById> {
        let mut all = HashMap::new();
        for document in self.store.documents(Kind::Workflow, "").await? {
            let stored = document.read()?;
            all.insert(id_of(&document), stored);
        }
        Ok(all)
    }
}

/// Gives the ID of a document that is a workflow.
pub(crate) fn id_of(document: &Document) -> StoredWorkflowId {
    document.key.id.as_str().into()
}

/// Makes the change that stores `stored` as the next version of the workflow `id`.
pub(crate) fn next_version(id: &StoredWorkflowId, stored: &StoredWorkflow) -> Change {
    Change {
        key: Kind::Workflow.key(id),
        is_new: false,
        name: stored.workflow.name.clone(),
        body: json!(stored),
        state: None,
        comment: stored.workflow.comment.clone(),
    }
}

fn outdated() -> Refusal {
    Refusal::Conflict("someone has saved a newer version meanwhile".into())
}

fn missing(id: &StoredWorkflowId) -> Refusal {
    Refusal::NotFound(format!("there is no workflow {id:?}"))
}
