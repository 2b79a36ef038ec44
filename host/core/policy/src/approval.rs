//! Whether a plugin may run right now, which can change while a run is in flight.

use std::collections::BTreeSet;

/// The plugins that `TEMPORAL_ENABLED_WORKFLOWS` lets run. An empty list enables all.
#[derive(Debug, Clone, Default)]
pub struct EnabledWorkflows(BTreeSet<String>);

impl EnabledWorkflows {
    /// Enables the plugins with these names, in any letter case.
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| name.to_ascii_lowercase()).collect())
    }

    /// Refuses a plugin that is not enabled.
    pub fn check(&self, plugin: &str) -> Result<(), String> {
        if self.0.is_empty() || self.0.contains(plugin) {
            return Ok(());
        }
        Err(format!(
            "{plugin} is not listed in TEMPORAL_ENABLED_WORKFLOWS; add it there to run it"
        ))
    }
}

/// What the operator has decided about one version of a plugin.
#[derive(Debug, Clone, Copy)]
pub struct PluginApproval {
    /// Whether this version is approved.
    pub approved: bool,
    /// Whether the plugin is disabled, whatever its version.
    pub disabled: bool,
}

impl PluginApproval {
    /// Refuses a plugin that is not enabled, is disabled or is not approved.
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
