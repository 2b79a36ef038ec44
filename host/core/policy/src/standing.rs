//! The gate inside an activity: what can change while a run is in flight.

use std::collections::BTreeSet;

/// `TEMPORAL_ENABLED_WORKFLOWS`. An empty list enables all.
#[derive(Debug, Clone, Default)]
pub struct EnabledWorkflows(BTreeSet<String>);

impl EnabledWorkflows {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| name.to_ascii_lowercase()).collect())
    }

    pub fn check(&self, plugin: &str) -> Result<(), String> {
        if self.0.is_empty() || self.0.contains(plugin) {
            return Ok(());
        }
        Err(format!(
            "{plugin} is not listed in TEMPORAL_ENABLED_WORKFLOWS; add it there to run it"
        ))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct PluginStanding {
    pub approved: bool,
    pub disabled: bool,
}

impl PluginStanding {
    pub fn check(&self, plugin: &str, enabled: &EnabledWorkflows) -> Result<(), String> {
        enabled.check(plugin)?;
        if self.disabled {
            return Err(format!(
                "{plugin} is disabled; `airlock plugin enable {plugin}` undoes that"
            ));
        }
        if !self.approved {
            return Err(format!("this version of {plugin} is not approved"));
        }
        Ok(())
    }
}
