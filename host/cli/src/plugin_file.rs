//! One plugin in the plugin folder, with the files that say who signed it and where it is from.

use std::path::{Path, PathBuf};

use airlock_catalog::{COSIGN_SUFFIX, SIGNATURE_SUFFIX};
use airlock_engine::{MAX_COMPONENT_BYTES, digest_of};
use airlock_oci::{Pulled, Reference};
use airlock_types::Digest;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files;

const SOURCE_SUFFIX: &str = ".source";

/// The place of a plugin, whether or not it is there.
pub struct PluginFile {
    pub path: PathBuf,
}

/// Where a pulled plugin is from.
#[derive(Serialize, Deserialize)]
pub struct Source {
    /// The reference, with its digest.
    pub reference: String,
    pub asker: Asker,
}

/// Who had a plugin pulled.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asker {
    /// Someone ran `airlock plugin pull`.
    Person,
    /// The policy file lists it, and it goes once that no longer does.
    Policy,
}

impl PluginFile {
    pub fn new(folder: &Path, name: &str) -> Self {
        Self {
            path: folder.join(file_name_of(name)),
        }
    }

    /// Lists the names of the plugins in a folder that were pulled.
    pub fn pulled_into(folder: &Path) -> Result<Vec<String>> {
        let suffix = file_name_of("") + SOURCE_SUFFIX;
        let mut names = Vec::new();
        for entry in std::fs::read_dir(folder)? {
            let file = entry?.file_name().to_string_lossy().into_owned();
            names.extend(file.strip_suffix(&suffix).map(str::to_owned));
        }
        Ok(names)
    }

    /// Gives the digest of the component, if that can be read.
    pub fn digest(&self) -> Option<Digest> {
        let component = files::read_bytes(&self.path, MAX_COMPONENT_BYTES).ok()?;
        Some(digest_of(&component))
    }

    /// Says where it was pulled from, if it was.
    pub fn source(&self) -> Option<Source> {
        let text = files::read_configuration(&self.beside(SOURCE_SUFFIX)).ok()?;
        serde_json::from_str(&text).ok()
    }

    /// Gives the reference that it was pulled by, with its digest.
    pub fn pulled_by(&self) -> Option<Reference> {
        self.source()?.reference.parse().ok()
    }

    /// Says whether it is what `reference` pins.
    pub fn is_pulled_by(&self, reference: &Reference) -> bool {
        self.pulled_by().as_ref() == Some(reference)
    }

    /// Gives the text of its signature in minisign's format, if it has one.
    pub fn minisign(&self) -> Result<Option<String>> {
        let file = self.beside(SIGNATURE_SUFFIX);
        let text = file.exists().then(|| files::read_configuration(&file));
        text.transpose()
    }

    /// Puts a pulled plugin in its place, with its signatures and no others.
    pub fn install(&self, pulled: &Pulled, asker: Asker) -> Result<()> {
        let source = Source {
            reference: pulled.reference.to_string(),
            asker,
        };
        let cosign = pulled
            .cosign
            .as_ref()
            .map(serde_json::to_string)
            .transpose()?;
        self.set_beside(SIGNATURE_SUFFIX, pulled.minisign.as_deref())?;
        self.set_beside(COSIGN_SUFFIX, cosign.as_deref())?;
        files::replace(&self.path, &pulled.component)?;
        self.set_beside(SOURCE_SUFFIX, Some(&serde_json::to_string(&source)?))
    }

    /// Removes it, and all that is beside it.
    pub fn remove(&self) -> Result<()> {
        files::remove(&self.path)?;
        for suffix in [SIGNATURE_SUFFIX, COSIGN_SUFFIX, SOURCE_SUFFIX] {
            files::remove(&self.beside(suffix))?;
        }
        Ok(())
    }

    fn set_beside(&self, suffix: &str, content: Option<&str>) -> Result<()> {
        match content {
            Some(content) => files::replace(&self.beside(suffix), content.as_bytes()),
            None => files::remove(&self.beside(suffix)),
        }
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(suffix);
        name.into()
    }
}

/// Gives the name of the file of a plugin that is pulled or bundled under this name.
pub fn file_name_of(name: &str) -> String {
    format!("{name}.wasm")
}
