//! The first run groups the rows, asks the host what there is to do, and works the jobs off, the
//! most severe first. Each stage of a job is a child run: the resolver, an agent if that was not
//! enough, and the watch of the pull request.

mod advisory;
mod agent;
mod backlog;
mod deliver;
mod description;
mod fix;
mod groups;
mod guard;
mod job;
mod output;
mod parameters;
mod plan;
mod remediate;
mod settings;
mod summary;
mod survey;
#[cfg(test)]
mod tests;
mod verdict;
mod watch;
mod work;

use airlock_sdk::{Input, Phase, Result, dependencies, github, plugin, sandbox};

use advisory::Advisory;
use backlog::Backlog;
use output::Output;
use parameters::Parameters;
use settings::Settings;
use survey::Survey;
use work::Work;

const BRANCH_PREFIX: &str = "seizu/dependency-update/";
const BRANCHES: &str = "seizu/dependency-update/*";
/// The groups share this for their tails, and again for their patches, so that the output fits its
/// default limit.
const TEXT_BYTES: usize = 300_000;

plugin! {
    run: run,
    phases: [
        Phase::new("guard")
            .grant(github::FIND_PULLS)
            .grant(github::FIND_BRANCH)
            .grant(dependencies::ASSESS)
            .grant(sandbox::TERMS)
            .then("resolve")
            .then("install")
            .then("prove")
            .then("watch"),
        Phase::new("resolve")
            .grant(dependencies::RESOLVE)
            .then("install")
            .then("prove"),
        Phase::new("install")
            .grant(sandbox::TERMS)
            .grant(sandbox::CREATE)
            .grant(sandbox::INSTALL)
            .then("setup")
            .then("prove"),
        Phase::new("setup")
            .grant(sandbox::CHECKOUT)
            .grant(sandbox::APPLY)
            .then("agent")
            .then("install")
            .then("prove"),
        Phase::new("agent")
            .grant(sandbox::AGENT)
            .grant(sandbox::PATCH)
            .grant(sandbox::READ_FILE)
            .then("prove")
            .then("install")
            .then("comment"),
        Phase::new("prove")
            .grant(dependencies::PROVE)
            .grant(dependencies::ATTEST)
            .then("push")
            .then("agent")
            .then("install"),
        Phase::new("push")
            .grant(github::FORK)
            .grant(github::publish_grant(BRANCHES))
            .grant(dependencies::ATTEST)
            .grant(github::open_pull_grant(BRANCHES))
            .then("watch"),
        Phase::new("watch")
            .grant(github::CHECKS)
            .grant(github::CHECK_DETAILS)
            .grant(github::FAILING_CHECKS)
            .then("install"),
        Phase::new("comment").grant(github::comment_grant(BRANCHES)),
    ],
    settings: settings::NAMES,
}

fn run(input: Input<Parameters, Advisory>) -> Result<Output> {
    if let Some(work) = input.state::<Work>()? {
        return work.run_stage();
    }
    let settings = Settings::read(&input)?;
    let parameters = input.parameters;
    let survey = Survey::take(groups::of(input.rows), parameters)?;
    let parts = if parameters.plan_only {
        plan::describe(survey, parameters)
    } else {
        Backlog::new(survey, parameters, settings).work_off()?
    };
    Ok(summary::conclude(parts, parameters))
}
