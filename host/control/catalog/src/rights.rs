//! What can change while a run is in flight.

use std::sync::Arc;
use std::time::Duration;

use airlock_engine::RightsCheck;
use airlock_policy::User;
use airlock_protocol::AuditEntry;
use airlock_retry::{Again, Pauses, retry};
use airlock_store::{PluginVersion, Store, StoredRights};
use airlock_types::{Actor, CallError, Permission, Refusal};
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

    /// Checks that every user in `actor`, and the plugin if there is one, may act now.
    pub async fn check_actor(
        &self,
        actor: &Actor,
        permissions: &[Permission],
        plugin: Option<PluginVersion<'_>>,
    ) -> Result<(), Refusal> {
        for id in actor.users() {
            let StoredRights { user, approval } = self.store.rights_of(&id, plugin).await?;
            self.check_user(&user, permissions)
                .map_err(Refusal::Denied)?;
            if let Some(plugin) = plugin {
                approval
                    .check(plugin.name, &self.settings.enabled)
                    .map_err(Refusal::Denied)?;
            }
        }
        Ok(())
    }

    /// Checks the user and the plugin that a call is stamped with.
    pub async fn check_caller(
        &self,
        entry: &AuditEntry,
        permissions: &[Permission],
    ) -> Result<(), Refusal> {
        let stamped = entry.plugin.as_deref().zip(entry.digest.as_ref());
        let plugin = stamped.map(|(name, digest)| PluginVersion { name, digest });
        self.check_actor(&entry.user, permissions, plugin).await
    }

    fn check_user(&self, user: &User, permissions: &[Permission]) -> Result<(), String> {
        user.check(None)?;
        for permission in permissions {
            user.check(Some(*permission))?;
        }
        user.check_role_age(self.settings.role_max_age)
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
