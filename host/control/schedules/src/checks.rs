//! The rules for roles, tools, skills and their sets, which the API, seeding and importing share.

use airlock_definition::GraphAccess;
use airlock_definition::library::{CustomRole, Set, Skill, Tool, check_name};
use airlock_store::Kind;
use serde_json::{Value, json};

use crate::{Problem, Workflows, parse_at};

pub struct Checks<'a>(&'a dyn GraphAccess);

impl Workflows {
    pub fn checks(&self) -> Checks<'_> {
        Checks(self.graph.as_ref())
    }
}

impl Checks<'_> {
    /// Gives the body with its defaults filled in. A problem with a path is one of shape.
    pub fn body(&self, kind: Kind, given: &Value) -> Result<Value, Problem> {
        let body = match kind {
            Kind::Role => parse_at::<CustomRole>(given)
                .and_then(|role| Ok(role.check().map(|()| json!(role))?))?,
            Kind::Skill => parse_at::<Skill>(given)
                .and_then(|skill| Ok(skill.check().map(|()| json!(skill))?))?,
            Kind::Tool => {
                let tool: Tool = parse_at(given)?;
                tool.check(
                    &self
                        .0
                        .parameters_of(&tool.cypher)
                        .map_err(|reason| format!("`cypher`: {reason}"))?,
                )?;
                json!(tool)
            }
            Kind::Toolset | Kind::Skillset | Kind::Workflow | Kind::Report => {
                json!(parse_at::<Set>(given)?)
            }
        };
        check_name(body["name"].as_str().unwrap_or_default())?;
        Ok(body)
    }
}
