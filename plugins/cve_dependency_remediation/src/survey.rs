//! What there is to do. Finding that out runs no package manager and pays no agent.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use airlock_sdk::dependencies::{Assessment, Place, Severity, Standing, State};
use airlock_sdk::github::{self, Pull, PullFilter};
use airlock_sdk::sandbox::{self, Terms};
use airlock_sdk::{Error, Pending, Result};

use crate::BRANCH_PREFIX;
use crate::groups::Group;
use crate::job::{Job, Part};
use crate::output::Skip;
use crate::parameters::{GroupBy, Parameters, Strategy};

pub struct Survey {
    /// The most severe first.
    pub jobs: Vec<Job>,
    /// The packages for which there is nothing to do, or nothing can be done.
    pub settled: Vec<Part>,
    pub slots: Slots,
    /// Its obstacle also says if the strategy rules an agent out.
    pub terms: Terms,
}

/// The pull requests of this plugin that each repository has open, or is about to.
pub struct Slots {
    /// Their branches, by the repository's name in lower case.
    taken: BTreeMap<String, Vec<String>>,
    limit: usize,
}

/// The questions about one branch of one repository.
struct Inquiry {
    parts: Vec<Part>,
    assessing: Pending<Assessment>,
    listing: Option<Pending<Vec<Pull>>>,
}

impl Survey {
    pub fn take(groups: Vec<Group>, parameters: Parameters) -> Result<Self> {
        let mut survey = Self {
            jobs: Vec::new(),
            settled: Vec::new(),
            slots: Slots {
                taken: BTreeMap::new(),
                limit: if parameters.opens_pulls() {
                    parameters.max_open_prs()
                } else {
                    usize::MAX
                },
            },
            terms: sandbox::agent_terms(Some(parameters.max_spend_usd())).wait()?,
        };
        if parameters.strategy == Strategy::Resolver {
            survey.terms.obstacle = Some("`strategy` is `resolver`".into());
        }

        let mut places = survey.sort_by_place(groups).into_iter().peekable();
        while places.peek().is_some() {
            let batch = places.by_ref().take(parameters.max_parallel());
            let inquiries: Vec<Inquiry> = batch
                .map(|parts| Inquiry::start(parts, parameters))
                .collect();
            for inquiry in inquiries {
                survey.add(inquiry, parameters)?;
            }
        }
        survey
            .jobs
            .sort_by_key(|job| (Reverse(job.severity()), job.parts[0].position));
        Ok(survey)
    }

    /// Fails the groups whose rows are unfit, and gives the rest by repository and base branch.
    fn sort_by_place(&mut self, groups: Vec<Group>) -> Vec<Vec<Part>> {
        let mut by_place = BTreeMap::<_, Vec<Part>>::new();
        for (position, group) in groups.into_iter().enumerate() {
            let place = (group.repo.to_ascii_lowercase(), group.base.clone());
            let mut part = Part::new(position, group);
            match part.group.check() {
                Ok(()) => by_place.entry(place).or_default().push(part),
                Err(reason) => {
                    part.result.fail(&Error::Invalid(reason).to_string());
                    self.settled.push(part);
                }
            }
        }
        by_place.into_values().collect()
    }

    fn add(&mut self, inquiry: Inquiry, parameters: Parameters) -> Result<()> {
        let Inquiry {
            mut parts,
            assessing,
            listing,
        } = inquiry;
        let repo = parts[0].group.repo.to_ascii_lowercase();
        let answers = listing.map(Pending::wait).transpose().and_then(|open| {
            let branches = open.into_iter().flatten().map(|pull| pull.branch);
            self.slots.taken.insert(repo, branches.collect());
            assessing.wait()
        });
        let assessment = match answers {
            Ok(assessment) => assessment,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => {
                for part in &mut parts {
                    part.result.fail(&format!("guard phase: {error}"));
                }
                self.settled.extend(parts);
                return Ok(());
            }
        };

        let mut jobs = Vec::new();
        for (mut part, standing) in parts.into_iter().zip(assessment.standings) {
            part.result.base_branch = assessment.branch.clone();
            self.take_in(&mut part, standing, parameters.strategy);
            if part.is_open() {
                jobs.push(Job::of(part, assessment.is_private));
            } else {
                self.settled.push(part);
            }
        }
        match parameters.group_by {
            GroupBy::Package => self.jobs.extend(jobs),
            GroupBy::Repository => self.jobs.extend(Job::joining(jobs)),
        }
        Ok(())
    }

    /// Notes how a package stands, and settles it if no work can or need be done.
    fn take_in(&self, part: &mut Part, standing: Standing, strategy: Strategy) {
        let result = &mut part.result;
        result.severity = result.severity.max(Severity::read(&standing.severity));
        result.advisories = standing.advisories;
        part.targets = standing.targets;
        part.beyond_resolver = match standing.state {
            State::Clear => {
                return result.skip(
                    Skip::AlreadyFixed,
                    format!("the base branch is fixed already: {}", standing.reason),
                );
            }
            State::NoFix => return result.skip(Skip::NoFix, standing.reason),
            State::Unreadable => return result.fail(&standing.reason),
            State::Unlocked => Some(standing.reason),
            State::Affected if strategy == Strategy::Agent => Some("`strategy` is `agent`".into()),
            State::Affected if !standing.has_resolver => {
                Some("no resolver writes its lock file".into())
            }
            State::Affected => None,
        };
        if let (Some(reason), Some(obstacle)) = (&part.beyond_resolver, &self.terms.obstacle) {
            result.fail_without_agent(reason, obstacle);
        }
    }
}

impl Inquiry {
    fn start(parts: Vec<Part>, parameters: Parameters) -> Self {
        let group = &parts[0].group;
        let place = Place {
            repository: group.repo.clone(),
            branch: group.base.clone(),
        };
        let ours = || PullFilter::OpenWithPrefix(BRANCH_PREFIX.into());
        Self {
            assessing: place.assess(parts.iter().map(|part| part.group.goal()).collect()),
            listing: parameters
                .opens_pulls()
                .then(|| github::Repository(&group.repo).find_pulls(ours())),
            parts,
        }
    }
}

impl Slots {
    /// Tells whether a job may open its pull request. A critical one always may.
    pub fn has_room_for(&self, job: &Job) -> bool {
        let taken = self.taken.get(&job.repo.to_ascii_lowercase());
        let count = taken.map_or(0, Vec::len);
        count < self.limit || job.severity() == Severity::Critical || self.is_open(job)
    }

    /// Tells whether a job seems to have its pull request already. Its guard makes sure.
    pub fn is_open(&self, job: &Job) -> bool {
        let taken = self.taken.get(&job.repo.to_ascii_lowercase());
        let own = if job.yields {
            job.keyed_branch()
        } else {
            job.branch.clone()
        };
        taken.is_some_and(|branches| branches.contains(&own))
    }

    /// Counts a job as if its pull request were open.
    pub fn take(&mut self, job: &Job) {
        self.of(job).push(job.key.clone());
    }

    /// Takes that back, for a job that has opened none.
    pub fn give_back(&mut self, job: &Job) {
        self.of(job).retain(|taken| *taken != job.key);
    }

    fn of(&mut self, job: &Job) -> &mut Vec<String> {
        self.taken.entry(job.repo.to_ascii_lowercase()).or_default()
    }

    /// Says why a job has no room.
    pub fn describe_limit(&self) -> String {
        format!(
            "deferred: the repository has {} of these pull requests open (`max_open_prs`)",
            self.limit
        )
    }
}
