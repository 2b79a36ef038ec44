//! What a plugin says of itself, and the rules that this must keep.

use std::collections::BTreeSet;

use airlock_types::names::{check_snake, shorten};
use airlock_types::rows::Selection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Grantable, Power};

/// A setting of the host that any plugin may read. It is a whole number, and so never a secret.
#[derive(Debug, Clone, Deserialize)]
pub struct PublicSetting {
    /// The name of its variable.
    pub name: String,
    /// Its value where the operator sets none.
    pub default: u32,
    /// The lowest value that it may have.
    pub least: u32,
    /// The highest value that it may have.
    pub most: u32,
}

const MAX_MANIFEST_BYTES: usize = 256 << 10;
const MAX_HOST_SCHEMAS: usize = 16;
const MAX_PHASES: usize = 64;

/// What a plugin takes, gives and asks to be allowed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The plugin's name, which is also its activity type in a workflow.
    pub name: String,
    /// The version, as its author numbers it.
    pub version: String,
    /// What the plugin does.
    pub description: String,
    /// The JSON Schema of its parameters.
    pub parameters_schema: Value,
    /// The rows that it takes, if it takes any.
    pub rows: Option<RowInput>,
    /// The JSON Schema of its output.
    pub output_schema: Value,
    /// The names of the settings that it reads.
    pub settings: Vec<String>,
    /// Its phases. A run starts in the first.
    pub phases: Vec<Phase>,
}

/// The rows that a plugin takes as its input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowInput {
    /// The JSON Schema of one row.
    pub schema: Value,
    /// Whether a run must be given rows.
    pub required: bool,
}

/// A part of a run, with the calls that are allowed during it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    /// The phase's name.
    pub name: String,
    /// What the plugin may do in this phase.
    pub grants: Vec<Grant>,
    /// The names of the phases that may follow it.
    pub next: Vec<String>,
}

/// An action that a phase allows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    /// The capability that the action belongs to, such as `http`.
    pub capability: String,
    /// The action's name, such as `get`.
    pub action: String,
    /// Patterns for the hosts, branches or tools that a call may name.
    pub targets: Vec<String>,
}

impl Grant {
    /// The prefix of a target that names one of the operator's secrets.
    pub const SECRET: &str = "secret:";

    /// Describes each secret that the grant names, in the words that an approver sees.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.targets
            .iter()
            .filter_map(|target| target.strip_prefix(Self::SECRET))
            .map(|name| format!("the secret {name}"))
    }

    /// Gives the ID of the action that it grants.
    pub fn id(&self) -> String {
        format!("{}.{}", self.capability, self.action)
    }

    /// Says whether it grants this action.
    pub fn is_for(&self, action: &Action) -> bool {
        self.capability == action.capability && self.action == action.name
    }

    fn check_form(&self) -> Result<(), String> {
        check_snake("the capability", &self.capability)?;
        check_snake("the action", &self.action)?;
        for target in &self.targets {
            // Reports have spaces and en dashes in their names.
            let hyphenated = target.replace([' ', '–'], "-");
            if !is_plain(&hyphenated, 255) {
                return Err(format!(
                    "each target of {} must be 1 to 255 visible ASCII characters",
                    self.id()
                ));
            }
        }
        Ok(())
    }
}

impl Manifest {
    /// Finds a phase by its name.
    pub fn phase(&self, name: &str) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.name == name)
    }

    /// Names the phase that a run starts in.
    pub fn first_phase(&self) -> &str {
        self.phases.first().map_or("", |phase| &phase.name)
    }

    /// Gives the grants of all phases.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.phases.iter().flat_map(|phase| &phase.grants)
    }

    /// Gives the prefix of the settings that belong to the plugin with this name.
    pub fn setting_prefix(name: &str) -> String {
        format!("AIRLOCK_PLUGIN_{}_", name.to_ascii_uppercase())
    }

    /// Checks the rules that hold whichever capabilities a host has.
    pub fn check_form(&self, public: &[PublicSetting]) -> Result<(), String> {
        self.check_size()?;
        check_snake("the plugin name", &self.name)?;
        if !is_plain(&self.version, 64) {
            return Err("the version must be 1 to 64 visible ASCII characters".into());
        }
        let declared = &self.parameters_schema["properties"];
        for name in Selection::PARAMETERS {
            if declared.get(name).is_some() {
                return Err(format!(
                    "the parameter `{name}` belongs to the host; rename it"
                ));
            }
        }
        for setting in &self.settings {
            self.check_setting(setting, public)?;
        }
        self.check_phases()
    }

    fn check_size(&self) -> Result<(), String> {
        let size = serde_json::to_vec(self).map_or(usize::MAX, |bytes| bytes.len());
        if size > MAX_MANIFEST_BYTES {
            return Err(format!(
                "the manifest has {size} bytes; the limit is {MAX_MANIFEST_BYTES}"
            ));
        }
        // Each of these marks is replaced by a schema that is far larger.
        let parameters = self.parameters_schema.to_string();
        if parameters.matches("x-airlock-schema").count() > MAX_HOST_SCHEMAS {
            return Err(format!(
                "its parameters may ask for {MAX_HOST_SCHEMAS} of the host's schemas"
            ));
        }
        Ok(())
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
            "it asks for the setting {:?}; a plugin may read only public settings and its own \
             {prefix}*",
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
                grant.check_form()?;
            }
        }
        Ok(())
    }

    /// Checks that every grant names one of `actions`, and that no phase lets an agent near a
    /// repository write.
    pub fn check_grants(&self, actions: &[Grantable]) -> Result<(), String> {
        for phase in &self.phases {
            check_grants_of(phase, actions)?;
        }
        Ok(())
    }
}

fn check_grants_of(phase: &Phase, actions: &[Grantable]) -> Result<(), String> {
    let name = &phase.name;
    let mut held = Vec::new();
    for grant in &phase.grants {
        let id = grant.id();
        let Some(action) = actions.iter().find(|action| action.id == id) else {
            let known: Vec<_> = actions.iter().map(|action| action.id.as_str()).collect();
            return Err(format!(
                "the phase `{name}` asks for {id}, which this host does not have; it has {}",
                known.join(", ")
            ));
        };
        held.push(action);
    }
    let with_power = |power| held.iter().find(|action| action.power == power);
    if let Some(agent) = with_power(Power::Agent)
        && let Some(write) = with_power(Power::RepositoryWrite)
    {
        return Err(format!(
            "the phase `{name}` holds both an agent ({}) and a repository write ({}); \
             give each its own phase",
            agent.id, write.id
        ));
    }
    Ok(())
}

/// Says whether an approver sees this text as it is, with nothing in it to hide behind.
fn is_plain(text: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn phase(name: &str, next: &[&str]) -> Phase {
        Phase {
            name: name.into(),
            grants: Vec::new(),
            next: next.iter().map(ToString::to_string).collect(),
        }
    }

    fn good() -> Manifest {
        Manifest {
            name: "plugin".into(),
            version: "1".into(),
            description: String::new(),
            parameters_schema: json!({}),
            rows: None,
            output_schema: json!({}),
            settings: Vec::new(),
            phases: vec![phase("a", &["a"])],
        }
    }

    #[test]
    fn a_well_formed_manifest_passes() {
        assert_eq!(good().check_form(&[]), Ok(()));
    }

    /// Checks a phase that holds these actions of `bot`, on a host that has `think` and `push`.
    fn check_phase_with(held: &[&str]) -> Result<(), String> {
        let mut manifest = good();
        for action in held {
            manifest.phases[0].grants.push(Grant {
                capability: "bot".into(),
                action: action.to_string(),
                targets: Vec::new(),
            });
        }
        let grantable = |id: &str, power| Grantable {
            id: id.into(),
            power,
        };
        manifest.check_grants(&[
            grantable("bot.think", Power::Agent),
            grantable("bot.push", Power::RepositoryWrite),
        ])
    }

    #[test]
    fn a_grant_of_an_unknown_action_is_refused_with_the_known_ones() {
        let refusal = check_phase_with(&["dance"]).unwrap_err();
        assert!(refusal.contains("asks for bot.dance"), "{refusal}");
        assert!(refusal.ends_with("it has bot.think, bot.push"), "{refusal}");
    }

    #[test]
    fn an_agent_never_shares_a_phase_with_a_repository_write() {
        assert_eq!(check_phase_with(&["think"]), Ok(()));
        assert_eq!(check_phase_with(&["push"]), Ok(()));
        let refusal = check_phase_with(&["push", "think"]).unwrap_err();
        assert!(refusal.ends_with("give each its own phase"), "{refusal}");
    }

    #[track_caller]
    fn assert_refused(reason: &str, spoil: impl FnOnce(&mut Manifest)) {
        let mut manifest = good();
        spoil(&mut manifest);
        let refusal = manifest.check_form(&[]).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }

    #[test]
    fn a_malformed_manifest_is_refused_with_the_reason() {
        assert_refused("1 to 64 phases", |bad| bad.phases.clear());
        assert_refused("declared twice", |bad| bad.phases.push(phase("a", &[])));
        assert_refused("not declared", |bad| bad.phases = vec![phase("a", &["b"])]);
        assert_refused("snake case", |bad| bad.name = "../x".into());
        assert_refused("visible ASCII", |bad| bad.version = "1\nready".into());
        assert_refused("may read only", |bad| {
            bad.settings.push("AIRLOCK_PLUGIN_PLUGINS_X".into())
        });
        assert_refused("belongs to the host", |bad| {
            bad.parameters_schema = json!({ "properties": { "max_rows": {} } });
        });
        assert_refused("the limit is", |bad| bad.description = "x".repeat(300_000));
    }
}
