//! Each step is `[action, repository]`, and acts on that repository's number 1.

use airlock_sdk::findings::{self, Report, Sighting, State};
use airlock_sdk::forge::{self, Repository, Step};
use airlock_sdk::{Input, Phase, Result, Row, github, plugin};
use serde::Deserialize;

plugin! {
    run: run,
    phases: [
        Phase::new("work")
            .grant(github::CHECKS)
            .grant(forge::DESCRIBE)
            .grant(forge::LIST_REPOSITORIES)
            .grant(forge::OPEN_ISSUE)
            .grant(forge::CLOSE_ISSUE)
            .grant(forge::close_pull_grant("bot/*"))
            .grant(forge::merge_grant("bot/*"))
            .grant(findings::READ)
            .grant(findings::UPDATE)
            .grant(findings::REPORT),
    ],
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Parameters {
    steps: Vec<(String, String)>,
}

/// Gives `ok`, or why not, for each step.
fn run(input: Input<Parameters, Row>) -> Result<Vec<String>> {
    let outcome_of = |(action, name): &(String, String)| {
        take(action, Repository(name)).unwrap_or_else(|error| error.to_string())
    };
    Ok(input.parameters.steps.iter().map(outcome_of).collect())
}

fn take(action: &str, repository: Repository<'_>) -> Result<String> {
    let pull = repository.pull(1);
    match action {
        "github.checks" => drop(github::Repository(repository.0).checks(1).wait()?),
        "describe" => drop(repository.describe(None).wait()?),
        "list" => drop(forge::list_repositories(repository.0).wait()?),
        "open_issue" => drop(repository.open_issue("Hello", "", &[]).wait()?),
        "close_issue" => drop(repository.close_issue(1, "").wait()?),
        "close_pull" => drop(pull.close("Because", None).wait()?),
        "report" => report(repository.0, &["own"])?,
        "report_none" => report(repository.0, &[])?,
        "call_fixed" => {
            let all = findings::read_all(repository.0, &[])?;
            let outcomes = all.iter().map(|finding| finding.outcome(State::Fixed, ""));
            findings::update(repository.0, outcomes.collect()).wait()?;
        }
        _ => return Ok(pull.merge(Step::Major).wait()?.unwrap_or("ok".into())),
    }
    Ok("ok".into())
}

/// Reports a flaw in each of these packages, and in no other.
fn report(repository: &str, packages: &[&str]) -> Result<()> {
    let sighting_of = |package: &&str| Sighting {
        ecosystem: "npm".into(),
        package: (*package).into(),
        version: None,
        advisory: "OWN-1".into(),
        severity: "high".into(),
        fixed_versions: Vec::new(),
        file: None,
        summary: None,
    };
    let report = Report {
        repository: repository.into(),
        sightings: packages.iter().map(sighting_of).collect(),
        is_complete: true,
    };
    report.send().wait().map(drop)
}
