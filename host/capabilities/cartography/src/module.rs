//! What one module of Cartography takes: its flags, secrets, files and parameters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use airlock_definition::Schema;
use airlock_types::names::is_snake;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// What any text in a parameter must match: visible ASCII, with no quote and no dash first.
const TEXT: &str = r"^[!#-&(-,.-_a-~][!#-&(-_a-~]{0,1023}$";

/// One entry of `modules.yaml`, or of the operator's file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Module {
    /// What `--selected-modules` gets, if that is not the module's name.
    pub selects: Option<String>,
    /// The flags that it is always given.
    pub flags: Vec<String>,
    /// The secrets that it needs. Each maps the start of a `--…-env-var` flag to a setting's name.
    pub secrets: BTreeMap<String, String>,
    /// The secrets that it can do without, in the same form.
    pub optional_secrets: BTreeMap<String, String>,
    /// The older names of those settings.
    pub aliases: BTreeMap<String, String>,
    /// Its environment. Each is taken from the setting with `CARTOGRAPHY_` before its name.
    pub variables: Vec<String>,
    /// The flags that name a file in the folder, if it is there.
    pub files: BTreeMap<String, PathBuf>,
    /// The flags whose values a plugin may choose.
    pub params: BTreeMap<String, Parameter>,
    /// Where an address may lead, besides its default.
    pub hosts: Vec<String>,
}

/// A flag whose value a plugin may choose.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parameter {
    #[serde(rename = "type")]
    pub value_type: ValueType,
    pub default: Option<Value>,
    pattern: Option<String>,
    choices: Option<Vec<String>>,
    min: u64,
}

/// What a parameter's value is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    #[default]
    String,
    Integer,
    Boolean,
    List,
    /// A URL or a host, to which the module's credentials are sent.
    Address,
    /// A path inside the operator's folder.
    Path,
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut schema = match self.value_type {
            ValueType::Integer => {
                json!({ "type": "integer", "minimum": self.min, "maximum": u32::MAX })
            }
            ValueType::Boolean => json!({ "type": "boolean" }),
            ValueType::List => json!({
                "type": "array",
                "items": self.text_schema(),
                "minItems": 1,
                "maxItems": 100,
            }),
            ValueType::String | ValueType::Address | ValueType::Path => self.text_schema(),
        };
        if let Some(default) = &self.default {
            schema["default"] = default.clone();
        }
        schema
    }

    fn text_schema(&self) -> Value {
        if let Some(choices) = &self.choices {
            return json!({ "type": "string", "enum": choices });
        }
        match &self.pattern {
            Some(pattern) => json!({
                "type": "string",
                "pattern": format!("^(?:{pattern})$"),
                "allOf": [{ "pattern": TEXT }],
            }),
            None => json!({ "type": "string", "pattern": TEXT }),
        }
    }
}

impl Module {
    /// Gives the JSON Schema of its parameters.
    pub fn schema(&self) -> Value {
        let mut properties = Map::new();
        for (name, parameter) in &self.params {
            properties.insert(name.clone(), parameter.schema());
        }
        json!({ "type": "object", "properties": properties, "additionalProperties": false })
    }

    /// Checks that the module gives a workflow no say over the host's flags, or over a secret.
    pub fn check(&self, name: &str) -> Result<(), String> {
        let words = self
            .flags
            .iter()
            .chain(self.secrets.keys())
            .chain(self.optional_secrets.keys())
            .chain(self.files.keys())
            .chain(self.params.keys())
            .chain(&self.selects);
        for word in words {
            check_word(word)?;
        }
        check_word(name)?;
        if let Some(name) = self.params.keys().find(|name| name.ends_with("env_var")) {
            return Err(format!(
                "the parameter {name} would let a workflow choose a secret; list it under `secrets`"
            ));
        }
        Schema::compile(&self.schema())?;
        Ok(())
    }
}

/// Checks a word that goes on the command line.
fn check_word(word: &str) -> Result<(), String> {
    let is_the_hosts = word.starts_with("neo4j") || word.starts_with("selected");
    if is_the_hosts || !is_snake(&word.replace('-', "_")) {
        return Err(format!(
            "{word:?} must be lower-case words, and not one of the flags that the host sets"
        ));
    }
    Ok(())
}
