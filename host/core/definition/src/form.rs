//! What a form needs to know of a schema's properties.

use serde_json::Value;

#[derive(Clone, PartialEq)]
pub enum Control {
    Text,
    Number,
    Switch,
    Choice(Vec<Value>),
    /// A list of texts, one to a line.
    Lines,
    /// Anything else.
    Yaml,
}

pub struct Property<'a> {
    pub name: &'a str,
    pub is_required: bool,
    pub control: Control,
    declared: &'a Value,
    resolved: &'a Value,
}

impl<'a> Property<'a> {
    pub fn all(schema: &'a Value) -> impl Iterator<Item = Self> {
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, declared)| {
                let resolved = resolved(declared, schema);
                let is_required = schema["required"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|required| required == name);
                Self {
                    name,
                    is_required,
                    control: control(resolved, schema),
                    declared,
                    resolved,
                }
            })
    }

    /// From the property itself, or else from what it refers to.
    pub fn keyword(&self, name: &str) -> &'a Value {
        self.declared.get(name).unwrap_or(&self.resolved[name])
    }
}

/// Follows references, and takes the one choice beside null. The host refuses recursive schemas, so this ends.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let referenced = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let choices = Vec::from_iter(
        schema["anyOf"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|choice| choice["type"] != "null"),
    );
    referenced
        .or((choices.len() == 1).then(|| choices[0]))
        .map_or(schema, |inner| resolved(inner, root))
}

fn control(schema: &Value, root: &Value) -> Control {
    let constants = schema["oneOf"].as_array().and_then(|choices| {
        choices
            .iter()
            .map(|choice| choice.get("const").cloned())
            .collect()
    });
    if let Some(values) = schema["enum"].as_array().cloned().or(constants) {
        return Control::Choice(
            values
                .into_iter()
                .filter(|value| !value.is_null())
                .collect(),
        );
    }
    let listed = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    match Vec::from_iter(
        listed
            .iter()
            .filter_map(Value::as_str)
            .filter(|kind| *kind != "null"),
    )[..]
    {
        ["string"] => Control::Text,
        ["integer" | "number"] => Control::Number,
        ["boolean"] => Control::Switch,
        ["array"] if resolved(&schema["items"], root)["type"] == "string" => Control::Lines,
        _ => Control::Yaml,
    }
}
