//! Git with the token. It works on a bare repository in a fresh sandbox, so no file of a repository
//! is ever checked out beside the token, and nothing that an agent left is there.

use std::sync::Arc;
use std::time::Duration;

use airlock_machines::{
    Backend, Exit, Input, Job, JobOutcome, Machine, OutputFile, Purpose, read_output, unavailable,
};
use airlock_types::names::{check_branch, last_bytes};
use airlock_types::{CallError, Repository, Secrets};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::{Author, Base};

const SANDBOX_LIFETIME: Duration = Duration::from_secs(1800);
const MAX_PACK_BYTES: u64 = 4 << 30;
/// The most that a listing may hold, or all the files that a patch changes.
pub const MAX_OUTPUT_BYTES: u64 = 128 << 20;

/// What to do about a work branch whose name is protected.
pub const PROTECTION_REMEDY: &str =
    "let the token's user push to these branches in their protection rule, or use fork mode";

const FETCH: &str = r#"git init -q --bare --template= . &&
git fetch -q --depth 1 --no-tags "$URL" "$REVISION" &&
git rev-parse FETCH_HEAD"#;
const PACK: &str = r#"objects=$(git rev-list --objects --no-walk "$COMMIT") &&
printf '%s\n' "$objects" | git pack-objects -q --delta-base-offset --stdout"#;
const UNPACK: &str = r#"set -e
find . -mindepth 1 -delete
git init -q --template= .
git config user.name "$NAME"
git config user.email "$EMAIL"
echo "$COMMIT" >.git/shallow
git index-pack --stdin >/dev/null
git checkout -q -b work "$COMMIT""#;

// Git has one exit code for all causes, so they are told apart by its words.
const LOGIN_REFUSED: &[&str] = &[
    "could not read Username",
    "Authentication failed",
    "error: 403",
];
const PROTECTED: &[&str] = &["protected branch", "is protected", "repository rule"];
const MISSING: &[&str] = &["couldn't find remote ref", "not our ref", "' not found"];
const UNREACHABLE: &[&str] = &["unable to access", "RPC failed", "early EOF", "hung up"];

/// A repository, and the URL at which git reaches it.
pub struct Remote {
    pub repository: Repository,
    pub url: String,
}

/// What git sends to a forge, as HTTP basic authentication.
pub struct Login {
    pub user: &'static str,
    pub token: SecretString,
    /// The setting that an error names if the login is refused.
    pub setting: String,
}

/// One commit with its tree, as a pack file.
pub struct Snapshot {
    pub base: Base,
    pub pack: NamedTempFile,
}

impl Snapshot {
    /// Makes the job that replaces a sandbox's workspace with a repository of this one commit.
    pub fn checkout_job(&self, author: &Author) -> Job<'_> {
        let mut job = Job::new(UNPACK)
            .with("COMMIT", &self.base.commit)
            .with("NAME", &author.name)
            .with("EMAIL", &author.email);
        job.input = Input::File(self.pack.path());
        job
    }
}

/// A sandbox in which git runs, with one login or none.
pub struct Git<'a> {
    machine: Arc<dyn Machine>,
    authorization_header: String,
    login_setting: String,
    /// The host's secrets, and the login in the form in which it is sent.
    pub secrets: Secrets,
    cancelled: &'a CancellationToken,
}

impl<'a> Git<'a> {
    /// Makes the sandbox. The caller must [`close`](Self::close) it, however its work ends.
    pub async fn open(
        backend: &dyn Backend,
        login: Login,
        secrets: &Secrets,
        cancelled: &'a CancellationToken,
    ) -> Result<Self, CallError> {
        let user_and_token = format!("{}:{}", login.user, login.token.expose_secret());
        let encoded = BASE64_STANDARD.encode(user_and_token);
        let authorization_header = format!("Authorization: Basic {encoded}");
        let secrets = secrets.with([encoded]);
        Ok(Self {
            authorization_header,
            login_setting: login.setting,
            ..Self::without_login(backend, &secrets, cancelled).await?
        })
    }

    /// Makes a sandbox for reading snapshots. The caller must [`close`](Self::close) it.
    pub async fn without_login(
        backend: &dyn Backend,
        secrets: &Secrets,
        cancelled: &'a CancellationToken,
    ) -> Result<Self, CallError> {
        let machine = backend.create(Purpose::Trusted, SANDBOX_LIFETIME).await?;
        Ok(Self::on(machine, secrets, cancelled))
    }

    pub(crate) fn on(
        machine: Arc<dyn Machine>,
        secrets: &Secrets,
        cancelled: &'a CancellationToken,
    ) -> Self {
        Self {
            machine,
            authorization_header: String::new(),
            login_setting: "git's login".into(),
            secrets: secrets.clone(),
            cancelled,
        }
    }

    /// Destroys the sandbox.
    pub async fn close(self) {
        self.machine.destroy().await;
    }

    /// Fetches a branch's newest commit, and packs it. `pull` is the pull request whose head it is.
    pub async fn snapshot(
        &self,
        remote: &Remote,
        branch: String,
        pull: Option<u64>,
    ) -> Result<Snapshot, CallError> {
        let commit = self.fetch_branch(remote, &branch).await?;
        self.pack(Base {
            commit,
            branch,
            pull,
        })
        .await
    }

    /// Fetches the commit of `base`, wherever its branch now is, and packs it.
    pub async fn snapshot_again(&self, remote: &Remote, base: Base) -> Result<Snapshot, CallError> {
        self.fetch(remote, &base.commit).await?;
        self.pack(base).await
    }

    pub(crate) async fn pack(&self, base: Base) -> Result<Snapshot, CallError> {
        let pack = NamedTempFile::new().map_err(unavailable)?;
        let mut job = Job::new(PACK).with("COMMIT", &base.commit);
        job.output = Some(OutputFile {
            path: pack.path(),
            max_bytes: MAX_PACK_BYTES,
        });
        let ended = self.machine.run(job, self.cancelled).await?;
        self.check("packing the repository", &ended)?;
        Ok(Snapshot { base, pack })
    }

    /// Fetches a branch's newest commit, and gives its ID.
    pub(crate) async fn fetch_branch(
        &self,
        remote: &Remote,
        branch: &str,
    ) -> Result<String, CallError> {
        check_branch(branch).map_err(CallError::Invalid)?;
        self.fetch(remote, &format!("refs/heads/{branch}")).await
    }

    /// Fetches one commit without its history, and gives its ID.
    pub(crate) async fn fetch(&self, remote: &Remote, revision: &str) -> Result<String, CallError> {
        let job = self
            .job_with_login(remote, FETCH)
            .with("REVISION", revision);
        let doing = format!("fetching {revision} of {}", remote.repository);
        self.line(&doing, job).await
    }

    /// Makes a job that can reach `$URL`. No other has the token, which is in no file or argument.
    pub(crate) fn job_with_login<'s>(&self, remote: &Remote, script: &'s str) -> Job<'s> {
        Job::new(script)
            .with("URL", &remote.url)
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_CONFIG_COUNT", "2")
            .with("GIT_CONFIG_KEY_0", "http.extraHeader")
            .with("GIT_CONFIG_VALUE_0", &self.authorization_header)
            // Git would send the header to wherever it is led.
            .with("GIT_CONFIG_KEY_1", "http.followRedirects")
            .with("GIT_CONFIG_VALUE_1", "false")
    }

    /// Runs a job that prints one line, and gives that line.
    pub(crate) async fn line(&self, doing: &str, job: Job<'_>) -> Result<String, CallError> {
        let output = self.output(doing, job).await?;
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    }

    /// Runs a job, and gives its standard output. An error begins with `doing`.
    pub(crate) async fn output(&self, doing: &str, job: Job<'_>) -> Result<Vec<u8>, CallError> {
        let output = read_output(&*self.machine, job, MAX_OUTPUT_BYTES, self.cancelled).await?;
        self.check(doing, &output.outcome)?;
        Ok(output.bytes)
    }

    fn check(&self, doing: &str, ended: &JobOutcome) -> Result<(), CallError> {
        let Some(failure) = ended.failure() else {
            return Ok(());
        };
        let said = self.secrets.mask(&ended.tail);
        let reason = format!(
            "{doing} failed, as {failure}: {}",
            last_bytes(said.trim(), 1000)
        );
        if matches!(ended.exit, Exit::Stopped(_)) {
            return Err(CallError::Failed(reason));
        }
        Err(classify(&said, reason, &self.login_setting))
    }
}

/// Chooses the kind of error from what git said.
fn classify(said: &str, reason: String, login_setting: &str) -> CallError {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    if says(PROTECTED) {
        CallError::Denied(format!("{reason}; {PROTECTION_REMEDY}"))
    } else if says(LOGIN_REFUSED) {
        CallError::Denied(format!(
            "{reason}; {login_setting} is wrong or revoked, \
             or lacks a permission for the repository's contents"
        ))
    } else if says(MISSING) {
        CallError::NotFound(reason)
    } else if says(UNREACHABLE) {
        CallError::Unavailable(reason)
    } else {
        CallError::Failed(reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gits_words_decide_the_kind_of_error() {
        for (said, expected) in [
            ("unable to access 'u': error: 403", "denied: why; TOKEN"),
            ("unable to access 'u': error: 502", "unavailable: why"),
            ("couldn't find remote ref refs/heads/x", "not found: why"),
            ("patch does not apply", "why"),
        ] {
            let error = classify(said, "why".into(), "TOKEN").to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
