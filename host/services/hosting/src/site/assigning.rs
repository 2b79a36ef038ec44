//! The labels and the people of a pull request.

use airlock_types::names::{is_repository, shorten};
use airlock_types::{CallError, NextAttempt, Repository, Setback};

use super::{Grant, Site};
use crate::api::Answer;
use crate::{Labelling, Thread};

/// How many names one list may have.
pub const MAX_NAMES: usize = 40;
/// GitHub's limit, which is the lowest.
const MAX_LABEL_CHARACTERS: usize = 50;

/// What to add to a pull request.
pub struct Assignment<'a> {
    pub labels: &'a [String],
    pub reviewers: &'a [String],
    pub assignees: &'a [String],
}

/// Gives the name of a user or of `organization/team`, without the `@` that people write.
pub fn check_user(written: &str) -> Result<&str, String> {
    let name = written.trim().trim_start_matches('@');
    if is_repository(name) || is_repository(&format!("{name}/any")) {
        return Ok(name);
    }
    Err(format!("{:?} is no user's name", shorten(written, 100)))
}

/// Gives a label's name. GitLab would split one that has a comma.
pub fn check_label(written: &str) -> Result<&str, String> {
    let label = written.trim();
    let is_unfit = |character: char| character == ',' || character.is_control();
    if (1..=MAX_LABEL_CHARACTERS).contains(&label.chars().count()) && !label.contains(is_unfit) {
        return Ok(label);
    }
    Err(format!(
        "{:?} is no label; one has 1 to {MAX_LABEL_CHARACTERS} characters, and no comma",
        shorten(written, 100)
    ))
}

fn check_all(
    names: &[String],
    check: fn(&str) -> Result<&str, String>,
) -> Result<Vec<&str>, CallError> {
    if names.len() > MAX_NAMES {
        let reason = format!("a list may have {MAX_NAMES} labels or people");
        return Err(CallError::Invalid(reason));
    }
    let checked: Result<_, _> = names.iter().map(|name| check(name)).collect();
    checked.map_err(CallError::Invalid)
}

/// Checks the labels that a call asks for.
pub fn check_labels(labels: &[String]) -> Result<Vec<&str>, CallError> {
    check_all(labels, check_label)
}

/// Describes what the forge would not do. An outage is passed on, to be tried again.
fn omission(
    what: &str,
    name: &str,
    answer: Result<Answer, Setback>,
) -> Result<Option<String>, Setback> {
    let reason = match answer {
        Ok(Answer::Accepted) => return Ok(None),
        Ok(Answer::Refused(said)) => said,
        Err(setback) if setback.next_attempt == NextAttempt::Never => setback.to_string(),
        Err(setback) => return Err(setback),
    };
    Ok(Some(format!("the {what} `{name}` was not added: {reason}")))
}

impl Site {
    /// Adds labels, reviewers and assignees, and says which of them the forge would not take.
    pub async fn assign(
        &self,
        grant: Grant<'_>,
        assignment: Assignment<'_>,
    ) -> Result<Vec<String>, Setback> {
        let labels = check_labels(assignment.labels)?;
        let reviewers = check_all(assignment.reviewers, check_user)?;
        let assignees = check_all(assignment.assignees, check_user)?;
        let Grant {
            repository, number, ..
        } = grant;
        let pull = self.granted_pull(grant).await?.pull;
        let mut omissions = self.label(repository, Thread::Pull(&pull), &labels).await?;
        for name in reviewers {
            let answer = self.platform.request_review(repository, number, name).await;
            omissions.extend(omission("reviewer", name, answer)?);
        }
        for name in assignees {
            let answer = self.platform.assign(repository, number, name).await;
            omissions.extend(omission("assignee", name, answer)?);
        }
        Ok(omissions)
    }

    pub(super) async fn label(
        &self,
        repository: &Repository,
        thread: Thread<'_>,
        labels: &[&str],
    ) -> Result<Vec<String>, Setback> {
        let mut omissions = Vec::new();
        for label in labels {
            let answer = self.platform.add_label(repository, thread, label).await;
            omissions.extend(omission("label", label, answer)?);
        }
        Ok(omissions)
    }

    /// Names who gave a pull request a label that it still has, if they may write to the repository.
    /// On one that is closed, only a label that came since then counts.
    pub async fn find_labeller(
        &self,
        repository: &Repository,
        number: u64,
        label: &str,
    ) -> Result<Option<String>, Setback> {
        self.recent_summary(repository).await?;
        let pull = self.platform.pull(repository, number).await?;
        if !pull
            .labels
            .iter()
            .any(|own| own.eq_ignore_ascii_case(label))
        {
            return Ok(None);
        }
        let counts = |labelling: &Labelling| {
            let is_in_time = pull.closed_at.is_none_or(|closed| labelling.at >= closed);
            is_in_time && labelling.label.eq_ignore_ascii_case(label)
        };
        let labellings = self.platform.labellings(repository, number).await?;
        let Some(last) = labellings.into_iter().rfind(counts) else {
            return Ok(None);
        };
        let is_by_writer = self.platform.is_by_writer(repository, &last).await?;
        Ok(is_by_writer.then_some(last.user))
    }
}
