use std::collections::BTreeSet;

use airlock_types::names::{check_snake, shorten};
use airlock_types::rows::Selection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Power};

/// A setting of the host that any plugin may read. It is a whole number, and so never a secret.
#[derive(Debug, Clone, Deserialize)]
pub struct PublicSetting {
    pub name: String,
    pub default: u32,
    pub least: u32,
    pub most: u32,
}

const MAX_MANIFEST_BYTES: usize = 256 << 10;
const MAX_HOST_SCHEMAS: usize = 16;
const MAX_PHASES: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub parameters_schema: Value,
    pub rows: Option<RowInput>,
    pub output_schema: Value,
    pub settings: Vec<String>,
    /// A run starts in the first.
    pub phases: Vec<Phase>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowInput {
    pub schema: Value,
    pub required: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    pub name: String,
    pub grants: Vec<Grant>,
    pub next: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub capability: String,
    pub action: String,
    pub targets: Vec<String>,
}

impl Grant {
    /// A target that starts with this names one of the operator's secrets.
    pub const SECRET: &str = "secret:";

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.targets
            .iter()
            .filter_map(|target| Some(format!("the secret {}", target.strip_prefix(Self::SECRET)?)))
    }

    pub fn id(&self) -> String {
        format!("{}.{}", self.capability, self.action)
    }

    pub fn is_for(&self, action: &Action) -> bool {
        self.capability == action.capability && self.action == action.name
    }
}

impl Manifest {
    pub fn phase(&self, name: &str) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.name == name)
    }

    pub fn first_phase(&self) -> &str {
        self.phases.first().map_or("", |phase| &phase.name)
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.phases.iter().flat_map(|phase| &phase.grants)
    }

    /// The start of the names of this plugin's own settings.
    pub fn setting_prefix(name: &str) -> String {
        format!("AIRLOCK_PLUGIN_{}_", name.to_ascii_uppercase())
    }

    /// Everything that holds whichever capabilities a host has.
    pub fn check_form(&self, public: &[PublicSetting]) -> Result<(), String> {
        let size = serde_json::to_vec(self).map_or(usize::MAX, |bytes| bytes.len());
        if size > MAX_MANIFEST_BYTES {
            return Err(format!(
                "the manifest has {size} bytes; the limit is {MAX_MANIFEST_BYTES}"
            ));
        }
        // Each is replaced by a schema that is far larger.
        if self
            .parameters_schema
            .to_string()
            .matches("x-airlock-schema")
            .count()
            > MAX_HOST_SCHEMAS
        {
            return Err(format!(
                "its parameters may ask for {MAX_HOST_SCHEMAS} of the host's schemas"
            ));
        }
        check_snake("the plugin name", &self.name)?;
        if !is_plain(&self.version, 64) {
            return Err("the version must be 1 to 64 visible ASCII characters".into());
        }
        let declared = &self.parameters_schema["properties"];
        if let Some(name) = Selection::PARAMETERS
            .iter()
            .find(|name| declared.get(name).is_some())
        {
            return Err(format!(
                "the parameter `{name}` belongs to the host; rename it"
            ));
        }
        self.settings
            .iter()
            .try_for_each(|setting| self.check_setting(setting, public))?;
        self.check_phases()
    }

    fn check_setting(&self, setting: &str, public: &[PublicSetting]) -> Result<(), String> {
        let prefix = Self::setting_prefix(&self.name);
        let is_own = setting
            .strip_prefix(&prefix)
            .is_some_and(|rest| is_plain(rest, 64));
        if is_own || public.iter().any(|known| known.name == setting) {
            return Ok(());
        }
        Err(format!(
            "it asks for the setting {:?}; a plugin may read only public settings and its own {prefix}*",
            shorten(setting, 200)
        ))
    }

    fn check_phases(&self) -> Result<(), String> {
        if !(1..=MAX_PHASES).contains(&self.phases.len()) {
            return Err(format!("a manifest needs 1 to {MAX_PHASES} phases"));
        }
        let mut names = BTreeSet::new();
        for Phase { name, grants, next } in &self.phases {
            check_snake("the phase name", name)?;
            if !names.insert(name) {
                return Err(format!("the phase `{name}` is declared twice"));
            }
            if let Some(missing) = next.iter().find(|next| self.phase(next).is_none()) {
                return Err(format!(
                    "the phase `{name}` leads to {:?}, which is not declared",
                    shorten(missing, 64)
                ));
            }
            for grant in grants {
                check_snake("the capability", &grant.capability)?;
                check_snake("the action", &grant.action)?;
                // Reports have spaces and en dashes in their names.
                if !grant
                    .targets
                    .iter()
                    .all(|target| is_plain(&target.replace([' ', '–'], "-"), 255))
                {
                    return Err(format!(
                        "each target of {} must be 1 to 255 visible ASCII characters",
                        grant.id()
                    ));
                }
            }
        }
        Ok(())
    }

    /// Every grant names one of the host's `actions`, and no phase lets an agent near a write.
    pub fn check_grants(&self, actions: &[Action]) -> Result<(), String> {
        for phase in &self.phases {
            let mut held = Vec::new();
            for grant in &phase.grants {
                held.push(actions.iter().find(|action| grant.is_for(action)).ok_or_else(|| {
                    let known: Vec<_> = actions.iter().map(Action::id).collect();
                    format!(
                        "the phase `{}` asks for {}, which this host does not have; it has {}",
                        phase.name,
                        grant.id(),
                        known.join(", ")
                    )
                })?);
            }
            let with = |power| held.iter().find(|action| action.power == power);
            if let (Some(agent), Some(write)) = (with(Power::Agent), with(Power::RepositoryWrite)) {
                return Err(format!(
                    "the phase `{}` holds both an agent ({}) and a repository write ({}); give each its own phase",
                    phase.name,
                    agent.id(),
                    write.id()
                ));
            }
        }
        Ok(())
    }
}

/// Text that an approver sees as it is, with nothing to hide behind.
fn is_plain(text: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}
