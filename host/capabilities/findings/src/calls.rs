//! Carries the calls out.

use airlock_findings::{
    BlindSpot, Facts, Occasion, Outcome, Package, Sighting, Source, State, Survey,
};
use airlock_ledger::Entry;
use airlock_protocol::AuditEntry;
use airlock_types::packages::Severity;
use airlock_types::{CallError, Repository, json};

use crate::Findings;
use crate::host::wit;

const PAGE: u32 = 500;
const MAX_PACKAGES: usize = 1000;
const MAX_SIGHTINGS: usize = 5000;

impl Findings {
    pub(crate) async fn read(
        &self,
        query: wit::Query,
        max_bytes: usize,
    ) -> Result<wit::Page, CallError> {
        let repo = name_of(&query.repository)?;
        check_count(query.packages.len(), MAX_PACKAGES, "packages")?;
        let after = query.after.try_into().unwrap_or(i64::MAX);
        let reading = self
            .ledger
            .of_repository(&repo, &query.packages, after, PAGE + 1);
        let mut page = wit::Page {
            findings: Vec::new(),
            more: false,
        };
        let mut bytes = json::size(&serde_json::json!(page));
        for finding in reading
            .await
            .map_err(CallError::store)?
            .into_iter()
            .map(record_of)
        {
            bytes += json::size(&serde_json::json!(finding)) + 1;
            let is_full = page.findings.len() == PAGE as usize || bytes > max_bytes;
            if is_full && !page.findings.is_empty() {
                page.more = true;
                break;
            }
            page.findings.push(finding);
        }
        Ok(page)
    }

    pub(crate) async fn update(
        &self,
        update: wit::Update,
        entry: &AuditEntry,
    ) -> Result<usize, CallError> {
        let repo = name_of(&update.repository)?;
        check_count(update.outcomes.len(), MAX_PACKAGES, "outcomes")?;
        let outcomes = update.outcomes.into_iter().map(outcome_of);
        let outcomes: Vec<Outcome> = outcomes.collect::<Result<_, _>>()?;
        let occasion = occasion_of(entry);
        let reporting = self.ledger.report(&repo, &outcomes, &entry.root, &occasion);
        reporting.await.map_err(CallError::store)
    }

    pub(crate) async fn report(
        &self,
        report: wit::Report,
        entry: &AuditEntry,
    ) -> Result<wit::Changes, CallError> {
        let repo = name_of(&report.repository)?;
        check_count(report.sightings.len(), MAX_SIGHTINGS, "sightings")?;
        let sightings = report.sightings.into_iter().map(sighting_of);
        let mut survey = Survey {
            sightings: sightings.collect::<Result<_, _>>()?,
            closed: Vec::new(),
            blind_spots: Vec::from_iter((!report.is_complete).then_some(BlindSpot::Anywhere)),
        };
        self.ledger.advisories.complete(&mut survey.sightings).await;
        let occasion = occasion_of(entry);
        let source = Source::plugin(&occasion.by);
        let recording = self
            .ledger
            .record(&source, [(repo, survey)].into(), &occasion);
        let changes = recording.await.map_err(CallError::store)?;
        let count = |number: usize| number.try_into().unwrap_or(u32::MAX);
        Ok(wit::Changes {
            opened: count(changes.opened),
            reopened: count(changes.reopened),
            fixed: count(changes.fixed),
        })
    }
}

/// Refuses a glob, which the gate lets through as a target.
fn name_of(repository: &str) -> Result<String, CallError> {
    let repository: Repository = repository.parse().map_err(CallError::Invalid)?;
    Ok(repository.as_str().to_ascii_lowercase())
}

fn check_count(count: usize, most: usize, what: &str) -> Result<(), CallError> {
    if count <= most {
        return Ok(());
    }
    Err(CallError::Invalid(format!("a call may have {most} {what}")))
}

fn occasion_of(entry: &AuditEntry) -> Occasion {
    let plugin = entry.plugin.as_deref().unwrap_or_default();
    Occasion::now(plugin).in_run(&entry.workflow_id)
}

fn record_of(entry: Entry) -> wit::Finding {
    let cause = match &entry.acceptance {
        Some(acceptance) => acceptance.to_string(),
        None => entry.cause,
    };
    wit::Finding {
        id: entry.id.unsigned_abs(),
        ecosystem: entry.ecosystem.unwrap_or_default(),
        package: entry.package,
        versions: entry.versions,
        advisories: std::iter::once(entry.advisory_id)
            .chain(entry.aliases)
            .collect(),
        severity: entry.severity.to_string(),
        patched_version: entry.patched_version,
        urgency: entry.urgency,
        state: match entry.state {
            State::Open => wit::State::Open,
            State::FixProposed => wit::State::FixProposed,
            State::Waiting => wit::State::Waiting,
            State::Stuck => wit::State::Stuck,
            State::NoFix => wit::State::NoFix,
            State::Accepted => wit::State::Accepted,
            State::Fixed => wit::State::Fixed,
        },
        cause,
        is_held: entry.is_held,
        pull_request: entry.pull_request,
    }
}

fn outcome_of(outcome: wit::Outcome) -> Result<Outcome, CallError> {
    let state = match outcome.state {
        None => None,
        Some(wit::State::Open) => Some(State::Open),
        Some(wit::State::FixProposed) => Some(State::FixProposed),
        Some(wit::State::Waiting) => Some(State::Waiting),
        Some(wit::State::Stuck) => Some(State::Stuck),
        Some(wit::State::NoFix) => Some(State::NoFix),
        Some(wit::State::Accepted | wit::State::Fixed) => {
            let reason =
                "only a person accepts a finding, and only a scan or its source makes it fixed";
            return Err(CallError::Denied(reason.into()));
        }
    };
    Ok(Outcome {
        package: Package::new(&outcome.ecosystem, &outcome.package),
        advisories: outcome.advisories,
        state,
        cause: outcome.cause,
        pull_request: outcome.pull_request,
        had_agent: outcome.had_agent,
    })
}

fn sighting_of(sighting: wit::Sighting) -> Result<Sighting, CallError> {
    let package = Package::new(&sighting.ecosystem, &sighting.package);
    if package.name.is_empty() || sighting.advisory.trim().is_empty() {
        return Err(CallError::Invalid(
            "a sighting needs a package and an advisory".into(),
        ));
    }
    let facts = Facts {
        severity: Severity::read(&sighting.severity),
        versions: Vec::from_iter(sighting.version),
        fixed_versions: sighting.fixed_versions,
        files: Vec::from_iter(sighting.file),
        summary: sighting.summary,
        ..Facts::named([sighting.advisory])
    };
    Ok(Sighting {
        package,
        facts,
        since: None,
    })
}
