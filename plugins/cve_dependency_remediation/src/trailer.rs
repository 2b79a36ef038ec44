//! The last words of each of our pull requests, by which a later run knows what that is for.

use airlock_sdk::dependencies::{Goal, Report};
use airlock_sdk::forge::Pull;

use crate::job::Job;

const GOAL_LABEL: &str = "Goal: `";
const KEY_LABEL: &str = "Package key: ";
/// How many digits a key has.
pub const KEY_DIGITS: usize = 8;

/// Writes a job's trailer. Only a job of one package has a goal in it.
pub fn of(job: &Job) -> String {
    let mut goal = String::new();
    if let [part] = &job.parts[..]
        && let Some(versions) = part.fixed_versions()
        && let Some(ecosystem) = part.group.goal().ecosystem
    {
        goal = format!(
            "{GOAL_LABEL}{ecosystem} {} {versions}`. ",
            part.group.package
        );
    }
    format!("{goal}{KEY_LABEL}{}", job.key)
}

/// Gives the key of the job that a pull request is for. Those that Seizu opened have none.
pub fn key_in(pull: &Pull) -> Option<&str> {
    pull.body_tail.rsplit_once(KEY_LABEL)?.1.get(..KEY_DIGITS)
}

/// Gives what a pull request set out to fix, so that it can be judged once its rows are gone.
pub fn goal_in(pull: &Pull) -> Option<Goal> {
    let (before_key, _) = pull.body_tail.rsplit_once(KEY_LABEL)?;
    let (_, goal) = before_key.strip_suffix("`. ")?.rsplit_once(GOAL_LABEL)?;
    let (rest, versions) = goal.rsplit_once(' ')?;
    let (ecosystem, package) = rest.rsplit_once(' ')?;
    let report = Report {
        ids: Vec::new(),
        vulnerable_range: None,
        patched_version: Some(versions.to_owned()),
        severity: None,
    };
    Some(Goal {
        ecosystem: Some(ecosystem.to_owned()),
        package: package.to_owned(),
        reports: vec![report],
        ignored: Vec::new(),
    })
}
