//! Which versions are approved: by a person, or on grounds that need none.

use airlock_policy::asks_for_more;
use airlock_store::ServedPlugin;
use airlock_types::{Digest, Refusal};
use anyhow::Result;

use crate::{Catalog, Entry, State};

impl Catalog {
    /// Approves exactly the `digest` that the approver saw, if it is still the one that waits.
    pub async fn approve(
        &self,
        name: &str,
        digest: &Digest,
        approver: &str,
    ) -> Result<(), Refusal> {
        let mut candidates = self.candidates.lock().await;
        let is_waiting = |entry: &Entry| {
            entry.state == State::AwaitingApproval
                && entry.name == name
                && entry.digest.as_ref() == Some(digest)
        };
        if !candidates.held_back.iter().any(is_waiting) {
            return Err(Refusal::Conflict(format!(
                "{name} at {} is not waiting for approval; its file may have changed, so review it again",
                digest.short()
            )));
        }
        self.store.approve(digest, approver).await?;
        Ok(self.settle(&mut candidates).await?)
    }

    /// The version that served loses its approval, so its open runs stop at their next call, and its file waits.
    /// With `to`, it is a conflict if that is no longer the version before.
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
        if self.lacks_signature(&previous).await? {
            return Err(Refusal::Denied(
                "no trusted key has signed the earlier version, and AIRLOCK_REQUIRE_SIGNATURES is set".into(),
            ));
        }
        self.store.roll_back(name, &previous).await?;
        Ok(self.settle(&mut candidates).await?)
    }

    pub(crate) async fn lacks_signature(&self, digest: &Digest) -> Result<bool> {
        Ok(self.needs_signature(digest) && self.signer_of(digest).await?.is_none())
    }

    /// Definitions trust the rows of such a name, so a file cannot take it over by asking for nothing.
    async fn has_served_with_grants(&self, name: &str) -> Result<bool> {
        for digest in self.store.versions_served(name).await? {
            if self
                .store
                .manifest(&digest)
                .await?
                .grants()
                .next()
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The grounds on which a new digest needs no person, or why it does.
    pub(crate) async fn approval_without_asking(
        &self,
        digest: &Digest,
        serving: Option<&ServedPlugin>,
    ) -> Result<Result<String, String>> {
        let contract = self.contract(digest).await?;
        let manifest = &contract.manifest;
        if self.store.was_rolled_back(digest).await? {
            return Ok(Err("it was rolled back".into()));
        }
        if self.is_declared(&manifest.name, digest) {
            return Ok(Ok("(declared in the policy file)".into()));
        }
        if let Some(broken) = self
            .broken_by(&contract)
            .await?
            .filter(|_| serving.is_some())
        {
            return Ok(Err(broken));
        }
        if self.settings.bundled.contains(digest) {
            return Ok(Ok("(ships with Airlock)".into()));
        }
        let has_grants = manifest.grants().next().is_some();
        if !has_grants && !self.has_served_with_grants(&manifest.name).await? {
            return Ok(Ok("(asks for no capability)".into()));
        }
        let Some(serving) = serving else {
            let reason = if has_grants {
                "it asks for capabilities"
            } else {
                "its name has served with capabilities"
            };
            return Ok(Err(reason.into()));
        };
        let more = asks_for_more(&self.contract(&serving.digest).await?.manifest, manifest);
        Ok(match (more.as_slice(), self.signer_of(digest).await?) {
            ([], Some(signer)) => Ok(format!("(signed by {signer}, and asks for no more than {})", serving.digest)),
            ([], None) if !self.settings.is_dev && !self.settings.updatable.contains(&manifest.name) => Err(
                "it is an update that no trusted key has signed, and the plugin is not in AIRLOCK_UPDATABLE_PLUGINS"
                    .into(),
            ),
            ([], None) => Ok(format!("(asks for no more than {})", serving.digest)),
            _ => Err(format!("the update asks for more: {}", more.join(", "))),
        })
    }
}
