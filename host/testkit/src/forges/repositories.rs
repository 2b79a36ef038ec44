//! A stand-in's repositories are real ones, in a folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::World;

const TIME_TO_FORK: Duration = Duration::from_millis(600);
/// Refuses a protected branch, and a change to a workflow as GitHub does without that permission.
const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r _ new ref; do
    case $ref in "${PROTECTED:--}"*) echo "$ref is a protected branch"; exit 1 ;; esac
    git log --format= --name-only "$new" --not --all 2>/dev/null |
        grep -q '^\.github/workflows/' && [ -z "$MAY_CHANGE_WORKFLOWS" ] && {
        echo 'refusing to allow a Personal Access Token to create or update a workflow' \
            'without `workflow` scope'
        exit 1
    }
done
exit 0"#;

/// Commits to the branch `$2` of the repository `$1` what the script `$3` changes.
const COMMIT: &str = r#"git clone -q "$1" .
git checkout -q "$2" || git checkout -qb "$2"
sh -ec "$3"
git add -A
git commit -q --allow-empty -m "A maintainer's change"
git push -q origin "$2""#;

/// Merges the branch `$4` of the repository `$3` into the branch `$2` of the repository `$1`.
const MERGE: &str = r#"git clone -q -b "$2" "$1" .
git pull -q --no-rebase --no-ff --no-edit "$3" "$4"
git push -q origin "$2""#;
/// Lists the commits of `$2` that `$3` lacks, which is a commit of the repository `$1`.
const AHEAD: &str = r#"export GIT_ALTERNATE_OBJECT_DIRECTORIES="$1/objects"
git log -z --reverse --format=%H%n%P%n%ae%n%ce%n%B "$3..$2" --"#;

/// A commit, with the e-mail addresses of its author and its committer.
pub(super) struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub author: String,
    pub committer: String,
    pub message: String,
}

/// Runs a script as the maintainer, and gives what it printed if it succeeded.
fn shell(folder: &Path, script: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("sh");
    command
        .args(["-ec", script, "sh"])
        .args(arguments)
        .current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "maintainer");
        command.env(format!("GIT_{role}_EMAIL"), "maintainer@example.com");
    }
    let output = command.output().ok()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    output
        .status
        .success()
        .then(|| printed.trim_end().to_owned())
}

/// Pushes the maintainer's commit of what `script` changes. A new branch starts from `main`.
pub(super) fn commit_to(remote: &str, branch: &str, script: &str) {
    let folder = tempfile::tempdir().expect("a folder");
    shell(folder.path(), COMMIT, &[remote, branch, script]).expect("the commit is pushed");
}

/// Runs git in a bare repository, whoever owns that, and gives what it printed if it succeeded.
pub(super) fn git_in(folder: &Path, arguments: &[&str]) -> Option<String> {
    shell(folder, r#"exec git --git-dir=. "$@""#, arguments)
}

impl World {
    /// Gives the folder of a repository, which git can clone.
    pub fn path(&self, repository: &str) -> PathBuf {
        self.folder
            .path()
            .join(format!("{}.git", repository.to_ascii_lowercase()))
    }

    fn remote(&self, repository: &str) -> String {
        self.path(repository).display().to_string()
    }

    /// Lists the names of all repositories, in order.
    pub(super) fn repositories(&self) -> Vec<String> {
        let script = r"find . -name '*.git' -prune | sed 's/^..//; s/.git$//' | sort";
        let listed = shell(self.folder.path(), script, &[]).unwrap_or_default();
        listed.lines().map(str::to_owned).collect()
    }

    /// Lists those of one owner, or all if that is empty.
    pub(super) fn repositories_of(&self, owner: &str) -> Vec<String> {
        let mut names = self.repositories();
        names.retain(|name| owner.is_empty() || name.starts_with(&format!("{owner}/")));
        names
    }

    pub(super) fn add_empty(&self, repository: &str) {
        let init = r#"git init -q --bare -b main "$1""#;
        shell(self.folder.path(), init, &[&self.remote(repository)]).expect("a repository");
    }

    /// Adds a repository whose branch `main` holds the files that `script` makes.
    pub fn add_repository(&self, repository: &str, script: &str) {
        self.add_empty(repository);
        self.commit(
            repository,
            "main",
            &format!("echo '# Made up' >README.md\n{script}"),
        );
    }

    /// Pushes a person's commit of what `script` changes. A new branch starts from `main`.
    pub fn commit(&self, repository: &str, branch: &str, script: &str) {
        let hook = self.path(repository).join("hooks/pre-receive");
        // The hook is for the bot's token.
        std::fs::remove_file(&hook).ok();
        commit_to(&self.remote(repository), branch, script);
        let install = r#"printf %s "$1" >hooks/pre-receive; chmod +x hooks/pre-receive"#;
        shell(&self.path(repository), install, &[PRE_RECEIVE]).expect("a hook");
    }

    /// Moves a repository. Its old name then leads to it.
    pub fn rename(&mut self, old: &str, new: &str) {
        let script = r#"mkdir -p "$(dirname "$2")"; mv "$1" "$2""#;
        shell(
            self.folder.path(),
            script,
            &[&self.remote(old), &self.remote(new)],
        )
        .expect("a move");
        self.moved.insert(old.to_owned(), new.to_owned());
    }

    /// Runs git in a repository, and gives what it printed if it succeeded.
    pub fn git(&self, repository: &str, arguments: &[&str]) -> Option<String> {
        git_in(&self.path(repository), arguments)
    }

    /// Gives the text of a file, with one newline at its end.
    pub(super) fn file(&self, repository: &str, commit: &str, path: &str) -> Option<String> {
        let content = self.git(
            repository,
            &["cat-file", "blob", &format!("{commit}:{path}")],
        )?;
        Some(content + "\n")
    }

    /// Makes a branch, and tells whether it may.
    pub(super) fn create_branch(&self, repository: &str, name: &str, commit: &str) -> bool {
        let prefix = self.protected_prefix.as_ref();
        let is_protected = prefix.is_some_and(|prefix| name.starts_with(prefix));
        !is_protected && self.git(repository, &["branch", name, commit]).is_some()
    }

    pub(super) fn delete_branch(&mut self, repository: &str, name: &str) -> Option<()> {
        self.deleted
            .insert(name.to_owned(), self.head(repository, name)?);
        self.git(repository, &["branch", "-D", name]).map(drop)
    }

    /// Merges the pull request at a place, and tells whether git could.
    pub(super) fn merge(&mut self, place: usize) -> bool {
        let pull = &self.pulls[place];
        let folder = tempfile::tempdir().expect("a folder");
        let into = self.remote(&pull.repository);
        let from = self.remote(&pull.head_repository);
        let is_merged = shell(
            folder.path(),
            MERGE,
            &[&into, &pull.base, &from, &pull.branch],
        )
        .is_some();
        if is_merged {
            self.pulls[place].end_as("merged");
        }
        is_merged
    }

    /// Gives the names of a repository's branches, in order.
    pub fn branches(&self, repository: &str) -> Vec<String> {
        self.git(repository, &["branch", "--format=%(refname:short)"])
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub(super) fn head(&self, repository: &str, branch: &str) -> Option<String> {
        self.git(
            repository,
            &["rev-parse", "--verify", &format!("refs/heads/{branch}")],
        )
    }

    /// Forks a repository and gives the fork's name, which has a number if the owner has another
    /// repository of that name.
    pub(super) fn fork(&mut self, parent: &str, owner: &str) -> String {
        let existing = self
            .forks
            .iter()
            .find(|(name, (of, _))| of == parent && name.starts_with(&format!("{owner}/")));
        if let Some((name, _)) = existing {
            return name.clone();
        }
        let plain = format!("{owner}/{}", parent.split_once('/').expect("owner/name").1);
        let name = if self.path(&plain).exists() {
            plain + "-1"
        } else {
            plain
        };
        self.fork_as(parent, &name);
        name
    }

    /// Makes a fork, which has none of the commits that its parent gets later.
    pub(super) fn fork_as(&mut self, parent: &str, name: &str) {
        self.git(parent, &["clone", "-q", "--bare", ".", &self.remote(name)])
            .expect("git clones");
        let ready_at = Instant::now() + TIME_TO_FORK;
        self.forks
            .insert(name.to_owned(), (parent.to_owned(), ready_at));
    }

    pub(super) fn is_ready(&self, repository: &str) -> bool {
        self.path(repository).exists()
            && self
                .forks
                .get(repository)
                .is_none_or(|(_, ready)| *ready <= Instant::now())
    }

    /// Gives the commits of a branch, or up to a commit, that the base lacks, oldest first.
    pub(super) fn ahead(
        &self,
        repository: &str,
        base: &str,
        head_repository: &str,
        branch: &str,
    ) -> Option<Vec<Commit>> {
        let arguments = [
            &self.remote(repository),
            branch,
            &self.head(repository, base)?,
        ];
        let log = shell(&self.path(head_repository), AHEAD, &arguments)?;
        log.split_terminator('\0').map(read_commit).collect()
    }
}

fn read_commit(text: &str) -> Option<Commit> {
    let mut lines = text.splitn(5, '\n').map(str::to_owned);
    Some(Commit {
        id: lines.next()?,
        parents: lines.next()?.split(' ').map(str::to_owned).collect(),
        author: lines.next()?,
        committer: lines.next()?,
        message: lines.next()?,
    })
}
