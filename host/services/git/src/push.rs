//! From a patch to a pushed commit. Policy judges what git made of the patch, not the patch's text,
//! so that what is checked is what is pushed.

use std::collections::BTreeSet;

use airlock_machines::{Input, Job};
use airlock_types::CallError;
use airlock_types::names::shorten;

use crate::changes::{ChangedFile, Objects};
use crate::includes::{GITLAB_CI_FILE, PipelineFiles, is_yaml};
use crate::patch::{Change, PatchPolicy, Sensitive};
use crate::{Author, Base, Git, Remote, SigningKey};

const COMMIT: &str =
    r#"git -c user.name="$NAME" -c user.email="$EMAIL" commit-tree -p "$PARENT" "$TREE""#;
const READ_COMMIT: &str = r#"git cat-file commit "$COMMIT""#;
const WRITE_COMMIT: &str = "git hash-object -t commit -w --stdin";
/// A fork that is behind takes no commit whose history it lacks, so more of that is then fetched.
const PUSH: &str = r#"push() {
    git push -q --force-with-lease="$REF:$LEASE" "$URL" "$COMMIT:$REF" 2>said && exit
    grep -q 'shallow update not allowed' said || { cat said >&2; exit 1; }
}
for more in --deepen=100 --unshallow; do
    push
    git fetch -q --no-tags "$more" "$SOURCE" "$PARENT" || exit
done
push
cat said >&2
exit 1"#;

/// A patch, and the commit to make of it.
pub struct Push<'a> {
    /// The repository that holds the base's branch.
    pub source: &'a Remote,
    pub base: &'a Base,
    pub patch: &'a [u8],
    pub policy: &'a PatchPolicy,
    /// The file at which GitLab's CI begins, if that is not the usual one.
    pub ci_file: Option<&'a str>,
    pub author: &'a Author,
    pub signing_key: Option<&'a SigningKey>,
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
        self.enforce(push.policy, &parent, &tree, push.ci_file)
            .await?;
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
            .with("SOURCE", &push.source.url)
            .with("PARENT", &parent)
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

    /// Refuses the changes from a commit to a tree if the policy forbids them, or if they hold a
    /// secret. Otherwise it gives them.
    pub(crate) async fn enforce(
        &self,
        policy: &PatchPolicy,
        commit: &str,
        tree: &str,
        ci_file: Option<&str>,
    ) -> Result<Vec<ChangedFile>, CallError> {
        let files = self.changed_files(commit, tree).await?;
        policy.check_count(files.len()).map_err(CallError::Denied)?;
        if files.is_empty() {
            return Err(CallError::Invalid("the patch changes nothing".into()));
        }
        let ci_file = ci_file.unwrap_or(GITLAB_CI_FILE);
        let may_be_included = |file: &ChangedFile| is_yaml(&file.path) || file.path == ci_file;
        let guards_ci = !policy.allowed.contains(&Sensitive::Workflows);
        let pipeline = if guards_ci && files.iter().any(may_be_included) {
            self.pipeline_files(commit, ci_file).await?
        } else {
            PipelineFiles::default()
        };

        let with_content = files.iter().filter(|file| file.has_content());
        let ids = with_content.map(|file| file.object.as_str());
        let contents = self.read_objects(ids.collect()).await?;
        let mut objects = Objects(&contents);
        for file in &files {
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
            let change = Change {
                is_included_by_ci: may_be_included(file) && pipeline.contains(&file.path),
                ..file.to_change(content)
            };
            policy.check(&change).map_err(CallError::Denied)?;
        }
        Ok(files)
    }

    async fn commit(&self, push: &Push<'_>, parent: &str, tree: &str) -> Result<String, CallError> {
        let mut job = Job::new(COMMIT)
            .with("NAME", &push.author.name)
            .with("EMAIL", &push.author.email)
            .with("PARENT", parent)
            .with("TREE", tree);
        job.input = Input::Bytes(push.message.as_bytes());
        let commit = self.line("committing", job).await?;
        match push.signing_key {
            Some(key) => self.sign(&commit, key).await,
            None => Ok(commit),
        }
    }

    /// Gives the ID of a commit's signed twin.
    async fn sign(&self, commit: &str, key: &SigningKey) -> Result<String, CallError> {
        let job = Job::new(READ_COMMIT).with("COMMIT", commit);
        let unsigned = self.output("reading the commit", job).await?;
        let signed = key.sign_commit(&String::from_utf8_lossy(&unsigned)).await?;
        let mut job = Job::new(WRITE_COMMIT);
        job.input = Input::Bytes(signed.as_bytes());
        self.line("storing the signed commit", job).await
    }
}

fn base_moved(base: &Base, how: &str) -> CallError {
    CallError::Failed(format!(
        "the base branch `{}` has moved since the checkout: {how}; nothing was pushed",
        base.branch
    ))
}
