//! What became of earlier pull requests from a job's branch.

use airlock_sdk::Result;
use airlock_sdk::forge::{self, Pull, PullFilter, PullState};

use crate::job::Job;
use crate::output::Skip;
use crate::trailer;

/// The label by which someone who may write asks for a fix that was declined.
pub const COMEBACK_LABEL: &str = "airlock:reopen";
/// How many jobs' branches one search asks for.
const JOBS_PER_SEARCH: usize = 100;

/// Settles the branch of each job that has no pull request open, and skips those that a person has
/// declined.
pub fn consult(repo: &str, jobs: &mut [Job]) -> Result<()> {
    let repository = forge::Repository(repo);
    let mut waiting: Vec<&mut Job> = jobs
        .iter_mut()
        .filter(|job| job.current.is_none())
        .collect();
    for jobs in waiting.chunks_mut(JOBS_PER_SEARCH) {
        let branches = jobs
            .iter()
            .flat_map(|job| [job.branch.clone(), job.keyed_branch()]);
        let pulls = repository
            .find_pulls(PullFilter::FromBranches(branches.collect()))
            .wait()?;
        for job in jobs {
            let last = choose_branch(job, &pulls);
            if let Some(pull) = last.filter(|pull| pull.state == PullState::Closed)
                && !is_asked_for(repository, pull)?
            {
                decline(job, &pull.url);
            }
        }
    }
    Ok(())
}

/// Skips a job whose pull request a person has closed.
pub fn decline(job: &mut Job, url: &str) {
    let cause = format!(
        "a person closed the pull request; the label `{COMEBACK_LABEL}` on it asks for a new one"
    );
    job.skip_for(Skip::Declined, &cause, url);
}

/// Chooses between the job's plain branch and one that ends with its key, and gives the newest pull
/// request of that branch.
fn choose_branch<'a>(job: &mut Job, pulls: &'a [Pull]) -> Option<&'a Pull> {
    let keyed_branch = job.keyed_branch();
    let last_keyed = pulls.iter().find(|pull| pull.branch == keyed_branch);
    let mut plain = pulls.iter().filter(|pull| pull.branch == job.branch);
    // Each of ours carries its package's key, so this holds even if that package is not in the rows.
    let is_anothers = match plain.clone().find_map(trailer::key_in) {
        Some(key) => key != job.key,
        None => job.yields,
    };
    let last_plain = plain.next();
    let is_for_base = last_plain.is_none_or(|pull| pull.base == job.base);
    if !is_anothers && is_for_base && last_keyed.is_none() {
        return last_plain;
    }
    job.move_to(&keyed_branch);
    last_keyed
}

fn is_asked_for(repository: forge::Repository<'_>, pull: &Pull) -> Result<bool> {
    if !pull
        .labels
        .iter()
        .any(|label| label.eq_ignore_ascii_case(COMEBACK_LABEL))
    {
        return Ok(false);
    }
    let labeller = repository.pull(pull.number).find_labeller(COMEBACK_LABEL);
    Ok(labeller.wait()?.is_some())
}
