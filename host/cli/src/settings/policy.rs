//! The operator's policy file. It is read whenever it is needed, so a change takes no restart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use airlock_catalog::Trust;
use airlock_decisions::{Hold, Holds};
use airlock_definition::parse_yaml;
use airlock_engine::Capabilities;
use airlock_http::{HttpPolicy, Secret};
use airlock_oci::Reference;
use airlock_types::names::check_snake;
use airlock_types::{Digest, Secrets};
use airlock_webhooks::WebhookSecrets;
use airlock_worker::holdable_actions;
use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use url::Origin;

use crate::environment::{Environment, parse_web_url};
use crate::files;

/// How long a file that has just been emptied is taken to be in the middle of a save.
const SAVE_TIME: Duration = Duration::from_secs(1);

/// Finds and reads the policy file.
#[derive(Clone)]
pub struct PolicyFile {
    /// The data folder. The file in it need not exist, unlike one that `AIRLOCK_POLICY_FILE` names.
    pub data: PathBuf,
    pub environment: Environment,
}

/// What the policy file says.
pub struct Policy {
    /// Whose signatures count, and which digests are approved.
    pub trust: Trust,
    /// The plugins that every server pulls. Each has a digest, and a name of its own.
    pub plugins: Vec<Reference>,
    /// Which private services plugins may call, and with which secrets.
    pub http: HttpPolicy,
    /// Which calls wait for a person.
    pub holds: Holds,
    /// What the senders of webhooks sign with.
    pub webhook_secrets: WebhookSecrets,
}

/// The file as it is written. YAML reads a key with nothing after it as null.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    trusted_keys: Option<BTreeMap<String, String>>,
    approvals: Option<BTreeMap<String, Vec<String>>>,
    plugins: Option<Vec<String>>,
    private_services: Option<Vec<String>>,
    secrets: Option<BTreeMap<String, WrittenSecret>>,
    holds: Option<Vec<Hold>>,
    webhook_secrets: Option<BTreeMap<String, Source>>,
}

/// Where a secret's value is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    file: Option<PathBuf>,
    variable: Option<String>,
    vault: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSecret {
    service: String,
    file: Option<PathBuf>,
    variable: Option<String>,
    vault: Option<String>,
    header: Option<String>,
    prefix: Option<String>,
}

impl PolicyFile {
    /// Gives the file's path, whether or not it exists.
    pub fn path(&self) -> PathBuf {
        let named = self.environment.path("AIRLOCK_POLICY_FILE");
        named.unwrap_or_else(|| self.data.join("policy.yaml"))
    }

    /// Reads the file as it is at this moment.
    pub fn read(&self) -> Result<Policy> {
        let path = self.path();
        let is_required = self.environment.is_set("AIRLOCK_POLICY_FILE");
        let text = if is_required || path.exists() {
            read_once_written(&path)?
        } else {
            String::new()
        };
        let folder = path.parent().unwrap_or(&path);
        self.parse(&text, folder)
            .with_context(|| path.display().to_string())
    }

    /// Refuses a file that cannot be read, or that has a hold which these capabilities cannot meet.
    pub fn check(&self, capabilities: &Capabilities) -> Result<()> {
        let checked = self.read()?.holds.check(&holdable_actions(capabilities));
        checked.map_err(|reason| anyhow!("{}: {reason}", self.path().display()))
    }

    /// Says what the file holds and signs, or what is wrong with that.
    pub fn diagnose(&self, capabilities: &Capabilities) -> Result<String> {
        self.check(capabilities)?;
        let policy = self.read()?;
        if let Some(Err(reason)) = policy
            .webhook_secrets
            .values()
            .find(|values| values.is_err())
        {
            bail!("{reason}");
        }
        Ok(format!(
            "it has {} hold(s) and {} webhook secret(s)",
            policy.holds.0.len(),
            policy.webhook_secrets.len()
        ))
    }

    /// Gives what reads the holds as they are at each moment.
    pub fn holds(&self) -> Arc<dyn Fn() -> Result<Holds> + Send + Sync> {
        let file = self.clone();
        Arc::new(move || Ok(file.read()?.holds))
    }

    /// Parses the file's text. The files of its secrets are looked for in `folder`.
    fn parse(&self, text: &str, folder: &Path) -> Result<Policy> {
        let written: Option<Written> = parse_yaml(text).map_err(|reason| anyhow!(reason))?;
        let written = written.unwrap_or_default();

        let mut trust = Trust::default();
        for (name, key) in written.trusted_keys.unwrap_or_default() {
            let key = public_key(&key).with_context(|| {
                format!(
                    "the key of {name} is not a minisign public key, which starts with RW, \
                     nor the text of a cosign.pub"
                )
            })?;
            trust.keys.insert(name, key);
        }
        for (plugin, digests) in written.approvals.unwrap_or_default() {
            let digests = digests
                .iter()
                .map(|text| digest(text))
                .collect::<Result<_>>()?;
            trust.approvals.insert(plugin.to_ascii_lowercase(), digests);
        }

        let services = written.private_services.unwrap_or_default();
        let private = services
            .iter()
            .map(|service| origin(service))
            .collect::<Result<_>>()?;
        let mut secrets = BTreeMap::new();
        for (name, secret) in written.secrets.unwrap_or_default() {
            let secret = self
                .secret(&name, secret, folder)
                .with_context(|| format!("the secret {name}"))?;
            secrets.insert(name, secret);
        }
        let http = HttpPolicy { private, secrets };
        let mut webhook_secrets = WebhookSecrets::new();
        for (name, source) in written.webhook_secrets.unwrap_or_default() {
            let values = self
                .webhook_secret(&name, source, folder)
                .with_context(|| format!("the webhook secret {name}"))?;
            webhook_secrets.insert(name, values);
        }
        let holds = Holds(written.holds.unwrap_or_default());
        Ok(Policy {
            trust,
            plugins: pinned_plugins(written.plugins.unwrap_or_default())?,
            http,
            holds,
            webhook_secrets,
        })
    }

    /// Reads the text of a secret. The outer error is a mistake in the policy file itself.
    fn text_of(&self, name: &str, source: Source, folder: &Path) -> Result<Result<String>> {
        check_snake("its name", name).map_err(|reason| anyhow!(reason))?;
        let environment = &self.environment;
        let credential = match (source.file, source.variable, source.vault) {
            (Some(file), None, None) => return Ok(files::read_configuration(&folder.join(file))),
            (None, Some(variable), None) => environment
                .secret(&variable)
                .and_then(|found| found.with_context(|| format!("{variable} is not set"))),
            (None, None, Some(place)) => environment.secret_in_vault(&place),
            _ => bail!("it needs one of `file`, `variable` and `vault`"),
        };
        Ok(credential.map(|credential| credential.expose()))
    }

    /// Reads a webhook's secret, which has one value on each line while it is rotated.
    fn webhook_secret(
        &self,
        name: &str,
        source: Source,
        folder: &Path,
    ) -> Result<Result<Vec<SecretString>, String>> {
        let values = self.text_of(name, source, folder)?.and_then(|text| {
            let values: Vec<&str> = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .collect();
            let is_strong = |value: &&str| value.len() >= Secrets::MIN_LENGTH;
            ensure!(
                !values.is_empty() && values.iter().all(is_strong),
                "each of its values needs at least {} characters",
                Secrets::MIN_LENGTH
            );
            Ok(values.into_iter().map(SecretString::from).collect())
        });
        Ok(values.map_err(|error| format!("the webhook secret {name}: {error:#}")))
    }

    /// Makes a secret. One whose value cannot be had fails only the calls that use it.
    fn secret(&self, name: &str, written: WrittenSecret, folder: &Path) -> Result<Secret> {
        let source = Source {
            file: written.file,
            variable: written.variable,
            vault: written.vault,
        };
        let text = self.text_of(name, source, folder)?;
        let value = text.and_then(|text| maskable(&text));
        let default_prefix = if written.header.is_none() {
            "Bearer "
        } else {
            ""
        };
        let header = written.header.as_deref().unwrap_or("authorization");
        Ok(Secret {
            origin: origin(&written.service)?,
            prefix: written.prefix.unwrap_or_else(|| default_prefix.into()),
            header: header.parse().context("`header` is not a header's name")?,
            value: value.map_err(|error| format!("the secret {name}: {error:#}")),
        })
    }
}

/// Spells a key of minisign or of cosign in one way, however it was written.
fn public_key(written: &str) -> Option<String> {
    if let Ok(key) = minisign::PublicKey::from_base64(written.trim()) {
        return Some(key.to_base64());
    }
    let key = airlock_signatures::PublicKey::from_pem(written).ok()?;
    Some(key.to_pem())
}

fn pinned_plugins(written: Vec<String>) -> Result<Vec<Reference>> {
    let mut by_name = BTreeMap::new();
    for text in written {
        let reference: Reference = text
            .parse()
            .map_err(|reason| anyhow!("plugins: {reason}"))?;
        ensure!(
            reference.digest().is_some(),
            "plugins: {reference} has no digest, and a tag can move; \
             `airlock plugin pull` and `push` print the reference with its digest"
        );
        if let Some(other) = by_name.insert(reference.name().to_owned(), reference) {
            bail!("plugins: more than one ends in /{}; keep one", other.name());
        }
    }
    Ok(by_name.into_values().collect())
}

/// Trims a secret's value, and refuses one that is too short to be masked.
fn maskable(text: &str) -> Result<SecretString> {
    let value = text.trim();
    ensure!(
        value.len() >= Secrets::MIN_LENGTH,
        "it has fewer than {} characters, and so could not be masked in replies",
        Secrets::MIN_LENGTH
    );
    Ok(value.into())
}

fn origin(text: &str) -> Result<Origin> {
    match parse_web_url(text.trim()) {
        Some(url) if url.path() == "/" => Ok(url.origin()),
        _ => bail!("{text:?} must look like https://tickets.example.com, with no path"),
    }
}

fn digest(text: &str) -> Result<Digest> {
    let digits = text.trim().to_ascii_lowercase().replace("sha256:", "");
    ensure!(
        digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{text:?} is not a whole SHA-256; `airlock plugin inspect` prints it"
    );
    Ok(Digest(digits))
}

/// Reads a file, and waits for its text if it has only just been emptied.
///
/// Saving in place empties a file first, and an empty policy has no holds, approvals or pins.
fn read_once_written(path: &Path) -> Result<String> {
    loop {
        let text = files::read_configuration(path)?;
        if !text.is_empty() || !was_just_written(path)? {
            return Ok(text);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn was_just_written(path: &Path) -> Result<bool> {
    let age = path.metadata()?.modified()?.elapsed();
    Ok(age.is_ok_and(|age| age < SAVE_TIME))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "secrets: { desk: { service: 'https://desk.example', variable: DESK } }";

    fn parse(text: &str, variables: &str) -> Result<Policy> {
        let file = PolicyFile {
            data: PathBuf::new(),
            environment: Environment::new(variables, [])?,
        };
        file.parse(text, Path::new(""))
    }

    #[test]
    fn a_file_that_is_being_saved_is_not_read_as_empty() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::thread::scope(|scope| {
            let reading = scope.spawn(|| read_once_written(file.path()).unwrap());
            std::thread::sleep(Duration::from_millis(50));
            std::fs::write(&file, "holds: []").unwrap();
            assert_eq!(reading.join().unwrap(), "holds: []");
        });
    }

    #[test]
    fn a_file_that_stays_empty_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(read_once_written(file.path()).unwrap(), "");
    }

    #[test]
    fn a_key_with_nothing_after_it_is_empty() {
        assert!(
            parse("approvals:\n", "")
                .unwrap()
                .trust
                .approvals
                .is_empty()
        );
    }

    #[test]
    fn an_approval_is_read_in_any_letter_case() {
        let text = format!("approvals: {{ Greeter: ['SHA256:{}'] }}", "AB".repeat(32));
        let trust = parse(&text, "").unwrap().trust;
        assert_eq!(trust.approvals["greeter"], [Digest("ab".repeat(32))]);
    }

    #[test]
    fn a_short_digest_approves_nothing() {
        assert!(digest("abcdef012345").is_err());
    }

    #[test]
    fn a_service_cannot_have_a_path() {
        assert!(origin("https://desk.example/api").is_err());
    }

    #[test]
    fn a_secret_is_a_bearer_token_by_default() {
        let http = parse(SECRET, "DESK=long-enough-to-mask").unwrap().http;
        assert_eq!(http.secrets["desk"].header, "authorization");
        assert_eq!(http.secrets["desk"].prefix, "Bearer ");
    }

    #[test]
    fn a_secret_too_short_to_mask_fails_only_itself() {
        let http = parse(SECRET, "DESK=x").unwrap().http;
        let reason = http.secrets["desk"].value.as_ref().unwrap_err();
        assert!(reason.contains("could not be masked"), "{reason}");
    }

    #[test]
    fn a_plugin_must_be_pinned_by_its_digest() {
        let error = parse("plugins: [r.example/greeter:1]", "").err().unwrap();
        assert!(error.to_string().contains("has no digest"), "{error}");
    }

    #[test]
    fn two_plugins_cannot_share_a_file() {
        let digest = "a".repeat(64);
        let text =
            format!("plugins: ['r.example/a/x@sha256:{digest}', 'r.example/b/x@sha256:{digest}']");
        let error = parse(&text, "").err().unwrap();
        assert!(
            error.to_string().contains("more than one ends in /x"),
            "{error}"
        );
    }
}
