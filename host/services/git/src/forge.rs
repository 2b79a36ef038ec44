//! The seam between a sandbox and whatever hosts its repository.

use airlock_machines::Backend;
use airlock_types::{CallError, Repository, Secrets, Setback};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::patch::PatchPolicy;
use crate::{Author, Base, Git, Snapshot};

/// A place that hosts repositories, as far as a sandbox needs one.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Gives the name and address that go on commits.
    fn author(&self) -> &Author;

    /// Gives the operator's limits on a patch.
    fn patch_policy(&self) -> &PatchPolicy;

    /// Reads a repository's name, and refuses one that this forge cannot have.
    fn parse_repository(&self, name: &str) -> Result<Repository, CallError>;

    /// Tells whether only some people can see a repository.
    async fn is_private(&self, repository: &Repository) -> Result<bool, Setback>;

    /// Fetches one revision, in a sandbox of its own.
    async fn snapshot(
        &self,
        repository: &Repository,
        revision: Revision,
        cancelled: &CancellationToken,
    ) -> Result<Snapshot, Setback>;

    /// Starts git in a place of its own for reading snapshots. The caller must close it.
    async fn open_reader<'a>(
        &self,
        backend: &dyn Backend,
        secrets: &Secrets,
        cancelled: &'a CancellationToken,
    ) -> Result<Git<'a>, CallError> {
        Git::without_login(backend, secrets, cancelled).await
    }

    /// Makes the fork that holds work branches and gives its name, if the operator uses forks.
    async fn ensure_fork(
        &self,
        repository: &Repository,
        base: &str,
    ) -> Result<Option<Repository>, Setback>;

    /// Pushes a patch as one commit, and gives that commit.
    async fn publish(
        &self,
        publication: Publication<'_>,
        cancelled: &CancellationToken,
    ) -> Result<String, Setback>;

    /// Deletes a branch of a repository or of its fork.
    async fn delete_branch(&self, home: &Repository, name: &str) -> Result<(), Setback>;

    /// Reads what CI says of a commit, to learn that it can. It says by which way it did.
    async fn try_checks(&self, repository: &Repository, commit: &str) -> Result<String, Setback>;
}

/// What to check out.
pub enum Revision {
    DefaultBranch,
    Branch(String),
    /// The head of the pull request with this number.
    Pull(u64),
    /// The very commit that an earlier checkout began from.
    Commit(Base),
    /// A branch that the host has pushed, in the repository or in its fork.
    WorkBranch(String),
}

/// A patch to be published on a work branch.
#[derive(Clone, Copy)]
pub struct Publication<'a> {
    pub repository: &'a Repository,
    pub base: &'a Base,
    pub patch: &'a [u8],
    pub branch: &'a str,
    pub message: &'a str,
    /// Whether it may be added to a pull request that a person has committed to.
    pub may_follow_people: bool,
    /// The same for a repeat of this publication, and for no other.
    pub key: &'a str,
}
