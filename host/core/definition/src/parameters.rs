//! What a stored tool or skill takes.

use std::collections::BTreeSet;

use airlock_types::names::shorten;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::library::yes;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    name: String,
    #[serde(rename = "type")]
    kind: ParameterType,
    #[serde(default)]
    description: String,
    #[serde(default = "yes")]
    required: bool,
    #[serde(default)]
    default: Value,
}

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

    /// Models and YAML both tend to quote numbers, and to leave text unquoted.
    fn coerce(self, value: &Value) -> Option<Value> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        match self {
            Self::String => Some(text.into()),
            Self::Integer => text
                .trim()
                .strip_suffix(".0")
                .unwrap_or(text.trim())
                .parse::<i64>()
                .ok()
                .map(Value::from),
            Self::Float => text
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())
                .map(Value::from),
            Self::Boolean => text
                .trim()
                .to_ascii_lowercase()
                .parse::<bool>()
                .ok()
                .map(Value::from),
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
}

/// The value of every parameter, in its declared type. An optional one that has none is null.
pub fn bind(
    parameters: &[Parameter],
    given: &Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    if let Some(unknown) = given
        .keys()
        .find(|name| parameters.iter().all(|parameter| parameter.name != **name))
    {
        let known =
            Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str())).join(", ");
        return Err(format!(
            "there is no argument `{}`; it takes ({known})",
            shorten(unknown, 64)
        ));
    }
    let bound = |parameter: &Parameter| {
        let Parameter {
            name,
            kind,
            default,
            ..
        } = parameter;
        let value = match given
            .get(name)
            .filter(|value| !value.is_null())
            .unwrap_or(default)
        {
            Value::Null if parameter.required => {
                return Err(format!("the argument `{name}` is missing"));
            }
            Value::Null => Value::Null,
            value => kind.coerce(value).ok_or_else(|| {
                format!(
                    "the argument `{name}` must be of type {}",
                    kind.in_json_schema()
                )
            })?,
        };
        Ok((name.clone(), value))
    };
    parameters.iter().map(bound).collect()
}

pub fn schema_of(parameters: &[Parameter]) -> Value {
    let property = |Parameter {
                        name,
                        kind,
                        description,
                        default,
                        ..
                    }: &Parameter| {
        let default = if default.is_null() {
            String::new()
        } else {
            format!(" (default: {default})")
        };
        (
            name.clone(),
            json!({ "type": kind.in_json_schema(), "description": format!("{description}{default}") }),
        )
    };
    let required = parameters
        .iter()
        .filter(|parameter| parameter.must_be_given())
        .map(|parameter| &parameter.name);
    json!({ "type": "object", "properties": Map::from_iter(parameters.iter().map(property)), "required": Vec::from_iter(required) })
}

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
