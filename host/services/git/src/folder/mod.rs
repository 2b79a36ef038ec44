//! A project in a folder of this computer, which need not be a git repository.
//!
//! Git works in a bare repository of its own that borrows the folder's objects, so only
//! [`Folder::apply`] writes to the folder.

mod forge;
mod shell;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use airlock_machines::{Input, Job, unavailable};
use airlock_types::{CallError, Secrets};
use tokio_util::sync::CancellationToken;

use crate::patch::PatchPolicy;
use crate::{Git, TreeFile};
pub use forge::FolderForge;
use shell::Shell;

static NEVER_CANCELLED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// Prints nothing outside a repository, and else `top` or `below`.
const OPEN: &str = r#"set -e
git init -q --bare --template= .
objects=$(git -C "$FOLDER" rev-parse --path-format=absolute --git-path objects 2>/dev/null) || exit 0
! git -C "$FOLDER" check-ignore -q . || exit 0
echo "$objects" >objects/info/alternates
[ -z "$(git -C "$FOLDER" rev-parse --show-prefix)" ] && echo top || echo below"#;
/// Goes to the folder, and lends it the bare repository unless it is to use its `OWN`.
const ENTER: &str = r#"set -e
bare=$PWD
cd "$FOLDER"
[ -n "$OWN" ] || export GIT_DIR="$bare" GIT_WORK_TREE=. GIT_INDEX_FILE="$bare/lent-index"
"#;
const LIST: &str =
    "git ls-files -z --cached --others --exclude-standard --exclude node_modules --exclude .venv";
const LIST_UNCOMMITTED: &str =
    "git --no-optional-locks status -z --no-renames --untracked-files=all .";
const COMMIT_FILES: &str = r#"git update-index --add --remove -z --stdin
git -c user.name=airlock -c user.email=airlock@localhost commit-tree --no-gpg-sign -m folder "$(git write-tree)""#;
/// Gives the tree that `TREE` would be with each of its files as it is in the folder.
const TREE_AS_IT_IS: &str = r#"export GIT_INDEX_FILE="$bare/own-index" GIT_OBJECT_DIRECTORY="$bare/objects"
git read-tree "$TREE"
git add --update
git update-index --add --remove -z --stdin
git write-tree"#;

/// How a folder stands to git.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    NoRepository,
    Top,
    /// It is inside a repository, below its top.
    Below,
}

pub struct Folder {
    path: PathBuf,
    standing: Standing,
    /// Sees the objects of the folder's repository, if it has one.
    pub git: Git<'static>,
}

impl Folder {
    pub async fn open(path: &Path, secrets: &Secrets) -> Result<Self, CallError> {
        let path = path
            .canonicalize()
            .ok()
            .filter(|path| path.is_dir())
            .ok_or_else(|| CallError::NotFound(format!("{} is not a folder", path.display())))?;
        let shell = Shell(tempfile::tempdir().map_err(unavailable)?);
        let git = Git::on(Arc::new(shell), secrets, &NEVER_CANCELLED);
        let job = Job::new(OPEN).with("FOLDER", &path.to_string_lossy());
        let standing = match git.line("opening the folder", job).await?.as_str() {
            "top" => Standing::Top,
            "below" => Standing::Below,
            _ => Standing::NoRepository,
        };
        Ok(Self {
            path,
            standing,
            git,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the wanted files as they are on disk, each if it has at most `max_bytes`. What git
    /// ignores is left out.
    pub async fn files(
        &self,
        is_wanted: fn(&str) -> bool,
        max_bytes: u64,
    ) -> Result<Vec<TreeFile>, CallError> {
        let mut files = Vec::new();
        for path in self
            .paths()
            .await?
            .into_iter()
            .filter(|path| is_wanted(path))
        {
            let on_disk = self.path.join(&path);
            let content = match on_disk.symlink_metadata() {
                // It is tracked, and was deleted.
                Err(_) => continue,
                Ok(found) if !found.is_file() => Err("it is a symbolic link".into()),
                Ok(found) if found.len() > max_bytes => {
                    Err(format!("it has more than {} MB", max_bytes >> 20))
                }
                Ok(_) => std::fs::read(on_disk).map_err(|error| error.to_string()),
            };
            files.push(TreeFile { path, content });
        }
        Ok(files)
    }

    /// Lists the files that are changed or new since the last commit, from the repository's top.
    pub async fn uncommitted(&self) -> Result<Vec<String>, CallError> {
        if self.standing == Standing::NoRepository {
            return Ok(Vec::new());
        }
        let lines = self.run_inside(LIST_UNCOMMITTED, true, &[]).await?;
        let lines = lines.split_terminator('\0');
        // Two letters and a space come before each path.
        Ok(lines
            .filter_map(|line| line.get(3..))
            .map(str::to_owned)
            .collect())
    }

    /// Gives the commit that a name stands for, if the folder is the top of a repository that has
    /// it.
    pub async fn commit_named(&self, name: &str) -> Option<String> {
        if self.standing != Standing::Top {
            return None;
        }
        let script = r#"git -C "$FOLDER" rev-parse --verify -q --end-of-options "$NAME^{commit}""#;
        self.git
            .line("", self.job(script).with("NAME", name))
            .await
            .ok()
    }

    /// Lists the commits at which the local and remote branches of one name stand.
    pub async fn tips_of(&self, branch: &str) -> Result<Vec<String>, CallError> {
        let script = r#"git -C "$FOLDER" for-each-ref --format='%(objectname)' "refs/heads/$NAME" "refs/remotes/*/$NAME""#;
        let job = self.job(script).with("NAME", branch);
        let lines = self.git.line("listing the branches", job).await?;
        Ok(lines.lines().map(str::to_owned).collect())
    }

    /// Tells whether `commit` is `descendant`, or is in its history.
    pub async fn is_ancestor(&self, commit: &str, descendant: &str) -> bool {
        let script = r#"git -C "$FOLDER" merge-base --is-ancestor --end-of-options "$OLD" "$NEW""#;
        let job = self.job(script).with("OLD", commit).with("NEW", descendant);
        self.git.line("", job).await.is_ok()
    }

    /// Gives the tree that has the files of `tree` and the `added` ones, all as they are on disk.
    pub async fn tree_as_it_is(&self, tree: &str, added: &[String]) -> Result<String, CallError> {
        let script = format!("{ENTER}{TREE_AS_IT_IS}");
        let added: String = added.iter().map(|path| format!("{path}\0")).collect();
        let mut job = self.job(&script).with("OWN", "yes").with("TREE", tree);
        job.input = Input::Bytes(added.as_bytes());
        self.git.line("reading the working tree", job).await
    }

    /// Gives the commit that stands for the folder: its `HEAD` if it has one, and else one that is
    /// made of its files.
    pub async fn commit(&self) -> Result<String, CallError> {
        if let Some(head) = self.commit_named("HEAD").await {
            return Ok(head);
        }
        let paths = self.paths().await?.into_iter();
        // A repository inside it is listed as a folder.
        let paths: String = paths
            .filter(|path| !path.ends_with('/'))
            .map(|path| path + "\0")
            .collect();
        let commit = self
            .run_inside(COMMIT_FILES, false, paths.as_bytes())
            .await?;
        Ok(commit.trim().to_owned())
    }

    /// Changes the folder's files by a patch on `commit`, wholly or not at all, if the policy
    /// allows it. It gives the paths that changed.
    pub async fn apply(
        &self,
        commit: &str,
        patch: &[u8],
        policy: &PatchPolicy,
    ) -> Result<Vec<String>, CallError> {
        let tree = self.git.apply(commit, patch).await?;
        let files = self.git.enforce(policy, commit, &tree, None).await?;
        let is_top = self.standing == Standing::Top;
        self.run_inside("git apply --whitespace=nowarn", is_top, patch)
            .await?;
        Ok(files.into_iter().map(|file| file.path).collect())
    }

    async fn paths(&self) -> Result<Vec<String>, CallError> {
        let has_repository = self.standing != Standing::NoRepository;
        let listing = self.run_inside(LIST, has_repository, &[]).await?;
        let mut paths: Vec<String> = listing.split_terminator('\0').map(str::to_owned).collect();
        // A file in conflict is listed once for each side.
        paths.dedup();
        Ok(paths)
    }

    /// Runs a script in the folder, on its own repository or on the bare one.
    async fn run_inside(
        &self,
        script: &str,
        uses_own: bool,
        input: &[u8],
    ) -> Result<String, CallError> {
        let script = format!("{ENTER}{script}");
        let mut job = self
            .job(&script)
            .with("OWN", if uses_own { "yes" } else { "" });
        job.input = Input::Bytes(input);
        let doing = format!("git in {}", self.path.display());
        let output = self.git.output(&doing, job).await?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    fn job<'s>(&self, script: &'s str) -> Job<'s> {
        Job::new(script).with("FOLDER", &self.path.to_string_lossy())
    }
}
