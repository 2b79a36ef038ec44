//! Decides, from the files in the folder, which version of each name serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use airlock_policy::Manifest;
use airlock_store::ServedPlugin;
use airlock_types::Digest;
use anyhow::Result;

use crate::approval::Decision;
use crate::{Catalog, Contract, Entry, State};

/// What a file turned out to be.
#[derive(Clone)]
pub(crate) enum Found {
    Pending,
    Invalid {
        digest: Option<Digest>,
        reason: String,
    },
    Valid {
        digest: Digest,
        contract: Arc<Contract>,
    },
}

#[derive(Default)]
pub(crate) struct Candidates {
    files: BTreeMap<String, Found>,
    /// The files that do not serve, and why.
    pub held_back: Vec<Entry>,
    /// Every file that this process has seen. Another host's plugins are not this one's to remove.
    seen: BTreeSet<String>,
}

/// A valid file, and so a claim to the name in its manifest.
struct Claim<'a> {
    file: &'a str,
    digest: &'a Digest,
    manifest: &'a Manifest,
}

impl Claim<'_> {
    fn held_back(&self, state: State, reason: String) -> Entry {
        Entry {
            name: self.manifest.name.clone(),
            version: Some(self.manifest.version.clone()),
            digest: Some(self.digest.clone()),
            state,
            phases: self.manifest.phases.clone(),
            file: self.file.to_owned(),
            reason: Some(reason),
        }
    }
}

impl Catalog {
    /// Says whether a version waits for approval, which another host may then give.
    pub(crate) async fn reconcile(&self, files: BTreeMap<String, Found>) -> Result<bool> {
        let mut candidates = self.candidates.lock().await;
        candidates.seen.extend(files.keys().cloned());
        candidates.files = files;
        self.settle(&mut candidates).await?;
        Ok(candidates
            .held_back
            .iter()
            .any(|entry| entry.state == State::AwaitingApproval))
    }

    pub(crate) async fn settle(&self, candidates: &mut Candidates) -> Result<()> {
        let served = self.store.served_plugins().await?;
        let mut held_back = Vec::new();
        let mut claims: BTreeMap<&str, Vec<Claim<'_>>> = BTreeMap::new();
        for (file, found) in &candidates.files {
            match found {
                Found::Pending => {}
                Found::Invalid { digest, reason } => {
                    held_back.push(invalid_file(file, digest, reason))
                }
                Found::Valid { digest, contract } => {
                    let manifest = &contract.manifest;
                    claims.entry(&manifest.name).or_default().push(Claim {
                        file,
                        digest,
                        manifest,
                    });
                }
            }
        }
        for plugin in served
            .iter()
            .filter(|plugin| !claims.contains_key(plugin.name.as_str()))
        {
            // While its file is broken or half copied, the last good version goes on serving.
            let is_ours = self.settings.is_dev || candidates.seen.contains(&plugin.file);
            let stays = match candidates.files.get(&plugin.file) {
                Some(Found::Pending) => true,
                Some(Found::Invalid { .. }) => {
                    !self.approver.lacks_signature(&plugin.digest).await?
                }
                _ => false,
            };
            if is_ours && !stays {
                self.store.serve(&plugin.name, None).await?;
                tracing::info!(plugin = plugin.name.as_str(), "the plugin was removed");
            }
        }
        for (name, rivals) in &claims {
            let serving = served.iter().find(|plugin| plugin.name.as_str() == *name);
            let chosen = choose(rivals, serving);
            for claim in rivals
                .iter()
                .filter(|claim| chosen.is_none_or(|chosen| chosen.file != claim.file))
            {
                let files: Vec<_> = rivals.iter().map(|rival| rival.file).collect();
                let reason = format!(
                    "more than one file has the name {name} ({}); keep one",
                    files.join(", ")
                );
                held_back.push(claim.held_back(State::Invalid, reason));
            }
            let waiting = match chosen {
                Some(claim) => self.try_to_serve(claim, serving, &served).await?,
                None => None,
            };
            // A version whose key is no longer trusted does not stand in for its successor.
            if let Some(plugin) = serving.filter(|_| waiting.is_some() || chosen.is_none())
                && self.approver.lacks_signature(&plugin.digest).await?
            {
                self.store.serve(name, None).await?;
            }
            held_back.extend(waiting);
        }
        for entry in &held_back {
            if !candidates
                .held_back
                .iter()
                .any(|known| (&known.file, &known.digest) == (&entry.file, &entry.digest))
            {
                tracing::warn!(
                    file = entry.file,
                    reason = entry.reason,
                    "a plugin file does not serve"
                );
            }
        }
        candidates.held_back = held_back;
        Ok(())
    }

    /// Gives the entry to show instead, if the claim may not serve.
    async fn try_to_serve(
        &self,
        claim: &Claim<'_>,
        serving: Option<&ServedPlugin>,
        served: &[ServedPlugin],
    ) -> Result<Option<Entry>> {
        let Claim {
            file,
            digest,
            manifest,
        } = *claim;
        if serving.is_some_and(|plugin| plugin.digest == *digest && plugin.file == file) {
            return Ok(None);
        }
        if !self.store.is_approved(digest).await? {
            if let Some(reason) = foreign_setting(manifest, served) {
                return Ok(Some(claim.held_back(State::Invalid, reason)));
            }
            match self.approver.decide(digest, serving).await? {
                Decision::Approved { grounds } => self.store.approve(digest, &grounds).await?,
                Decision::Waits { reason } => {
                    let reason = format!(
                        "{reason}; review it with `airlock plugin approve {}`",
                        manifest.name
                    );
                    return Ok(Some(claim.held_back(State::AwaitingApproval, reason)));
                }
            }
        }
        self.store
            .serve(&manifest.name, Some((digest, file)))
            .await?;
        tracing::info!(
            plugin = manifest.name,
            version = manifest.version,
            digest = digest.short(),
            "the plugin is ready"
        );
        Ok(None)
    }
}

/// Among files with one name, only the one that already serves may go on.
fn choose<'a>(rivals: &'a [Claim<'a>], serving: Option<&ServedPlugin>) -> Option<&'a Claim<'a>> {
    match rivals {
        [only] => Some(only),
        _ => {
            let serving = serving?;
            rivals
                .iter()
                .filter(|claim| *claim.digest == serving.digest)
                .max_by_key(|claim| claim.file == serving.file)
        }
    }
}

/// The prefix of a plugin `a` also covers the settings of a plugin `a_b`.
pub(crate) fn foreign_setting(manifest: &Manifest, served: &[ServedPlugin]) -> Option<String> {
    served
        .iter()
        .filter(|other| other.name.len() > manifest.name.len())
        .find_map(|other| {
            let prefix = Manifest::setting_prefix(&other.name);
            let setting = manifest
                .settings
                .iter()
                .find(|setting| setting.starts_with(&prefix))?;
            Some(format!(
                "it asks for the setting {setting}, which belongs to the plugin {}",
                other.name
            ))
        })
}

fn invalid_file(file: &str, digest: &Option<Digest>, reason: &str) -> Entry {
    Entry {
        name: file
            .rsplit_once('.')
            .map_or(file, |(stem, _)| stem)
            .to_owned(),
        version: None,
        digest: digest.clone(),
        state: State::Invalid,
        phases: Vec::new(),
        file: file.to_owned(),
        reason: Some(reason.to_owned()),
    }
}
