//! Reads and makes trees from git's objects. Nothing is checked out, so no filter or hook runs.

use airlock_machines::{Input, Job};
use airlock_types::CallError;

use crate::changes::{ChangedFile, LINK_MODE, Objects};
use crate::session::MAX_OUTPUT_BYTES;
use crate::{Git, Snapshot};

const LOAD: &str = r#"git init -q --bare --template= . &&
echo "$COMMIT" >>shallow && git index-pack --stdin >/dev/null"#;
const APPLY: &str =
    r#"git read-tree "$COMMIT" && git apply --cached --whitespace=nowarn && git write-tree"#;
const TRY_MERGE: &str = r#"set -e
git read-tree "$ONTO"
git diff-tree -p --binary --full-index "$FROM" "$TO" >change
[ ! -s change ] || git apply --cached --3way --whitespace=nowarn change >&2 || echo conflict"#;
const LIST_CHANGES: &str =
    r#"git diff-tree -r -z --no-renames --ignore-submodules=none "$FROM" "$TO""#;
const LIST_FILES: &str = r#"git ls-tree -r -z -l "$TREE""#;
const READ_OBJECTS: &str = "git cat-file --batch='%(objectsize)'";
const REPLACE_FILE: &str = r#"set -e
git read-tree "$TREE"
mode=$(git --literal-pathspecs ls-files -s -- "$FILE" | cut -c 1-6)
git update-index --add --cacheinfo "${mode:-100644},$(git hash-object -w --stdin),$FILE"
git write-tree"#;
/// It uses git's plumbing, on which the repository's settings for diffs have no effect.
pub const DIFF: &str = r#"git --no-replace-objects diff-tree -p -M --binary --full-index \
    --no-ext-diff --no-textconv --ignore-submodules=none "$FROM" "$TO""#;

/// A file of a tree, or why it was not read.
pub struct TreeFile {
    pub path: String,
    pub content: Result<Vec<u8>, String>,
}

/// One line of `git ls-tree -l`.
struct Listed<'a> {
    mode: &'a str,
    object: &'a str,
    bytes: u64,
    path: &'a str,
}

impl<'a> Listed<'a> {
    /// Reads a file's line. A submodule has no size, and gives None.
    fn parse(line: &'a str) -> Option<Self> {
        let (header, path) = line.split_once('\t')?;
        let mut words = header.split_whitespace();
        Some(Self {
            mode: words.next()?,
            object: words.nth(1)?,
            bytes: words.next()?.parse().ok()?,
            path,
        })
    }
}

impl Git<'_> {
    /// Adds a snapshot's objects.
    pub async fn load(&self, snapshot: &Snapshot) -> Result<(), CallError> {
        let mut job = Job::new(LOAD).with("COMMIT", &snapshot.base.commit);
        job.input = Input::File(snapshot.pack.path());
        self.output("unpacking the repository", job).await?;
        Ok(())
    }

    /// Gives the ID of a commit's tree.
    pub async fn tree_of(&self, commit: &str) -> Result<String, CallError> {
        let job = Job::new(r#"git rev-parse --verify -q --end-of-options "$COMMIT^{tree}""#);
        self.line(&format!("finding {commit}"), job.with("COMMIT", commit))
            .await
    }

    /// Gives a commit's first parent, which need not have been fetched.
    pub async fn parent_of(&self, commit: &str) -> Result<Option<String>, CallError> {
        let job = Job::new(r#"git cat-file commit "$COMMIT""#).with("COMMIT", commit);
        let text = self.line("reading the commit", job).await?;
        let second_line = text.lines().nth(1).unwrap_or_default();
        Ok(second_line.strip_prefix("parent ").map(str::to_owned))
    }

    /// Applies a patch to a commit, and gives the resulting tree.
    pub async fn apply(&self, commit: &str, patch: &[u8]) -> Result<String, CallError> {
        let mut job = Job::new(APPLY).with("COMMIT", commit);
        job.input = Input::Bytes(patch);
        self.line("applying the patch", job).await
    }

    /// Tells whether the change between two commits conflicts with what became of the first.
    pub async fn conflicts(&self, from: &str, to: &str, onto: &str) -> Result<bool, CallError> {
        let job = Job::new(TRY_MERGE)
            .with("FROM", from)
            .with("TO", to)
            .with("ONTO", onto);
        Ok(self.line("trying the merge", job).await? == "conflict")
    }

    /// Gives the tree in which one file has this content.
    pub async fn replace_file(
        &self,
        tree: &str,
        path: &str,
        content: &[u8],
    ) -> Result<String, CallError> {
        let mut job = Job::new(REPLACE_FILE).with("TREE", tree).with("FILE", path);
        job.input = Input::Bytes(content);
        self.line("storing a file", job).await
    }

    /// Gives the patch from one tree to another.
    pub async fn diff(&self, from: &str, to: &str) -> Result<Vec<u8>, CallError> {
        let job = Job::new(DIFF).with("FROM", from).with("TO", to);
        self.output("making the patch", job).await
    }

    /// Lists the paths that differ between two trees.
    pub async fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>, CallError> {
        let files = self.changed_files(from, to).await?;
        Ok(files.into_iter().map(|file| file.path).collect())
    }

    pub(crate) async fn changed_files(
        &self,
        from: &str,
        to: &str,
    ) -> Result<Vec<ChangedFile>, CallError> {
        let job = Job::new(LIST_CHANGES).with("FROM", from).with("TO", to);
        let listing = self.output("listing the changes", job).await?;
        ChangedFile::parse_all(&String::from_utf8_lossy(&listing))
    }

    /// Reads the files of a tree that are wanted, each if it has at most `max_bytes`.
    pub async fn files(
        &self,
        tree: &str,
        is_wanted: impl Fn(&str) -> bool,
        max_bytes: u64,
    ) -> Result<Vec<TreeFile>, CallError> {
        let job = Job::new(LIST_FILES).with("TREE", tree);
        let listing = self.output("listing the files", job).await?;
        let listing = String::from_utf8_lossy(&listing);
        let listed = listing.split('\0').filter_map(Listed::parse);

        let mut files = Vec::new();
        let mut to_read = Vec::new();
        let mut room = MAX_OUTPUT_BYTES;
        for file in listed.filter(|file| is_wanted(file.path)) {
            // Each comes with a line that gives its size.
            let needed = file.bytes + 16;
            let obstacle = if file.mode == LINK_MODE {
                "it is a symbolic link".to_owned()
            } else if file.bytes > max_bytes {
                format!("it has more than {} MB", max_bytes >> 20)
            } else if needed > room {
                format!(
                    "the files before it fill the {} MB that are read",
                    MAX_OUTPUT_BYTES >> 20
                )
            } else {
                room -= needed;
                to_read.push(file);
                continue;
            };
            files.push(TreeFile {
                path: file.path.to_owned(),
                content: Err(obstacle),
            });
        }

        let objects = to_read.iter().map(|file| file.object);
        let contents = self.read_objects(objects.collect()).await?;
        let mut contents = Objects(&contents);
        for file in to_read {
            files.push(TreeFile {
                path: file.path.to_owned(),
                content: contents
                    .next()
                    .map(<[u8]>::to_vec)
                    .ok_or("git left it out".into()),
            });
        }
        Ok(files)
    }

    /// Reads objects by their IDs, in the form that [`Objects`] splits.
    pub(crate) async fn read_objects(&self, ids: Vec<&str>) -> Result<Vec<u8>, CallError> {
        let lines: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let mut job = Job::new(READ_OBJECTS);
        job.input = Input::Bytes(lines.as_bytes());
        self.output("reading the files, which may hold 128 MB,", job)
            .await
    }
}
