//! Git with the token. It works on a bare repository in a fresh sandbox, so no file of a repository
//! is ever checked out beside the token, and nothing that an agent left is there.

use std::sync::Arc;
use std::time::Duration;

use airlock_machines::{Job, Machine, Purpose, Stopped, read_output, unavailable};
use airlock_types::names::{check_branch, last_bytes};
use airlock_types::{CallError, Secrets};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::api::text_of;
use crate::{Base, GitHub, TOKEN_SETTING};

const LIFETIME: Duration = Duration::from_secs(1800);
const MAX_PACK_BYTES: u64 = 4 << 30;
/// Of a listing, or of all the files that a patch changes.
const MAX_OUTPUT_BYTES: u64 = 128 << 20;

pub enum Revision {
    DefaultBranch,
    Branch(String),
    Pull(u64),
}

/// One commit with its tree, as a pack file.
pub struct Snapshot {
    pub base: Base,
    pub pack: NamedTempFile,
}

pub struct Git<'a> {
    github: &'a GitHub,
    machine: Arc<dyn Machine>,
    authorization: String,
    pub secrets: Secrets,
    cancelled: &'a CancellationToken,
}

impl GitHub {
    pub async fn snapshot(
        &self,
        repository: &str,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, CallError> {
        let locate = async {
            Ok(match revision {
                Revision::DefaultBranch => (
                    repository.to_owned(),
                    self.default_branch(repository).await?,
                    None,
                ),
                Revision::Branch(branch) => (repository.to_owned(), branch, None),
                Revision::Pull(number) => {
                    let head = &self.own_pull(repository, number).await?["head"];
                    (
                        text_of(&head["repo"]["full_name"]).to_owned(),
                        text_of(&head["ref"]).to_owned(),
                        Some(number),
                    )
                }
            })
        };
        let (home, branch, pull) = cancelled
            .run_until_cancelled(locate)
            .await
            .unwrap_or(Err(CallError::Cancelled))?;
        let git = self.git(repository, cancelled).await?;
        let taken = async {
            let (commit, pack) = (
                git.fetch_branch(&home, &branch).await?,
                NamedTempFile::new().map_err(unavailable)?,
            );
            let job = Job::new(
                r#"echo "$COMMIT" | git pack-objects -q --revs --delta-base-offset --stdout"#,
            )
            .with("COMMIT", &commit);
            let ended = git
                .machine
                .run(
                    Job {
                        output: Some((pack.path(), MAX_PACK_BYTES)),
                        ..job
                    },
                    cancelled,
                )
                .await?;
            git.check("packing the repository", &ended)?;
            Ok(Snapshot {
                base: Base {
                    commit,
                    branch,
                    pull,
                },
                pack,
            })
        };
        let taken = taken.await;
        git.close().await;
        taken
    }

    /// It must be closed.
    pub(crate) async fn git<'a>(
        &'a self,
        repository: &str,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, CallError> {
        let token = cancelled
            .run_until_cancelled(self.api.on(repository).token())
            .await
            .unwrap_or(Err(CallError::Cancelled))?;
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
        Ok(Git {
            github: self,
            machine: self.backend.create(Purpose::Trusted, LIFETIME).await?,
            authorization: format!("Authorization: Basic {login}"),
            secrets: self.secrets().with([login]),
            cancelled,
        })
    }
}

impl Git<'_> {
    pub async fn close(self) {
        self.machine.destroy().await;
    }

    /// Gives the commit.
    pub async fn fetch_branch(&self, repository: &str, branch: &str) -> Result<String, CallError> {
        check_branch(branch).map_err(CallError::Invalid)?;
        self.fetch(repository, &format!("refs/heads/{branch}"))
            .await
    }

    pub async fn fetch(&self, repository: &str, revision: &str) -> Result<String, CallError> {
        let script = r#"git init -q --bare --template= . && git fetch -q --depth 1 --no-tags "$URL" "$REVISION" && git rev-parse FETCH_HEAD"#;
        self.line(
            &format!("fetching {revision} of {repository}"),
            self.remote(repository, script).with("REVISION", revision),
        )
        .await
    }

    /// The only jobs that have the token. It is in no file and no argument.
    pub fn remote<'s>(&self, repository: &str, script: &'s str) -> Job<'s> {
        let url = format!(
            "{}/{repository}.git",
            self.github.settings.git_url.as_str().trim_end_matches('/')
        );
        let job = Job::new(script)
            .with("URL", &url)
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_CONFIG_COUNT", "1");
        job.with("GIT_CONFIG_KEY_0", "http.extraHeader")
            .with("GIT_CONFIG_VALUE_0", &self.authorization)
    }

    pub async fn line(&self, doing: &str, job: Job<'_>) -> Result<String, CallError> {
        Ok(String::from_utf8_lossy(&self.output(doing, job).await?)
            .trim()
            .to_owned())
    }

    pub async fn output(&self, doing: &str, job: Job<'_>) -> Result<Vec<u8>, CallError> {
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
                    "{reason}; {TOKEN_SETTING} is wrong or revoked, or lacks a permission for the repository's contents"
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
