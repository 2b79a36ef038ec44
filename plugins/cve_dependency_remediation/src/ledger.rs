//! What the ledger says of the packages, and what it is told of them.

use airlock_sdk::dependencies::Ecosystem;
use airlock_sdk::findings::{self, Finding, Outcome, State};
use airlock_sdk::{Error, Result, workflow};

use crate::advisory::Advisory;
use crate::job::Part;
use crate::output::{CiStatus, Remediation, Skip};

/// How many packages the ledger is asked about, or told of, at once.
const AT_ONCE: usize = 500;

/// Has each of one repository's packages take in what the ledger says of it.
pub fn consult(repo: &str, parts: &mut [Part]) -> Result<()> {
    for parts in parts.chunks_mut(AT_ONCE) {
        let names: Vec<String> = parts
            .iter()
            .map(|part| part.group.package.clone())
            .collect();
        let findings = findings::read_all(repo, &names)?;
        for part in parts {
            part.take_findings(&findings);
        }
    }
    Ok(())
}

impl Part {
    fn take_findings(&mut self, all: &[Finding]) {
        let ecosystem = Ecosystem::named(&self.group.ecosystem);
        let name = ecosystem.canonical_name(&self.group.package);
        let is_own = |finding: &&Finding| ecosystem.canonical_name(&finding.package) == name;
        let mut held = Vec::new();
        for finding in all.iter().filter(is_own) {
            self.is_in_ledger = true;
            if finding.state == State::Accepted {
                let line = format!("{} is accepted {}", finding.advisories[0], finding.cause);
                self.accepted.push(line);
                self.group.ignored.extend_from_slice(&finding.advisories);
            }
            if finding.is_held {
                held.push(finding);
            }
        }
        // A row about any other advisory is news, and so worth an agent.
        let is_old = |row: &Advisory| {
            let ids = row.ids();
            let is_its = |name: &String| ids.iter().any(|id| id.eq_ignore_ascii_case(name));
            let mut old_names = held
                .iter()
                .flat_map(|finding| &finding.advisories)
                .chain(&self.group.ignored);
            ids.is_empty() || old_names.any(is_its)
        };
        if let Some(finding) = held.first()
            && self.group.rows.iter().all(is_old)
        {
            let id = finding.id;
            self.hold = Some(format!(
                "finding {id} is stuck, and nothing has changed; `airlock findings retry {id}` asks for another try"
            ));
        }
    }
}

/// Tells the ledger how the packages that it has now stand. It ends in a phase that has no next.
pub fn tell(parts: &[Part]) -> Result<()> {
    let known: Vec<&Part> = parts.iter().filter(|part| part.is_in_ledger).collect();
    if known.is_empty() {
        return Ok(());
    }
    workflow::enter("record")?;
    let of_one_repo = |one: &&Part, other: &&Part| one.group.repo == other.group.repo;
    for parts in known
        .chunk_by(of_one_repo)
        .flat_map(|parts| parts.chunks(AT_ONCE))
    {
        let repo = &parts[0].group.repo;
        let outcomes = parts.iter().flat_map(|part| outcomes_of(part)).collect();
        match findings::update(repo, outcomes).wait() {
            Ok(_) => {}
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => {
                workflow::report_problem(format!("the ledger was not told of {repo}: {error}"))
            }
        }
    }
    Ok(())
}

/// Tells of the rows that were left out too, or they would come first in every run.
fn outcomes_of(part: &Part) -> Vec<Outcome> {
    let own = outcome_of(part);
    if part.group.dropped_ids.is_empty() {
        return vec![own];
    }
    let ignored = part.result.ignored_advisories.join("; ");
    let left_out = Outcome {
        advisories: part.group.dropped_ids.clone(),
        state: (!ignored.is_empty()).then_some(State::Waiting),
        cause: format!("the repository's owners ignore {ignored}"),
        pull_request: None,
        ..own.clone()
    };
    vec![left_out, own]
}

fn outcome_of(part: &Part) -> Outcome {
    let result = &part.result;
    let is_stated = part.group.rows.iter().any(|row| row.ecosystem().is_some());
    Outcome {
        ecosystem: if is_stated {
            part.group.ecosystem.clone()
        } else {
            String::new()
        },
        package: part.group.package.clone(),
        advisories: part.group.rows.iter().flat_map(Advisory::ids).collect(),
        state: state_of(result),
        cause: cause_of(result),
        pull_request: result.pr_url.clone(),
        had_agent: part.had_agent,
    }
}

fn state_of(result: &Remediation) -> Option<State> {
    if result.error.is_some() {
        return Some(State::Stuck);
    }
    Some(match (result.skipped_as, result.ci_status) {
        (Some(Skip::Dismissed | Skip::Accepted | Skip::PlanOnly), _) => return None,
        (Some(Skip::Declined | Skip::Ignored | Skip::OptedOut), _) => State::Waiting,
        (Some(Skip::NoFix | Skip::TooYoung), _) => State::NoFix,
        (Some(Skip::AlreadyFixed | Skip::MaxOpenPrs | Skip::MaxSpendUsd), _) => State::Open,
        (_, CiStatus::CiFailed | CiStatus::FixFailed) => State::Stuck,
        (
            _,
            CiStatus::FailuresCommented
            | CiStatus::FailingOnBase
            | CiStatus::NotRun
            | CiStatus::PrClosed,
        ) => State::Waiting,
        (_, CiStatus::Withdrawn) => return None,
        _ if result.not_merged.is_some() => State::Waiting,
        _ => State::FixProposed,
    })
}

/// Words it so that it stays the same from run to run, as long as nothing happens.
fn cause_of(result: &Remediation) -> String {
    if let Some(cause) = result.error.as_ref().or(result.not_merged.as_ref()) {
        return cause.clone();
    }
    let has_own_pull = matches!(result.skipped_as, None | Some(Skip::PullRequest));
    match result.ci_status {
        _ if !has_own_pull => result.reason.clone().unwrap_or_default(),
        CiStatus::NotWatched => String::new(),
        CiStatus::Passed | CiStatus::Fixed => "CI has passed".into(),
        CiStatus::Merged => "it is merged, and the next scan is to confirm that".into(),
        status => format!("CI {status}: {}", result.ci_detail),
    }
}
