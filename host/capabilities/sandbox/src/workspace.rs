//! What goes into a sandbox and what comes out. These jobs have no credential and no network, as
//! whatever ran before them may have changed what they do.

use airlock_git::{Base, Revision, Snapshot};
use airlock_machines::{Exit, Input, Job, JobOutcome, JobOutput, Machine, Stopped, read_output};
use airlock_types::names::{last_bytes, shorten};
use airlock_types::{CallError, Repository, Setback};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio_util::sync::CancellationToken;

use crate::Sandboxes;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4095;
/// The exit code by which the host's script says that a file is missing.
const NO_SUCH_FILE: i32 = 44;

const UNPACK: &str = r#"set -e
find . -mindepth 1 -delete
git init -q --template= .
git config user.name "$NAME"
git config user.email "$EMAIL"
echo "$COMMIT" >.git/shallow
git index-pack --stdin >/dev/null
git checkout -q -b work "$COMMIT""#;

/// It uses git's plumbing, on which the repository's settings for diffs have no effect.
const DIFF: &str = r#"git --no-replace-objects diff-tree -p -M --binary --full-index \
    --no-ext-diff --no-textconv --ignore-submodules=none "$COMMIT" HEAD"#;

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
        let Snapshot { base, pack } = self.forge.snapshot(repository, revision, cancelled).await?;
        let author = self.forge.author();
        let mut job = Job::new(UNPACK)
            .with("COMMIT", &base.commit)
            .with("NAME", &author.name)
            .with("EMAIL", &author.email);
        job.input = Input::File(pack.path());
        let ended = machine.run(job, cancelled).await?;
        self.check_success("unpacking the repository", &ended)?;
        Ok(base)
    }

    /// Gives what was committed since the checkout.
    pub(crate) async fn take_patch(
        &self,
        machine: &dyn Machine,
        base: &Base,
        cancelled: &CancellationToken,
    ) -> Result<Vec<u8>, CallError> {
        let limit = self.forge.max_patch_bytes();
        let job = Job::new(DIFF).with("COMMIT", &base.commit);
        let JobOutput {
            outcome,
            bytes: patch,
        } = read_output(machine, job, limit, cancelled).await?;
        if outcome.exit == Exit::Stopped(Stopped::OutputTooLarge) {
            return Err(CallError::Denied(format!(
                "the patch has more than {limit} bytes (AIRLOCK_PATCH_MAX_BYTES)"
            )));
        }
        self.check_success("taking the patch", &outcome)?;
        // This comes before it is stored. Binary files are searched once the patch is applied.
        if self.secrets.are_in(&patch) {
            return Err(CallError::Denied(
                "the patch holds one of this host's secrets".into(),
            ));
        }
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
        self.check_success("reading the file", &outcome)?;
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
        self.check_success("writing the file", &ended)
    }

    /// Turns the failure of one of the host's own jobs into an error that begins with `doing`.
    pub(crate) fn check_success(&self, doing: &str, ended: &JobOutcome) -> Result<(), CallError> {
        let Some(failure) = ended.failure() else {
            return Ok(());
        };
        let masked = self.secrets.mask(&ended.tail);
        let said = last_bytes(masked.trim(), 1000);
        Err(CallError::Failed(format!(
            "{doing} failed, as {failure}: {said}"
        )))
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
