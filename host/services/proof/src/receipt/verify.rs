//! Holds a receipt's facts against a clone.

use airlock_git::Folder;
use anyhow::{Context, Result, bail, ensure};

use super::{Facts, Place};
use crate::Comparison;

/// Whether what a clone has now must still be what the receipt is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Present {
    /// The receipt's branch, and the working tree if it has the fix, may have no further change.
    MustMatch,
    /// Only the receipt's own commit counts.
    MayDiffer,
}

impl Facts {
    /// Works the proof out again from a clone, and fails if anything differs.
    pub async fn verify(&self, clone: &Folder, present: Present) -> Result<()> {
        check_place(clone, &self.base).await?;
        let is_pushed = self.result.commit.is_some();
        if is_pushed || present == Present::MayDiffer {
            check_place(clone, &self.result).await?;
        }
        if let (Some(base), Some(commit)) = (&self.base.commit, &self.result.commit) {
            ensure!(
                clone.is_ancestor(base, commit).await,
                "{commit} does not descend from {base}"
            );
        }
        if present == Present::MustMatch {
            self.check_branch(clone).await?;
            self.check_working_tree(clone).await?;
        }
        let comparison = Comparison::read(&clone.git, &self.base.tree, &self.result.tree).await?;
        let proof = comparison.prove(&self.aims, &self.known()?);
        if let Some(flaw) = proof.flaws.first() {
            bail!("the change is no fix: {flaw}");
        }
        ensure!(
            comparison.changed == self.changed_files && proof.has_same_facts(&self.proof),
            "the trees do not give the facts that it states"
        );
        Ok(())
    }

    async fn check_branch(&self, clone: &Folder) -> Result<()> {
        let Some(branch) = &self.result.branch else {
            return Ok(());
        };
        for tip in clone.tips_of(branch).await? {
            self.check_same(clone, &tip, &format!("the branch `{branch}`"))
                .await?;
        }
        Ok(())
    }

    async fn check_working_tree(&self, clone: &Folder) -> Result<()> {
        let tracked = match &self.result.commit {
            // Something else is checked out, such as the base.
            Some(commit) if !clone.is_ancestor(commit, "HEAD").await => return Ok(()),
            _ => clone
                .commit_named("HEAD")
                .await
                .context("the clone has no commit")?,
        };
        let tree = clone.tree_as_it_is(&tracked, &self.changed_files).await?;
        self.check_same(clone, &tree, "the working tree").await
    }

    async fn check_same(&self, clone: &Folder, tree: &str, what: &str) -> Result<()> {
        if clone.git.tree_of(tree).await? == self.result.tree {
            return Ok(());
        }
        // The tree of a fix that was never committed is not there to compare with.
        let changed = clone.git.changed_paths(&self.result.tree, tree).await;
        let first = changed.unwrap_or_default().into_iter().next();
        let place = first.map(|path| format!(", in {path}")).unwrap_or_default();
        bail!(
            "{what} differs from the tree that was proved{place}; `--as-issued` checks only that tree"
        )
    }
}

async fn check_place(clone: &Folder, place: &Place) -> Result<()> {
    let wanted = place.commit.as_ref().unwrap_or(&place.tree);
    let Ok(tree) = clone.git.tree_of(wanted).await else {
        let branch = place
            .branch
            .as_ref()
            .map(|name| format!("; fetch `{name}` with its history"));
        bail!("the clone lacks {wanted}{}", branch.unwrap_or_default());
    };
    ensure!(
        tree == place.tree,
        "{wanted} has another tree than the receipt states"
    );
    Ok(())
}
