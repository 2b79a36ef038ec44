//! The gate inside an activity: what can change while a run is in flight.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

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
        Err(format!("{plugin} is not listed in TEMPORAL_ENABLED_WORKFLOWS; add it there to run it"))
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
            return Err(format!("{plugin} is disabled; `airlock plugin enable {plugin}` undoes that"));
        }
        if !self.approved {
            return Err(format!("this version of {plugin} is not approved"));
        }
        Ok(())
    }
}

/// Someone a run acts as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub id: String,
    pub role: String,
    pub archived: bool,
}

/// Each role adds to the ones before it.
const ROLES: [(&str, &[&str]); 3] = [
    ("seizu-viewer", &["workflows:read"]),
    ("seizu-editor", &["query:execute"]),
    ("seizu-admin", &["workflows:write"]),
];

impl User {
    /// The administrator that `airlock dev` acts as.
    pub const LOCAL: &str = "local";

    pub fn check(&self, permission: Option<&str>) -> Result<(), String> {
        let Self { id, role, archived } = self;
        if *archived {
            return Err(format!("the user {id} is archived"));
        }
        match permission {
            Some(permission) if !self.holds(permission) => {
                Err(format!("the user {id}, with the role {role}, lacks the permission {permission}"))
            }
            _ => Ok(()),
        }
    }

    fn holds(&self, permission: &str) -> bool {
        let rank = ROLES.iter().position(|(name, _)| *name == self.role);
        rank.is_some_and(|rank| ROLES[..=rank].iter().any(|(_, added)| added.contains(&permission)))
    }
}
