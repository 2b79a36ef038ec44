//! The REST API, as a client sees it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Host, Server, await_that, block_on, eventually, openapi};

/// Prepares an HTTP client that uses no proxy and reads no certificates.
pub(super) fn client() -> reqwest::ClientBuilder {
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

/// Sends `line`, a method and a URL. Gives the status and the body, as JSON if it is that.
pub fn request(line: &str, headers: &[(&str, &str)], body: Option<String>) -> (u16, Value) {
    let (method, url) = line.split_once(' ').unwrap();
    let client = client().build().unwrap();
    let mut request = client.request(method.parse().unwrap(), url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    block_on(async {
        let response = request.body(body.unwrap_or_default()).send().await.unwrap();
        let status = response.status().as_u16();
        let text = response.text().await.unwrap();
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        (status, body)
    })
}

/// Gets a token from the tests' provider. `claims` override its usual ones.
pub fn jwt(name: &str, role: &str, claims: Value) -> String {
    let mut all = json!({
        "sub": name,
        "email": format!("{name}@example.com"),
        "aud": "airlock",
        "seizu_role": role,
    });
    for (claim, value) in claims.as_object().unwrap() {
        all[claim] = value.clone();
    }
    let asked = json!({ "grant_type": "client_credentials", "claims": all.to_string() });
    let (_, issued) = request(
        &format!("POST http://{}/token", Server::oidc().address()),
        &[("content-type", "application/json")],
        Some(asked.to_string()),
    );
    issued["access_token"].as_str().unwrap().to_owned()
}

/// A client of one host's API, with one token.
pub struct Caller {
    url: String,
    authorization: String,
}

impl Host {
    /// Gives a client with the token that the command line would use.
    pub fn api(&self) -> Caller {
        let token = self.settings.get("AIRLOCK_TOKEN");
        self.api_as(token.map_or("", String::as_str))
    }

    /// Gives a client with this token.
    pub fn api_as(&self, token: &str) -> Caller {
        Caller {
            url: self.url.clone(),
            authorization: format!("Bearer {token}"),
        }
    }

    /// Sends a request line and headers as they are, and gives the whole response.
    pub fn http(&self, head: &str, body: &str) -> String {
        let lines = [
            head,
            "Content-Type: application/json",
            &format!("Content-Length: {}", body.len()),
            "Connection: close",
            "",
            body,
        ];
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.write_all(lines.join("\r\n").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}

impl Caller {
    /// Sends `line`, a method and a path below `/api/v1`. A success must be as the OpenAPI document
    /// describes it.
    pub fn send_text(&self, line: &str, body: Option<String>) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let whole_line = format!("{method} {}/api/v1{path}", self.url);
        let (status, reply) = request(&whole_line, &[("authorization", &self.authorization)], body);
        if is_success(status) {
            openapi::assert_documented(&self.url, line, status, &reply);
        }
        (status, reply)
    }

    /// Sends `line` with a body of JSON, or with no body for `null`.
    pub fn send(&self, line: &str, body: &Value) -> (u16, Value) {
        let text = (!body.is_null()).then(|| body.to_string());
        self.send_text(line, text)
    }

    /// Sends a request that must succeed, and gives the reply.
    #[track_caller]
    pub fn ok(&self, line: &str, body: &Value) -> Value {
        let (status, reply) = self.send(line, body);
        assert!(is_success(status), "{line}: {status} {reply}");
        reply
    }

    /// Gets a path that must exist.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), &Value::Null)
    }

    /// Stores a workflow, and gives its ID.
    #[track_caller]
    pub fn create(&self, workflow: &Value) -> String {
        let created = self.ok("POST /workflows", workflow);
        created["workflow_id"].as_str().unwrap().to_owned()
    }

    /// Starts a stored workflow. Gives the run's path in the API, and its workflow ID.
    pub fn run(&self, id: &str) -> (String, String) {
        let started = self.ok(&format!("POST /workflows/{id}/run"), &Value::Null);
        let workflow_id = started["temporal_workflow_id"].as_str().unwrap();
        let run_id = started["run_id"].as_str().unwrap();
        let path = format!("/workflows/{id}/runs/{workflow_id}/{run_id}");
        (path, workflow_id.to_owned())
    }

    /// Waits until a run of the workflow with this name has ended. Gives its status and any error.
    pub fn await_last_status(&self, name: &str) -> String {
        eventually("a run has ended", || {
            let listed = self.get("/workflows");
            let workflows = listed["workflows"].as_array()?;
            let found = workflows.iter().find(|workflow| workflow["name"] == name)?;
            let status = found["last_run_status"].as_str()?;
            if matches!(status, "running" | "waiting") {
                return None;
            }
            let error = found["last_errors"][0]["error"]
                .as_str()
                .unwrap_or_default();
            Some(format!("{status}{error}"))
        })
    }

    /// Gives the statuses of a stored workflow's runs, oldest first and without their children.
    pub fn run_statuses(&self, id: &str) -> Vec<String> {
        let listed = self.get(&format!("/workflows/{id}/runs"));
        let oldest_first = listed["runs"].as_array().unwrap().iter().rev();
        oldest_first
            .filter(|run| run["workflow_name"] == "seizu_configured_workflow")
            .map(|run| run["status"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Waits until a stored workflow's runs have these statuses, oldest first.
    pub fn await_runs(&self, id: &str, expected: &[&str]) {
        await_that(&format!("the runs are {expected:?}"), || {
            self.run_statuses(id) == expected
        });
    }
}

fn is_success(status: u16) -> bool {
    (200..300).contains(&status)
}
