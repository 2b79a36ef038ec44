//! What runs remember of each open pull request, so that the next need not ask again, and agents
//! are not paid twice. It only ever saves work: whatever cannot be stored is done without.

use airlock_sdk::forge::Pull;
use airlock_sdk::state::{self, Swap};
use airlock_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::groups::hash;
use crate::job::{Job, Part};
use crate::output::{CiStatus, Status};
use crate::parameters::Parameters;
use crate::settings::Settings;
use crate::watch::now;
use crate::work::Work;

const HOUR: u64 = 3600;
/// How long a good look at a pull request stands. A check can fail long after it has passed.
const WEEK: u64 = 7 * 24 * HOUR;
/// How many runs' worth of fixes one pull request gets.
const RUNS_OF_FIXES: u64 = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Memory {
    /// Stands for its head, and all else that the last look at it relied on.
    circumstances: String,
    ci_status: CiStatus,
    /// Until when that look stands, in Unix seconds.
    stands_until: u64,
    /// How many fixes agents have begun.
    fixes: u64,
    /// Until when the last of them may be at work, in Unix seconds.
    agent_until: u64,
    /// The commit whose failures an agent has said, in a comment, that the upgrade did not cause.
    answered: String,
}

/// Whether an agent may be asked about a commit's failures.
pub enum Claim {
    Granted,
    /// Another run's agent is at work on the pull request.
    Taken,
    /// An agent has answered with a comment.
    Answered,
    /// Agents have tried often enough.
    Exhausted,
}

fn prefix_of(repo: &str) -> String {
    format!("pull/{}#", repo.to_ascii_lowercase())
}

fn key_of(repo: &str, number: u64) -> String {
    format!("{}{number}", prefix_of(repo))
}

fn circumstances_of(
    commit: &str,
    job: &Job,
    parameters: &Parameters,
    settings: &Settings,
) -> String {
    let wishes = [settings.max_wait > 0, job.may_merge(parameters)];
    let mut text = format!("{commit} {} {wishes:?}", job.base_commit);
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

/// Settles each job whose pull request was in order, if nothing has changed since. It gives the
/// keys of what is remembered of pull requests that are no longer `open`.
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
            && memory.stands_until > now()
            && memory.circumstances == circumstances_of(&pull.commit, job, parameters, settings)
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
        let is_whole = |part: &Part| part.is_fixed() && part.result.ignored_checks.is_empty();
        let is_new = self.job.parts[0].result.status == Status::Completed;
        let lifetime = match ci_status {
            _ if !self.job.parts.iter().all(is_whole) => 0,
            CiStatus::Passed | CiStatus::Fixed if self.job.may_merge(parameters) => 0,
            // Its CI may only be late.
            CiStatus::NoChecks if is_new => HOUR,
            CiStatus::Passed | CiStatus::Fixed | CiStatus::NoChecks | CiStatus::NotWatched => WEEK,
            _ => 0,
        };
        let circumstances = circumstances_of(commit, &self.job, parameters, &self.context.settings);
        self.update(number, &mut |memory| {
            memory.circumstances = circumstances.clone();
            memory.ci_status = ci_status;
            memory.stands_until = now() + lifetime;
        })
    }

    /// Claims a commit's failures for this run's agent.
    pub fn claim(&self, number: u64, commit: &str) -> Result<Claim> {
        let settings = &self.context.settings;
        let mut claim = Claim::Granted;
        self.update(number, &mut |memory| {
            claim = if memory.agent_until > now() {
                Claim::Taken
            } else if memory.answered == commit {
                Claim::Answered
            } else if memory.fixes >= RUNS_OF_FIXES * settings.max_fixes {
                Claim::Exhausted
            } else {
                memory.fixes += 1;
                memory.agent_until = now() + settings.timeout;
                Claim::Granted
            };
        })?;
        Ok(claim)
    }

    /// Ends this run's claim, and notes the commit if its agent has `answered` with a comment.
    pub fn release(&self, number: u64, answered: Option<&str>) -> Result<()> {
        self.update(number, &mut |memory| {
            memory.agent_until = 0;
            memory.answered = answered.unwrap_or_default().to_owned();
        })
    }

    /// Changes what is remembered. If another run came between, it does so again on what that left.
    fn update(&self, number: u64, change: &mut dyn FnMut(&mut Memory)) -> Result<()> {
        let key = key_of(&self.job.repo, number);
        let mut before: Option<Memory> = None;
        loop {
            let mut after = before.clone().unwrap_or_default();
            change(&mut after);
            match if_possible(state::compare_and_set(&key, before.as_ref(), Some(&after)))? {
                Some(Swap::Found(other)) => before = other,
                Some(Swap::Applied) | None => return Ok(()),
            }
        }
    }
}
