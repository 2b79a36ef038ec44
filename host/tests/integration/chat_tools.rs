//! An agent's tools, and the gates before each.

use serde_json::{Value, json};

use crate::support::*;

/// A model that makes the calls which its prompt lists, and answers with their results.
fn obedient() -> ModelStandIn {
    ModelStandIn::start(|asked| {
        let calls: Value = asked.prompt.lines().next().unwrap().parse().unwrap();
        match &calls[asked.results.len()] {
            Value::Null => Turn::say(json!(asked.results).to_string()),
            call => Turn::call(call[0].as_str().unwrap(), call[1].clone()),
        }
    })
}

fn results(output: &Value) -> Vec<String> {
    serde_json::from_str(output["summary"].as_str().unwrap()).unwrap_or_else(|_| panic!("{output}"))
}

const LIBRARY: &str = r#"
toolsets:
  hosts:
    name: Hosts
    tools:
      above:
        name: Above
        cypher: "MATCH (h:ChatHost) WHERE h.n > $least RETURN h.n AS n ORDER BY n"
        parameters: [{name: least, type: integer}]
skillsets:
  review:
    name: Review
    skills:
      hosts:
        name: Hosts
        template: "Look at hosts above {% $least %}."
        parameters: [{name: least, type: integer}]
        tools_required: [hosts__above]
      tickets:
        name: Tickets
        template: "File tickets."
        tools_required: [jira__create, reports__list]
"#;

#[test]
fn graph_tools_read_within_bounds_and_skills_unlock_stored_ones() {
    Server::bolt().cypher("UNWIND range(1, 5) AS n CREATE (:ChatHost {n: n})");
    let model = obedient();
    let host = Host::new()
        .with_graph()
        .with_model("anthropic", &model)
        .set("CHAT_TOOL_RESULT_MAX_ROWS", 3)
        .bundling(&["agent_chat"]);
    host.write("seed.yaml", LIBRARY);
    assert_eq!(
        host.json(&["seed", "seed.yaml"])["missing_tools"],
        json!(["skill review__tickets requires jira__create"])
    );

    let calls = json!([
        ["graph__schema", {}],
        ["graph__query", { "query": "MATCH (h:ChatHost) RETURN h.n AS n ORDER BY n" }],
        ["graph__query", { "query": "MATCH (h:ChatHost) DELETE h" }],
        ["review__hosts", { "least": 3 }],
        ["hosts__above", { "least": "3" }],
    ]);
    let told = results(
        &host.chat(
            &calls
                .to_string()
                .replace("hosts__above", r"hosts\u005f_above"),
        ),
    );
    assert_mentions(&told[0], &["ChatHost"]);
    assert_mentions(
        &told[1],
        &[r#"[{"n":1},{"n":2},{"n":3}]"#, "cut after 3 rows"],
    );
    assert_mentions(&told[2], &["error", "DELETE"]);
    assert_mentions(&told[3], &["Look at hosts above 3."]);
    assert_eq!(told[4], r#"[{"n":4},{"n":5}]"#);
    let is_offered: Vec<_> = model
        .asked()
        .iter()
        .map(|asked| asked.tools.contains(&"hosts__above".into()))
        .collect();
    assert_eq!(is_offered, [false, false, false, false, true, true]);

    let lacking = host.chat_about(
        json!({ "prompt": "[]", "skill": "review__tickets" }),
        Value::Null,
    );
    assert_mentions(
        lacking,
        &["partial", "missing or not granted: jira__create"],
    );
}

#[test]
fn a_real_mcp_server_gives_tools_and_its_writes_are_audited() {
    let model = obedient();
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new()
        .with_model("openai", &model)
        .set("AIRLOCK_MCP_SERVERS", "mcp.json")
        .set("CHAT_TOOL_RESULT_MAX_BYTES", 1000);
    let host = host
        .set("PATH", std::env::var("PATH").unwrap())
        .set("NOTES", folder.path().display());
    let server = json!({
        "command": airlock_testkit::tool("mcp-server-filesystem"),
        "args": ["${NOTES}"],
        "tools": ["read_text_file", "write_file"],
    });
    host.write(
        "mcp.json",
        json!({ "mcpServers": { "notes": server } }).to_string(),
    );
    let host = host.bundling(&["agent_chat"]);
    let path = folder.path().join("note");

    let calls = json!([
        ["ext__notes__write_file", { "path": path, "content": "word ".repeat(400) }],
        ["ext__notes__read_text_file", { "path": path }],
    ]);
    let output = host.chat(&calls.to_string());
    assert_eq!(output["status"], "success", "{output}");
    assert_eq!(std::fs::read(path).unwrap().len(), 2000, "{output}");
    assert_mentions(
        &results(&output)[1],
        &["word word", "cut after 1000 of its 2000 bytes"],
    );
    let audit = host
        .audit(output["workflow_id"].as_str().unwrap())
        .join("\n");
    assert!(audit.contains("ext__notes__write_file"), "{audit}");
    assert!(!audit.contains("ext__notes__read_text_file"), "{audit}");
    assert_eq!(
        model.asked()[0]
            .tools
            .iter()
            .filter(|tool| tool.starts_with("ext__"))
            .count(),
        2
    );
    assert_mentions(
        host.airlock(&["doctor"]).stdout,
        &["2 tools from the MCP server notes"],
    );
}

#[test]
fn a_user_who_may_not_bypass_confirmations_is_blocked_and_nobody_else_reads_their_transcript() {
    let model = ModelStandIn::start(|asked| write_report(asked, 0, "Not allowed"));
    let server = Host::new()
        .with_model("anthropic", &model)
        .in_production("serve")
        .bundling(&["agent_chat"]);
    let _worker = server.beside("worker");
    let cautious = [
        "workflows:read",
        "workflows:write",
        "chat:use",
        "chat:tools:call",
        "reports:read",
        "reports:write",
    ];
    let cases = [
        ("cautious", &cautious[..], "chat:bypass_permissions"),
        ("toolless", &cautious[..3], "chat:tools:call"),
    ];
    for (role, permissions, lacking) in cases {
        server.api().ok(
            "POST /roles",
            &json!({ "name": role, "permissions": permissions }),
        );
        let user = server.api_as(&jwt(role, role, json!({})));
        let id = user.create(&workflow(
            role,
            &[json!({
                "type": "agent_chat",
                "output": "said",
                "parameters": { "prompt": "Write" },
            })],
        ));
        let run = server.wait(&user.run(&id).1);

        assert_eq!(run["status"], "success_with_errors", "{run}");
        assert_eq!(run["output"]["said"]["status"], "blocked", "{run}");
        assert_mentions(
            &run["output"]["said"]["error"],
            &["reports__create was blocked", lacking],
        );
        assert_mentions(
            &run["output"]["said"]["summary"],
            &["Note this in your summary and go on"],
        );
        let history = format!(
            "GET /chat/history?thread_id={}",
            run["output"]["said"]["thread_id"].as_str().unwrap()
        );
        let stranger = server.api_as(&jwt("stranger", "seizu-editor", json!({})));
        assert_eq!(
            [user, stranger, server.api()].map(|caller| caller.send(&history, &Value::Null).0),
            [200, 404, 200]
        );
    }
    assert!(
        server
            .sql("SELECT id FROM documents WHERE kind = 'report'")
            .is_empty()
    );
}

#[test]
fn sessions_that_write_one_report_at_once_lose_no_version() {
    let model = ModelStandIn::start(|asked| write_report(asked, 0, "Shared"));
    let host = Host::new()
        .with_model("openai", &model)
        .bundling(&["agent_chat"]);
    let chat = |number| {
        json!({
            "type": "agent_chat",
            "output": format!("chat{number}"),
            "parameters": { "prompt": "Write" },
        })
    };
    let run = host
        .run_definition(
            &json!({ "stages": [{ "activities": (0..8).map(chat).collect::<Vec<_>>() }] }),
        )
        .json();

    assert_eq!(run["status"], "success", "{run}");
    assert_eq!(host.reports(), vec![("Shared".into(), 9)], "{run}");
    assert_eq!(
        host.json(&["reports", "show", "Shared"])["config"]["rows"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
}
