//! Converts between the records of the interface and GitHub's types.

use airlock_github::{BranchReport, Check, CheckDetails, Checks, Pull, PullFilter, PullState};

use crate::host::wit;

impl From<wit::PullFilter> for PullFilter {
    fn from(filter: wit::PullFilter) -> Self {
        match filter {
            wit::PullFilter::FromBranch(branch) => Self::FromBranch(branch),
            wit::PullFilter::OpenWithPrefix(prefix) => Self::OpenWithPrefix(prefix),
        }
    }
}

impl From<PullState> for wit::PullState {
    fn from(state: PullState) -> Self {
        match state {
            PullState::Open => Self::Open,
            PullState::Closed => Self::Closed,
            PullState::Merged => Self::Merged,
        }
    }
}

impl From<Pull> for wit::Pull {
    fn from(pull: Pull) -> Self {
        Self {
            number: pull.number,
            url: pull.url,
            state: pull.state.into(),
            branch: pull.branch,
            commit: pull.commit,
            base: pull.base,
            body_tail: pull.body_tail,
        }
    }
}

impl From<BranchReport> for wit::Standing {
    fn from(report: BranchReport) -> Self {
        Self {
            base: report.base,
            obstacle: report.obstacle,
        }
    }
}

impl From<Check> for wit::Check {
    fn from(check: Check) -> Self {
        Self {
            run_id: check.run_id,
            name: check.name,
            state: check.state,
            is_finished: check.is_finished,
            since: check.since,
            description: check.description,
        }
    }
}

impl From<Checks> for wit::Checks {
    fn from(checks: Checks) -> Self {
        Self {
            pull: checks.pull.into(),
            checks: checks.checks.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<CheckDetails> for wit::Details {
    fn from(details: CheckDetails) -> Self {
        Self {
            summary: details.summary,
            text: details.text,
            annotations: details.annotations,
            log_tail: details.log_tail,
        }
    }
}
