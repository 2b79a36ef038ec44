//! What a client needs before it signs in, and to build its forms.

use std::collections::BTreeMap;

use airlock_catalog::ActivityType;
use airlock_definition::{Control, InputUse, Property, ScheduledQuery};
use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::access::Access;
use crate::route::Route;
use crate::{Api, ApiResult, Login, OidcClient};

/// Says how to sign in, and which activity types can run.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ClientConfig {
    pub auth_required: bool,
    pub oidc: Option<OidcClient>,
    features: Features,
    /// Always empty.
    config: Map<String, Value>,
    /// The folder that `airlock dev` loads plugins from.
    pub dev_plugin_folder: Option<String>,
    pub workflow_activity_types: Vec<String>,
    workflow_activity_schemas: BTreeMap<String, Vec<FormField>>,
    workflow_activity_definitions: BTreeMap<String, ActivityForm>,
    scheduled_query_action_types: Vec<String>,
    scheduled_query_action_schemas: BTreeMap<String, Vec<FormField>>,
    /// Always empty.
    scheduled_query_action_dependent_schemas: Map<String, Value>,
}

/// The optional parts of Seizu, none of which Airlock has.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Features {
    chat: bool,
    chat_schedules: bool,
}

/// What a form needs to know of an activity type.
#[derive(Serialize, Deserialize, JsonSchema)]
struct ActivityForm {
    description: String,
    input_required: bool,
    input_schema: Value,
    output_schema: Value,
    config_fields: Vec<FormField>,
    config_schema: Value,
}

/// The field for one parameter. Its description, default and bounds are those of its schema.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct FormField {
    name: String,
    label: String,
    #[serde(rename = "type")]
    field_type: FieldType,
    required: bool,
    description: Value,
    default: Value,
    /// The choices of a `select`.
    options: Option<Vec<Value>>,
    minimum: Value,
    maximum: Value,
    warning: (),
    item_schemas: (),
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FieldType {
    Select,
    Number,
    Boolean,
    StringList,
    String,
    Text,
}

pub fn routes() -> Vec<Route> {
    vec![Route::new(
        "GET /config",
        Access::Public,
        "How to sign in, and the enabled activity types",
        config,
    )]
}

async fn config(State(api): State<Api>) -> ApiResult<Json<ClientConfig>> {
    let mut names = Vec::new();
    let mut sink_names = Vec::new();
    let mut forms = BTreeMap::new();
    let mut fields = BTreeMap::new();
    let mut sink_fields = BTreeMap::new();
    for activity_type in api.planner.activity_types().await? {
        let name = activity_type.name.clone();
        let form = ActivityForm::from(activity_type);
        if ScheduledQuery::SINKS.contains(&name.as_str()) {
            sink_names.push(name.clone());
            sink_fields.insert(name.clone(), form.config_fields.clone());
        }
        fields.insert(name.clone(), form.config_fields.clone());
        forms.insert(name.clone(), form);
        names.push(name);
    }
    let oidc = match &api.login {
        Login::Bearer(Some(oidc)) => oidc.settings.client.clone(),
        Login::Bearer(None) | Login::None => None,
    };
    let dev_folder = api.dev_folder.as_ref();
    Ok(Json(ClientConfig {
        auth_required: !matches!(api.login, Login::None),
        oidc,
        features: Features::default(),
        config: Map::new(),
        dev_plugin_folder: dev_folder.map(|folder| folder.to_string_lossy().into_owned()),
        workflow_activity_types: names,
        workflow_activity_schemas: fields,
        workflow_activity_definitions: forms,
        scheduled_query_action_types: sink_names,
        scheduled_query_action_schemas: sink_fields,
        scheduled_query_action_dependent_schemas: Map::new(),
    }))
}

impl From<ActivityType> for ActivityForm {
    fn from(activity_type: ActivityType) -> Self {
        let properties = Property::all(&activity_type.parameters_schema);
        Self {
            description: activity_type.description,
            input_required: activity_type.input == InputUse::Required,
            input_schema: activity_type.input_schema,
            output_schema: activity_type.output_schema,
            config_fields: properties.map(FormField::from).collect(),
            config_schema: activity_type.parameters_schema,
        }
    }
}

impl From<Property<'_>> for FormField {
    fn from(property: Property<'_>) -> Self {
        let field_type = match property.control {
            Control::Choice(_) => FieldType::Select,
            Control::Number => FieldType::Number,
            Control::Switch => FieldType::Boolean,
            Control::Lines => FieldType::StringList,
            Control::Text => FieldType::String,
            Control::Yaml => FieldType::Text,
        };
        let options = match &property.control {
            Control::Choice(options) => Some(options.clone()),
            _ => None,
        };
        Self {
            name: property.name.to_owned(),
            label: property.name.replace('_', " "),
            field_type,
            required: property.is_required,
            description: property.keyword("description").clone(),
            default: property.keyword("default").clone(),
            options,
            minimum: property.keyword("minimum").clone(),
            maximum: property.keyword("maximum").clone(),
            warning: (),
            item_schemas: (),
        }
    }
}
