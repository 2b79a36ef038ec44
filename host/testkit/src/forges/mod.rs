//! The forges of the tests: a real Gitea, and stand-ins for GitHub and GitLab.
//!
//! The stand-ins serve real git over HTTP, enforce what a token may do, fork slowly, page and limit
//! rates. All of their REST traffic is held against the forge's OpenAPI description.

mod access;
mod git;
mod gitea;
mod github;
mod gitlab;
mod repositories;
mod server;
mod stand_in;
mod threads;
mod world;

pub use gitea::Gitea;
pub use stand_in::ForgeStandIn;
pub use threads::{Issue, Label, Pull};
pub use world::{Outage, World};

/// The personal token of the user `bot` on GitHub.
pub const GITHUB_TOKEN: &str = "ghp_planted_github_token_0123456789";
/// The same on GitLab.
pub const GITLAB_TOKEN: &str = "glpat-planted-gitlab-token-012345";
/// What every token that an App mints begins with.
pub const MINTED_PREFIX: &str = "ghs_planted_";
/// A user who may write to every repository.
pub const MAINTAINER: &str = "maintainer";
/// A user who may not, though some forges let them add labels.
pub const TRIAGER: &str = "triager";

/// What people and CI do on a forge, so that one test can run against each.
///
/// A repository is given by its path, and the host's user is `bot`.
pub trait TestForge: Send + Sync {
    /// Gives the value of its `_KIND`.
    fn kind(&self) -> &'static str;
    fn url(&self) -> String;
    fn token(&self) -> String;
    /// Gives a token that can only read. The usual one may be of no use afterwards.
    fn reading_token(&self) -> String;
    /// Gives the organization or the group that the test's repositories belong to.
    fn owner(&self) -> String;
    /// Gives the method and the path of each request that the host has made.
    fn requests(&self) -> Vec<String>;

    /// Adds a repository with no commit.
    fn add_empty(&self, path: &str);
    /// Pushes the maintainer's commit of what `script` changes. A new branch starts from `main`.
    fn commit(&self, path: &str, branch: &str, script: &str);
    /// Runs git in a repository, and gives what it printed if it succeeded.
    fn git(&self, path: &str, arguments: &[&str]) -> Option<String>;
    fn archive(&self, path: &str);
    fn rename(&self, path: &str, name: &str);
    /// Lets nobody push to the branches below a prefix.
    fn protect(&self, path: &str, prefix: &str);
    /// Lets nothing be merged into `main` without a review, unless an administrator insists.
    fn require_review(&self, path: &str);

    /// Lists the pull requests, oldest first.
    fn pulls(&self, path: &str) -> Vec<Pull>;
    /// Lists the newest commit of each pull request that may be open.
    fn heads(&self, path: &str) -> Vec<String>;
    /// Opens a pull request into `main`, as the maintainer.
    fn open_pull(&self, path: &str, branch: &str, title: &str);
    fn close_pull(&self, path: &str, number: u64);
    /// Has a user add a label to a pull request, if the forge lets them.
    fn label(&self, path: &str, number: u64, label: &str, user: &str);
    /// Gives CI's verdict on a commit. One with no verdict has a check that is running, or none.
    fn judge(&self, path: &str, commit: &str, passes: bool);
    /// Lists the issues, oldest first.
    fn issues(&self, path: &str) -> Vec<Issue>;

    /// Gives a repository's name in rows.
    fn name_of(&self, path: &str) -> String {
        format!("{}/{path}", self.url().trim_start_matches("http://"))
    }
}
