//! What runs remember of each open pull request, so that the next need not ask again, and two never
//! pay for one fix. It only ever saves work: whatever cannot be stored is done without.

use airlock_sdk::forge::Pull;
use airlock_sdk::state::{self, Swap};
use airlock_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::groups::hash;
use crate::job::{Job, Part};
use crate::output::CiStatus;
use crate::parameters::Parameters;
use crate::settings::Settings;
use crate::work::Work;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Memory {
    /// The pull request's head.
    commit: String,
    /// Stands for all else that its last check relied on. It is empty if that left work to do.
    circumstances: String,
    ci_status: CiStatus,
    /// Until when an agent may be at work on that commit, in Unix seconds.
    agent_until: u64,
}

/// Whether an agent may be asked about a commit's failures.
pub enum Claim {
    Granted,
    /// Another run's agent is at it.
    Taken,
    /// An agent has looked, and said in a comment that the upgrade is not to blame.
    Answered,
}

fn prefix_of(repo: &str) -> String {
    format!("pull/{}#", repo.to_ascii_lowercase())
}

fn key_of(repo: &str, number: u64) -> String {
    format!("{}{number}", prefix_of(repo))
}

fn circumstances_of(job: &Job, parameters: &Parameters, settings: &Settings) -> String {
    let mut text = format!(
        "{} {} {}",
        job.base_commit,
        settings.max_wait > 0,
        job.may_merge(parameters)
    );
    for part in &job.parts {
        text += &format!(" {:?} {:?}", part.targets, part.result.advisories);
    }
    hash(&text, 16)
}

/// Gives None in place of any error but the end of the run.
fn if_possible<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        result => Ok(result.ok()),
    }
}

/// Settles each job whose pull request was in order, if nothing has changed since. It gives the keys
/// of what is remembered of pull requests that are no longer `open`.
pub fn recall(
    repo: &str,
    open: &[Pull],
    jobs: &mut [Job],
    parameters: &Parameters,
    settings: &Settings,
) -> Result<Vec<String>> {
    let page = if_possible(state::list::<Memory>(&prefix_of(repo), None))?;
    let memories = page.map(|page| page.values).unwrap_or_default();
    for job in jobs {
        if let Some(pull) = job.current.clone()
            && let Some(memory) = memories.get(&key_of(repo, pull.number))
            && memory.commit == pull.commit
            && memory.circumstances == circumstances_of(job, parameters, settings)
        {
            job.skip_as_open(&pull.url);
            job.fixed_results()
                .for_each(|result| result.ci_status = memory.ci_status);
        }
    }
    let is_outdated = |key: &String| open.iter().all(|pull| *key != key_of(repo, pull.number));
    Ok(memories.into_keys().filter(is_outdated).collect())
}

/// Removes what [`recall`] found to be outdated.
pub fn forget(key: &str) -> Result<()> {
    if_possible(state::remove(key)).map(drop)
}

impl Work {
    /// Notes how the job's pull request stands at a commit.
    pub fn remember(&self, number: u64, commit: &str, ci_status: CiStatus) -> Result<()> {
        let parameters = &self.context.parameters;
        let is_at_rest = match ci_status {
            CiStatus::Passed | CiStatus::Fixed => !self.job.may_merge(parameters),
            status => matches!(status, CiStatus::NotWatched | CiStatus::NoChecks),
        };
        let is_whole = |part: &Part| part.is_fixed() && part.result.ignored_checks.is_empty();
        let mut memory = Memory {
            commit: commit.to_owned(),
            ci_status,
            ..Memory::default()
        };
        if is_at_rest && self.job.parts.iter().all(is_whole) {
            memory.circumstances = circumstances_of(&self.job, parameters, &self.context.settings);
        }
        if_possible(state::put(&key_of(&self.job.repo, number), &memory)).map(drop)
    }

    /// Claims a commit's failures for this run's agent, at the time `now` in Unix seconds.
    pub fn claim(&self, number: u64, commit: &str, now: u64) -> Result<Claim> {
        let key = key_of(&self.job.repo, number);
        let before: Option<Memory> = if_possible(state::get(&key))?.flatten();
        if let Some(memory) = before.as_ref().filter(|memory| memory.commit == commit) {
            if memory.agent_until > now {
                return Ok(Claim::Taken);
            }
            if memory.ci_status == CiStatus::FailuresCommented {
                return Ok(Claim::Answered);
            }
        }
        let claimed = Memory {
            commit: commit.to_owned(),
            agent_until: now + self.context.settings.timeout,
            ..Memory::default()
        };
        let swap = state::compare_and_set(&key, before.as_ref(), Some(&claimed));
        Ok(match if_possible(swap)? {
            Some(Swap::Found(_)) => Claim::Taken,
            Some(Swap::Applied) | None => Claim::Granted,
        })
    }
}
