//! The packages that go into one pull request.

use airlock_sdk::Error;
use airlock_sdk::dependencies::Severity;
use serde::{Deserialize, Serialize};

use crate::BRANCH_PREFIX;
use crate::groups::{Group, hash};
use crate::output::{Remediation, Status};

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
    pub result: Remediation,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub repo: String,
    pub base: String,
    pub is_private: bool,
    /// Its branch, unless that turns out to be another job's.
    pub branch: String,
    /// Tells this job from the others with that branch.
    pub key: String,
    /// Whether another job of this run has the better claim to that branch.
    pub yields: bool,
    /// The most severe first.
    pub parts: Vec<Part>,
}

impl Part {
    pub fn new(position: usize, group: Group) -> Self {
        Self {
            result: Remediation::blank(&group),
            group,
            position,
            targets: Vec::new(),
            beyond_resolver: None,
        }
    }

    /// Tells whether it has neither been fixed nor given up.
    pub fn is_open(&self) -> bool {
        let result = &self.result;
        result.status == Status::Failed && result.error.is_none()
    }

    pub fn is_fixed(&self) -> bool {
        self.result.status == Status::Completed
    }
}

impl Job {
    /// Makes the job of one package.
    pub fn of(part: Part, is_private: bool) -> Self {
        Self {
            repo: part.group.repo.clone(),
            base: part.result.base_branch.clone(),
            is_private,
            branch: part.group.branch.clone(),
            key: part.group.key.clone(),
            yields: part.group.yields,
            parts: vec![part],
        }
    }

    /// Makes one job of several on one base. Its branch is named by all that it is to fix, so that
    /// closing its pull request declines no later set of fixes.
    pub fn joining(jobs: Vec<Self>) -> Option<Self> {
        let mut branches: Vec<String> = jobs
            .iter()
            .map(|job| format!("{} {}", job.branch, job.key))
            .collect();
        branches.sort();
        let mut jobs = jobs.into_iter();
        let mut joined = jobs.next()?;
        joined.parts.extend(jobs.flat_map(|job| job.parts));
        joined
            .parts
            .sort_by_key(|part| std::cmp::Reverse(part.result.severity));
        joined.key = hash(&format!("{}\n{}", joined.base, branches.join("\n")), 8);
        joined.branch = format!("{BRANCH_PREFIX}all-{}", joined.key);
        joined.yields = false;
        for part in &mut joined.parts {
            part.result.branch_name = joined.branch.clone();
        }
        Some(joined)
    }

    pub fn severity(&self) -> Severity {
        let severities = self.parts.iter().map(|part| part.result.severity);
        severities.max().unwrap_or_default()
    }

    pub fn keyed_branch(&self) -> String {
        format!("{}-{}", self.branch, self.key)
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
