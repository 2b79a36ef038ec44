//! From a patch to a pushed commit. Policy judges what git made of the patch, not the patch's text,
//! so that what is checked is what is pushed.

use std::collections::BTreeSet;

use airlock_git::patch::Change;
use airlock_machines::{Input, Job};
use airlock_types::CallError;
use airlock_types::names::shorten;
use tokio_util::sync::CancellationToken;

use crate::api::text_of;
use crate::branches::WorkBranch;
use crate::git::Git;
use crate::{Author, Base, GitHub, text};

const SUBMODULE: &str = "160000";
const LINK: &str = "120000";
const ABSENT: &str = "000000";

#[derive(Clone, Copy)]
pub struct Publication<'a> {
    pub repository: &'a str,
    pub base: &'a Base,
    pub patch: &'a [u8],
    pub branch: &'a str,
    pub message: &'a str,
    /// The same for a repeat of this publication, and for no other.
    pub key: &'a str,
}

struct Destination {
    home: String,
    branch: WorkBranch,
}

impl GitHub {
    /// Gives the commit.
    pub async fn publish(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, CallError> {
        let destination = cancelled
            .run_until_cancelled(self.destination(publication))
            .await
            .unwrap_or(Err(CallError::Cancelled))?;
        let WorkBranch {
            commit,
            messages,
            obstacle,
        } = &destination.branch;
        match (commit, obstacle) {
            (Some(commit), _)
                if messages
                    .iter()
                    .any(|message| message.trim_end().ends_with(&trailer(publication.key))) =>
            {
                return Ok(commit.clone());
            }
            // Adding to a pull request overwrites nothing.
            (_, Some(obstacle)) if publication.base.pull.is_none() => {
                return Err(CallError::Denied(obstacle.clone()));
            }
            _ => {}
        }
        let git = self.git(publication.repository, cancelled).await?;
        let pushed = self.push(&git, publication, &destination).await;
        git.close().await;
        pushed
    }

    async fn destination(
        &self,
        Publication {
            repository,
            base,
            branch,
            ..
        }: Publication<'_>,
    ) -> Result<Destination, CallError> {
        let (home, target) = match base.pull {
            Some(_) if branch != base.branch => {
                return Err(CallError::Denied(format!(
                    "this patch belongs on `{}`",
                    base.branch
                )));
            }
            Some(number) => {
                let pull = self.own_pull(repository, number).await?;
                if pull["state"] != "open" {
                    return Err(CallError::Failed(format!(
                        "pull request {number} was closed in the meantime"
                    )));
                }
                let home = text_of(&pull["head"]["repo"]["full_name"]);
                (
                    if pull["base"]["repo"]["full_name"] == home {
                        repository
                    } else {
                        home
                    }
                    .to_owned(),
                    text_of(&pull["base"]["ref"]).to_owned(),
                )
            }
            None => {
                let unforked = || {
                    CallError::NotFound(format!(
                        "{repository} has no fork yet; `github.fork` makes it"
                    ))
                };
                (
                    self.work_repository(repository)
                        .await?
                        .ok_or_else(unforked)?,
                    base.branch.clone(),
                )
            }
        };
        if branch == target || branch == self.default_branch(repository).await? {
            return Err(CallError::Denied(format!(
                "`{branch}` takes changes only through a pull request"
            )));
        }
        Ok(Destination {
            branch: self.work_branch(repository, &home, branch, &target).await?,
            home,
        })
    }

    async fn push(
        &self,
        git: &Git<'_>,
        publication: Publication<'_>,
        destination: &Destination,
    ) -> Result<String, CallError> {
        let Publication {
            repository,
            base,
            patch,
            branch,
            message,
            key,
        } = publication;
        let source = if base.pull.is_some() {
            &destination.home
        } else {
            repository
        };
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
        let parent = git.fetch_branch(source, &base.branch).await.map_err(gone)?;
        if parent != base.commit {
            if base.pull.is_some() {
                return Err(moved("someone has pushed to it"));
            }
            git.fetch(source, &base.commit).await.map_err(gone)?;
            let theirs = BTreeSet::from_iter(
                changes(git, &base.commit, &parent)
                    .await?
                    .into_iter()
                    .map(|entry| entry.path),
            );
            let ours = changes(git, &base.commit, &apply(git, &base.commit, patch).await?).await?;
            if let Some(both) = ours.iter().find(|entry| theirs.contains(&entry.path)) {
                return Err(moved(&format!(
                    "{:?} has changed there too",
                    shorten(&both.path, 200)
                )));
            }
        }
        let tree = apply(git, &parent, patch).await?;
        self.enforce_policy(git, changes(git, &parent, &tree).await?)
            .await?;

        let (Author { name, email }, masked) = (&self.settings.author, git.secrets.mask(message));
        let message = format!("{}\n\n{}\n", text::body(&masked), trailer(key));
        let job = Job {
            input: Input::Bytes(message.as_bytes()),
            ..Job::new(
                r#"git -c user.name="$NAME" -c user.email="$EMAIL" commit-tree -p "$PARENT" "$TREE""#,
            )
        };
        let commit = git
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
            destination.branch.commit.as_deref().unwrap_or_default()
        };
        let job = git.remote(
            &destination.home,
            r#"git push -q --force-with-lease="$REF:$LEASE" "$URL" "$COMMIT:$REF""#,
        );
        git.output(
            &format!("pushing `{branch}`"),
            job.with("REF", &format!("refs/heads/{branch}"))
                .with("LEASE", lease)
                .with("COMMIT", &commit),
        )
        .await?;
        Ok(commit)
    }

    async fn enforce_policy(&self, git: &Git<'_>, entries: Vec<Entry>) -> Result<(), CallError> {
        let policy = &self.settings.patches;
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
        let contents = git
            .output("reading the changed files, which may hold 128 MB,", job)
            .await?;
        let mut unread = contents.as_slice();
        for entry in &entries {
            let content = if has_content(&entry) {
                next_object(&mut unread).ok_or(CallError::Failed("git left a file out".into()))?
            } else {
                &[]
            };
            if git.secrets.are_in(content) || git.secrets.are_in(entry.path.as_bytes()) {
                return Err(CallError::Denied(format!(
                    "the patch holds one of this host's secrets, in {:?}",
                    shorten(&git.secrets.mask(&entry.path), 200)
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

fn trailer(key: &str) -> String {
    format!("Airlock-Call: {key}")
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
