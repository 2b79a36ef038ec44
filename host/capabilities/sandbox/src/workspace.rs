//! What goes into a sandbox and what comes out. These jobs have no credential and no network, as
//! whatever ran before them may have changed what they do.

use airlock_git::{Base, DIFF, Revision};
use airlock_machines::{Exit, Input, Job, JobOutput, Machine, Stopped, read_output};
use airlock_types::names::shorten;
use airlock_types::{CallError, Repository, Setback};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio_util::sync::CancellationToken;

use crate::Sandboxes;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4095;
/// The exit code by which the host's script says that a file is missing.
const NO_SUCH_FILE: i32 = 44;

const WRITE_FILE: &str = r#"mkdir -p -- "$(dirname -- "$FILE")" && cat >"$FILE""#;

impl Sandboxes {
    /// Replaces the workspace with a repository of one commit, which the forge fetches elsewhere.
    pub(crate) async fn check_out(
        &self,
        machine: &dyn Machine,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Base, Setback> {
        let snapshot = self.forge.snapshot(repository, revision, cancelled).await?;
        let job = snapshot.checkout_job(self.forge.author());
        let ended = machine.run(job, cancelled).await?;
        ended.check("unpacking the repository", &self.secrets)?;
        Ok(snapshot.base)
    }

    /// Gives what was committed since the checkout.
    pub(crate) async fn take_patch(
        &self,
        machine: &dyn Machine,
        base: &Base,
        cancelled: &CancellationToken,
    ) -> Result<Vec<u8>, CallError> {
        let policy = self.forge.patch_policy();
        let job = Job::new(DIFF).with("FROM", &base.commit).with("TO", "HEAD");
        let JobOutput {
            outcome,
            bytes: patch,
        } = read_output(machine, job, policy.max_bytes, cancelled).await?;
        if outcome.exit == Exit::Stopped(Stopped::OutputTooLarge) {
            return Err(policy.too_large());
        }
        outcome.check("taking the patch", &self.secrets)?;
        policy.check_text(&patch, &self.secrets)?;
        Ok(patch)
    }

    /// Gives a file's content as base64. Masking would not find a secret in that, so it is refused.
    pub(crate) async fn read_file(
        &self,
        machine: &dyn Machine,
        path: &str,
        cancelled: &CancellationToken,
    ) -> Result<String, CallError> {
        check_path(path)?;
        let script = format!(r#"[ -f "$FILE" ] || exit {NO_SUCH_FILE}; cat <"$FILE""#);
        let job = Job::new(&script).with("FILE", path);
        let JobOutput {
            outcome,
            bytes: content,
        } = read_output(machine, job, MAX_FILE_BYTES, cancelled).await?;

        let path = shorten(path, 200);
        if outcome.exit == Exit::Code(NO_SUCH_FILE) {
            return Err(CallError::NotFound(format!(
                "the sandbox has no file {path:?}"
            )));
        }
        if outcome.exit == Exit::Stopped(Stopped::OutputTooLarge) {
            return Err(CallError::Invalid(format!(
                "{path:?} has more than {MAX_FILE_BYTES} bytes"
            )));
        }
        if self.secrets.are_in(&content) {
            return Err(CallError::Denied(format!(
                "{path:?} holds one of this host's secrets"
            )));
        }
        outcome.check("reading the file", &self.secrets)?;
        Ok(BASE64_STANDARD.encode(content))
    }

    /// Writes a file, and makes the folders above it.
    pub(crate) async fn write_file(
        &self,
        machine: &dyn Machine,
        path: &str,
        base64: &str,
        cancelled: &CancellationToken,
    ) -> Result<(), CallError> {
        let content = BASE64_STANDARD
            .decode(base64)
            .map_err(|error| CallError::Invalid(error.to_string()))?;
        check_path(path)?;
        let mut job = Job::new(WRITE_FILE).with("FILE", path);
        job.input = Input::Bytes(&content);
        let ended = machine.run(job, cancelled).await?;
        ended.check("writing the file", &self.secrets)
    }
}

fn check_path(path: &str) -> Result<(), CallError> {
    if path.is_empty() || path.len() > MAX_PATH_BYTES || path.contains('\0') {
        return Err(CallError::Invalid(
            "a path must have 1 to 4,095 bytes, and no NUL".into(),
        ));
    }
    Ok(())
}
