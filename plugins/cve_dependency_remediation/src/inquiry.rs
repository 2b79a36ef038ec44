//! The survey of one branch of one repository.

use airlock_sdk::dependencies::{Assessment, Goal, Pin, Place, Severity, Standing, State};
use airlock_sdk::forge::{self, Description, Pull, Wishes};
use airlock_sdk::{Error, Pending, Result};

use crate::job::{Job, Part};
use crate::output::{Remediation, Skip};
use crate::parameters::{Delivery, GroupBy, Parameters, Strategy};
use crate::pulls::OpenPulls;
use crate::settings::Settings;
use crate::survey::Survey;
use crate::{ledger, memory, past};

/// The questions about one branch. They are asked in rounds, so that several branches' overlap.
pub struct Inquiry<'a> {
    parameters: &'a Parameters,
    settings: &'a Settings,
    place: Place,
    /// The packages that are in no job.
    parts: Vec<Part>,
    jobs: Vec<Job>,
    describing: Option<Pending<Description>>,
    listing: Option<Pending<Vec<Pull>>>,
    assessing: Option<Pending<Assessment>>,
    description: Option<Description>,
    pulls: OpenPulls,
}

impl<'a> Inquiry<'a> {
    /// Asks the forge for the branch, unless the run ends with a patch.
    pub fn start(parts: Vec<Part>, parameters: &'a Parameters, settings: &'a Settings) -> Self {
        let group = &parts[0].group;
        let repository = forge::Repository(&group.repo);
        let asks_forge = parameters.deliver == Delivery::PullRequest;
        Self {
            parameters,
            settings,
            describing: asks_forge.then(|| repository.describe(group.base.as_deref())),
            listing: None,
            assessing: None,
            description: None,
            pulls: OpenPulls::default(),
            place: Place {
                repository: group.repo.clone(),
                branch: group.base.clone(),
            },
            jobs: Vec::new(),
            parts,
        }
    }

    /// Takes one step. If that fails, so does every package that is not yet settled.
    pub fn step(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let error = match work(self) {
            Ok(()) => return Ok(()),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => format!("guard phase: {error}"),
        };
        self.parts
            .extend(self.jobs.drain(..).flat_map(|job| job.parts));
        for part in self.parts.iter_mut().filter(|part| part.is_open()) {
            part.result.fail(&error);
        }
        Ok(())
    }

    /// Takes the branch in, and asks for the open pull requests.
    ///
    /// Asked beside the branch, they would cost one more request, as the host first checks that the
    /// repository has not moved, unless it has just seen so.
    pub fn start_listing(&mut self) -> Result<()> {
        let Some(describing) = self.describing.take() else {
            return Ok(());
        };
        let description = describing.wait()?;
        let repo = &self.place.repository;
        // The ledger's findings are those of the default branch.
        if description.branch == description.summary.default_branch {
            ledger::consult(repo, &mut self.parts)?;
        } else {
            for part in &mut self.parts {
                part.is_in_ledger = false;
            }
        }
        if description.summary.is_archived {
            let remedy = "unarchive it, or take it out of the rows";
            return Err(Error::Denied(format!("{repo} is archived; {remedy}")));
        }
        if description.wishes.is_opted_out {
            for part in &mut self.parts {
                let reason = "the repository's owners have opted out, in .airlock.yaml";
                part.result.skip(Skip::OptedOut, reason.into());
            }
            return Ok(());
        }
        for part in &mut self.parts {
            let ignored = description.wishes.ignored.iter();
            part.group
                .ignored
                .extend(ignored.map(|entry| entry.advisory.clone()));
        }
        self.listing = Some(forge::Repository(repo).find_pulls(OpenPulls::filter()));
        self.place.branch = Some(description.branch.clone());
        self.description = Some(description);
        Ok(())
    }

    /// Takes the open pull requests in, and asks how the lock files stand.
    pub fn start_assessing(&mut self) -> Result<()> {
        let mut pin = None;
        if let (Some(listing), Some(description)) = (self.listing.take(), &self.description) {
            self.pulls = OpenPulls::new(listing.wait()?, &description.branch);
            pin = Some(Pin {
                commit: description.commit.clone(),
                pull: None,
            });
        } else if self.parameters.deliver == Delivery::PullRequest {
            // The step before has settled every package.
            return Ok(());
        }
        let mut goals: Vec<Goal> = self.parts.iter().map(|part| part.group.goal()).collect();
        goals.extend(self.pulls.stated_goals());
        self.assessing = Some(self.place.assess_at(pin, goals));
        Ok(())
    }

    /// Makes jobs of the packages that need a fix, each with the pull requests that it has or had.
    pub fn conclude(&mut self, survey: &mut Survey) -> Result<()> {
        let Some(assessing) = self.assessing.take() else {
            return Ok(());
        };
        let mut assessment = assessing.wait()?;
        let mut standings = std::mem::take(&mut assessment.standings).into_iter();
        let wishes = self
            .description
            .as_ref()
            .map(|description| &description.wishes);
        for (part, standing) in self.parts.iter_mut().zip(&mut standings) {
            part.result.base_branch = assessment.branch.clone();
            part.take_in(standing, wishes, self.parameters.strategy);
        }
        for part in self.parts.iter_mut().filter(|part| part.is_open()) {
            if let Some(pull) = self.pulls.find_rival(part, self.parameters.group_by)? {
                let cause = "another pull request that fixes this is open";
                part.result
                    .skip_for(Skip::OtherPullRequest, cause, &pull.url);
            }
        }
        self.make_jobs(&assessment, survey.terms.obstacle.as_deref());

        let repo = &self.place.repository;
        let mut needless = self.pulls.needless(&self.parts, &self.jobs, standings);
        for job in &mut self.jobs {
            needless.extend(self.pulls.match_with(job)?);
        }
        if self.description.is_some() {
            past::consult(repo, &mut self.jobs)?;
        }
        if !self.pulls.own.is_empty() {
            let outdated = memory::recall(
                repo,
                &self.pulls.own,
                &mut self.jobs,
                self.parameters,
                self.settings,
            )?;
            survey.chores.outdated_memories.extend(outdated);
        }
        let mut staying = self.pulls.own.clone();
        staying.retain(|pull| needless.iter().all(|gone| gone.number != pull.number));
        survey
            .slots
            .fill(repo, staying.into_iter().map(|pull| pull.branch).collect());
        survey.chores.add(repo, needless);
        Ok(())
    }

    fn make_jobs(&mut self, assessment: &Assessment, agent_obstacle: Option<&str>) {
        let is_joined = self.parameters.group_by == GroupBy::Repository;
        // A package with a job of its own may yet turn out to have a pull request.
        for part in self.parts.iter_mut().filter(|_| is_joined) {
            part.fail_beyond_resolver(agent_obstacle);
        }
        let open = self.parts.extract_if(.., |part| part.is_open());
        let jobs = open.map(|part| Job::of(part, assessment, self.description.as_ref()));
        self.jobs = jobs.collect();
        if is_joined {
            self.jobs = Vec::from_iter(Job::joining(std::mem::take(&mut self.jobs)));
        }
    }

    /// Gives the survey the jobs that have work left, and every other package.
    pub fn hand_over(self, survey: &mut Survey) {
        survey.settled.extend(self.parts);
        for mut job in self.jobs {
            match &job.current {
                Some(pull) if !self.parameters.opens_pulls() => job.skip_as_open(&pull.url.clone()),
                Some(_) => {}
                None => job.parts[0].fail_beyond_resolver(survey.terms.obstacle.as_deref()),
            }
            if job.parts.iter().any(Part::is_open) {
                survey.jobs.push(job);
            } else {
                survey.settled.extend(job.parts);
            }
        }
    }
}

impl Part {
    /// Notes how the package stands, and settles it if no work can or need be done.
    fn take_in(&mut self, standing: Standing, wishes: Option<&Wishes>, strategy: Strategy) {
        if let Some(state) = &self.group.closed_as {
            return self
                .result
                .skip(Skip::Dismissed, format!("its alert is closed, as {state}"));
        }
        self.leave_out(&standing.ignored, wishes);
        let result = &mut self.result;
        result.severity = result.severity.max(Severity::read(&standing.severity));
        let has_none_left = standing.state == State::Clear || standing.advisories.is_empty();
        if has_none_left && !self.accepted.is_empty() && !self.group.ignored.is_empty() {
            return result.skip(Skip::Accepted, self.accepted.join("; "));
        }
        if has_none_left && !result.ignored_advisories.is_empty() {
            let ignored = result.ignored_advisories.join("; ");
            return result.skip(
                Skip::Ignored,
                format!("the repository's owners ignore {ignored}"),
            );
        }
        result.advisories = standing.advisories;
        self.targets = standing.targets;
        self.beyond_resolver = match standing.state {
            State::Clear => {
                let reason = format!("the base branch is fixed already: {}", standing.reason);
                return result.skip(Skip::AlreadyFixed, reason);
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
    }

    /// Drops the rows of the advisories that have these names, which the owners ignore or a person
    /// has accepted.
    fn leave_out(&mut self, names: &[String], wishes: Option<&Wishes>) {
        self.group.ignored = names.to_vec();
        if names.is_empty() {
            return;
        }
        let is_named = |id: &String| names.iter().any(|name| name.eq_ignore_ascii_case(id));
        self.group.drop_rows(|row| row.ids().iter().any(is_named));
        self.result = Remediation {
            base_branch: self.result.base_branch.clone(),
            ..Remediation::blank(&self.group)
        };
        for entry in wishes.iter().flat_map(|wishes| &wishes.ignored) {
            if is_named(&entry.advisory) {
                let line = format!("{} until {} {}", entry.advisory, entry.until, entry.reason);
                self.result
                    .ignored_advisories
                    .push(line.trim_end().to_owned());
            }
        }
    }
}
