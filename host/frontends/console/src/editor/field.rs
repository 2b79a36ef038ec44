//! A form's fields, made from a JSON Schema.

use airlock_definition::{Control, Property, parse_yaml};
use airlock_types::json::plain;
use serde_json::Value;

use crate::parts::yaml;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub description: String,
    pub is_required: bool,
    pub control: Control,
    pub default: String,
}

impl Field {
    pub fn all(schema: &Value) -> Vec<Self> {
        let field = |property: Property<'_>| Self {
            name: property.name.to_owned(),
            description: plain(property.keyword("description")),
            default: plain(property.keyword("default")),
            is_required: property.is_required,
            control: property.control,
        };
        Property::all(schema).map(field).collect()
    }

    pub fn choices(&self) -> Vec<String> {
        match &self.control {
            Control::Switch => vec![true.to_string(), false.to_string()],
            Control::Choice(values) => values.iter().map(plain).collect(),
            _ => Vec::new(),
        }
    }

    pub fn format(&self) -> &'static str {
        match self.control {
            Control::Lines => "One to a line.",
            Control::Yaml => "As YAML or JSON.",
            _ => "",
        }
    }

    /// None for a value that would not come back from this field as it is.
    pub fn write(&self, value: &Value) -> Option<String> {
        let text = match self.control {
            Control::Lines => Vec::from_iter(value.as_array()?.iter().map(plain)).join("\n"),
            Control::Yaml => yaml(value),
            _ => plain(value),
        };
        // A browser rewrites these two.
        (!text.contains(['\r', '\0']) && self.read(&text).ok()?? == *value).then_some(text)
    }

    /// None for a field that was left empty.
    pub fn read(&self, text: &str) -> Result<Option<Value>, String> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(match &self.control {
            Control::Text => text.into(),
            Control::Number => Value::Number(
                text.trim()
                    .parse()
                    .map_err(|_| "This must be a number, such as 12 or 0.5.")?,
            ),
            Control::Switch => Value::Bool(text.parse().map_err(|_| "Choose one from the list.")?),
            Control::Choice(values) => values
                .iter()
                .find(|value| plain(value) == text)
                .ok_or("Choose one from the list.")?
                .clone(),
            Control::Lines => text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .collect(),
            Control::Yaml => parse_yaml(text)?,
        }))
    }
}
