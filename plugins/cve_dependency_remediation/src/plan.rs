//! What a run would do, in its order, for `plan_only`.

use crate::job::Part;
use crate::output::{Maker, Planned, Skip};
use crate::parameters::Parameters;
use crate::survey::Survey;

/// Gives every package, those with work first. Each agent is reckoned with its whole budget.
pub fn describe(mut survey: Survey, parameters: &Parameters) -> Vec<Part> {
    let mut left_usd = survey.terms.left_usd.unwrap_or(parameters.max_spend_usd());
    let mut parts = Vec::new();
    let mut order = 0;
    for mut job in survey.jobs {
        if let Some(pull) = job.current.take() {
            job.skip_as_open(&pull.url);
        } else if survey.slots.take(&job) {
            order += 1;
        } else {
            job.open_results()
                .for_each(|result| result.skip(Skip::MaxOpenPrs, survey.slots.describe_limit()));
        }
        for part in job.parts.iter_mut().filter(|part| part.is_open()) {
            let mut planned = Planned {
                order,
                by: Maker::Resolver,
                max_cost_usd: 0.0,
            };
            if part.beyond_resolver.is_some() {
                planned.by = Maker::Agent;
                planned.max_cost_usd = survey.terms.session_budget_usd.min(left_usd);
                left_usd -= planned.max_cost_usd;
            }
            part.result.skip(Skip::PlanOnly, describe_step(&planned));
            part.result.plan = Some(planned);
        }
        parts.extend(job.parts);
    }
    parts.extend(survey.settled);
    for (position, part) in parts.iter_mut().enumerate() {
        part.position = position;
    }
    parts
}

fn describe_step(planned: &Planned) -> String {
    let way = match planned.by {
        Maker::Resolver => "the resolver tries it for free".into(),
        Maker::Agent if planned.max_cost_usd > 0.0 => {
            format!("an agent does it for at most ${:.2}", planned.max_cost_usd)
        }
        Maker::Agent => "an agent does it if those before it leave some budget".into(),
    };
    format!("number {}: {way}", planned.order)
}
