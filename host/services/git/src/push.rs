//! From a patch to a pushed commit. Policy judges what git made of the patch, not the patch's text,
//! so that what is checked is what is pushed.

use std::collections::BTreeSet;

use airlock_machines::{Input, Job};
use airlock_types::CallError;
use airlock_types::names::shorten;

use crate::patch::{Change, PatchPolicy};
use crate::{Author, Base, Git, Remote};

const SUBMODULE: &str = "160000";
const LINK: &str = "120000";
const ABSENT: &str = "000000";

pub struct Push<'a> {
    /// Where the base branch is.
    pub source: &'a Remote,
    pub base: &'a Base,
    pub patch: &'a [u8],
    pub policy: &'a PatchPolicy,
    pub author: &'a Author,
    pub message: &'a str,
    pub destination: &'a Remote,
    pub branch: &'a str,
    /// The commit at which `branch` was judged fit to be replaced. None if it did not exist.
    pub replaces: Option<&'a str>,
}

impl Git<'_> {
    /// Gives the commit.
    pub async fn push(&self, push: Push<'_>) -> Result<String, CallError> {
        let Push {
            source,
            base,
            patch,
            policy,
            author,
            message,
            destination,
            branch,
            replaces,
        } = push;
        let moved = |how: &str| {
            CallError::Failed(format!(
                "the base branch `{}` has moved since the checkout: {how}; nothing was pushed",
                base.branch
            ))
        };
        let gone = |error| {
            if matches!(error, CallError::NotFound(_)) {
                moved("it, or the commit that was checked out, is gone")
            } else {
                error
            }
        };
        let parent = self
            .fetch_branch(source, &base.branch)
            .await
            .map_err(gone)?;
        if parent != base.commit {
            if base.pull.is_some() {
                return Err(moved("someone has pushed to it"));
            }
            self.fetch(source, &base.commit).await.map_err(gone)?;
            let theirs = BTreeSet::from_iter(
                changes(self, &base.commit, &parent)
                    .await?
                    .into_iter()
                    .map(|entry| entry.path),
            );
            let ours =
                changes(self, &base.commit, &apply(self, &base.commit, patch).await?).await?;
            if let Some(both) = ours.iter().find(|entry| theirs.contains(&entry.path)) {
                return Err(moved(&format!(
                    "{:?} has changed there too",
                    shorten(&both.path, 200)
                )));
            }
        }
        let tree = apply(self, &parent, patch).await?;
        self.enforce_policy(policy, changes(self, &parent, &tree).await?)
            .await?;

        let Author { name, email } = author;
        let job = Job {
            input: Input::Bytes(message.as_bytes()),
            ..Job::new(
                r#"git -c user.name="$NAME" -c user.email="$EMAIL" commit-tree -p "$PARENT" "$TREE""#,
            )
        };
        let commit = self
            .line(
                "committing",
                job.with("NAME", name)
                    .with("EMAIL", email)
                    .with("PARENT", &parent)
                    .with("TREE", &tree),
            )
            .await?;
        // The lease fails the push if anyone has written the branch since it was judged.
        let lease = if base.pull.is_some() {
            &parent
        } else {
            replaces.unwrap_or_default()
        };
        let job = self.remote(
            destination,
            r#"git push -q --force-with-lease="$REF:$LEASE" "$URL" "$COMMIT:$REF""#,
        );
        self.output(
            &format!("pushing `{branch}`"),
            job.with("REF", &format!("refs/heads/{branch}"))
                .with("LEASE", lease)
                .with("COMMIT", &commit),
        )
        .await?;
        Ok(commit)
    }

    async fn enforce_policy(
        &self,
        policy: &PatchPolicy,
        entries: Vec<Entry>,
    ) -> Result<(), CallError> {
        policy
            .check_count(entries.len())
            .map_err(CallError::Denied)?;
        if entries.is_empty() {
            return Err(CallError::Invalid("the patch changes nothing".into()));
        }
        let has_content = |entry: &&Entry| ![SUBMODULE, ABSENT].contains(&entry.new_mode.as_str());
        let objects = String::from_iter(
            entries
                .iter()
                .filter(has_content)
                .map(|entry| format!("{}\n", entry.object)),
        );
        let job = Job {
            input: Input::Bytes(objects.as_bytes()),
            ..Job::new("git cat-file --batch='%(objectsize)'")
        };
        let contents = self
            .output("reading the changed files, which may hold 128 MB,", job)
            .await?;
        let mut unread = contents.as_slice();
        for entry in &entries {
            let content = if has_content(&entry) {
                next_object(&mut unread).ok_or(CallError::Failed("git left a file out".into()))?
            } else {
                &[]
            };
            if self.secrets.are_in(content) || self.secrets.are_in(entry.path.as_bytes()) {
                return Err(CallError::Denied(format!(
                    "the patch holds one of this host's secrets, in {:?}",
                    shorten(&self.secrets.mask(&entry.path), 200)
                )));
            }
            let change = Change {
                path: entry.path.clone(),
                is_submodule: entry.old_mode == SUBMODULE || entry.new_mode == SUBMODULE,
                link_target: (entry.new_mode == LINK)
                    .then(|| String::from_utf8_lossy(content).into_owned()),
            };
            policy.check(&change).map_err(CallError::Denied)?;
        }
        Ok(())
    }
}

/// Gives the tree.
async fn apply(git: &Git<'_>, commit: &str, patch: &[u8]) -> Result<String, CallError> {
    let job = Job::new(
        r#"git read-tree "$COMMIT" && git apply --cached --whitespace=nowarn && git write-tree"#,
    );
    git.line(
        "applying the patch",
        Job {
            input: Input::Bytes(patch),
            ..job.with("COMMIT", commit)
        },
    )
    .await
}

struct Entry {
    path: String,
    old_mode: String,
    new_mode: String,
    object: String,
}

async fn changes(git: &Git<'_>, from: &str, to: &str) -> Result<Vec<Entry>, CallError> {
    let job =
        Job::new(r#"git diff-tree -r -z --no-renames --ignore-submodules=none "$FROM" "$TO""#)
            .with("FROM", from)
            .with("TO", to);
    let listing = git.output("listing the changes", job).await?;
    let listing = String::from_utf8_lossy(&listing);
    let entry = |fields: &[&str]| match (
        &Vec::from_iter(fields[0].split([':', ' ']))[..],
        fields.get(1),
    ) {
        (&["", old, new, _, object, _], Some(&path)) => Ok(Entry {
            path: path.into(),
            old_mode: old.into(),
            new_mode: new.into(),
            object: object.into(),
        }),
        _ => Err(CallError::Failed(
            "git listed the changes in an unknown form".into(),
        )),
    };
    Vec::from_iter(listing.split_terminator('\0'))
        .chunks(2)
        .map(entry)
        .collect()
}

/// Each is a line with its size, and then its bytes and a newline.
fn next_object<'a>(unread: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, rest) = unread.split_at(unread.iter().position(|byte| *byte == b'\n')?);
    let (object, rest) = rest[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
    *unread = rest.get(1..)?;
    Some(object)
}
