//! Which version of each name serves, and what an operator can do about that.

mod entry;
mod files;
mod folder;
mod inspection;
mod listing;
mod reconcile;
mod review;

use std::sync::Arc;

use airlock_definition::BuiltIns;
use airlock_store::Store;
use airlock_types::{Digest, Refusal, UserId};

use crate::approval::Approver;
use crate::{Components, Settings};
use reconcile::Candidates;

pub use entry::{Entry, State};
pub(crate) use reconcile::foreign_setting;
pub use review::{Review, Reviews};

/// The plugins that serve, and the files that wait or are invalid.
pub struct Catalog {
    components: Arc<Components>,
    store: Store,
    built_ins: BuiltIns,
    settings: Arc<Settings>,
    approver: Approver,
    candidates: tokio::sync::Mutex<Candidates>,
}

impl Catalog {
    pub fn new(
        components: Arc<Components>,
        store: Store,
        built_ins: BuiltIns,
        settings: Arc<Settings>,
    ) -> Arc<Self> {
        let approver = Approver::new(components.clone(), store.clone(), settings.clone());
        Arc::new(Self {
            components,
            store,
            built_ins,
            settings,
            approver,
            candidates: Default::default(),
        })
    }

    /// Approves exactly the `digest` that the approver saw, if it is still the one that waits.
    pub async fn approve(
        &self,
        name: &str,
        digest: &Digest,
        approver: &UserId,
    ) -> Result<(), Refusal> {
        let mut candidates = self.candidates.lock().await;
        let is_waiting = |entry: &Entry| {
            entry.state == State::AwaitingApproval
                && entry.name == name
                && entry.digest.as_ref() == Some(digest)
        };
        if !candidates.held_back.iter().any(is_waiting) {
            return Err(Refusal::Conflict(format!(
                "{name} at {} is not waiting for approval; \
                 its file may have changed, so review it again",
                digest.short()
            )));
        }
        self.store.approve(digest, approver).await?;
        Ok(self.settle(&mut candidates).await?)
    }

    /// Serves the version before again. With `to`, it is a conflict if that is another version.
    ///
    /// The version that served loses its approval, so its open runs stop at their next call.
    pub async fn roll_back(&self, name: &str, to: Option<&Digest>) -> Result<(), Refusal> {
        let mut candidates = self.candidates.lock().await;
        let previous = self.store.previous_version(name).await?;
        let previous = previous.ok_or_else(|| {
            Refusal::Conflict(format!(
                "{name:?} has no earlier version; `airlock plugin disable` stops it"
            ))
        })?;
        if to.is_some_and(|to| *to != previous) {
            return Err(Refusal::Conflict(format!(
                "{name} has changed meanwhile; look at it again"
            )));
        }
        if self.approver.lacks_signature(&previous).await? {
            return Err(Refusal::Denied(
                "no trusted key has signed the earlier version, \
                 and AIRLOCK_REQUIRE_SIGNATURES is set"
                    .into(),
            ));
        }
        self.store.roll_back(name, &previous).await?;
        Ok(self.settle(&mut candidates).await?)
    }
}
