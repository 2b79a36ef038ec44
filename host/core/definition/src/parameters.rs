//! What a stored tool or skill takes.

use std::collections::BTreeSet;

use airlock_types::names::shorten;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::library::yes;

/// An argument that a tool or a skill takes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    /// The argument's name.
    name: String,
    /// The type that its value is converted to.
    #[serde(rename = "type")]
    kind: ParameterType,
    /// What it means, for whoever calls.
    #[serde(default)]
    description: String,
    /// Whether it must have a value. It must by default.
    #[serde(default = "yes")]
    required: bool,
    /// Its value when none is given.
    #[serde(default)]
    default: Value,
}

/// The types that an argument can have.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ParameterType {
    String,
    Integer,
    Float,
    Boolean,
}

impl ParameterType {
    fn in_json_schema(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Float => "number",
            Self::Boolean => "boolean",
        }
    }

    /// Converts a value to this type, if it can be read as one.
    ///
    /// Models and YAML both tend to quote numbers, and to leave text unquoted.
    fn coerce(self, value: &Value) -> Option<Value> {
        let text = match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let trimmed = text.trim();
        match self {
            Self::String => Some(text.into()),
            Self::Integer => {
                let digits = trimmed.strip_suffix(".0").unwrap_or(trimmed);
                let number: i64 = digits.parse().ok()?;
                Some(number.into())
            }
            Self::Float => {
                let number: f64 = trimmed.parse().ok()?;
                number.is_finite().then(|| number.into())
            }
            Self::Boolean => {
                let flag: bool = trimmed.to_ascii_lowercase().parse().ok()?;
                Some(flag.into())
            }
        }
    }
}

impl Parameter {
    pub(crate) fn text(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind: ParameterType::String,
            description: String::new(),
            required: true,
            default: Value::Null,
        }
    }

    fn must_be_given(&self) -> bool {
        self.required && self.default.is_null()
    }

    /// Gives the value that was `given`, or else the default, in the declared type.
    fn value_from(&self, given: Option<&Value>) -> Result<Value, String> {
        let name = &self.name;
        let value = given
            .filter(|value| !value.is_null())
            .unwrap_or(&self.default);
        if value.is_null() {
            if self.required {
                return Err(format!("the argument `{name}` is missing"));
            }
            return Ok(Value::Null);
        }
        self.kind.coerce(value).ok_or_else(|| {
            let expected = self.kind.in_json_schema();
            format!("the argument `{name}` must be of type {expected}")
        })
    }

    fn schema(&self) -> Value {
        let mut description = self.description.clone();
        if !self.default.is_null() {
            description += &format!(" (default: {})", self.default);
        }
        json!({ "type": self.kind.in_json_schema(), "description": description })
    }
}

/// Gives the value of every parameter, in its declared type. An optional one that has none is null.
pub fn bind(
    parameters: &[Parameter],
    given: &Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    let known: Vec<_> = parameters
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    if let Some(unknown) = given.keys().find(|name| !known.contains(&name.as_str())) {
        return Err(format!(
            "there is no argument `{}`; it takes ({})",
            shorten(unknown, 64),
            known.join(", ")
        ));
    }
    let mut bound = Map::new();
    for parameter in parameters {
        let value = parameter.value_from(given.get(&parameter.name))?;
        bound.insert(parameter.name.clone(), value);
    }
    Ok(bound)
}

/// Describes the parameters as the JSON Schema of an object, which is how a model is told of them.
pub fn schema_of(parameters: &[Parameter]) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for parameter in parameters {
        properties.insert(parameter.name.clone(), parameter.schema());
        if parameter.must_be_given() {
            required.push(&parameter.name);
        }
    }
    json!({ "type": "object", "properties": properties, "required": required })
}

/// Checks that each `used` name is that of a parameter, and that no two parameters share one.
pub(crate) fn check_declared<'a>(
    parameters: &[Parameter],
    mut used: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    let declared: BTreeSet<_> = parameters
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    if declared.len() < parameters.len() {
        return Err("`parameters` names one parameter twice".into());
    }
    match used.find(|name| !declared.contains(name)) {
        Some(name) => Err(format!(
            "${} is used but not declared in `parameters`",
            shorten(name, 64)
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Binds `given` to the one parameter `n`, which is a whole number.
    fn bind_number(given: Value) -> Result<Value, String> {
        let declared = serde_json::from_value(json!({ "name": "n", "type": "integer" })).unwrap();
        let bound = bind(&[declared], given.as_object().unwrap())?;
        Ok(bound["n"].clone())
    }

    #[test]
    fn a_whole_number_may_be_quoted_or_end_in_one_zero() {
        assert_eq!(bind_number(json!({ "n": " 10 " })), Ok(json!(10)));
        assert_eq!(bind_number(json!({ "n": 10.0 })), Ok(json!(10)));
        assert!(bind_number(json!({ "n": "10.0.0.0" })).is_err());
    }

    #[test]
    fn a_bad_argument_is_refused_by_its_name() {
        for (given, refusal) in [
            (json!({ "n": null }), "the argument `n` is missing"),
            (
                json!({ "n": "x" }),
                "the argument `n` must be of type integer",
            ),
            (json!({ "m": 1 }), "there is no argument `m`; it takes (n)"),
        ] {
            assert_eq!(bind_number(given), Err(refusal.into()));
        }
    }
}
