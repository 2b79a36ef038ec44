use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use airlock_definition::StoredWorkflow;
use airlock_store::{Change, Document, Kind, new_id};
use airlock_types::{Refusal, StoredWorkflowId, UserId};
use anyhow::Result;
use serde_json::json;

use crate::Workflows;

/// A save waits this long for its schedule, and is then answered as `pending`.
const SYNC_PATIENCE: Duration = Duration::from_secs(3);

impl Workflows {
    /// Adds a version to the workflow `id`, or makes a new workflow. Gives its ID. With a `base`, it is a
    /// conflict if that is no longer the newest version.
    pub async fn save(
        self: &Arc<Self>,
        id: Option<StoredWorkflowId>,
        base: Option<i64>,
        mut stored: StoredWorkflow,
        user: &UserId,
    ) -> Result<StoredWorkflowId, Refusal> {
        if let Some(unavailable) = self.planner.check_workflow(&stored.workflow).await? {
            return Err(Refusal::Invalid(unavailable));
        }
        let (is_new, id) = (id.is_none(), id.map_or_else(new_id, |id| id.to_string()));
        if !stored.workflow.trigger_workflows.is_empty() {
            let mut all = self.all().await?;
            // As in Seizu, an ID that names nothing is dropped. A name may be of one that is yet to be saved.
            let exists = |target: &String| {
                all.iter()
                    .any(|(id, other)| [id, &other.workflow.name].contains(&target))
            };
            let is_id = |target: &String| target.bytes().all(|byte| byte.is_ascii_digit());
            stored
                .workflow
                .trigger_workflows
                .retain(|target| exists(target) || !is_id(target));
            all.insert(id.clone(), stored.clone());
            check_triggers(&id, &all).map_err(Refusal::Invalid)?;
        }
        let change = change(&id, is_new, &stored);
        match base {
            Some(base) if !self.store.save_after(base, &change, user).await? => {
                return Err(outdated());
            }
            None if !self.store.save(&[change], user).await? => return Err(missing(&id)),
            _ => self.sync_soon(vec![id.clone()]).await,
        }
        Ok(id.into())
    }

    /// Adds a version that differs in nothing else, even while one of its types is missing.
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
        stored.workflow.comment = Some(if enabled { "Resumed" } else { "Paused" }.into());
        if !self
            .store
            .save_switch(&document, &change(id, false, &stored), user)
            .await?
        {
            return Err(outdated());
        }
        self.sync_soon(vec![id.to_string()]).await;
        Ok(())
    }

    pub async fn document(&self, id: &StoredWorkflowId) -> Result<Document, Refusal> {
        self.store
            .document(&Kind::Workflow.key(id))
            .await?
            .ok_or_else(|| missing(id))
    }

    pub(crate) async fn sync_soon(self: &Arc<Self>, ids: Vec<String>) {
        let workflows = self.clone();
        let syncing = tokio::spawn(async move {
            for id in ids {
                workflows.reconcile(&id).await.unwrap_or_else(|error| {
                    tracing::warn!(id, "the schedule waits for the next round: {error:#}")
                });
            }
        });
        tokio::time::timeout(SYNC_PATIENCE, syncing).await.ok();
    }

    /// The schedule goes first. If that fails, the workflow stays.
    pub async fn delete(&self, id: &StoredWorkflowId) -> Result<()> {
        let _scheduling = self.scheduling.lock().await;
        self.remove_schedule(id).await?;
        self.store.delete(&Kind::Workflow.key(id)).await
    }

    pub(crate) async fn all(&self) -> Result<HashMap<String, StoredWorkflow>> {
        self.store
            .documents(Kind::Workflow, "")
            .await?
            .iter()
            .map(|document| Ok((document.key.id.clone(), document.read()?)))
            .collect()
    }
}

fn outdated() -> Refusal {
    Refusal::Conflict("someone has saved a newer version meanwhile".into())
}

fn missing(id: &str) -> Refusal {
    Refusal::NotFound(format!("there is no workflow {id:?}"))
}

pub(crate) fn change(id: &str, is_new: bool, stored: &StoredWorkflow) -> Change {
    let (name, comment) = (
        stored.workflow.name.clone(),
        stored.workflow.comment.clone(),
    );
    Change {
        key: Kind::Workflow.key(id),
        is_new,
        name,
        body: json!(stored),
        state: None,
        comment,
    }
}

/// Refuses a name that fits several workflows, and any way from `start` back to itself.
pub(crate) fn check_triggers(
    start: &str,
    all: &HashMap<String, StoredWorkflow>,
) -> Result<(), String> {
    let (mut seen, mut pending) = (
        HashSet::new(),
        vec![(start, all[start].workflow.name.clone())],
    );
    while let Some((id, way)) = pending.pop() {
        for target in &all[id].workflow.trigger_workflows {
            let named = || {
                all.iter()
                    .filter(|(_, stored)| stored.workflow.name == *target)
                    .collect()
            };
            let found: Vec<_> = all
                .get_key_value(target)
                .map_or_else(named, |found| vec![found]);
            if found.len() > 1 && id == start {
                return Err(format!(
                    "`trigger_workflows`: {} workflows are named {target:?}; give the ID",
                    found.len()
                ));
            }
            for (next, stored) in found {
                let way = format!("{way} -> {}", stored.workflow.name);
                if next == start {
                    return Err(format!("`trigger_workflows` makes a cycle: {way}"));
                }
                if seen.insert(next) {
                    pending.push((next, way));
                }
            }
        }
    }
    Ok(())
}
