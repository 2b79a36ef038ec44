//! From a patch to a pushed commit. Policy judges what git made of the patch, not the patch's text,
//! so that what is checked is what is pushed.

use std::collections::BTreeSet;

use airlock_machines::{Input, Job};
use airlock_types::CallError;
use airlock_types::names::shorten;

use crate::changes::{ChangedFile, Objects};
use crate::patch::PatchPolicy;
use crate::{Author, Base, Git, Remote};

const COMMIT: &str =
    r#"git -c user.name="$NAME" -c user.email="$EMAIL" commit-tree -p "$PARENT" "$TREE""#;
const PUSH: &str = r#"git push -q --force-with-lease="$REF:$LEASE" "$URL" "$COMMIT:$REF""#;

/// A patch, and the commit to make of it.
pub struct Push<'a> {
    /// The repository that holds the base's branch.
    pub source: &'a Remote,
    pub base: &'a Base,
    pub patch: &'a [u8],
    pub policy: &'a PatchPolicy,
    pub author: &'a Author,
    /// The commit's message, which is used as it is.
    pub message: &'a str,
    /// The repository that holds `branch`.
    pub destination: &'a Remote,
    pub branch: &'a str,
    /// The commit at which `branch` was judged fit to be replaced. `None` if it did not exist.
    pub replaces: Option<&'a str>,
}

impl Git<'_> {
    /// Applies a patch on top of its base's branch, checks it, pushes it, and gives the new commit.
    pub async fn push(&self, push: Push<'_>) -> Result<String, CallError> {
        let parent = self.fetch_parent(&push).await?;
        let tree = self.apply(&parent, push.patch).await?;
        let files = self.changed_files(&parent, &tree).await?;
        self.enforce(push.policy, &files).await?;
        let commit = self.commit(&push, &parent, &tree).await?;

        // The lease fails the push if anyone has written the branch since it was judged.
        let lease = match push.base.pull {
            Some(_) => &parent,
            None => push.replaces.unwrap_or_default(),
        };
        let job = self
            .job_with_login(push.destination, PUSH)
            .with("REF", &format!("refs/heads/{}", push.branch))
            .with("LEASE", lease)
            .with("COMMIT", &commit);
        self.output(&format!("pushing `{}`", push.branch), job)
            .await?;
        Ok(commit)
    }

    /// Fetches the newest commit of the base's branch. That may have moved since the checkout,
    /// if it is no pull request's head and the patch touches none of the files that changed.
    async fn fetch_parent(&self, push: &Push<'_>) -> Result<String, CallError> {
        let base = push.base;
        let explain_absence = |error| match error {
            CallError::NotFound(_) => {
                base_moved(base, "it, or the commit that was checked out, is gone")
            }
            other => other,
        };
        let parent = self
            .fetch_branch(push.source, &base.branch)
            .await
            .map_err(explain_absence)?;
        if parent == base.commit {
            return Ok(parent);
        }
        if base.pull.is_some() {
            return Err(base_moved(base, "someone has pushed to it"));
        }

        self.fetch(push.source, &base.commit)
            .await
            .map_err(explain_absence)?;
        let theirs = self.changed_files(&base.commit, &parent).await?;
        let their_paths: BTreeSet<String> = theirs.into_iter().map(|file| file.path).collect();
        let our_tree = self.apply(&base.commit, push.patch).await?;
        for file in self.changed_files(&base.commit, &our_tree).await? {
            if their_paths.contains(&file.path) {
                let path = shorten(&file.path, 200);
                return Err(base_moved(base, &format!("{path:?} has changed there too")));
            }
        }
        Ok(parent)
    }

    /// Refuses changes that the policy forbids, or that hold a secret.
    pub(crate) async fn enforce(
        &self,
        policy: &PatchPolicy,
        files: &[ChangedFile],
    ) -> Result<(), CallError> {
        policy.check_count(files.len()).map_err(CallError::Denied)?;
        if files.is_empty() {
            return Err(CallError::Invalid("the patch changes nothing".into()));
        }
        let with_content = files.iter().filter(|file| file.has_content());
        let ids = with_content.map(|file| file.object.as_str());
        let contents = self.read_objects(ids.collect()).await?;
        let mut objects = Objects(&contents);
        for file in files {
            let content = if file.has_content() {
                objects
                    .next()
                    .ok_or_else(|| CallError::Failed("git left a file out".into()))?
            } else {
                &[]
            };
            if self.secrets.are_in(content) || self.secrets.are_in(file.path.as_bytes()) {
                let path = shorten(&self.secrets.mask(&file.path), 200);
                return Err(CallError::Denied(format!(
                    "the patch holds one of this host's secrets, in {path:?}"
                )));
            }
            policy
                .check(&file.to_change(content))
                .map_err(CallError::Denied)?;
        }
        Ok(())
    }

    async fn commit(&self, push: &Push<'_>, parent: &str, tree: &str) -> Result<String, CallError> {
        let mut job = Job::new(COMMIT)
            .with("NAME", &push.author.name)
            .with("EMAIL", &push.author.email)
            .with("PARENT", parent)
            .with("TREE", tree);
        job.input = Input::Bytes(push.message.as_bytes());
        self.line("committing", job).await
    }
}

fn base_moved(base: &Base, how: &str) -> CallError {
    CallError::Failed(format!(
        "the base branch `{}` has moved since the checkout: {how}; nothing was pushed",
        base.branch
    ))
}
