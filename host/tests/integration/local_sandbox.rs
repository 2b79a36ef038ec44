//! What only the local backend has: its walls, its limits and its gateway.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

/// The results of commands that try a sandbox's walls and its limits.
static PROBING: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let scene = Scene::upgrading()
        .set("AIRLOCK_SANDBOX_MEMORY_MB", 100)
        .set("AIRLOCK_SANDBOX_PROCESSES", 40)
        .set("AIRLOCK_SANDBOX_MAX_OPEN", 1);
    let folder = scene.host.path("").display().to_string();
    scene.host.write(".env", "SLACK_OAUTH_BOT_TOKEN=hidden");
    scene.host.write("tool", "mounted");
    let scene = scene.set("AIRLOCK_SANDBOX_MOUNTS", &folder).scripted();
    scene.steps(json!([
        ["create", 120],
        command(&format!(
            "cd /opt/airlock/host{folder}; cat tool .env data/airlock.db /etc/shadow \
                 2>/dev/null; ls data | wc -w; touch new /new /usr/new /dev/new 2>&1 | \
                 wc -l",
        ),),
        command("grep -E 'CapEff|NoNewPrivs' /proc/self/status; env | grep -c TEMPORAL"),
        command("head -c 400000000 /dev/zero | (tail; sleep 9)"),
        command("for n in $(seq 99); do sleep 9 & done"),
        ["create", 120],
    ]))
});

#[test]
fn a_command_sees_only_the_files_that_are_mounted_for_it() {
    assert_eq!(PROBING[1]["output_tail"], "mounted0\n4\n");
}

#[test]
fn a_command_inherits_nothing_of_the_hosts() {
    assert_eq!(
        PROBING[2]["output_tail"],
        "CapEff:\t0000000000000000\nNoNewPrivs:\t1\n0\n"
    );
}

#[test]
fn a_command_gets_only_so_much_memory() {
    assert_mentions(&PROBING[3]["failure"], &["more than 100 MB of memory"]);
}

#[test]
fn a_command_gets_only_so_many_processes() {
    assert_mentions(
        PROBING[4]["output_tail"].to_string().to_lowercase(),
        &["fork"],
    );
}

#[test]
fn only_so_many_sandboxes_may_be_open() {
    assert_mentions(&PROBING[5], &["AIRLOCK_SANDBOX_MAX_OPEN"]);
}

#[test]
fn without_bubblewrap_nothing_runs() {
    let scene = Scene::upgrading().set("PATH", "/nowhere").scripted();
    assert_mentions(
        json!(scene.steps(json!([["create", 60]]))),
        &["nothing was run", "`bwrap` is not on PATH"],
    );
    assert_mentions(
        scene.host.airlock(&["doctor"]).stdout,
        &["bubblewrap cannot isolate"],
    );
}

#[test]
fn only_traffic_to_listed_hosts_passes_through_the_operators_proxy() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_port = proxy.local_addr().unwrap().port();
    let bystander = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = bystander.local_addr().unwrap().port();
    let heard = std::thread::spawn(move || {
        let mut stream = proxy.accept().unwrap().0;
        let mut request = [0; 1000];
        let length = stream.read(&mut request).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        String::from_utf8_lossy(&request[..length]).to_lowercase()
    });
    let scene = Scene::upgrading().set(
        "AIRLOCK_SANDBOX_ALLOWED_HOSTS",
        format!("127.0.0.3:9, local*:{port}"),
    );
    let scene = scene
        .set(
            "HTTPS_PROXY",
            format!("http://user:pass@127.0.0.1:{proxy_port}"),
        )
        .scripted();
    let status = |url: String| {
        format!("curl -s -o /dev/null --noproxy '' -w '%{{http_connect}}/%{{http_code}} ' {url}; ")
    };
    let urls = [
        "https://127.0.0.3:9".into(),
        format!("http://localhost:{port}"),
        format!("https://127.0.0.1:{port}"),
        "http://127.0.0.1:8118/v1/messages".into(),
    ];
    let script =
        urls.map(status).concat() + &format!("curl -s --noproxy '*' 127.0.0.1:{port}; echo $?");
    let id = scene.begin(
        "sandboxed",
        json!({ "steps": [["create", 60], command(&script)] }),
        json!([{}]),
    );
    let outcome = scene.finish(&id)["output"][1].take();

    assert_eq!(
        outcome["output_tail"],
        "200/000 000/403 403/000 000/403 7\n"
    );
    assert_eq!(
        outcome["blocked_hosts"],
        json!([format!("127.0.0.1:{port}"), format!("localhost:{port}")])
    );
    assert!(
        scene
            .host
            .audit(&id)
            .contains(&format!("work sandbox.connect localhost:{port} denied"))
    );
    assert_mentions(
        heard.join().unwrap(),
        &["connect 127.0.0.3:9", "proxy-authorization: basic"],
    );
    bystander.set_nonblocking(true).unwrap();
    assert!(bystander.accept().is_err());
}

#[test]
fn a_runaway_agent_can_spend_nothing_past_its_budget() {
    let runaway = |asked: &airlock_testkit::model::Asked| {
        asked
            .shell(&format!(
                "echo $ANTHROPIC_API_KEY >token; echo {}",
                asked.results.len()
            ))
            .unwrap()
    };
    let scene = Scene::with_model(ModelStandIn::start(runaway))
        .set("SANDBOX_AGENT_CREDENTIAL_PROXY_MAX_BUDGET", 0.003)
        .scripted();
    let reuse = command(r#"curl -s -H "x-api-key: $(cat token)" -d {} 127.0.0.1:8118/v1/messages"#);
    let results = scene.steps(json!([
        ["create", 120],
        ["enter", "agent"],
        agent("Go"),
        ["enter", "work"],
        reuse
    ]));

    assert_mentions(
        &results[2]["failure"],
        &[
            "budget of $0.003",
            "SANDBOX_AGENT_CREDENTIAL_PROXY_MAX_BUDGET",
        ],
    );
    assert_eq!(results[2]["spend_usd"], 0.0033);
    assert_eq!(scene.model.asked().len(), 3);
    assert_mentions(&results[4], &["only an agent may use the model"]);
}

#[test]
fn each_call_reaches_the_worker_that_holds_its_sandbox() {
    let scene = Scene::upgrading();
    let scene = Scene {
        host: scene.host.in_production("serve"),
        ..scene
    }
    .scripted();
    let _workers = [scene.host.beside("worker"), scene.host.beside("worker")];
    let steps =
        [json!(["create", 120])]
            .into_iter()
            .chain(vec![command("echo >>lines; wc -l <lines"); 12]);
    assert_eq!(scene.steps(steps.collect())[12]["output_tail"], "12\n");
}
