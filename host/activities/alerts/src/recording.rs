//! Keeps the ledger in step with the alerts.

use std::collections::BTreeMap;

use airlock_findings::{Facts, Occasion, Package, Sighting, Source, Survey};
use airlock_github::Alert;
use airlock_hosting::owner_of;
use airlock_types::packages::Severity;
use airlock_types::{CallError, Setback};

use crate::Alerts;
use crate::rows::is_open;
use crate::selection::Selection;

impl Alerts {
    /// Records what was read of `source`, which is a repository or an organization.
    pub(crate) async fn record(
        &self,
        source: &str,
        alerts: &[Alert],
        selection: &Selection,
        occasion: &Occasion,
    ) -> Result<(), Setback> {
        let mut surveys = BTreeMap::<String, Survey>::new();
        for alert in alerts
            .iter()
            .filter(|alert| selection.includes(&alert.repository))
        {
            let survey = surveys
                .entry(alert.repository.to_ascii_lowercase())
                .or_default();
            survey
                .sightings
                .extend(is_open(alert).then(|| sighting_of(alert)));
        }
        if source.contains('/') {
            surveys.entry(source.to_owned()).or_default();
        } else {
            for repo in self.vanished(source, &surveys, selection).await? {
                // An organization's list also lacks a repository that the token can no longer see,
                // or whose alerts were turned off. Only its own list tells those apart.
                if self.read(&repo, None).await.is_ok_and(|own| own.is_empty()) {
                    surveys.insert(repo, Survey::default());
                }
            }
        }
        let recording = self
            .ledger
            .record(&Source::alerts(), surveys, occasion)
            .await;
        recording.map_err(CallError::store)?;
        Ok(())
    }

    /// Lists an organization's repositories that had alerts, and are not in its list any more.
    async fn vanished(
        &self,
        organization: &str,
        listed: &BTreeMap<String, Survey>,
        selection: &Selection,
    ) -> Result<Vec<String>, CallError> {
        let had_alerts = self
            .ledger
            .repositories_reported_by(&Source::alerts())
            .await;
        let is_gone = |repo: &String| {
            owner_of(repo) == organization && selection.includes(repo) && !listed.contains_key(repo)
        };
        Ok(had_alerts
            .map_err(CallError::store)?
            .into_iter()
            .filter(is_gone)
            .collect())
    }
}

fn sighting_of(alert: &Alert) -> Sighting {
    let facts = Facts {
        severity: Severity::read(&alert.severity),
        has_no_fix: alert.patched_version.is_none(),
        fixed_versions: Vec::from_iter(alert.patched_version.clone()),
        vulnerable_range: Some(alert.vulnerable_version_range.clone()),
        files: Vec::from_iter(alert.manifest_path.clone()),
        summary: Some(alert.summary.clone()),
        url: Some(alert.url.clone()),
        cvss: alert.cvss,
        epss: alert.epss,
        scope: alert.scope.clone(),
        relationship: alert.relationship.clone(),
        ..Facts::named(std::iter::once(&alert.ghsa_id).chain(&alert.cve_id))
    };
    Sighting {
        package: Package::new(&alert.ecosystem, &alert.package),
        facts,
        since: alert.created_at.parse().ok(),
    }
}
