//! `github_alerts`: Dependabot's open alerts, as the rows that the CVE plugins take.

use std::collections::BTreeSet;
use std::sync::Arc;

use airlock_definition::{BuiltIn, InputUse, Produced, Schema, keep_rows_within};
use airlock_github::{Alert, AlertSource, EXECUTION, GitHub, owner_of, parse_repository};
use airlock_policy::gate::matches_any;
use airlock_protocol::BuiltInCall;
use airlock_types::{CallError, Execution, NextAttempt, Permission, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const PERMISSION: Permission = Permission::WorkflowsWrite;

pub struct Alerts {
    github: Arc<GitHub>,
    /// In lower case.
    allowlist: Vec<String>,
    max_rows: usize,
    schema: Schema,
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// Globs that narrow AIRLOCK_GITHUB_REPOS
    repos: Option<Vec<String>>,
    /// Leaves out the alerts below this
    #[serde(default)]
    min_severity: Severity,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Severity {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

impl Alerts {
    pub fn new(github: Arc<GitHub>, allowlist: &[String], max_rows: usize) -> Self {
        let allowlist = allowlist
            .iter()
            .map(|glob| glob.to_ascii_lowercase())
            .collect();
        Self {
            github,
            allowlist,
            max_rows,
            schema: Schema::of::<Parameters>(),
        }
    }

    /// `source` is a repository or an organization.
    async fn read(
        &self,
        source: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(Severity, Value)>, Setback> {
        let alerts = if source.contains('/') {
            let repository = parse_repository(source)?;
            self.github
                .open_alerts(AlertSource::Repository(&repository))
                .await?
        } else {
            self.github
                .open_alerts(AlertSource::Organization(source))
                .await?
        };
        let wanted = alerts
            .iter()
            .filter(|alert| is_wanted(&alert.repository.to_ascii_lowercase()));
        Ok(wanted.map(|alert| (severity(alert), row(alert))).collect())
    }
}

/// A word that is not known counts as the worst.
fn severity(alert: &Alert) -> Severity {
    Severity::deserialize(json!(alert.severity)).unwrap_or(Severity::Critical)
}

fn row(alert: &Alert) -> Value {
    json!({ "details": {
        "repo": alert.repository,
        "package": alert.package,
        "ecosystem": alert.ecosystem,
        "manifest_path": alert.manifest_path,
        "vulnerable_version_range": alert.vulnerable_version_range,
        "patched_version": alert.patched_version,
        "cve_id": alert.cve_id,
        "ghsa_id": alert.ghsa_id,
        "severity": alert.severity.to_ascii_uppercase(),
        "summary": alert.summary,
        "url": alert.url,
        "created_at": alert.created_at,
    }})
}

#[async_trait]
impl BuiltIn for Alerts {
    fn name(&self) -> &'static str {
        "github_alerts"
    }

    fn description(&self) -> &'static str {
        "Gives the open Dependabot alerts of the repositories in AIRLOCK_GITHUB_REPOS, the most severe first"
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn input(&self) -> InputUse {
        InputUse::None
    }

    fn permission(&self) -> Option<Permission> {
        Some(PERMISSION)
    }

    fn execution(&self) -> Execution {
        EXECUTION
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, Setback> {
        let Parameters {
            repos,
            min_severity,
        } = call.take_parameters()?;
        let asked =
            repos.map(|globs| Vec::from_iter(globs.iter().map(|glob| glob.to_ascii_lowercase())));
        let is_wanted = |name: &str| {
            matches_any(&self.allowlist, name)
                && asked.as_ref().is_none_or(|asked| matches_any(asked, name))
        };
        let is_glob = |name: &str| name.contains(['*', '?']);
        let organizations = BTreeSet::from_iter(
            self.allowlist
                .iter()
                .filter(|name| is_glob(name))
                .map(|glob| owner_of(glob)),
        );
        if self.allowlist.is_empty() || organizations.iter().any(|owner| is_glob(owner)) {
            return Err(CallError::Invalid(
                "AIRLOCK_GITHUB_REPOS must list repositories, as `acme/shop`, or organizations, as `acme/*`".into(),
            ).into());
        }
        let named = self
            .allowlist
            .iter()
            .map(String::as_str)
            .filter(|name| !organizations.contains(owner_of(name)) && is_wanted(name));
        let sources = BTreeSet::from_iter(named.chain(organizations.iter().copied()));
        let (mut alerts, mut dropped) = (Vec::new(), Vec::new());
        for source in &sources {
            match self.read(source, is_wanted).await {
                Ok(found) => alerts.extend(
                    found
                        .into_iter()
                        .filter(|(severity, _)| *severity >= min_severity),
                ),
                Err(setback) if setback.next_attempt != NextAttempt::Never => return Err(setback),
                // With no source left, an empty list would pass for "no alerts".
                Err(error) if dropped.len() + 1 == sources.len() => return Err(error),
                Err(error) => {
                    dropped.push(format!("the alerts of {source} were left out: {error}"))
                }
            }
        }
        alerts.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));
        let total = alerts.len();
        let mut rows = Vec::from_iter(alerts.into_iter().map(|(_, row)| row).take(self.max_rows));
        keep_rows_within(&mut rows, call.result_bytes);
        dropped.extend((rows.len() < total).then(|| {
            format!(
                "{} of {total} alerts were left out (WORKFLOW_QUERY_MAX_ROWS, WORKFLOW_RESULT_MAX_BYTES)",
                total - rows.len()
            )
        }));
        Ok(Produced {
            output: self.github.secrets().mask_answer(Ok(rows.into()))?,
            dropped,
        })
    }
}
