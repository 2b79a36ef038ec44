//! Stopping all schedules, and handing a workflow to another owner.

use std::sync::Arc;

use airlock_definition::StoredWorkflow;
use airlock_policy::User;
use airlock_store::{Offer, SchedulesPaused};
use airlock_types::{Permission, Refusal, StoredWorkflowId, UserId};
use anyhow::Result;

use crate::Workflows;
use crate::saving::change;

impl Workflows {
    /// It holds at once, as each run asks before it begins. Temporal's schedules follow within seconds.
    pub async fn pause_all(&self, paused: bool) -> Result<()> {
        self.store.set_note("", &SchedulesPaused(paused)).await
    }

    /// Offering to nobody withdraws the offer, which whoever has it may do too.
    pub async fn offer(
        &self,
        id: &StoredWorkflowId,
        to: Option<&UserId>,
        by: &User,
    ) -> Result<(), Refusal> {
        let (document, Offer(open)) = (self.document(id).await?, self.store.note(id).await?);
        let declines = to.is_none() && open.is_some_and(|(user, _)| user == by.id);
        if document.created_by != by.id && !declines {
            by.check(Some(Permission::UsersWrite)).map_err(|reason| {
                Refusal::Denied(format!("only its owner offers it, as {reason}"))
            })?;
        }
        if let Some(to) = to
            && self
                .store
                .profile(to)
                .await?
                .is_none_or(|profile| profile.archived_at.is_some())
        {
            return Err(Refusal::Invalid(format!("there is no active user {to:?}")));
        }
        Ok(self
            .store
            .set_note(id, &Offer(to.map(|to| (to.to_owned(), document.version))))
            .await?)
    }

    /// Only for the version that was offered and `seen`, so that nobody slips an edit in under the new owner's rights.
    pub async fn accept(
        self: &Arc<Self>,
        id: &StoredWorkflowId,
        seen: i64,
        user: &UserId,
    ) -> Result<(), Refusal> {
        let (document, Offer(open)) = (self.document(id).await?, self.store.note(id).await?);
        let Some((_, offered)) = open.filter(|(to, _)| to == user) else {
            return Err(Refusal::Denied("it has not been offered to you".into()));
        };
        let mut stored: StoredWorkflow = document.read()?;
        stored.workflow.comment = Some(format!("Taken over from {}", document.created_by));
        if seen != offered
            || !self
                .store
                .take_over(offered, &change(id, false, &stored), user)
                .await?
        {
            return Err(Refusal::Conflict(
                "it has been edited since it was offered; ask for a new offer".into(),
            ));
        }
        self.store.set_note(id, &Offer(None)).await?;
        self.sync_soon(vec![id.to_string()]).await;
        Ok(())
    }
}
