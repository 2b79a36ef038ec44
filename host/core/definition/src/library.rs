//! Roles, tools, skills and reports, as they are saved.

use airlock_policy::Role;
use airlock_types::names::{is_snake, shorten};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::form::items_of;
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

/// Gives the default of a flag that is on unless it is written.
pub(crate) fn yes() -> bool {
    true
}

/// Refuses a document's name that is blank, too long or not one line.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(format!(
            "`name` must be one line of 1 to {MAX_NAME_BYTES} bytes"
        ));
    }
    Ok(())
}

/// Refuses what cannot be the ID of a tool, a skill or a set.
pub fn check_id(id: &str) -> Result<(), String> {
    if is_snake(id) && id.len() <= MAX_ID_LENGTH {
        return Ok(());
    }
    Err(format!(
        "the ID {:?} must be snake case, and at most {MAX_ID_LENGTH} characters",
        shorten(id, 64)
    ))
}

/// A role that an administrator defines.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CustomRole {
    /// The name by which users are given the role.
    pub name: String,
    /// What the role is for.
    #[serde(default)]
    description: String,
    /// The permissions that it holds, such as `workflows:read`.
    permissions: Vec<String>,
}

impl CustomRole {
    /// Refuses the name of a built-in role, and any permission that does not exist.
    pub fn check(&self) -> Result<(), String> {
        if Role::is_built_in(&self.name) {
            return Err(format!(
                "{} is a built-in role; choose another name",
                self.name
            ));
        }
        let known = Role::new(Role::ADMIN, Vec::new()).permissions;
        for permission in &self.permissions {
            if !known.contains(permission) {
                return Err(format!(
                    "there is no permission {:?}; {} has them all",
                    shorten(permission, 64),
                    Role::ADMIN
                ));
            }
        }
        Ok(())
    }
}

/// A toolset or a skillset.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Set {
    /// The name that people see.
    name: String,
    /// What it is for.
    #[serde(default)]
    pub description: String,
    /// Whether it can be used. It can by default.
    #[serde(default = "yes")]
    enabled: bool,
}

/// A stored query that an agent can call.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    /// The tool's name and description, and whether it is enabled.
    #[serde(flatten)]
    pub about: Set,
    /// The query, in Cypher. `$name` stands for the argument of that name.
    pub cypher: String,
    /// The arguments that it takes.
    #[serde(default)]
    pub parameters: Vec<Parameter>,
}

impl Tool {
    /// Checks that each of `used`, the `$names` in its query, is declared, and no parameter twice.
    pub fn check(&self, used: &[String]) -> Result<(), String> {
        check_declared(&self.parameters, used.iter().map(String::as_str))
    }
}

/// Checks the panels of a report. The rest of its `config` is stored as it is given.
pub fn check_report(config: &Map<String, Value>) -> Result<(), String> {
    if config.contains_key("panels") {
        return Err("`panels` belong in one of the report's `rows`".into());
    }
    let Some(rows) = config.get("rows") else {
        return Ok(());
    };
    for (row_number, row) in (1..).zip(items_of(rows)) {
        for (number, panel) in (1..).zip(items_of(&row["panels"])) {
            check_panel(panel).map_err(|problem| {
                format!("panel {number} in row {row_number} of `rows`: {problem}")
            })?;
        }
    }
    Ok(())
}

fn check_panel(panel: &Value) -> Result<(), String> {
    let panel_type = panel["type"].as_str().unwrap_or_default();
    if !PANEL_TYPES.contains(&panel_type) {
        return Err(format!("`type` must be one of {}", PANEL_TYPES.join(", ")));
    }
    if !panel["size"].is_null() {
        return Err("`size` is not supported".into());
    }
    let markdown = panel["markdown"].as_str().unwrap_or_default();
    if panel_type == "markdown" && markdown.trim().is_empty() {
        return Err("it needs `markdown`".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_panel_is_refused_with_its_place() {
        for (panel, problem) in [
            (json!("table"), "`type` must be one of"),
            (
                json!({ "type": "bar", "size": 2 }),
                "`size` is not supported",
            ),
            (
                json!({ "type": "markdown", "markdown": " " }),
                "it needs `markdown`",
            ),
        ] {
            let config =
                json!({ "rows": [{ "panels": [{ "type": "pie", "size": null }, panel] }] });
            let refusal = check_report(config.as_object().unwrap()).unwrap_err();
            let expected = format!("panel 2 in row 1 of `rows`: {problem}");
            assert!(refusal.starts_with(&expected), "{refusal}");
        }
    }
}
