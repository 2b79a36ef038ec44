//! A repository's open pull requests, and what each means for the jobs.

use airlock_sdk::Result;
use airlock_sdk::dependencies::{Ecosystem, Goal, Pin, Place, Standing, State, Version};
use airlock_sdk::forge::{Pull, PullFilter};

use crate::job::{Current, Job, Part, is_joined_branch};
use crate::output::Skip;
use crate::parameters::GroupBy;
use crate::tidy::Needless;
use crate::{BRANCH_PREFIX, trailer};

/// What the branches of other bots begin with. Only someone who may push can make one.
const BOT_PREFIXES: [&str; 2] = ["dependabot", "renovate/"];

/// Each list has the newest first.
#[derive(Default)]
pub struct OpenPulls {
    /// This plugin's, into any branch.
    pub own: Vec<Pull>,
    /// Other bots', into the base.
    bots: Vec<Pull>,
    base: String,
}

impl OpenPulls {
    pub fn filter() -> PullFilter {
        let prefixes = BOT_PREFIXES.into_iter().chain([BRANCH_PREFIX]);
        PullFilter::OpenWithPrefixes(prefixes.map(String::from).collect())
    }

    pub fn new(mut pulls: Vec<Pull>, base: &str) -> Self {
        let is_own = |pull: &mut Pull| pull.branch.starts_with(BRANCH_PREFIX);
        let own = pulls.extract_if(.., is_own).collect();
        pulls.retain(|pull| pull.base == base);
        Self {
            own,
            bots: pulls,
            base: base.to_owned(),
        }
    }

    fn own_into_base(&self) -> impl Iterator<Item = &Pull> {
        self.own.iter().filter(|pull| pull.base == self.base)
    }

    /// Lists what our pull requests say that they fix.
    pub fn stated_goals(&self) -> impl Iterator<Item = Goal> {
        self.own_into_base().filter_map(trailer::goal_in)
    }

    /// Finds one of another bot that fixes a package, or one of ours that fixes it among others.
    pub fn find_rival(&self, part: &Part, group_by: GroupBy) -> Result<Option<&Pull>> {
        if self.own_into_base().any(|pull| part.has_key_of(pull)) {
            return Ok(None);
        }
        let is_joint =
            |pull: &&Pull| group_by == GroupBy::Package && is_joined_branch(&pull.branch);
        for pull in self
            .bots
            .iter()
            .chain(self.own_into_base().filter(is_joint))
        {
            // A branch that is older than the dependency would pass for its fix.
            if mentions(pull, &part.group.package)
                && fixed_by(pull, std::slice::from_ref(part))? == [true]
            {
                return Ok(Some(pull));
            }
        }
        Ok(None)
    }

    /// Gives a job the one that already does its work, or else those that it is to replace. It
    /// gives the others that are then left over.
    pub fn match_with(&self, job: &mut Job) -> Result<Vec<Needless>> {
        let mut own: Vec<&Pull> = self.own.iter().filter(|pull| job.owns(pull)).collect();
        // The one for the highest version comes first, and of those the newest.
        own.sort_by_key(|pull| std::cmp::Reverse(named_version(pull, &job.parts[0])));
        for pull in &own {
            if job.has_branch(&pull.branch) || note_fixes(pull, &mut job.parts)? {
                job.adopt(Current::of(pull));
                let others = own.iter().filter(|other| other.number != pull.number);
                return Ok(others
                    .map(|other| Needless::superseded(other, pull.number))
                    .collect());
            }
        }
        job.predecessors = own.iter().map(|pull| pull.number).collect();
        Ok(Vec::new())
    }

    /// Finds those that nothing is left for. `stated` has the standing of each stated goal.
    pub fn needless(
        &self,
        settled: &[Part],
        jobs: &[Job],
        mut stated: impl Iterator<Item = Standing>,
    ) -> Vec<Needless> {
        let mut needless = Vec::new();
        for pull in self.own_into_base() {
            let standing = trailer::goal_in(pull).and_then(|_| stated.next());
            if jobs.iter().any(|job| job.owns(pull)) {
                continue;
            }
            let reason = match standing {
                Some(standing) if standing.state == State::Clear => Some(format!(
                    "the base branch is fixed already: {}",
                    standing.reason
                )),
                _ if is_joined_branch(&pull.branch) => {
                    let is_all_over = jobs.is_empty() && settled.iter().all(needs_no_fix);
                    is_all_over.then(|| "none of the packages needs a fix any more".into())
                }
                // One that states a goal of its own may be for a later advisory than the rows have.
                standing => settled
                    .iter()
                    .filter(|part| part.has_key_of(pull) && needs_no_fix(part))
                    .find(|part| {
                        part.result.skipped_as == Some(Skip::Dismissed)
                            || standing.is_none()
                            || part.group.without_key(&pull.branch) == part.group.branch
                    })
                    .map(public_reason),
            };
            needless.extend(reason.map(|reason| Needless::because(pull, &reason)));
        }
        needless
    }
}

fn needs_no_fix(part: &Part) -> bool {
    matches!(
        part.result.skipped_as,
        Some(Skip::AlreadyFixed | Skip::Dismissed | Skip::Ignored)
    )
}

/// Says why a package needs no fix, without the advisories' names that a public comment must lack.
fn public_reason(part: &Part) -> String {
    match part.result.skipped_as {
        Some(Skip::Ignored) => "the repository's owners ask for that, in .airlock.yaml".into(),
        _ => part.result.reason.clone().unwrap_or_default(),
    }
}

/// Has the host hold the packages against a pull request's lock files.
pub fn assess(repo: &str, pull: &Current, parts: &[Part]) -> Result<Vec<Standing>> {
    let place = Place {
        repository: repo.to_owned(),
        branch: Some(pull.branch.clone()),
    };
    let pin = Pin {
        commit: pull.commit.clone(),
        pull: Some(pull.number),
    };
    let goals = parts.iter().map(|part| part.group.goal()).collect();
    Ok(place.assess_at(Some(pin), goals).wait()?.standings)
}

/// Tells whether a pull request's lock files, which stand like this, have a package's fix. Where
/// they say nothing, it gives None.
pub fn has_fix(part: &Part, standing: &Standing) -> Option<bool> {
    match standing.state {
        State::Clear => Some(true),
        State::Unlocked => None,
        // What is left may be an advisory that names no fix, and that was never the aim.
        State::Affected | State::NoFix => {
            Some(standing.targets.is_empty() && !part.targets.is_empty())
        }
        State::Unreadable => Some(false),
    }
}

/// Tells for each package whether a pull request fixes it. Where no lock file says, its words count.
fn fixed_by(pull: &Pull, parts: &[Part]) -> Result<Vec<bool>> {
    let standings = assess(&parts[0].group.repo, &Current::of(pull), parts)?;
    let is_fixed = |(part, standing): (&Part, &Standing)| {
        let needed = part
            .group
            .version
            .as_ref()
            .map(|text| version_of(part, text));
        has_fix(part, standing).unwrap_or(needed.is_some() && named_version(pull, part) >= needed)
    };
    Ok(parts.iter().zip(&standings).map(is_fixed).collect())
}

/// Notes which packages a pull request fixes, and tells whether those are all.
fn note_fixes(pull: &Pull, parts: &mut [Part]) -> Result<bool> {
    let fixed = fixed_by(pull, parts)?;
    for (part, is_fixed) in parts.iter_mut().zip(&fixed) {
        part.has_earlier_fix |= is_fixed;
    }
    Ok(!fixed.contains(&false))
}

fn version_of(part: &Part, text: &str) -> Version {
    Version::new(Ecosystem::named(&part.group.ecosystem), text)
}

/// Finds the version that a pull request raises a package to, in its trailer or else in its title.
fn named_version(pull: &Pull, part: &Part) -> Option<Version> {
    if part.has_key_of(pull) {
        let stated =
            trailer::goal_in(pull).and_then(|mut goal| goal.reports.pop()?.patched_version);
        let highest = stated
            .as_ref()
            .and_then(|versions| versions.rsplit(',').next());
        let label = highest.or(part.group.label_in(&pull.branch))?;
        return Some(version_of(part, label));
    }
    let (subject, rest) = pull.title.split_once(" to ")?;
    let version = rest.split_whitespace().next()?.trim_start_matches('v');
    let is_number = version.starts_with(|first: char| first.is_ascii_digit());
    (is_number && has_word(subject, &part.group.package)).then(|| version_of(part, version))
}

fn mentions(pull: &Pull, package: &str) -> bool {
    has_word(&pull.title, package) || has_word(&pull.body_start, package)
}

fn has_word(text: &str, name: &str) -> bool {
    let is_separator =
        |character: char| !character.is_alphanumeric() && !"@/._:+-".contains(character);
    let mut words = text
        .split(is_separator)
        .map(|word| word.trim_end_matches(['.', ':']));
    words.any(|word| word.eq_ignore_ascii_case(name))
}
