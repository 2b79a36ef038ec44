//! Git with the token. It works on a bare repository in a fresh sandbox, so no file of a repository
//! is ever checked out beside the token, and nothing that an agent left is there.

use std::sync::Arc;
use std::time::Duration;

use airlock_machines::{Backend, Job, Machine, Purpose, Stopped, read_output, unavailable};
use airlock_types::names::{check_branch, last_bytes};
use airlock_types::{CallError, Repository, Secrets};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::Base;

const LIFETIME: Duration = Duration::from_secs(1800);
const MAX_PACK_BYTES: u64 = 4 << 30;
/// Of a listing, or of all the files that a patch changes.
const MAX_OUTPUT_BYTES: u64 = 128 << 20;

pub struct Remote {
    pub repository: Repository,
    pub url: String,
}

pub struct Login {
    pub user: &'static str,
    pub token: SecretString,
    /// The setting to name if the login is refused.
    pub setting: &'static str,
}

/// One commit with its tree, as a pack file.
pub struct Snapshot {
    pub base: Base,
    pub pack: NamedTempFile,
}

pub struct Git<'a> {
    login_setting: &'static str,
    machine: Arc<dyn Machine>,
    authorization: String,
    pub secrets: Secrets,
    cancelled: &'a CancellationToken,
}

impl<'a> Git<'a> {
    /// It must be closed.
    pub async fn open(
        backend: &dyn Backend,
        login: Login,
        secrets: &Secrets,
        cancelled: &'a CancellationToken,
    ) -> Result<Self, CallError> {
        let encoded =
            BASE64_STANDARD.encode(format!("{}:{}", login.user, login.token.expose_secret()));
        Ok(Self {
            login_setting: login.setting,
            machine: backend.create(Purpose::Trusted, LIFETIME).await?,
            authorization: format!("Authorization: Basic {encoded}"),
            secrets: secrets.with([encoded]),
            cancelled,
        })
    }

    /// `pull` is the pull request whose head the branch is.
    pub async fn snapshot(
        &self,
        remote: &Remote,
        branch: String,
        pull: Option<u64>,
    ) -> Result<Snapshot, CallError> {
        let commit = self.fetch_branch(remote, &branch).await?;
        let pack = NamedTempFile::new().map_err(unavailable)?;
        let job =
            Job::new(r#"echo "$COMMIT" | git pack-objects -q --revs --delta-base-offset --stdout"#)
                .with("COMMIT", &commit);
        let job = Job {
            output: Some((pack.path(), MAX_PACK_BYTES)),
            ..job
        };
        let ended = self.machine.run(job, self.cancelled).await?;
        self.check("packing the repository", &ended)?;
        Ok(Snapshot {
            base: Base {
                commit,
                branch,
                pull,
            },
            pack,
        })
    }

    pub async fn close(self) {
        self.machine.destroy().await;
    }

    /// Gives the commit.
    pub(crate) async fn fetch_branch(
        &self,
        remote: &Remote,
        branch: &str,
    ) -> Result<String, CallError> {
        check_branch(branch).map_err(CallError::Invalid)?;
        self.fetch(remote, &format!("refs/heads/{branch}")).await
    }

    pub(crate) async fn fetch(&self, remote: &Remote, revision: &str) -> Result<String, CallError> {
        let script = r#"git init -q --bare --template= . && git fetch -q --depth 1 --no-tags "$URL" "$REVISION" && git rev-parse FETCH_HEAD"#;
        self.line(
            &format!("fetching {revision} of {}", remote.repository),
            self.remote(remote, script).with("REVISION", revision),
        )
        .await
    }

    /// The only jobs that have the token. It is in no file and no argument.
    pub(crate) fn remote<'s>(&self, remote: &Remote, script: &'s str) -> Job<'s> {
        let job = Job::new(script)
            .with("URL", &remote.url)
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_CONFIG_COUNT", "1");
        job.with("GIT_CONFIG_KEY_0", "http.extraHeader")
            .with("GIT_CONFIG_VALUE_0", &self.authorization)
    }

    pub(crate) async fn line(&self, doing: &str, job: Job<'_>) -> Result<String, CallError> {
        Ok(String::from_utf8_lossy(&self.output(doing, job).await?)
            .trim()
            .to_owned())
    }

    pub(crate) async fn output(&self, doing: &str, job: Job<'_>) -> Result<Vec<u8>, CallError> {
        let (ended, output) =
            read_output(&*self.machine, job, MAX_OUTPUT_BYTES, self.cancelled).await?;
        self.check(doing, &ended).map(|()| output)
    }

    /// Git has one exit code for all causes, so they are told apart by its words.
    fn check(&self, doing: &str, ended: &airlock_machines::Ended) -> Result<(), CallError> {
        let Some(failure) = ended.failure() else {
            return Ok(());
        };
        let said = self.secrets.mask(&ended.tail);
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let reason = format!(
            "{doing} failed, as {failure}: {}",
            last_bytes(said.trim(), 1000)
        );
        Err(match ended.exit {
            Err(Stopped::OutputTooLarge | Stopped::Limit(_)) => CallError::Failed(reason),
            _ if says(&[
                "could not read Username",
                "Authentication failed",
                "error: 403",
            ]) =>
            {
                CallError::Denied(format!(
                    "{reason}; {} is wrong or revoked, or lacks a permission for the repository's contents",
                    self.login_setting
                ))
            }
            _ if says(&["couldn't find remote ref", "not our ref", "' not found"]) => {
                CallError::NotFound(reason)
            }
            _ if says(&["unable to access", "RPC failed", "early EOF", "hung up"]) => {
                CallError::Unavailable(reason)
            }
            _ => CallError::Failed(reason),
        })
    }
}
