//! The deadlines for findings, the teams that own repositories, and the cap on a month's spend.

use std::collections::BTreeMap;

use airlock_ledger::Settings;
use airlock_policy::Reach;
use airlock_types::packages::Severity;
use anyhow::{Context, Result};

use crate::environment::Environment;

const DEADLINES: &str = "AIRLOCK_DEADLINE_DAYS";
const DEFAULT_DEADLINES: &str = "critical=15,high=30,medium=90,low=180";
const TEAM_PREFIX: &str = "AIRLOCK_TEAM_";

pub fn read(environment: &Environment, reach: &Reach) -> Result<Settings> {
    let mut teams = BTreeMap::new();
    for (setting, _) in environment.starting_with(TEAM_PREFIX) {
        let name = setting[TEAM_PREFIX.len()..].to_ascii_lowercase();
        let glob_of = |written: String| reach.name_of(&written).unwrap_or(written);
        let globs = environment.list(&setting).into_iter().map(glob_of);
        teams.insert(name, globs.collect());
    }
    Ok(Settings {
        deadline_days: deadlines(&environment.text_or(DEADLINES, DEFAULT_DEADLINES))?,
        teams,
        month_budget_usd: month_budget(environment)?,
    })
}

/// Reads the cap on what agents cost in a month. Unlike the cap on a run, one of 0 allows none.
pub fn month_budget(environment: &Environment) -> Result<Option<f64>> {
    let setting = "AIRLOCK_AGENT_MONTH_BUDGET_USD";
    let budget = environment.decimal(setting, 0.0, 0.0..=1e9)?;
    Ok(environment.is_set(setting).then_some(budget))
}

fn deadlines(text: &str) -> Result<BTreeMap<Severity, u16>> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(BTreeMap::new());
    }
    let read = |pair: &str| {
        let (word, days) = pair.split_once(['=', ':'])?;
        let severity = Severity::from_word(&word.trim().to_ascii_lowercase())?;
        Some((severity, days.trim().parse().ok()?))
    };
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty());
    let pair_of = |pair: &str| {
        read(pair).with_context(|| {
            format!("{DEADLINES} has {pair:?}; write it like {DEFAULT_DEADLINES}, or as none")
        })
    };
    pairs.map(pair_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_are_read_as_people_type_them() {
        let expected = [(Severity::Critical, 2), (Severity::Low, 90)].into();
        assert_eq!(deadlines("Critical = 2, low:90,").unwrap(), expected);
    }

    #[test]
    fn a_deadline_that_is_wrong_is_named() {
        let error = deadlines("high=30,urgent=1").unwrap_err().to_string();
        assert!(error.contains("\"urgent=1\""), "{error}");
    }
}
