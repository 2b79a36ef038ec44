//! What operators see of the plugins, and their switch for one.

use std::sync::Arc;

use airlock_policy::{PluginStanding, asks_for_more};
use airlock_store::ServedPlugin;
use airlock_types::Refusal;
use anyhow::Result;

use crate::{Catalog, Contract, Entry, Review, State};

impl Catalog {
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let candidates = self.candidates.lock().await;
        let mut entries = candidates.held_back.clone();
        for plugin in self.store.served_plugins().await? {
            let manifest = &self.components.contract(&plugin.digest).await?.manifest;
            let standing = PluginStanding {
                approved: true,
                disabled: plugin.disabled,
            };
            let reason = standing.check(&plugin.name, &self.settings.enabled).err();
            entries.push(Entry {
                name: plugin.name.to_string(),
                version: Some(manifest.version.clone()),
                digest: Some(plugin.digest),
                state: if reason.is_some() {
                    State::Disabled
                } else {
                    State::Ready
                },
                phases: manifest.phases.clone(),
                file: plugin.file,
                reason,
            });
        }
        entries.sort_by(|left, right| (&left.name, left.state).cmp(&(&right.name, right.state)));
        Ok(entries)
    }

    /// The version of `name` that serves and the one that waits for approval, in that order.
    pub async fn reviews(&self, name: &str) -> Result<(Option<Review>, Option<Review>), Refusal> {
        let entries = self.list().await?;
        let actions = self.components.capabilities().actions();
        let (mut serving, mut waiting) = (None::<Review>, None);
        for entry in entries
            .iter()
            .filter(|entry| entry.name == name && entry.state != State::Invalid)
        {
            let Some(digest) = entry.digest.clone() else {
                continue;
            };
            let manifest = self.components.contract(&digest).await?.manifest.clone();
            let more = serving
                .as_ref()
                .map(|serving| asks_for_more(&serving.manifest, &manifest))
                .unwrap_or_default();
            let review = Some(Review::new(digest, manifest, &actions, more));
            match entry.state {
                State::AwaitingApproval => waiting = review,
                _ => serving = review,
            }
        }
        if serving.is_none() && waiting.is_none() {
            return Err(self.why_not_served(name).await);
        }
        Ok((serving, waiting))
    }

    /// The version that new runs of each name get.
    pub(crate) async fn served(&self) -> Result<Vec<ServedPlugin>> {
        self.store.served_plugins().await
    }

    /// The version of `name` that serves, if it is enabled.
    pub(crate) async fn available(&self, name: &str) -> Result<Arc<Contract>, Refusal> {
        let Some(plugin) = self
            .store
            .served_plugins()
            .await?
            .into_iter()
            .find(|plugin| plugin.name.as_str() == name)
        else {
            return Err(self.why_not_served(name).await);
        };
        PluginStanding {
            approved: true,
            disabled: plugin.disabled,
        }
        .check(name, &self.settings.enabled)
        .map_err(Refusal::Denied)?;
        Ok(self.components.contract(&plugin.digest).await?)
    }

    pub async fn set_disabled(&self, name: &str, disabled: bool) -> Result<(), Refusal> {
        if self.store.set_plugin_disabled(name, disabled).await? {
            return Ok(());
        }
        Err(self.why_not_served(name).await)
    }

    pub(crate) async fn why_not_served(&self, name: &str) -> Refusal {
        let entries = match self.list().await {
            Ok(entries) => entries,
            Err(fault) => return fault.into(),
        };
        if let Some(Entry {
            state,
            file,
            reason: Some(reason),
            ..
        }) = entries.iter().find(|entry| entry.name == name)
        {
            return Refusal::Conflict(match state {
                State::AwaitingApproval => format!("{name} is awaiting approval: {reason}"),
                _ => format!("{file} is invalid: {reason}"),
            });
        }
        if self.built_ins.get(name).is_some() {
            return Refusal::Invalid(format!(
                "{name} is a built-in activity, not a plugin; run it in a definition, with `--file`"
            ));
        }
        let ready = entries
            .iter()
            .filter(|entry| entry.state == State::Ready)
            .map(|entry| entry.name.as_str());
        let mut enabled: Vec<_> = ready.collect();
        self.built_ins
            .iter()
            .for_each(|built_in| enabled.push(built_in.name()));
        let name = airlock_types::names::shorten(name, 64);
        Refusal::NotFound(format!(
            "there is no activity type {name:?}; the enabled ones are {}",
            enabled.join(", ")
        ))
    }
}
