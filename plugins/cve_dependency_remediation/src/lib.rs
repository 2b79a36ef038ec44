//! The first run groups the rows, and starts one child for each group. A child takes its turn with
//! the agent, and then watches its pull request while the next child has its turn.

mod advisory;
mod change;
mod fix;
mod groups;
mod guard;
mod output;
mod remediate;
mod settings;
#[cfg(test)]
mod tests;
mod verdict;
mod versions;
mod watch;
mod work;

use std::collections::VecDeque;

use airlock_sdk::names::shorten;
use airlock_sdk::workflow::{self, Finished, Launch};
use airlock_sdk::{Error, Input, Pending, Phase, Result, github, plugin, sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use advisory::Advisory;
use output::{Output, Remediation};
use settings::Settings;
use work::Work;

const BRANCH_PREFIX: &str = "seizu/dependency-update/";
const BRANCHES: &str = "seizu/dependency-update/*";
/// How many children are open at once. The host would queue further ones anyway.
const MAX_CHILDREN: usize = 500;
/// The groups share this for their tails and their patches, so that the output fits its default
/// limit.
const TEXT_BYTES: usize = 300_000;

plugin! {
    run: run,
    phases: [
        Phase::new("guard")
            .grant(github::FIND_PULLS)
            .grant(github::FIND_BRANCH)
            .then("install"),
        Phase::new("install")
            .grant(sandbox::CREATE)
            .grant(sandbox::INSTALL)
            .then("setup"),
        Phase::new("setup")
            .grant(sandbox::CHECKOUT)
            .then("agent"),
        Phase::new("agent")
            .grant(sandbox::AGENT)
            .grant(sandbox::PATCH)
            .grant(sandbox::READ_FILE)
            .then("push")
            .then("comment"),
        Phase::new("push")
            .grant(github::FORK)
            .grant(github::publish_grant(BRANCHES))
            .grant(github::open_pull_grant(BRANCHES))
            .then("watch"),
        Phase::new("watch")
            .grant(github::CHECKS)
            .grant(github::CHECK_DETAILS)
            .then("install"),
        Phase::new("comment")
            .grant(github::comment_grant(BRANCHES))
            .then("push"),
    ],
    settings: settings::NAMES,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
struct Parameters {
    /// Stops at the patch, and shows it. The agent is still paid for
    #[serde(default)]
    dry_run: bool,
    /// A repository that has this many of these pull requests open gets no more [default: 10]
    #[schemars(range(min = 1))]
    max_open_prs: Option<usize>,
    /// What all agents of one run may spend together [default: 100]
    #[schemars(range(min = 0))]
    max_spend_usd: Option<f64>,
}

fn run(input: Input<Parameters, Advisory>) -> Result<Output> {
    let per_dependency = match input.state::<Work>()? {
        Some(work) => vec![work.run_to_end()?],
        None => remediate_all(input)?,
    };
    Ok(Output { per_dependency })
}

/// Starts a child for each group, and gives their results in the order of the groups.
fn remediate_all(input: Input<Parameters, Advisory>) -> Result<Vec<Remediation>> {
    let settings = Settings::read(&input)?;
    let groups = groups::of(input.rows);
    let total = groups.len();

    let mut children = VecDeque::new();
    let mut results = Vec::new();
    for group in groups {
        let work = Work::new(input.parameters, settings, group, TEXT_BYTES / total);
        children.push_back(Child::start(work));
        if children.len() == MAX_CHILDREN
            && let Some(oldest) = children.pop_front()
        {
            results.push(oldest.finish(results.len(), total)?);
        }
    }
    for child in children {
        results.push(child.finish(results.len(), total)?);
    }
    Ok(results)
}

/// The child run of one group, as the first run sees it.
struct Child {
    /// The run, or why it was not started.
    started: Result<Pending<Finished<Output>>>,
    /// The result to fill in if the child gives none.
    blank_result: Remediation,
    /// Where the group's rows are among the input's.
    row_indexes: Vec<usize>,
}

impl Child {
    fn start(work: Work) -> Self {
        Self {
            started: Self::launch(&work).map(Launch::start),
            blank_result: work.result,
            row_indexes: work.group.row_indexes,
        }
    }

    fn launch(work: &Work) -> Result<Launch> {
        work.group.check().map_err(Error::Invalid)?;
        let launch = Launch::new(&work.parameters, work)?;
        // Each child reaches only its own repository.
        Ok(launch.repositories([&work.result.repo]))
    }

    /// Waits for the child's result. `done` of the `total` children were finished before it.
    fn finish(self, done: usize, total: usize) -> Result<Remediation> {
        let mut result = self.blank_result;
        match self.started.and_then(Pending::wait) {
            Ok(mut finished) => result = finished.output.per_dependency.pop().unwrap_or(result),
            Err(Error::Cancelled) if workflow::is_cancelled() => return Err(Error::Cancelled),
            Err(error) => {
                result.error = Some(shorten(&error.to_string(), 1000));
                result.report_problem();
            }
        }
        let rows_to_retry = match result.problem() {
            Some(_) => self.row_indexes,
            None => Vec::new(),
        };
        workflow::retry_only(rows_to_retry);
        workflow::progress(done + 1, Some(total), result.name());
        Ok(result)
    }
}
