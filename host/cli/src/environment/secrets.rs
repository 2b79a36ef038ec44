//! Secret settings. Each is its own value, a place in Vault, or the file that `NAME_FILE` names.

use std::collections::BTreeMap;
use std::path::PathBuf;

use airlock_types::{Credential, Secrets};
use airlock_vault::{Login, Vault, VaultSettings};
use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Environment;
use super::keyring::Source;
use crate::files;

/// What follows a secret setting's name, in the name of the setting for its file.
pub const FILE_SUFFIX: &str = "_FILE";
/// What a value begins with if it is a place in Vault.
const VAULT_PREFIX: &str = "vault:";

impl Environment {
    /// Reads a secret. From now on it is masked, and follows its file or its place in Vault.
    pub fn secret(&self, name: &str) -> Result<Option<Credential>> {
        self.read_secret(name, self.text(name))
    }

    /// Reads a secret whose spaces count if it stands in the settings themselves.
    pub fn password(&self, name: &str) -> Result<Option<Credential>> {
        self.read_secret(name, self.verbatim(name))
    }

    /// Reads the ID of a key, which may be kept and rotated with that key. If it stands in the
    /// settings themselves it is not masked, as it may well be what a query about keys is to find.
    pub fn key_id(&self, name: &str) -> Result<Option<Credential>> {
        self.read_credential(name, self.text(name), |value| value.into())
    }

    /// Says whether a secret is set in any of its forms, without reading it.
    pub fn has_secret(&self, name: &str) -> bool {
        self.is_set(name) || self.secret_file(name).is_some()
    }

    /// Gives the file that a secret comes from, if it comes from one.
    pub fn secret_file(&self, name: &str) -> Option<PathBuf> {
        self.path(&format!("{name}{FILE_SUFFIX}"))
    }

    /// Reads the secret at a place in Vault, and follows it.
    pub fn secret_in_vault(&self, place: &str) -> Result<Credential> {
        let place = place.parse().map_err(|reason| anyhow!("{reason}"))?;
        if self.keyring.vault.get().is_none() {
            let vault = self.vault()?;
            self.keyring.vault.get_or_init(|| vault);
        }
        self.follow(&Source::Vault(place))
    }

    /// Gives what masks each secret that has been read, or will be.
    pub fn masks(&self) -> Secrets {
        self.keyring.masks.clone()
    }

    /// Lists the files of the secrets that have been read.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.keyring.files()
    }

    /// Gives every setting. The secrets that have been read are there by their values.
    pub fn with_secrets(&self) -> BTreeMap<String, Credential> {
        let plain = self.all().map(|(name, value)| (name, value.into()));
        plain.chain(self.secrets_read.lock().clone()).collect()
    }

    fn read_secret(&self, name: &str, written: Option<&str>) -> Result<Option<Credential>> {
        self.read_credential(name, written, |value| self.keyring.literal(value))
    }

    /// Reads a setting in any of a secret's forms. `literal` takes one that is its own value.
    fn read_credential(
        &self,
        name: &str,
        written: Option<&str>,
        literal: impl FnOnce(&str) -> Credential,
    ) -> Result<Option<Credential>> {
        self.note_kind(name, "a secret");
        let place = written.and_then(|text| text.trim().strip_prefix(VAULT_PREFIX));
        let credential = match (written, self.secret_file(name)) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!("both {name} and {name}{FILE_SUFFIX} are set; unset one"),
            (None, Some(file)) => self
                .follow(&Source::File(file))
                .with_context(|| format!("{name}{FILE_SUFFIX}"))?,
            (Some(value), None) => match place {
                Some(place) => self.secret_in_vault(place).context(name.to_owned())?,
                None => literal(value),
            },
        };
        let mut read = self.secrets_read.lock();
        read.insert(name.to_owned(), credential.clone());
        Ok(Some(credential))
    }

    fn follow(&self, source: &Source) -> Result<Credential> {
        let pause = self.seconds("AIRLOCK_SECRETS_REFRESH_SECONDS", 30, 1..=86_400)?;
        self.keyring.follow(source, pause)
    }

    fn vault(&self) -> Result<Vault> {
        let address = self.url("VAULT_ADDR")?;
        let address = address.context("it is in Vault, so VAULT_ADDR must be set")?;
        let mut outbound = crate::settings::read_outbound(self)?;
        if let Some(file) = self.path("VAULT_CACERT") {
            let authority = files::read_configuration(&file).context("VAULT_CACERT")?;
            outbound = outbound.also_trusting(&authority);
        }
        Ok(Vault::new(VaultSettings {
            address,
            namespace: self.string("VAULT_NAMESPACE"),
            login: self.vault_login()?,
            outbound,
        }))
    }

    fn vault_login(&self) -> Result<Login> {
        let required = |name: &str| {
            let is_in_vault = self
                .text(name)
                .unwrap_or_default()
                .starts_with(VAULT_PREFIX);
            ensure!(
                !is_in_vault,
                "{name} opens Vault, so it cannot be kept there"
            );
            self.secret(name)?.context(
                "Vault needs a login; set VAULT_TOKEN, \
                 or AIRLOCK_VAULT_ROLE_ID and AIRLOCK_VAULT_SECRET_ID",
            )
        };
        Ok(match self.string("AIRLOCK_VAULT_ROLE_ID") {
            Some(role_id) => Login::AppRole {
                role_id,
                secret_id: required("AIRLOCK_VAULT_SECRET_ID")?,
            },
            None => Login::Token(required("VAULT_TOKEN")?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake(file: &str) -> String {
        let read = Environment::new(file, []).unwrap().secret("KEY");
        format!("{:#}", read.unwrap_err())
    }

    #[test]
    fn a_secret_comes_from_the_file_that_its_partner_names() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "from-the-file\n").unwrap();
        let mut environment = Environment::new("", []).unwrap();
        environment.set("KEY_FILE", file.path().to_str().unwrap());
        environment.secret("KEY").unwrap();
        assert_eq!(environment.with_secrets()["KEY"].expose(), "from-the-file");
    }

    #[test]
    fn a_secret_is_masked_once_it_has_been_read() {
        let environment = Environment::new("KEY=long-enough-to-mask", []).unwrap();
        let masks = environment.masks();
        environment.secret("KEY").unwrap();
        assert_eq!(masks.mask("long-enough-to-mask"), "***");
    }

    #[test]
    fn each_mistake_names_its_remedy() {
        for (file, remedy) in [
            (
                "KEY=a\nKEY_FILE=b",
                "both KEY and KEY_FILE are set; unset one",
            ),
            ("KEY_FILE=/nowhere", "KEY_FILE: cannot read /nowhere"),
            ("KEY=vault:secret/a", "must look like secret/airlock#token"),
            ("KEY='vault:secret/a#b'", "VAULT_ADDR must be set"),
            (
                "KEY='vault:secret/a#b'\nVAULT_ADDR=http://127.0.0.1",
                "set VAULT_TOKEN",
            ),
            (
                "KEY='vault:s/a#b'\nVAULT_ADDR=http://127.0.0.1\nVAULT_TOKEN='vault:s/a#c'",
                "cannot be kept there",
            ),
        ] {
            assert!(mistake(file).contains(remedy), "{}", mistake(file));
        }
    }
}
