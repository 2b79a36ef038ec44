//! The stand-in's repositories are real ones, in a folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::World;

const TIME_TO_FORK: Duration = Duration::from_millis(600);
/// Refuses a change to a workflow, as GitHub does for a token without that permission.
const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r _ new _; do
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

/// A commit, with the e-mail addresses of its author and its committer.
pub(super) struct Commit {
    pub id: String,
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

impl World {
    /// Gives the folder of a repository, which git can clone.
    pub fn path(&self, repository: &str) -> PathBuf {
        self.folder
            .path()
            .join(format!("{}.git", repository.to_ascii_lowercase()))
    }

    /// Adds a repository whose branch `main` holds the files that `script` makes.
    pub fn add_repository(&self, repository: &str, script: &str) {
        let path = self.path(repository);
        let init = r#"git init -q --bare -b main "$1""#;
        shell(self.folder.path(), init, &[&path.to_string_lossy()])
            .expect("git makes a repository");
        self.commit(
            repository,
            "main",
            &format!("echo '# Made up' >README.md\n{script}"),
        );
        shell(
            &path,
            r#"printf %s "$1" >hooks/pre-receive; chmod +x hooks/pre-receive"#,
            &[PRE_RECEIVE],
        )
        .expect("a hook");
    }

    /// Pushes a person's commit of what `script` changes. A new branch starts from `main`.
    pub fn commit(&self, repository: &str, branch: &str, script: &str) {
        let folder = tempfile::tempdir().expect("a folder");
        shell(
            folder.path(),
            COMMIT,
            &[&self.path(repository).to_string_lossy(), branch, script],
        )
        .expect("the commit is pushed");
    }

    /// Runs git in a repository, and gives what it printed if it succeeded.
    pub fn git(&self, repository: &str, arguments: &[&str]) -> Option<String> {
        shell(&self.path(repository), r#"exec git "$@""#, arguments)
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
        self.git(
            parent,
            &[
                "clone",
                "-q",
                "--bare",
                "--shared",
                ".",
                &self.path(&name).to_string_lossy(),
            ],
        )
        .expect("git clones");
        self.forks.insert(
            name.clone(),
            (parent.to_owned(), Instant::now() + TIME_TO_FORK),
        );
        name
    }

    pub(super) fn is_ready(&self, repository: &str) -> bool {
        self.path(repository).exists()
            && self
                .forks
                .get(repository)
                .is_none_or(|(_, ready)| *ready <= Instant::now())
    }

    /// Gives the commits of a branch that the base lacks, oldest first.
    pub(super) fn ahead(
        &self,
        repository: &str,
        base: &str,
        head_repository: &str,
        branch: &str,
    ) -> Option<Vec<Commit>> {
        let range = format!(
            "{}..{}",
            self.head(repository, base)?,
            self.head(head_repository, branch)?
        );
        let log = self.git(
            head_repository,
            &[
                "log",
                "-z",
                "--reverse",
                "--format=%H%n%ae%n%ce%n%B",
                &range,
            ],
        )?;
        log.split_terminator('\0').map(read_commit).collect()
    }
}

fn read_commit(text: &str) -> Option<Commit> {
    let mut lines = text.splitn(4, '\n').map(str::to_owned);
    Some(Commit {
        id: lines.next()?,
        author: lines.next()?,
        committer: lines.next()?,
        message: lines.next()?,
    })
}
