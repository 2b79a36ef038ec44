//! What a client needs before it signs in, and to build its forms.

use airlock_catalog::ActivityType;
use airlock_definition::{Control, InputUse, Property, ScheduledQuery};
use axum::Json;
use axum::extract::State;
use serde_json::{Map, Value, json};

use super::Route;
use crate::access::Access;
use crate::{Answer, Api, Login};

pub fn routes() -> Vec<Route> {
    vec![Route::open(
        "GET /config",
        Access::Public,
        "How to sign in, and the enabled activity types",
        config,
    )]
}

async fn config(State(api): State<Api>) -> Answer {
    let types = Map::from_iter(
        api.planner
            .activity_types()
            .await?
            .iter()
            .map(|kind| (kind.name.clone(), describe(kind))),
    );
    let fields: Map<_, _> = types
        .iter()
        .map(|(name, described)| (name.clone(), described["config_fields"].clone()))
        .collect();
    let sinks: Map<_, _> = fields
        .clone()
        .into_iter()
        .filter(|(name, _)| ScheduledQuery::SINKS.contains(&name.as_str()))
        .collect();
    Ok(Json(json!({
        "auth_required": !matches!(api.login, Login::None),
        "oidc": if let Login::Bearer(Some(oidc)) = &api.login { &oidc.settings.client } else { &Value::Null },
        "features": { "chat": false, "chat_schedules": false },
        "config": {},
        "dev_plugin_folder": api.dev_folder.as_ref().map(|folder| folder.to_string_lossy()),
        "workflow_activity_types": Vec::from_iter(types.keys()),
        "workflow_activity_schemas": fields,
        "workflow_activity_definitions": types,
        "scheduled_query_action_types": Vec::from_iter(sinks.keys()),
        "scheduled_query_action_schemas": sinks,
        "scheduled_query_action_dependent_schemas": {},
    })))
}

fn describe(kind: &ActivityType) -> Value {
    let parameters = &kind.parameters_schema;
    let field = |property: Property<'_>| {
        let (kind, options) = match &property.control {
            Control::Choice(options) => ("select", Some(options)),
            Control::Number => ("number", None),
            Control::Switch => ("boolean", None),
            Control::Lines => ("string_list", None),
            Control::Text => ("string", None),
            Control::Yaml => ("text", None),
        };
        let [description, default, minimum, maximum] =
            ["description", "default", "minimum", "maximum"].map(|name| property.keyword(name));
        json!({
            "name": property.name, "label": property.name.replace('_', " "), "type": kind,
            "required": property.is_required, "description": description, "default": default, "options": options,
            "minimum": minimum, "maximum": maximum, "warning": null, "item_schemas": null,
        })
    };
    let fields = Vec::from_iter(Property::all(parameters).map(field));
    json!({
        "description": kind.description, "input_required": kind.input == InputUse::Required,
        "input_schema": kind.input_schema, "output_schema": kind.output_schema,
        "config_fields": fields, "config_schema": parameters,
    })
}
