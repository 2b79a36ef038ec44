//! The activity types that the editor offers, each with the fields of its form.

use airlock_catalog::ActivityType;
use airlock_definition::InputUse;
use serde_json::{Map, json};

use super::field::{Field, PARAMETER_PREFIX};
use super::texts::Texts;

/// An activity type, with a field for each of its parameters.
pub struct ActivityForm {
    pub activity_type: ActivityType,
    pub fields: Vec<Field>,
}

/// The forms of the enabled activity types.
pub struct Types(Vec<ActivityForm>);

impl ActivityForm {
    fn new(activity_type: ActivityType) -> Self {
        let selects_rows = match activity_type.input {
            InputUse::Required => true,
            InputUse::Optional => activity_type.is_plugin,
            InputUse::None => false,
        };
        let mut fields = Field::all(&activity_type.parameters_schema);
        if selects_rows {
            fields.extend(selection_fields());
        }
        Self {
            activity_type,
            fields,
        }
    }
}

/// Gives the fields that choose among the input's rows. No type's own schema has them.
fn selection_fields() -> Vec<Field> {
    Field::all(&json!({
        "properties": {
            "max_rows": {
                "type": "integer",
                "description": "Takes no more rows than this",
            },
            "query_return_attribute": {
                "type": "string",
                "default": "details",
                "description": "The column that holds each row's data",
            },
        },
    }))
}

impl Types {
    pub fn new(types: Vec<ActivityType>) -> Self {
        Self(types.into_iter().map(ActivityForm::new).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &ActivityType> {
        self.0.iter().map(|form| &form.activity_type)
    }

    /// Finds the form of the type with this name.
    pub fn get(&self, name: &str) -> Option<&ActivityForm> {
        self.0.iter().find(|form| form.activity_type.name == name)
    }

    /// Gives the fields for an activity's parameters.
    ///
    /// A parameter that was typed, and that the type no longer has, gets a plain field.
    pub fn fields_of(&self, activity: &Texts) -> Vec<Field> {
        let form = self.get(activity.text("type"));
        let mut fields = form.map(|form| form.fields.clone()).unwrap_or_default();
        let mut strays = Map::new();
        for key in activity.names() {
            let Some(name) = key.strip_prefix(PARAMETER_PREFIX) else {
                continue;
            };
            let is_known = fields.iter().any(|field| field.name == name);
            if !is_known && !activity.text(key).is_empty() {
                strays.insert(name.to_owned(), json!({ "type": "string" }));
            }
        }
        fields.extend(Field::all(&json!({ "properties": strays })));
        fields
    }
}
