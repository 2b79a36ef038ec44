//! What there is to do. Finding that out runs no package manager, pays no agent and writes nothing.

use std::collections::BTreeMap;

use airlock_sdk::sandbox::{self, Terms};
use airlock_sdk::{Error, Result};

use crate::groups::Group;
use crate::inquiry::Inquiry;
use crate::job::{Job, Part};
use crate::parameters::{Parameters, Strategy};
use crate::settings::Settings;
use crate::slots::Slots;
use crate::tidy::Chores;

pub struct Survey {
    /// The most severe first.
    pub jobs: Vec<Job>,
    /// The packages for which there is nothing to do, or nothing can be done.
    pub settled: Vec<Part>,
    pub slots: Slots,
    /// Its obstacle also says if the strategy rules an agent out.
    pub terms: Terms,
    pub chores: Chores,
}

impl Survey {
    pub fn take(groups: Vec<Group>, parameters: &Parameters, settings: &Settings) -> Result<Self> {
        let mut survey = Self {
            jobs: Vec::new(),
            settled: Vec::new(),
            slots: Slots::new(parameters),
            terms: sandbox::agent_terms(Some(parameters.max_spend_usd())).wait()?,
            chores: Chores::default(),
        };
        if parameters.strategy == Strategy::Resolver {
            survey.terms.obstacle = Some("`strategy` is `resolver`".into());
        }

        let mut places = survey.sort_by_place(groups).into_iter().peekable();
        while places.peek().is_some() {
            let batch = places.by_ref().take(parameters.max_parallel());
            let start = |parts| Inquiry::start(parts, parameters, settings);
            let mut inquiries: Vec<Inquiry> = batch.map(start).collect();
            for inquiry in &mut inquiries {
                inquiry.step(Inquiry::start_listing)?;
            }
            for inquiry in &mut inquiries {
                inquiry.step(Inquiry::start_assessing)?;
            }
            for mut inquiry in inquiries {
                inquiry.step(|inquiry| inquiry.conclude(&mut survey))?;
                inquiry.hand_over(&mut survey);
            }
        }
        Job::sort_by_urgency(&mut survey.jobs);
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
}
