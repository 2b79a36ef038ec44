//! The API's description, made from the same table as its router.

use serde_json::{Value, json};

use crate::access::Access;
use crate::routes::Route;

pub fn document(routes: &[Route]) -> Value {
    let mut paths = json!({});
    for route in routes {
        let names = route
            .path
            .split('/')
            .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path =
            names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
        let in_query = route
            .query
            .iter()
            .map(|name| json!({ "name": name, "in": "query", "schema": { "type": "string" } }));
        let mut operation = json!({
            "summary": route.summary,
            "parameters": Vec::from_iter(in_path.chain(in_query)),
            "responses": {
                "2XX": { "description": "Done" },
                "default": { "description": "`{error}`; or `{detail}` with 422, or `{errors}` for a query or a template" },
            },
        });
        match route.access {
            Access::Public => operation["security"] = json!([]),
            Access::SignedIn => {}
            Access::Holding(permission) => operation["x-permission"] = permission.into(),
        }
        if let Some(schema) = &route.body {
            operation["requestBody"] = json!({ "required": true, "content": { "application/json": { "schema": schema } } });
        }
        paths[&route.path][route.method.as_str().to_ascii_lowercase()] = operation;
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Airlock", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "bearer": [] }],
        "components": { "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } } },
        "paths": paths,
    })
}
