//! GitHub's OpenAPI description, which `make test-tools` installs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use jsonschema::Validator;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let text = std::fs::read(crate::repository().join(".tools/github/api.github.com.json"));
    serde_json::from_slice(&text.expect("GitHub's description is there; run `make test-tools`"))
        .expect("it is JSON")
});

/// Reads the description, which takes too long to do during a request.
pub fn load() {
    LazyLock::force(&DESCRIPTION);
}

/// What the description says of one route, such as `GET /repos/{owner}/{repo}`.
pub struct Operation {
    route: &'static str,
    described: &'static Value,
}

impl Operation {
    pub fn new(route: &'static str) -> Result<Self, String> {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let described = DESCRIPTION["paths"][path]
            .get(method.to_lowercase())
            .ok_or(format!("there is no {route}"))?;
        Ok(Self { route, described })
    }

    /// Gives the first way in which a request breaks the description.
    pub fn check_request(
        &self,
        query: &HashMap<String, String>,
        body: &Value,
    ) -> Result<(), String> {
        let declared: Vec<_> = self.described["parameters"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|parameter| &resolve(parameter)["name"])
            .collect();
        if let Some(unknown) = query
            .keys()
            .find(|name| !declared.iter().any(|declared| declared == name))
        {
            return Err(format!("{} takes no `{unknown}`", self.route));
        }
        match self
            .described
            .pointer("/requestBody/content/application~1json/schema")
        {
            Some(schema) => {
                complete(schema, body.clone())?;
                self.validate(0, schema, body)
            }
            None if body.is_null() => Ok(()),
            None => Err(format!("{} takes no body", self.route)),
        }
    }

    /// Adds the required fields that the stand-in does not care about, and checks the whole.
    pub fn complete_reply(&self, status: u16, reply: Value) -> Result<Value, String> {
        let described = self.described["responses"]
            .get(status.to_string())
            .ok_or(format!("{} never answers {status}", self.route))?;
        let Some(schema) = resolve(described).pointer("/content/application~1json/schema") else {
            return Ok(reply);
        };
        let reply =
            complete(schema, reply).map_err(|reason| format!("{}: {reason}", self.route))?;
        self.validate(status, schema, &reply)?;
        Ok(reply)
    }

    /// Holds a reply with this status to its schema. The status 0 stands for the request.
    fn validate(&self, status: u16, schema: &Value, value: &Value) -> Result<(), String> {
        type Validators = HashMap<(&'static str, u16), Arc<Validator>>;
        static VALIDATORS: LazyLock<Mutex<Validators>> = LazyLock::new(Mutex::default);
        let compile = || {
            Arc::new(
                jsonschema::draft4::options()
                    .should_validate_formats(false)
                    .build(&as_json_schema(schema))
                    .expect("a schema"),
            )
        };
        let validator = VALIDATORS
            .lock()
            .entry((self.route, status))
            .or_insert_with(compile)
            .clone();
        validator
            .validate(value)
            .map_err(|error| format!("{} at {}: {error}", self.route, error.instance_path()))
    }
}

fn resolve(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |pointer| {
        resolve(DESCRIPTION.pointer(&pointer[1..]).expect("a target"))
    })
}

/// Turns an OpenAPI schema into JSON Schema: references are put in place, and `nullable` is spelled
/// out.
fn as_json_schema(schema: &Value) -> Value {
    match resolve(schema) {
        Value::Array(items) => items.iter().map(as_json_schema).collect(),
        Value::Object(fields) => {
            let plain = Value::from_iter(
                fields
                    .iter()
                    .filter(|(key, _)| !key.starts_with("example"))
                    .map(|(key, value)| (key, as_json_schema(value))),
            );
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                json!({ "anyOf": [{ "type": "null" }, plain] })
            } else {
                plain
            }
        }
        other => other.clone(),
    }
}

/// Adds the fields that `schema` requires and `value` lacks. A field that the description lacks is
/// an error, as the real GitHub would not send or read it.
fn complete(schema: &Value, value: Value) -> Result<Value, String> {
    let schema = resolve(schema);
    match value {
        Value::Object(_)
            if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) =>
        {
            let for_objects = choices
                .iter()
                .filter(|choice| resolve(choice)["type"] == "object");
            let mut completed = for_objects.map(|choice| complete(choice, value.clone()));
            let first = completed.next().unwrap_or(Ok(value.clone()));
            first.or_else(|flaw| completed.find(Result::is_ok).unwrap_or(Err(flaw)))
        }
        Value::Object(_) if schema["allOf"].is_array() => complete(&schema["allOf"][0], value),
        Value::Array(items) => items
            .into_iter()
            .map(|item| complete(&schema["items"], item))
            .collect(),
        Value::Object(given) if schema["properties"].is_object() => {
            let mut fields = required_fields(schema);
            for (name, value) in given {
                let value = complete(
                    schema["properties"]
                        .get(&name)
                        .ok_or(format!("`{name}` is not described"))?,
                    value,
                )?;
                fields.insert(name, value);
            }
            Ok(fields.into())
        }
        other => Ok(other),
    }
}

fn required_fields(schema: &Value) -> Map<String, Value> {
    let names = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    names
        .map(|name| {
            (
                name.to_owned(),
                placeholder(resolve(&schema["properties"][name])),
            )
        })
        .collect()
}

fn placeholder(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["nullable"] == true => Value::Null,
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema["oneOf"].is_array() => placeholder(resolve(&schema["oneOf"][0])),
        Some("string") => "-".into(),
        Some("integer" | "number") => 1.into(),
        Some("boolean") => false.into(),
        Some("array") => json!([]),
        _ => required_fields(schema).into(),
    }
}
