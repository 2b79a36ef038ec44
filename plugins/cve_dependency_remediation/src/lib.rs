//! The first run groups the rows, and starts one child for each group. A child takes its turn with
//! the agent, and then watches its pull request while the next child has its turn.

mod change;
mod groups;
mod remediate;
mod settings;
#[cfg(test)]
mod tests;
mod verdict;
mod versions;
mod watch;

use std::collections::VecDeque;

use airlock_sdk::names::shorten;
use airlock_sdk::workflow::{self, Finished, Launch};
use airlock_sdk::{Error, Input, Pending, Phase, Result, github, plugin, sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use groups::{Advisory, Group};
use settings::Settings;
use watch::Watch;

const BRANCH_PREFIX: &str = "seizu/dependency-update/";
const BRANCHES: &str = "seizu/dependency-update/*";
/// The host would queue further ones anyway.
const MAX_CHILDREN: usize = 500;
/// The groups share this for their tails and their patches, so that the output fits its default limit.
const TEXT_BYTES: usize = 300_000;

plugin! {
    run: run,
    phases: [
        Phase::new("guard").grant(github::FIND_PULLS).grant(github::FIND_BRANCH).then("install"),
        Phase::new("install").grant(sandbox::CREATE).grant(sandbox::INSTALL).then("setup"),
        Phase::new("setup").grant(sandbox::CHECKOUT).then("agent"),
        Phase::new("agent").grant(sandbox::AGENT).grant(sandbox::PATCH).grant(sandbox::READ_FILE).then("push").then("comment"),
        Phase::new("push").grant(github::FORK).grant(github::publish_grant(BRANCHES)).grant(github::open_pull_grant(BRANCHES)).then("watch"),
        Phase::new("watch").grant(github::CHECKS).grant(github::CHECK_DETAILS).then("install"),
        Phase::new("comment").grant(github::comment_grant(BRANCHES)).then("push"),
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

#[derive(Serialize, Deserialize, JsonSchema)]
struct Output {
    per_dependency: Vec<Remediation>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
struct Remediation {
    repo: String,
    package: String,
    ecosystem: String,
    target_version: Option<String>,
    status: Status,
    /// Why it was skipped
    reason: Option<String>,
    error: Option<String>,
    pr_url: Option<String>,
    base_branch: String,
    branch_name: String,
    /// The end of what the agent printed
    output_tail: String,
    /// Empty, `passed`, `fixed`, `failures_commented`, `ci_failed`, `fix_failed`, `timed_out`, `no_checks`, `merged`, `pr_closed` or `error`
    ci_status: String,
    ci_detail: String,
    ignored_checks: Vec<String>,
    /// What the agent tried to reach and may not
    blocked_hosts: Vec<String>,
    spend_usd: Option<f64>,
    /// Only in a dry run
    #[serde(default, skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Status {
    Completed,
    Skipped,
    #[default]
    Failed,
}

/// All that a child works with. It is also the state that it continues with.
#[derive(Serialize, Deserialize)]
struct Work {
    parameters: Parameters,
    settings: Settings,
    group: Group,
    text_bytes: usize,
    result: Remediation,
    watch: Option<Watch>,
}

fn run(input: Input<Parameters, Advisory>) -> Result<Output> {
    if let Some(work) = input.state::<Work>()? {
        return Ok(Output {
            per_dependency: vec![work.finish()?],
        });
    }
    let (settings, parameters) = (Settings::read(&input)?, input.parameters);
    let groups = groups::of(input.rows);
    let (total, mut running, mut per_dependency) = (groups.len(), VecDeque::new(), Vec::new());
    for group in groups {
        let (result, flaw, positions) =
            (group.blank_result(), group.check(), group.positions.clone());
        let work = Work {
            parameters,
            settings,
            group,
            text_bytes: TEXT_BYTES / total,
            result: result.clone(),
            watch: None,
        };
        // Each child reaches only its own repository.
        let child = flaw.map_err(Error::Invalid).and_then(|()| {
            Ok(Launch::new(&parameters, &work)?
                .repositories([&result.repo])
                .start())
        });
        running.push_back((result, positions, child));
        if let Some(oldest) = (running.len() == MAX_CHILDREN)
            .then(|| running.pop_front())
            .flatten()
        {
            per_dependency.push(collect(oldest, per_dependency.len(), total)?);
        }
    }
    for oldest in running {
        per_dependency.push(collect(oldest, per_dependency.len(), total)?);
    }
    Ok(Output { per_dependency })
}

fn collect(
    (blank, positions, child): (Remediation, Vec<usize>, Result<Pending<Finished<Output>>>),
    done: usize,
    total: usize,
) -> Result<Remediation> {
    let result = match child.and_then(Pending::wait) {
        Ok(mut finished) => finished.output.per_dependency.pop().unwrap_or(blank),
        Err(Error::Cancelled) if workflow::is_cancelled() => return Err(Error::Cancelled),
        Err(error) => Remediation {
            error: Some(shorten(&error.to_string(), 1000)),
            ..blank
        }
        .reported(),
    };
    workflow::retry_only(if result.problem().is_some() {
        positions
    } else {
        Vec::new()
    });
    workflow::progress(done + 1, Some(total), result.name());
    Ok(result)
}

impl Remediation {
    fn name(&self) -> String {
        format!("{} in {}", self.package, self.repo)
    }

    /// What a child reports reaches its parent too.
    fn reported(self) -> Self {
        if let Some(problem) = self.problem() {
            workflow::report_problem(format!("{}: {problem}", self.name()));
        }
        self
    }

    fn problem(&self) -> Option<String> {
        let problem = match (&self.error, self.ci_status.as_str()) {
            (Some(error), _) => error.clone(),
            (None, "" | "passed" | "fixed" | "merged") if self.ignored_checks.is_empty() => {
                return None;
            }
            (None, status) => format!("CI {status}: {}", self.ci_detail),
        };
        Some(shorten(&problem, 500))
    }
}

impl Work {
    fn finish(mut self) -> Result<Remediation> {
        if self.watch.is_none() {
            match self.remediate() {
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => self.result.error = Some(shorten(&error.to_string(), 1500)),
                Ok(status) => self.result.status = status,
            }
        }
        self.watch_ci()?;
        Ok(self.result.reported())
    }

    fn repository(&self) -> github::Repository<'_> {
        github::Repository(&self.group.repo)
    }
}

/// Enters a phase, and names it in whatever goes wrong there.
fn in_phase<T>(phase: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    workflow::enter(phase)
        .and_then(|()| work())
        .map_err(|error| match error {
            Error::Cancelled => error,
            _ => Error::Failed(format!("{phase} phase: {error}")),
        })
}
