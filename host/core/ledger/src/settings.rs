//! What the operator has set for the ledger.

use std::collections::BTreeMap;

use airlock_store::Cutoffs;
use airlock_types::names::{covers, split_host};
use airlock_types::packages::Severity;
use chrono::{DateTime, TimeDelta, Utc};

/// The operator's deadlines and teams.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// How many days a finding of each severity may stay open. A severity may have no deadline.
    pub deadline_days: BTreeMap<Severity, u16>,
    /// The globs of each team's repositories, by the team's name in lower case.
    pub teams: BTreeMap<String, Vec<String>>,
    /// What agents may cost in a calendar month, if that is capped.
    pub month_budget_usd: Option<f64>,
}

impl Settings {
    /// Names the team that owns a repository: the one with the most particular glob for it, or
    /// else the repository's owner on its forge.
    pub fn team_of(&self, repo: &str) -> String {
        let mut best: Option<(usize, &str)> = None;
        for (team, globs) in &self.teams {
            let matching = globs.iter().filter(|glob| is_named_by(glob, repo));
            let length = matching.map(|glob| glob.replace('*', "").len()).max();
            if length > best.map(|(length, _)| length) {
                best = length.map(|length| (length, team.as_str()));
            }
        }
        let (_, path) = split_host(repo);
        let owner = path.rsplit_once('/').map_or(path, |(owner, _)| owner);
        best.map_or(owner, |(_, team)| team).to_owned()
    }

    /// Gives the time that a finding of a severity may stay open.
    pub(crate) fn deadline(&self, severity: Severity) -> Option<TimeDelta> {
        let days = self.deadline_days.get(&severity)?;
        Some(TimeDelta::days((*days).into()))
    }

    pub(crate) fn cutoffs(&self, now: DateTime<Utc>) -> Cutoffs {
        let cutoff_of = |severity: &Severity| Some((*severity, now - self.deadline(*severity)?));
        self.deadline_days.keys().filter_map(cutoff_of).collect()
    }
}

/// Tells whether a glob fits a repository's whole name, or its path on any forge.
pub(crate) fn is_named_by(glob: &str, repo: &str) -> bool {
    covers(glob, repo) || covers(glob, split_host(repo).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_particular_glob_names_the_team_and_else_the_owner_does() {
        let teams = [("all", "acme/*"), ("payments", "acme/pay-*")];
        let settings = Settings {
            teams: teams
                .map(|(team, glob)| (team.into(), vec![glob.into()]))
                .into(),
            ..Settings::default()
        };
        let repos = [
            "acme/web",
            "git.test/acme/pay-api",
            "lab.test/corp/infra/dns",
        ];
        assert_eq!(
            repos.map(|repo| settings.team_of(repo)),
            ["all", "payments", "corp/infra"]
        );
    }
}
