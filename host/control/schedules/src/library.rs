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

#[cfg(test)]
mod tests {
    use airlock_definition::GraphSync;
    use airlock_types::CallError;

    use super::*;

    /// Takes any query that starts with `RETURN`, and each `$word` in it for a parameter.
    struct Graph;

    #[async_trait::async_trait]
    impl GraphAccess for Graph {
        fn parameters_of(&self, cypher: &str) -> Result<Vec<String>, String> {
            if !cypher.starts_with("RETURN") {
                return Err("it writes".into());
            }
            let names = cypher.split(' ').filter_map(|word| word.strip_prefix('$'));
            Ok(names.map(String::from).collect())
        }

        async fn syncs(&self) -> Result<Vec<GraphSync>, CallError> {
            Ok(Vec::new())
        }
    }

    #[test]
    fn defaults_are_filled_in() {
        let body = checked_body(&Graph, Kind::Toolset, &json!({ "name": "Set" })).unwrap();
        assert_eq!(
            body,
            json!({ "name": "Set", "description": "", "enabled": true })
        );
    }

    #[test]
    fn a_wrong_shape_has_a_path() {
        let role = json!({ "name": "Role", "permissions": [1] });
        let problem = checked_body(&Graph, Kind::Role, &role).unwrap_err();
        assert_eq!(problem.path.unwrap(), ["permissions", "0"]);
    }

    #[test]
    fn a_broken_rule_has_no_path() {
        let tool = |cypher: &str| json!({ "name": "Tool", "cypher": cypher });
        let role = json!({ "name": "Role", "permissions": ["flying"] });
        for (kind, body, expected) in [
            (Kind::Toolset, json!({ "name": " " }), "`name` must be"),
            (Kind::Role, role, "there is no permission"),
            (Kind::Tool, tool("CREATE ()"), "`cypher`: it writes"),
            (Kind::Tool, tool("RETURN $undeclared"), "undeclared"),
        ] {
            let problem = checked_body(&Graph, kind, &body).unwrap_err();
            assert_eq!(problem.path, None, "{body}");
            assert!(problem.message.contains(expected), "{}", problem.message);
        }
    }
}
