//! What a repository is, whether it is still where a run thinks, and what its owners allow.

use std::collections::HashMap;
use std::io::Cursor;
use std::time::{Duration, Instant};

use airlock_types::names::{check_branch, covers, is_repository, shorten};
use airlock_types::{CallError, Repository, Setback};
use chrono::Utc;
use parking_lot::Mutex;

use super::Site;
use crate::api::unless_missing;
use crate::cache::Key;
use crate::wishes::FILE_NAMES;
use crate::{Summary, Wishes};

/// How long a read relies on what the forge last said of a repository. A write asks again.
const SUMMARY_LIFETIME: Duration = Duration::from_secs(60);
const MAX_PATH_BYTES: usize = 1024;
/// The first byte of a cached file, which tells an empty one from none.
const PRESENT: u8 = b'+';

/// A repository, and one of its branches as it is right now.
pub struct Description {
    pub summary: Summary,
    pub branch: String,
    pub commit: String,
    /// They come from the default branch.
    pub wishes: Wishes,
}

struct RecentSummary {
    summary: Summary,
    read_at: Instant,
}

/// By the repository's name, in lower case.
#[derive(Default)]
pub struct RecentSummaries(Mutex<HashMap<String, RecentSummary>>);

impl RecentSummaries {
    fn get(&self, repository: &Repository) -> Option<Summary> {
        let all = self.0.lock();
        let recent = all.get(&repository.as_str().to_ascii_lowercase())?;
        (recent.read_at.elapsed() < SUMMARY_LIFETIME).then(|| recent.summary.clone())
    }

    fn replace(&self, repository: &Repository, summary: Option<&Summary>) {
        let name = repository.as_str().to_ascii_lowercase();
        let mut all = self.0.lock();
        all.retain(|other, recent| *other != name && recent.read_at.elapsed() < SUMMARY_LIFETIME);
        if let Some(summary) = summary {
            let recent = RecentSummary {
                summary: summary.clone(),
                read_at: Instant::now(),
            };
            all.insert(name, recent);
        }
    }
}

impl Site {
    /// Lists the repositories whose paths match a glob, in the order of those.
    pub async fn list_repositories(&self, glob: &str) -> Result<Vec<Summary>, Setback> {
        let first_part = glob.split('/').next().unwrap_or_default();
        let owner = Some(first_part).filter(|owner| is_repository(&format!("{owner}/any")));
        let listed = unless_missing(self.platform.repositories(owner).await)?;
        let mut summaries = listed.unwrap_or_default();
        summaries.retain(|summary| covers(glob, &summary.path));
        summaries.sort_by_cached_key(|summary| summary.path.to_ascii_lowercase());
        summaries.dedup_by(|one, other| one.path == other.path);
        Ok(summaries)
    }

    /// Asks what a repository is. One that has moved is refused, as its new name has passed no gate.
    pub async fn summary(&self, repository: &Repository) -> Result<Summary, Setback> {
        let asked = self.platform.repository(repository).await;
        let checked = asked.and_then(|summary| Ok(refuse_if_moved(repository, summary)?));
        self.summaries.replace(repository, checked.as_ref().ok());
        checked
    }

    /// Gives what [`Self::summary`] gave within the last minute, or else asks.
    pub(crate) async fn recent_summary(&self, repository: &Repository) -> Result<Summary, Setback> {
        match self.summaries.get(repository) {
            Some(summary) => Ok(summary),
            None => self.summary(repository).await,
        }
    }

    /// Describes a repository at a branch, or else at its default branch.
    pub async fn describe(
        &self,
        repository: &Repository,
        branch: Option<String>,
    ) -> Result<Description, Setback> {
        let summary = self.summary(repository).await?;
        let default_branch = &summary.default_branch;
        let default_commit = self.tip(repository, &summary, default_branch).await?;
        let wishes = self.wishes_at(repository, &default_commit).await?;
        let branch = branch.unwrap_or_else(|| default_branch.clone());
        let commit = if branch == *default_branch {
            default_commit
        } else {
            self.tip(repository, &summary, &branch).await?
        };
        Ok(Description {
            summary,
            branch,
            commit,
            wishes,
        })
    }

    /// Gives the newest commit of a branch, if there is such a branch.
    pub async fn head(
        &self,
        repository: &Repository,
        branch: &str,
    ) -> Result<Option<String>, Setback> {
        check_branch(branch).map_err(CallError::Invalid)?;
        self.platform.head(repository, branch).await
    }

    /// Gives the newest commit of a branch that must exist.
    pub(super) async fn tip(
        &self,
        repository: &Repository,
        summary: &Summary,
        branch: &str,
    ) -> Result<String, Setback> {
        if let Some(commit) = self.head(repository, branch).await? {
            return Ok(commit);
        }
        let default = &summary.default_branch;
        Err(CallError::NotFound(if branch == default {
            format!("{repository} is empty; push a first commit to it, or take it out of the rows")
        } else {
            format!("{repository} has no branch `{branch}`; its default branch is `{default}`")
        })
        .into())
    }

    /// Reads a file as text, if the branch, or else the default branch, has it.
    pub async fn read_file(
        &self,
        repository: &Repository,
        branch: Option<&str>,
        path: &str,
    ) -> Result<Option<String>, Setback> {
        check_path(path)?;
        let summary = self.summary(repository).await?;
        let branch = branch.unwrap_or(&summary.default_branch);
        let commit = self.tip(repository, &summary, branch).await?;
        let content = self.platform.read_file(repository, &commit, path).await?;
        Ok(content.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    /// Refuses to add anything to a repository that is archived, or whose owners have opted out.
    pub(super) async fn admit_write(&self, repository: &Repository) -> Result<Admission, Setback> {
        let summary = self.summary(repository).await?;
        if let Some(reason) = summary.obstacle(repository) {
            return Err(CallError::Denied(reason).into());
        }
        let head = self.platform.head(repository, &summary.default_branch);
        let wishes = match head.await? {
            Some(commit) => self.wishes_at(repository, &commit).await?,
            None => Wishes::default(),
        };
        if wishes.is_opted_out {
            let reason = format!("the owners of {repository} have opted out, in .airlock.yaml");
            return Err(CallError::Denied(reason).into());
        }
        Ok(Admission { summary, wishes })
    }

    async fn wishes_at(&self, repository: &Repository, commit: &str) -> Result<Wishes, Setback> {
        for name in FILE_NAMES {
            let Some(file) = self.cached_file(repository, commit, name).await? else {
                continue;
            };
            return Wishes::parse(&file, Utc::now().date_naive()).map_err(|reason| {
                let remedy = "its owners must mend it on the default branch";
                CallError::Invalid(format!("{name} of {repository}: {reason}; {remedy}")).into()
            });
        }
        Ok(Wishes::default())
    }

    async fn cached_file(
        &self,
        repository: &Repository,
        commit: &str,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Setback> {
        let cache = &self.workshop.cache;
        let key = Key::new(repository, commit, &format!("file {path}"));
        if let Some(entry) = cache.get(&key).await
            && let Ok(marked) = tokio::fs::read(&entry).await
        {
            return Ok(marked.strip_prefix(&[PRESENT]).map(<[u8]>::to_vec));
        }
        let content = self.platform.read_file(repository, commit, path).await?;
        let marked = content
            .as_ref()
            .map(|bytes| [&[PRESENT], &bytes[..]].concat());
        let marked = marked.unwrap_or_default();
        let bytes = marked.len() as u64;
        cache.put(&key, Cursor::new(marked), bytes).await;
        Ok(content)
    }
}

/// What was read of a repository to admit a write.
pub struct Admission {
    pub summary: Summary,
    pub wishes: Wishes,
}

impl Summary {
    /// Says why nothing can be added to the repository, if that is so.
    pub fn obstacle(&self, repository: &Repository) -> Option<String> {
        self.is_archived
            .then(|| format!("{repository} is archived; unarchive it, or take it out of the rows"))
    }
}

fn refuse_if_moved(repository: &Repository, summary: Summary) -> Result<Summary, CallError> {
    if summary.path.eq_ignore_ascii_case(repository.path()) {
        return Ok(summary);
    }
    let moved = super::beside(repository, &summary.path)?;
    Err(CallError::Denied(format!(
        "{repository} has moved to {moved}; name that in the rows, if the allowlist has it"
    )))
}

fn check_path(path: &str) -> Result<(), CallError> {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('\\');
    if path.len() <= MAX_PATH_BYTES && path.split('/').all(is_plain) {
        return Ok(());
    }
    Err(CallError::Invalid(format!(
        "{:?} is not a file's path; write it from the top of the tree, with no `..`, \
         in at most {MAX_PATH_BYTES} bytes",
        shorten(path, 200)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_its_repository() {
        for path in ["../../other/raw/x", "/etc", "a//b", "a/./b", "", "a\\..\\b"] {
            assert!(check_path(path).is_err(), "{path}");
        }
        assert_eq!(check_path(".github/a b.md"), Ok(()));
    }
}
