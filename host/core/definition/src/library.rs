//! Roles, tools, skills and reports, as they are saved.

use airlock_policy::Role;
use airlock_types::names::{is_snake, shorten};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::parameters::check_declared;

pub use crate::parameters::{Parameter, bind, schema_of};
pub use crate::skill::Skill;

const MAX_ID_LENGTH: usize = 31;
const MAX_NAME_BYTES: usize = 500;
const PANEL_TYPES: [&str; 8] = [
    "table",
    "vertical-table",
    "count",
    "bar",
    "pie",
    "graph",
    "progress",
    "markdown",
];

pub(crate) fn yes() -> bool {
    true
}

pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(format!(
            "`name` must be one line of 1 to {MAX_NAME_BYTES} bytes"
        ));
    }
    Ok(())
}

/// Of a tool, a skill or a set.
pub fn check_id(id: &str) -> Result<(), String> {
    if is_snake(id) && id.len() <= MAX_ID_LENGTH {
        return Ok(());
    }
    Err(format!(
        "the ID {:?} must be snake case, and at most {MAX_ID_LENGTH} characters",
        shorten(id, 64)
    ))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CustomRole {
    pub name: String,
    #[serde(default)]
    description: String,
    permissions: Vec<String>,
}

impl CustomRole {
    pub fn check(&self) -> Result<(), String> {
        if Role::is_built_in(&self.name) {
            return Err(format!(
                "{} is a built-in role; choose another name",
                self.name
            ));
        }
        let known = Role::new(Role::ADMIN, Vec::new()).permissions;
        match self
            .permissions
            .iter()
            .find(|permission| !known.contains(*permission))
        {
            Some(unknown) => Err(format!(
                "there is no permission {:?}; {} has them all",
                shorten(unknown, 64),
                Role::ADMIN
            )),
            None => Ok(()),
        }
    }
}

/// A toolset or a skillset.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Set {
    name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default = "yes")]
    enabled: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    #[serde(flatten)]
    pub about: Set,
    pub cypher: String,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
}

impl Tool {
    /// `used` are the `$names` in its query.
    pub fn check(&self, used: &[String]) -> Result<(), String> {
        check_declared(&self.parameters, used.iter().map(String::as_str))
    }
}

/// A report's `config` is stored as it is given, once its panels are sound.
pub fn check_report(config: &Map<String, Value>) -> Result<(), String> {
    if config.contains_key("panels") {
        return Err("`panels` belong in one of the report's `rows`".into());
    }
    fn list(value: Option<&Value>) -> impl Iterator<Item = (usize, &Value)> {
        (1..).zip(value.and_then(Value::as_array).into_iter().flatten())
    }
    for (row_number, row) in list(config.get("rows")) {
        for (number, panel) in list(row.get("panels")) {
            let kind = panel["type"].as_str().unwrap_or_default();
            let problem = match kind {
                _ if !PANEL_TYPES.contains(&kind) => {
                    format!("`type` must be one of {}", PANEL_TYPES.join(", "))
                }
                _ if panel.get("size").is_some_and(|size| !size.is_null()) => {
                    "`size` is not supported".into()
                }
                "markdown"
                    if panel["markdown"]
                        .as_str()
                        .is_none_or(|text| text.trim().is_empty()) =>
                {
                    "it needs `markdown`".into()
                }
                _ => continue,
            };
            return Err(format!(
                "panel {number} in row {row_number} of `rows`: {problem}"
            ));
        }
    }
    Ok(())
}
