//! Hands a workflow to another owner. Its runs act as its owner, so the new one must accept.

use std::sync::Arc;

use airlock_definition::StoredWorkflow;
use airlock_policy::User;
use airlock_store::Offer;
use airlock_types::{Permission, Refusal, StoredWorkflowId, UserId};

use crate::Workflows;
use crate::saving::next_version;

impl Workflows {
    /// Offers the workflow's newest version to the user `to`.
    ///
    /// Offering it to nobody withdraws the offer, which whoever has the offer may do too.
    pub async fn offer(
        &self,
        id: &StoredWorkflowId,
        to: Option<&UserId>,
        by: &User,
    ) -> Result<(), Refusal> {
        let document = self.document(id).await?;
        let has_offer = self.version_offered_to(id, &by.id).await?.is_some();
        let is_declining = to.is_none() && has_offer;
        let is_owner = document.created_by == by.id;
        if !is_owner && !is_declining {
            by.check(Some(Permission::UsersWrite)).map_err(|reason| {
                Refusal::Denied(format!("only its owner offers it, as {reason}"))
            })?;
        }
        if let Some(to) = to {
            self.check_active(to).await?;
        }
        let offer = Offer(to.map(|to| (to.clone(), document.version)));
        Ok(self.store.set_note(id, &offer).await?)
    }

    /// Makes `user` the owner of a workflow that was offered to them.
    ///
    /// The newest version must be the one that was offered and that they have `seen`, so that
    /// nobody slips an edit in under the new owner's rights.
    pub async fn accept(
        self: &Arc<Self>,
        id: &StoredWorkflowId,
        seen: i64,
        user: &UserId,
    ) -> Result<(), Refusal> {
        let document = self.document(id).await?;
        let Some(offered) = self.version_offered_to(id, user).await? else {
            return Err(Refusal::Denied("it has not been offered to you".into()));
        };
        let mut stored: StoredWorkflow = document.read()?;
        stored.workflow.comment = Some(format!("Taken over from {}", document.created_by));
        if seen != offered {
            return Err(edited_since_offer());
        }
        let change = next_version(id, &stored);
        let is_taken_over = self.store.take_over(offered, &change, user).await?;
        if !is_taken_over {
            return Err(edited_since_offer());
        }
        self.store.set_note(id, &Offer(None)).await?;
        self.sync_soon(vec![id.clone()]).await;
        Ok(())
    }

    async fn version_offered_to(
        &self,
        id: &StoredWorkflowId,
        user: &UserId,
    ) -> anyhow::Result<Option<i64>> {
        match self.store.note(id).await? {
            Offer(Some((to, version))) if to == *user => Ok(Some(version)),
            Offer(_) => Ok(None),
        }
    }

    async fn check_active(&self, user: &UserId) -> Result<(), Refusal> {
        match self.store.profile(user).await? {
            Some(profile) if profile.archived_at.is_none() => Ok(()),
            _ => Err(Refusal::Invalid(format!(
                "there is no active user {user:?}"
            ))),
        }
    }
}

fn edited_since_offer() -> Refusal {
    Refusal::Conflict("it has been edited since it was offered; ask for a new offer".into())
}
