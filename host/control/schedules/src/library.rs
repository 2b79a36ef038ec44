//! The rules for roles, tools, skills and their sets, which the API, seeding and importing share.

use airlock_definition::GraphAccess;
use airlock_definition::library::{CustomRole, Set, Skill, Tool, check_name};
use airlock_store::Kind;
use serde_json::{Value, json};

use crate::{Problem, parse_at};

/// Checks the body of a role, a tool, a skill or a set, and gives it with its defaults filled in.
///
/// A problem with a path is one of shape. One without is a rule that the body breaks.
pub fn checked_body(graph: &dyn GraphAccess, kind: Kind, given: &Value) -> Result<Value, Problem> {
    let body = match kind {
        Kind::Role => {
            let role: CustomRole = parse_at(given)?;
            role.check()?;
            json!(role)
        }
        Kind::Skill => {
            let skill: Skill = parse_at(given)?;
            skill.check()?;
            json!(skill)
        }
        Kind::Tool => {
            let tool: Tool = parse_at(given)?;
            let used_parameters = graph
                .parameters_of(&tool.cypher)
                .map_err(|reason| format!("`cypher`: {reason}"))?;
            tool.check(&used_parameters)?;
            json!(tool)
        }
        Kind::Toolset | Kind::Skillset | Kind::Workflow | Kind::Report => {
            let set: Set = parse_at(given)?;
            json!(set)
        }
    };
    check_name(name_in(&body))?;
    Ok(body)
}

/// Gives the `name` field of a body, which is empty if it is missing or is not text.
pub(crate) fn name_in(body: &Value) -> &str {
    body["name"].as_str().unwrap_or_default()
}
