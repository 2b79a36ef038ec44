//! The names and types that GitLab's OpenAPI description gives for the routes that Airlock uses.
//! No package has the description itself.

use std::sync::LazyLock;

use serde_json::Value;

use crate::forges::server::Asked;

static DESCRIPTION: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("described.json")).expect("it is JSON"));

/// The description calls it a string, but GitLab's docs and its replies have a number.
const MISTYPED: &str = "access_level";

/// Gives the first way in which a request or its reply breaks the description.
pub fn check(route: &str, asked: &Asked, status: u16, reply: &Value) -> Result<(), String> {
    let described = DESCRIPTION["routes"]
        .get(route)
        .ok_or(format!("there is no {route}"))?;
    let in_route = |flaw| format!("{route}: {flaw}");
    let parameters = &described["parameters"];
    if let Some(name) = asked
        .query
        .keys()
        .find(|name| parameters.get(name).is_none())
    {
        return Err(in_route(format!("it takes no `{name}`")));
    }
    check_fields(parameters, &asked.body).map_err(in_route)?;
    for name in described["required"].as_array().into_iter().flatten() {
        let name = name.as_str().unwrap_or_default();
        if !asked.query.contains_key(name) && asked.body.get(name).is_none() {
            return Err(in_route(format!("it needs `{name}`")));
        }
    }
    if !described["statuses"]
        .as_array()
        .is_some_and(|all| all.contains(&status.into()))
    {
        return Err(in_route(format!("it never answers {status}")));
    }
    match described["reply"].as_str() {
        // A file or a log is sent as it is.
        Some(entity) if !reply.is_string() => check_value(entity, reply).map_err(in_route),
        _ => Ok(()),
    }
}

fn check_fields(types: &Value, object: &Value) -> Result<(), String> {
    for (name, value) in object.as_object().into_iter().flatten() {
        let kind = types[name]
            .as_str()
            .ok_or(format!("`{name}` is not described"))?;
        if name != MISTYPED {
            check_value(kind, value).map_err(|flaw| format!("`{name}`: {flaw}"))?;
        }
    }
    Ok(())
}

/// `kind` is an entity, of which there may be a list, or JSON types joined by `|`.
fn check_value(kind: &str, value: &Value) -> Result<(), String> {
    if let Some(entity) = DESCRIPTION["entities"].get(kind) {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        return items.iter().try_for_each(|item| check_fields(entity, item));
    }
    let found = match value {
        Value::Null => return Ok(()),
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    if !kind.split('|').any(|allowed| allowed == found) {
        return Err(format!("it is {kind}, not {found}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_gitlab_does_not_know_is_found() {
        for (body, reply, flaw) in [
            (
                json!({ "title": "a", "draft": true }),
                json!({}),
                "`draft` is not described",
            ),
            (
                json!({ "title": 1 }),
                json!({}),
                "it is string, not integer",
            ),
            (json!({}), json!({}), "it needs `title`"),
            (
                json!({ "title": "a" }),
                json!({ "number": 1 }),
                "`number` is not described",
            ),
        ] {
            let asked = Asked::new(
                None,
                Vec::new(),
                Default::default(),
                body.to_string().as_bytes(),
            );
            let found = check("POST /projects/{id}/issues", &asked, 201, &reply).unwrap_err();
            assert!(found.ends_with(flaw), "{found}");
        }
    }
}
