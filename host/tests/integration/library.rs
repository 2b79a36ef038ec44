//! Reports, toolsets and skillsets over REST.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_report_is_private_until_its_owner_says_otherwise() {
    let host = PRODUCTION_HOST.get();
    let owner = host.api_as(&jwt("owner", "seizu-editor", json!({})));
    let other = host.api();
    let report = format!(
        "/reports/{}",
        owner.ok("POST /reports", &json!({ "name": "Draft" }))["report_id"]
            .as_str()
            .unwrap()
    );
    let status = |caller: &Caller, line: &str, body: Value| {
        caller.send(&line.replace("{}", &report), &body).0
    };
    let scope = |scope: &str| json!({ "access": { "scope": scope } });
    let config = json!({ "name": "Final", "rows": [], "kept": [1] });
    let version = owner.ok(
        &format!("POST {report}/versions"),
        &json!({ "config": config }),
    );
    assert_eq!(version["name"], "Final");
    assert_eq!(version["version"], 2);
    assert_eq!(version["config"], config);

    assert_eq!(status(&other, "GET {}", Value::Null), 404);
    assert_eq!(other.get("/reports")["total"], 0);
    assert_eq!(status(&owner, "PUT {}/dashboard", Value::Null), 400);
    assert_eq!(status(&owner, "PUT {}/visibility", scope("public")), 200);
    assert_eq!(status(&other, "PUT {}/visibility", scope("private")), 403);
    assert_eq!(status(&other, "PUT {}/pin", json!({ "pinned": true })), 200);
    assert_eq!(status(&owner, "PUT {}/visibility", scope("private")), 400);
    assert_eq!(
        [
            status(&other, "DELETE {}", Value::Null),
            status(&other, "GET {}", Value::Null)
        ],
        [200, 404]
    );
}

fn tool() -> Value {
    json!({ "tool_id": "get", "name": "Get", "cypher": "RETURN 1" })
}

/// Stores a toolset that holds [`tool`].
fn add_toolset(api: &Caller, id: &str) {
    api.ok("POST /toolsets", &json!({ "toolset_id": id, "name": id }));
    api.ok(&format!("POST /toolsets/{id}/tools"), &tool());
}

#[test]
fn a_tool_needs_a_new_id_in_snake_case() {
    let host = SCRIPTED_HOST.get();
    let api = host.api();
    add_toolset(&api, "named");

    let status = |body: &Value| api.send("POST /toolsets/named/tools", body).0;
    assert_eq!(status(&tool()), 409);
    assert_eq!(status(&with(tool(), "tool_id", json!("Not Snake"))), 422);
}

#[test]
fn a_tool_may_only_read() {
    let host = SCRIPTED_HOST.get();
    let api = host.api();
    add_toolset(&api, "reading");

    let writing = with(tool(), "cypher", json!("CREATE (n)"));
    let (_, refusal) = api.send("PUT /toolsets/reading/tools/get", &writing);
    assert_mentions(&refusal["errors"], &["read-only"]);
}

#[test]
fn a_tool_is_deleted_with_its_set() {
    let host = SCRIPTED_HOST.get();
    let api = host.api();
    add_toolset(&api, "one");
    add_toolset(&api, "two");

    api.ok("DELETE /toolsets/one", &Value::Null);
    api.ok(
        "POST /toolsets",
        &json!({ "toolset_id": "one", "name": "again" }),
    );
    assert_eq!(
        ["one", "two"].map(|set| api.get(&format!("/toolsets/{set}/tools"))["tools"]
            .as_array()
            .unwrap()
            .len()),
        [0, 1]
    );
}
