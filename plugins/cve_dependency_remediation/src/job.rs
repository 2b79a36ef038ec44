//! The packages that go into one pull request.

use airlock_sdk::Error;
use airlock_sdk::dependencies::{Assessment, Severity};
use airlock_sdk::forge::{Description, Pull};
use serde::{Deserialize, Serialize};

use crate::BRANCH_PREFIX;
use crate::advisory::Advisory;
use crate::groups::{Group, check_version, hash};
use crate::output::{Remediation, Skip, Status};
use crate::parameters::Parameters;
use crate::trailer::{self, KEY_DIGITS};

/// What follows the prefix in the branch of a job of several packages.
const JOINED: &str = "all-";

/// One package, with what has become of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub group: Group,
    /// Its place in the output.
    pub position: usize,
    /// For each affected version, the lowest that is fixed.
    pub targets: Vec<String>,
    /// Why the resolver cannot fix it, once that is known.
    pub beyond_resolver: Option<String>,
    /// Whether a pull request that its job is to replace fixes it.
    pub has_earlier_fix: bool,
    /// Whether the ledger has findings of it.
    pub is_in_ledger: bool,
    /// Why no agent is paid for it, if the ledger holds it.
    pub hold: Option<String>,
    /// Whether an agent of this run has had a real try at it.
    #[serde(skip)]
    pub had_agent: bool,
    /// A line for each of its findings that is accepted. Only the first run knows.
    #[serde(skip)]
    pub accepted: Vec<String>,
    pub result: Remediation,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub repo: String,
    pub base: String,
    /// The base's newest commit, at the survey.
    pub base_commit: String,
    /// Tells its keyed branch from the default branch's, for which it is empty.
    pub base_mark: String,
    pub is_private: bool,
    /// The labels and the reviewers that the repository's owners ask for.
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub forbids_merges: bool,
    /// The open pull request that does its work.
    pub current: Option<Current>,
    /// The numbers of the open ones for less, which its own is to replace.
    pub predecessors: Vec<u64>,
    /// Its branch, unless that turns out to be another job's.
    pub branch: String,
    /// Tells this job from the others with that branch.
    pub key: String,
    /// Whether another job of this run has the better claim to that branch.
    pub yields: bool,
    /// The most severe first.
    pub parts: Vec<Part>,
}

/// A pull request, as the survey found it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Current {
    pub number: u64,
    pub url: String,
    pub branch: String,
    pub commit: String,
}

impl Current {
    pub fn of(pull: &Pull) -> Self {
        Self {
            number: pull.number,
            url: pull.url.clone(),
            branch: pull.branch.clone(),
            commit: pull.commit.clone(),
        }
    }
}

/// Tells whether a branch is that of a job of several packages.
pub fn is_joined_branch(branch: &str) -> bool {
    let key = branch
        .strip_prefix(BRANCH_PREFIX)
        .and_then(|rest| rest.strip_prefix(JOINED));
    key.is_some_and(|key| key.len() == KEY_DIGITS)
}

impl Part {
    pub fn new(position: usize, group: Group) -> Self {
        Self {
            result: Remediation::blank(&group),
            is_in_ledger: group.rows.iter().any(Advisory::is_from_ledger),
            hold: None,
            had_agent: false,
            accepted: Vec::new(),
            group,
            position,
            targets: Vec::new(),
            beyond_resolver: None,
            has_earlier_fix: false,
        }
    }

    /// Tells whether it has neither been fixed nor given up.
    pub fn is_open(&self) -> bool {
        let result = &self.result;
        result.status == Status::Failed && result.error.is_none()
    }

    /// Tells whether its fix is in the job's patch, or in the pull request that the job has open.
    pub fn is_fixed(&self) -> bool {
        let result = &self.result;
        let is_proposed = result.skipped_as == Some(Skip::PullRequest) && result.pr_url.is_some();
        result.status == Status::Completed || is_proposed
    }

    /// Fails it if only an agent could fix it, and an `obstacle` or a hold keeps agents away.
    pub fn fail_beyond_resolver(&mut self, obstacle: Option<&str>) {
        if let Some(obstacle) = obstacle.or(self.hold.as_deref())
            && let Some(reason) = &self.beyond_resolver
            && self.is_open()
        {
            self.result.fail_without_agent(reason, obstacle);
        }
    }

    /// Tells whether a pull request is for this package alone. One that Seizu opened has no key.
    pub fn has_key_of(&self, pull: &Pull) -> bool {
        let group = &self.group;
        match trailer::key_in(pull) {
            Some(key) => key == group.key,
            None => {
                !group.yields
                    && (pull.branch == group.branch || group.label_in(&pull.branch).is_some())
            }
        }
    }

    /// Lists the lowest fixed version of each line in use, with commas, if any is known.
    pub fn fixed_versions(&self) -> Option<String> {
        let mut versions = self.targets.clone();
        // They go into trusted text.
        versions.retain(|version| check_version(version).is_ok());
        if versions.is_empty() {
            return self.group.version.clone();
        }
        Some(versions.join(","))
    }
}

impl Job {
    /// Makes the job of one package.
    pub fn of(part: Part, assessment: &Assessment, description: Option<&Description>) -> Self {
        let wishes = description.map(|description| &description.wishes);
        let is_aside =
            |description: &&Description| description.branch != description.summary.default_branch;
        let mark_of = |description: &Description| format!("-{}", hash(&description.branch, 4));
        Self {
            repo: part.group.repo.clone(),
            base: part.result.base_branch.clone(),
            base_commit: assessment.commit.clone(),
            base_mark: description
                .filter(is_aside)
                .map(mark_of)
                .unwrap_or_default(),
            is_private: assessment.is_private,
            labels: wishes
                .map(|wishes| wishes.labels.clone())
                .unwrap_or_default(),
            reviewers: wishes
                .map(|wishes| wishes.reviewers.clone())
                .unwrap_or_default(),
            forbids_merges: wishes.is_some_and(|wishes| wishes.forbids_merges),
            current: None,
            predecessors: Vec::new(),
            branch: part.group.branch.clone(),
            key: part.group.key.clone(),
            yields: part.group.yields,
            parts: vec![part],
        }
    }

    /// Makes one job of several on one base. Its branch is named by all that it is to fix, so that
    /// closing its pull request declines no later set of fixes.
    pub fn joining(mut jobs: Vec<Self>) -> Option<Self> {
        let mut branches: Vec<String> = jobs
            .iter()
            .map(|job| format!("{} {}", job.branch, job.key))
            .collect();
        branches.sort();
        Self::sort_by_urgency(&mut jobs);
        let mut jobs = jobs.into_iter();
        let mut joined = jobs.next()?;
        joined.parts.extend(jobs.flat_map(|job| job.parts));

        joined.key = hash(
            &format!("{}\n{}", joined.base, branches.join("\n")),
            KEY_DIGITS,
        );
        joined.branch = format!("{BRANCH_PREFIX}{JOINED}{}", joined.key);
        joined.yields = false;
        joined.move_to(&joined.branch.clone());
        Some(joined)
    }

    pub fn severity(&self) -> Severity {
        let severities = self.parts.iter().map(|part| part.result.severity);
        severities.max().unwrap_or_default()
    }

    /// Puts the jobs first whose flaws are likeliest to be exploited, and then the most severe.
    /// Otherwise it keeps the order of the groups.
    pub fn sort_by_urgency(jobs: &mut [Self]) {
        jobs.sort_by_key(|job| {
            let rows = job.parts.iter().flat_map(|part| &part.group.rows);
            let threat = rows.map(Advisory::threat).max();
            (
                std::cmp::Reverse((threat, job.severity())),
                job.parts[0].position,
            )
        });
    }

    /// Says why no agent is paid for it, if the ledger holds all that is left of it.
    pub fn hold(&self) -> Option<String> {
        let mut left = self
            .parts
            .iter()
            .filter(|part| part.is_open() || part.is_fixed());
        let hold = left.next()?.hold.clone();
        hold.filter(|_| left.all(|part| part.hold.is_some()))
    }

    /// Gives the branch that no job of another package or base can have.
    pub fn keyed_branch(&self) -> String {
        format!("{}-{}{}", self.branch, self.key, self.base_mark)
    }

    pub fn has_branch(&self, branch: &str) -> bool {
        branch == self.branch || branch == self.keyed_branch()
    }

    /// Settles the branch that its work goes to.
    pub fn move_to(&mut self, branch: &str) {
        for part in &mut self.parts {
            part.result.branch_name = branch.to_owned();
        }
    }

    /// Tells whether one of our pull requests is for this job, at whatever version.
    pub fn owns(&self, pull: &Pull) -> bool {
        let is_its_kind = if is_joined_branch(&self.branch) {
            is_joined_branch(&pull.branch)
        } else {
            self.parts[0].has_key_of(pull)
        };
        is_its_kind && pull.base == self.base
    }

    /// Takes an open pull request for its own. If that has to be done again and is for a later
    /// version than the job's, a new one takes its place.
    pub fn adopt(&mut self, pull: Current) {
        if self.has_branch(&pull.branch) {
            self.move_to(&pull.branch);
        } else {
            self.move_to(&self.keyed_branch());
        }
        self.current = Some(pull);
    }

    pub fn may_merge(&self, parameters: &Parameters) -> bool {
        parameters.auto_merge && !self.forbids_merges
    }

    /// Skips what is left of it because of a pull request.
    pub fn skip_for(&mut self, kind: Skip, cause: &str, url: &str) {
        self.open_results()
            .for_each(|result| result.skip_for(kind, cause, url));
    }

    pub fn skip_as_open(&mut self, url: &str) {
        self.skip_for(Skip::PullRequest, "a pull request is open", url);
    }

    pub fn fail_open(&mut self, error: &str) {
        self.open_results().for_each(|result| result.fail(error));
    }

    pub fn name(&self) -> String {
        match &self.parts[..] {
            [part] => part.result.name(),
            parts => format!("{} packages in {}", parts.len(), self.repo),
        }
    }

    /// Tells whether there is nothing in it for the resolver to try.
    pub fn is_beyond_resolver(&self) -> bool {
        self.parts.iter().all(|part| part.beyond_resolver.is_some())
    }

    pub fn open_results(&mut self) -> impl Iterator<Item = &mut Remediation> {
        let open = self.parts.iter_mut().filter(|part| part.is_open());
        open.map(|part| &mut part.result)
    }

    pub fn fixed_results(&mut self) -> impl Iterator<Item = &mut Remediation> {
        let fixed = self.parts.iter_mut().filter(|part| part.is_fixed());
        fixed.map(|part| &mut part.result)
    }

    /// Fails all that was still to be delivered.
    pub fn fail(&mut self, error: &Error) {
        for part in &mut self.parts {
            if part.is_open() || (part.is_fixed() && part.result.pr_url.is_none()) {
                part.result.fail(&error.to_string());
            }
        }
    }
}
