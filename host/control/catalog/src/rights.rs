//! What can change while a run is in flight.

use std::sync::Arc;
use std::time::Duration;

use airlock_engine::RightsCheck;
use airlock_protocol::AuditEntry;
use airlock_retry::{Again, Pauses, retry};
use airlock_store::Store;
use airlock_types::{Actor, CallError, Digest, Permission, Refusal};
use async_trait::async_trait;

use crate::Settings;

/// A call that asks in mid-work may have been paid for, so it rides out an outage of the store.
const WHILE_STORE_IS_DOWN: Pauses =
    Pauses::of(Duration::from_secs(1)).within(Duration::from_secs(90));

/// Says whether a user, and a plugin on their behalf, may act right now.
pub struct Rights {
    store: Store,
    settings: Arc<Settings>,
}

impl Rights {
    pub fn new(store: Store, settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self { store, settings })
    }

    /// Whether `user`, and the plugin if there is one, may act now.
    pub async fn check_standing(
        &self,
        user: &Actor,
        permissions: &[Permission],
        plugin: Option<(&str, &Digest)>,
    ) -> Result<(), Refusal> {
        for id in user.users() {
            let (user, standing) = self.store.standing(&id, plugin).await?;
            user.check(None)
                .and_then(|()| {
                    permissions
                        .iter()
                        .try_for_each(|permission| user.check(Some(*permission)))
                })
                .and_then(|()| user.check_role_age(self.settings.role_max_age))
                .map_err(Refusal::Denied)?;
            plugin
                .map_or(Ok(()), |(name, _)| {
                    standing.check(name, &self.settings.enabled)
                })
                .map_err(Refusal::Denied)?;
        }
        Ok(())
    }

    pub async fn check_caller(
        &self,
        entry: &AuditEntry,
        permissions: &[Permission],
    ) -> Result<(), Refusal> {
        self.check_standing(
            &entry.user,
            permissions,
            entry.plugin.as_deref().zip(entry.digest.as_ref()),
        )
        .await
    }
}

#[async_trait]
impl RightsCheck for Rights {
    async fn check(&self, entry: &AuditEntry, permissions: &[Permission]) -> Result<(), CallError> {
        let is_fault = |refusal: &Refusal| match refusal {
            Refusal::Fault(_) => Again::Soon,
            _ => Again::No,
        };
        let checked = retry(
            WHILE_STORE_IS_DOWN,
            || self.check_caller(entry, permissions),
            is_fault,
        )
        .await;
        checked.map_err(|refusal| match refusal {
            Refusal::Fault(_) => CallError::Unavailable(refusal.to_string()),
            _ => CallError::Denied(refusal.to_string()),
        })
    }
}
