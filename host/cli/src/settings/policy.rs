//! The operator's policy file. It is read again whenever it is needed, so a change takes no restart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use airlock_catalog::Trust;
use airlock_http::{HttpPolicy, Secret};
use airlock_types::names::check_snake;
use airlock_types::{Digest, Secrets};
use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use url::{Origin, Url};

use crate::environment::Environment;
use crate::files;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct PolicyFile {
    /// The file in it need not exist, unlike one that `AIRLOCK_POLICY_FILE` names.
    pub data: PathBuf,
    pub environment: Environment,
}

/// YAML reads a key with nothing after it as null.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    trusted_keys: Option<BTreeMap<String, String>>,
    approvals: Option<BTreeMap<String, Vec<String>>>,
    private_services: Option<Vec<String>>,
    secrets: Option<BTreeMap<String, WrittenSecret>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSecret {
    service: String,
    file: Option<PathBuf>,
    variable: Option<String>,
    header: Option<String>,
    prefix: Option<String>,
}

fn origin(text: &str) -> Result<Origin> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    Ok(url
        .with_context(|| {
            format!("{text:?} must look like https://tickets.example.com, with no path")
        })?
        .origin())
}

fn digest(text: &String) -> Result<Digest> {
    let digits = text.trim().to_ascii_lowercase().replace("sha256:", "");
    ensure!(
        digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{text:?} is not a whole SHA-256; `airlock plugin inspect` prints it"
    );
    Ok(Digest(digits))
}

impl PolicyFile {
    pub fn path(&self) -> PathBuf {
        self.environment
            .text("AIRLOCK_POLICY_FILE")
            .map_or_else(|| self.data.join("policy.yaml"), PathBuf::from)
    }

    pub fn read(&self) -> Result<(Trust, HttpPolicy)> {
        let path = self.path();
        let is_optional = self.environment.text("AIRLOCK_POLICY_FILE").is_none();
        let text = if is_optional && !path.exists() {
            String::new()
        } else {
            files::read_text(&path, MAX_FILE_BYTES)?
        };
        self.parse(&text, path.parent().unwrap_or(&path))
            .with_context(|| path.display().to_string())
    }

    fn parse(&self, text: &str, folder: &Path) -> Result<(Trust, HttpPolicy)> {
        let written: Option<Written> =
            airlock_definition::parse_yaml(text).map_err(|reason| anyhow!(reason))?;
        let Written {
            trusted_keys,
            approvals,
            private_services,
            secrets,
        } = written.unwrap_or_default();
        let mut trust = Trust::default();
        for (name, key) in trusted_keys.into_iter().flatten() {
            let key = minisign::PublicKey::from_base64(key.trim()).ok();
            let key = key.with_context(|| {
                format!("the key of {name} is not a minisign public key, which starts with RW")
            })?;
            trust.keys.insert(name, key.to_base64());
        }
        for (name, digests) in approvals.into_iter().flatten() {
            trust.approvals.insert(
                name.to_ascii_lowercase(),
                digests.iter().map(digest).collect::<Result<_>>()?,
            );
        }
        let private = private_services
            .iter()
            .flatten()
            .map(|service| origin(service))
            .collect::<Result<_>>()?;
        let mut http = HttpPolicy {
            private,
            secrets: BTreeMap::new(),
        };
        for (name, secret) in secrets.into_iter().flatten() {
            let secret = self
                .secret(&name, secret, folder)
                .with_context(|| format!("the secret {name}"))?;
            http.secrets.insert(name, secret);
        }
        Ok((trust, http))
    }

    fn secret(&self, name: &str, written: WrittenSecret, folder: &Path) -> Result<Secret> {
        let WrittenSecret {
            service,
            file,
            variable,
            header,
            prefix,
        } = written;
        check_snake("its name", name).map_err(|reason| anyhow!(reason))?;
        let value = match (file, variable) {
            (Some(file), None) => files::read_text(&folder.join(file), MAX_FILE_BYTES),
            (None, Some(variable)) => self
                .environment
                .text(&variable)
                .map(String::from)
                .with_context(|| format!("{variable} is not set")),
            _ => bail!("it needs either `file` or `variable`"),
        };
        let value = value.and_then(|value| {
            let least = Secrets::MIN_LENGTH;
            ensure!(
                value.trim().len() >= least,
                "it has fewer than {least} characters, and so could not be masked in replies"
            );
            Ok(SecretString::from(value.trim()))
        });
        Ok(Secret {
            origin: origin(&service)?,
            prefix: prefix.unwrap_or_else(|| {
                if header.is_none() {
                    "Bearer ".into()
                } else {
                    String::new()
                }
            }),
            header: header
                .as_deref()
                .unwrap_or("authorization")
                .parse()
                .context("`header` is not a header's name")?,
            value: value.map_err(|error| format!("the secret {name}: {error:#}")),
        })
    }
}
