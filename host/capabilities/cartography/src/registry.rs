//! The modules that can be run, and what each takes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use airlock_definition::{Schema, parse_yaml};
use airlock_types::names::is_snake;
use serde::Deserialize;
use serde_json::{Value, json};

const SHIPPED: &str = include_str!("../modules.yaml");
const ALWAYS_ENABLED: [&str; 2] = ["analysis", "create-indexes"];
/// Visible ASCII, with no quote and no dash first.
const TEXT: &str = r"^[!#-&(-,.-_a-~][!#-&(-_a-~]{0,1023}$";

/// The operator's own.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModulesFile {
    pub enabled: Vec<String>,
    pub folder: Option<PathBuf>,
    hosts: BTreeMap<String, Vec<String>>,
    modules: BTreeMap<String, Module>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Module {
    /// What `--selected-modules` gets, if that is not the module's name.
    selects: Option<String>,
    pub flags: Vec<String>,
    /// These two give, for the start of a `--…-env-var` flag, the setting that it names.
    pub secrets: BTreeMap<String, String>,
    pub optional_secrets: BTreeMap<String, String>,
    /// Older names of those settings.
    pub aliases: BTreeMap<String, String>,
    /// Each is taken from the setting with `CARTOGRAPHY_` before its name.
    pub variables: Vec<String>,
    /// Flags that name a file in the folder, if it is there.
    pub files: BTreeMap<String, PathBuf>,
    pub params: BTreeMap<String, Parameter>,
    /// Where an address may lead, besides its default.
    pub hosts: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parameter {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub default: Option<Value>,
    pattern: Option<String>,
    choices: Option<Vec<String>>,
    min: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    String,
    Integer,
    Boolean,
    List,
    /// The module's credentials are sent there.
    Address,
    Path,
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut text = json!({ "type": "string", "pattern": self.pattern.as_ref().map_or(TEXT.into(), |own| format!("^(?:{own})$")) });
        if self.pattern.is_some() {
            text["allOf"] = json!([{ "pattern": TEXT }]);
        }
        let text = self
            .choices
            .as_ref()
            .map_or(text, |choices| json!({ "type": "string", "enum": choices }));
        let mut schema = match self.kind {
            Kind::Integer => json!({ "type": "integer", "minimum": self.min, "maximum": u32::MAX }),
            Kind::Boolean => json!({ "type": "boolean" }),
            Kind::List => json!({ "type": "array", "items": text, "minItems": 1, "maxItems": 100 }),
            Kind::String | Kind::Address | Kind::Path => text,
        };
        if let Some(default) = &self.default {
            schema["default"] = default.clone();
        }
        schema
    }
}

impl Module {
    pub fn schema(&self) -> Value {
        let properties = Value::from_iter(
            self.params
                .iter()
                .map(|(name, parameter)| (name, parameter.schema())),
        );
        json!({ "type": "object", "properties": properties, "additionalProperties": false })
    }

    fn check(&self, name: &str) -> Result<(), String> {
        let flags = self
            .flags
            .iter()
            .chain(self.secrets.keys())
            .chain(self.optional_secrets.keys())
            .chain(self.files.keys());
        let mut words = flags
            .chain(self.params.keys())
            .chain(&self.selects)
            .map(String::as_str)
            .chain([name]);
        if let Some(word) = words.find(|word| {
            !is_snake(&word.replace('-', "_"))
                || word.starts_with("neo4j")
                || word.starts_with("selected")
        }) {
            return Err(format!(
                "{word:?} must be lower-case words, and not one of the flags that the host sets"
            ));
        }
        if let Some(name) = self.params.keys().find(|name| name.ends_with("env_var")) {
            return Err(format!(
                "the parameter {name} would let a workflow choose a secret; list it under `secrets`"
            ));
        }
        Schema::compile(&self.schema()).map(drop)
    }
}

#[derive(Clone)]
pub struct Registry {
    modules: Arc<BTreeMap<String, Module>>,
    /// Empty for all.
    chosen: Vec<String>,
    pub folder: PathBuf,
}

impl Registry {
    pub fn new(own: ModulesFile) -> Result<Self, String> {
        let mut modules: BTreeMap<String, Module> = parse_yaml(SHIPPED)?;
        for (name, module) in own.modules {
            module
                .check(&name)
                .map_err(|reason| format!("the module {name}: {reason}"))?;
            modules.insert(name, module);
        }
        let chosen = Vec::from_iter(
            own.enabled
                .iter()
                .map(|name| name.trim().to_ascii_lowercase()),
        );
        if let Some(unknown) = chosen
            .iter()
            .chain(own.hosts.keys())
            .find(|name| !modules.contains_key(*name))
        {
            return Err(format!(
                "there is no module {unknown:?}; add it under `modules` in the file of AIRLOCK_CARTOGRAPHY_MODULES"
            ));
        }
        for (name, hosts) in own.hosts {
            modules.entry(name).or_default().hosts.extend(hosts);
        }
        Ok(Self {
            modules: Arc::new(modules),
            chosen,
            folder: own.folder.unwrap_or("/etc/cartography".into()),
        })
    }

    /// Cartography's own name for a module.
    pub fn selected_by<'a>(&'a self, name: &'a str) -> &'a str {
        self.modules
            .get(name)
            .and_then(|module| module.selects.as_deref())
            .unwrap_or(name)
    }

    pub fn is_narrowed(&self) -> bool {
        !self.chosen.is_empty()
    }

    pub fn enabled(&self) -> impl Iterator<Item = (&String, &Module)> {
        self.modules.iter().filter(|(name, _)| {
            !self.is_narrowed()
                || self.chosen.contains(name)
                || ALWAYS_ENABLED.contains(&name.as_str())
        })
    }

    /// The settings that hold a module's credentials.
    pub fn secret_settings(&self) -> impl Iterator<Item = &String> {
        self.modules.values().flat_map(|module| {
            module
                .secrets
                .values()
                .chain(module.optional_secrets.values())
                .chain(module.aliases.values())
        })
    }

    /// Of `{module, params}`.
    pub fn schema(&self) -> Value {
        let case = |(name, module): (&String, &Module)| json!({ "if": { "properties": { "module": { "const": name } }, "required": ["module"] }, "then": { "properties": { "params": module.schema() } } });
        json!({
            "type": "object",
            "properties": { "module": { "type": "string", "enum": Vec::from_iter(self.enabled().map(|(name, _)| name)) }, "params": { "type": "object" } },
            "required": ["module"],
            "allOf": Vec::from_iter(self.enabled().map(case)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_module_keeps_the_rules_for_an_operators_own() {
        let registry = Registry::new(ModulesFile::default()).unwrap();
        assert_eq!(
            registry
                .enabled()
                .map(|(name, module)| module.check(name))
                .collect::<Result<Vec<_>, _>>()
                .unwrap()
                .len(),
            52
        );
    }
}
