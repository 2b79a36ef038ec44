//! What a form needs to know of a schema's properties.

use serde_json::Value;

/// The kind of field that a form shows for a property.
#[derive(Clone, PartialEq)]
pub enum Control {
    /// A box for text.
    Text,
    /// A box for a number.
    Number,
    /// A switch between true and false.
    Switch,
    /// A choice of one of these values.
    Choice(Vec<Value>),
    /// A box for a list of texts, one to a line.
    Lines,
    /// A box for YAML, which can hold anything else.
    Yaml,
}

/// One property of an object's schema.
pub struct Property<'a> {
    /// The property's name.
    pub name: &'a str,
    /// Whether the schema requires it.
    pub is_required: bool,
    /// The kind of field that edits it.
    pub control: Control,
    /// Its schema as it is written.
    declared: &'a Value,
    /// Its schema with references followed.
    resolved: &'a Value,
}

impl<'a> Property<'a> {
    /// Gives the properties of a schema, in the order in which it declares them.
    pub fn all(schema: &'a Value) -> impl Iterator<Item = Self> {
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties.map(|(name, declared)| {
            let resolved = resolve(declared, schema);
            Self {
                name,
                is_required: items_of(&schema["required"])
                    .iter()
                    .any(|required| required == name),
                control: control_for(resolved, schema),
                declared,
                resolved,
            }
        })
    }

    /// Reads a keyword, such as `description`, from the property or else from what it refers to.
    pub fn keyword(&self, name: &str) -> &'a Value {
        self.declared.get(name).unwrap_or(&self.resolved[name])
    }
}

/// Follows references, and takes the one choice beside null.
///
/// The host refuses recursive schemas, so this ends.
fn resolve<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    if let Some(reference) = schema["$ref"].as_str()
        && let Some(pointer) = reference.strip_prefix('#')
        && let Some(referenced) = root.pointer(pointer)
    {
        return resolve(referenced, root);
    }
    let choices: Vec<_> = items_of(&schema["anyOf"])
        .iter()
        .filter(|choice| choice["type"] != "null")
        .collect();
    match choices[..] {
        [only] => resolve(only, root),
        _ => schema,
    }
}

fn control_for(schema: &Value, root: &Value) -> Control {
    if let Some(mut values) = listed_values(schema) {
        values.retain(|value| !value.is_null());
        return Control::Choice(values);
    }
    match types_beside_null(schema)[..] {
        ["string"] => Control::Text,
        ["integer" | "number"] => Control::Number,
        ["boolean"] => Control::Switch,
        ["array"] if resolve(&schema["items"], root)["type"] == "string" => Control::Lines,
        _ => Control::Yaml,
    }
}

/// Gives the values that a schema allows, if it lists them in `enum` or as constants in `oneOf`.
fn listed_values(schema: &Value) -> Option<Vec<Value>> {
    if let Some(values) = schema["enum"].as_array() {
        return Some(values.clone());
    }
    let choices = schema["oneOf"].as_array()?;
    choices
        .iter()
        .map(|choice| choice.get("const").cloned())
        .collect()
}

fn types_beside_null(schema: &Value) -> Vec<&str> {
    let types = match &schema["type"] {
        Value::Array(several) => several.as_slice(),
        one => std::slice::from_ref(one),
    };
    types
        .iter()
        .filter_map(Value::as_str)
        .filter(|name| *name != "null")
        .collect()
}

/// Gives the items of a list. Any other value has none.
pub(crate) fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_follows_a_reference_to_its_choices() {
        let level = json!({
            "description": "How loud",
            "oneOf": [{ "const": "low" }, { "const": "high" }],
        });
        let optional = json!({ "anyOf": [{ "$ref": "#/$defs/Level" }, { "type": "null" }] });
        let schema = json!({ "properties": { "level": optional }, "$defs": { "Level": level } });
        let property = Property::all(&schema).next().unwrap();
        assert!(property.control == Control::Choice(vec!["low".into(), "high".into()]));
        assert_eq!(property.keyword("description"), "How loud");
    }

    #[test]
    fn each_type_gets_its_control() {
        for (schema, control) in [
            (json!({ "type": ["string", "null"] }), Control::Text),
            (json!({ "type": "integer" }), Control::Number),
            (json!({ "type": "boolean" }), Control::Switch),
            (
                json!({ "type": "array", "items": { "type": "string" } }),
                Control::Lines,
            ),
            (json!({ "type": "array" }), Control::Yaml),
        ] {
            assert!(control_for(&schema, &schema) == control, "{schema}");
        }
    }
}
