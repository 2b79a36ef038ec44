//! What goes into a sandbox and what comes out. These jobs have no credential and no network, as
//! whatever ran before them may have changed what they do.

use airlock_git::{Base, Revision, Snapshot};
use airlock_machines::{Ended, Input, Job, Machine, Stopped, read_output};
use airlock_types::names::{last_bytes, shorten};
use airlock_types::{CallError, Repository, Setback};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio_util::sync::CancellationToken;

use crate::Sandboxes;

const MAX_FILE_BYTES: u64 = 1 << 20;
const NO_SUCH_FILE: i32 = 44;

const UNPACK: &str = r#"set -e
find . -mindepth 1 -delete
git init -q --template= .
git config user.name "$NAME"
git config user.email "$EMAIL"
echo "$COMMIT" >.git/shallow
git index-pack --stdin >/dev/null
git checkout -q -b work "$COMMIT""#;

/// Plumbing, on which the repository's settings for diffs have no effect.
const DIFF: &str = r#"git --no-replace-objects diff-tree -p -M --binary --full-index --no-ext-diff --no-textconv --ignore-submodules=none "$COMMIT" HEAD"#;

impl Sandboxes {
    pub(crate) async fn check_out(
        &self,
        machine: &dyn Machine,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Base, Setback> {
        let (Snapshot { base, pack }, author) = (
            self.forge.snapshot(repository, revision, cancelled).await?,
            self.forge.author(),
        );
        let job = Job::new(UNPACK)
            .with("COMMIT", &base.commit)
            .with("NAME", &author.name)
            .with("EMAIL", &author.email);
        self.check(
            "unpacking the repository",
            &machine
                .run(
                    Job {
                        input: Input::File(pack.path()),
                        ..job
                    },
                    cancelled,
                )
                .await?,
        )?;
        Ok(base)
    }

    pub(crate) async fn take_patch(
        &self,
        machine: &dyn Machine,
        base: &Base,
        cancelled: &CancellationToken,
    ) -> Result<Vec<u8>, CallError> {
        let limit = self.forge.max_patch_bytes();
        let (ended, patch) = read_output(
            machine,
            Job::new(DIFF).with("COMMIT", &base.commit),
            limit,
            cancelled,
        )
        .await?;
        if ended.exit == Err(Stopped::OutputTooLarge) {
            return Err(CallError::Denied(format!(
                "the patch has more than {limit} bytes (AIRLOCK_PATCH_MAX_BYTES)"
            )));
        }
        self.check("taking the patch", &ended)?;
        // Before it is stored. Binary files are searched once the patch is applied.
        if self.secrets.are_in(&patch) {
            return Err(CallError::Denied(
                "the patch holds one of this host's secrets".into(),
            ));
        }
        Ok(patch)
    }

    /// As base64.
    pub(crate) async fn read_file(
        &self,
        machine: &dyn Machine,
        path: &str,
        cancelled: &CancellationToken,
    ) -> Result<String, CallError> {
        let script = format!(r#"[ -f "$FILE" ] || exit {NO_SUCH_FILE}; cat <"$FILE""#);
        let (ended, content) = read_output(
            machine,
            Job::new(&script).with("FILE", check_path(path)?),
            MAX_FILE_BYTES,
            cancelled,
        )
        .await?;
        let path = shorten(path, 200);
        match ended.exit {
            Ok(NO_SUCH_FILE) => Err(CallError::NotFound(format!(
                "the sandbox has no file {path:?}"
            ))),
            Err(Stopped::OutputTooLarge) => Err(CallError::Invalid(format!(
                "{path:?} has more than {MAX_FILE_BYTES} bytes"
            ))),
            _ if self.secrets.are_in(&content) => Err(CallError::Denied(format!(
                "{path:?} holds one of this host's secrets"
            ))),
            _ => self
                .check("reading the file", &ended)
                .map(|()| BASE64_STANDARD.encode(content)),
        }
    }

    pub(crate) async fn write_file(
        &self,
        machine: &dyn Machine,
        (path, encoded): (String, String),
        cancelled: &CancellationToken,
    ) -> Result<(), CallError> {
        let content = BASE64_STANDARD
            .decode(encoded)
            .map_err(|error| CallError::Invalid(error.to_string()))?;
        let job = Job::new(r#"mkdir -p -- "$(dirname -- "$FILE")" && cat >"$FILE""#)
            .with("FILE", check_path(&path)?);
        self.check(
            "writing the file",
            &machine
                .run(
                    Job {
                        input: Input::Bytes(&content),
                        ..job
                    },
                    cancelled,
                )
                .await?,
        )
    }

    pub(crate) fn check(&self, doing: &str, ended: &Ended) -> Result<(), CallError> {
        let Some(failure) = ended.failure() else {
            return Ok(());
        };
        Err(CallError::Failed(format!(
            "{doing} failed, as {failure}: {}",
            last_bytes(self.secrets.mask(&ended.tail).trim(), 1000)
        )))
    }
}

fn check_path(path: &str) -> Result<&str, CallError> {
    match (1..4096).contains(&path.len()) && !path.contains('\0') {
        true => Ok(path),
        false => Err(CallError::Invalid(
            "a path must have 1 to 4,095 bytes, and no NUL".into(),
        )),
    }
}
