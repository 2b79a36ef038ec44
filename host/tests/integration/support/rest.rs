//! The REST API, as a client sees it.

use serde_json::{Value, json};

use super::inside::block_on;
use super::{Host, Server, eventually, openapi};

/// Gives the status and the body, as JSON if it is that.
pub fn request(line: &str, headers: &[(&str, &str)], body: Option<String>) -> (u16, Value) {
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let (method, url) = line.split_once(' ').unwrap();
    block_on(async {
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        let request = headers.iter().fold(
            client.request(method.parse().unwrap(), url),
            |request, (name, value)| request.header(*name, *value),
        );
        let response = request.body(body.unwrap_or_default()).send().await.unwrap();
        let status = response.status().as_u16();
        let text = response.text().await.unwrap();
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    })
}

/// A token from the tests' provider. `claims` override its usual ones.
pub fn jwt(name: &str, role: &str, claims: Value) -> String {
    let mut all = json!({
        "sub": name,
        "email": format!("{name}@example.com"),
        "aud": "airlock",
        "seizu_role": role,
    });
    all.as_object_mut()
        .unwrap()
        .extend(claims.as_object().unwrap().clone());
    let asked =
        json!({ "grant_type": "client_credentials", "claims": all.to_string() }).to_string();
    let (_, issued) = request(
        &format!("POST http://{}/token", Server::oidc().address()),
        &[("content-type", "application/json")],
        Some(asked),
    );
    issued["access_token"].as_str().unwrap().to_owned()
}

pub struct Caller {
    url: String,
    authorization: String,
}

impl Host {
    pub fn api(&self) -> Caller {
        self.api_as(
            self.settings
                .get("AIRLOCK_TOKEN")
                .map_or("", String::as_str),
        )
    }

    pub fn api_as(&self, token: &str) -> Caller {
        Caller {
            url: self.url.clone(),
            authorization: format!("Bearer {token}"),
        }
    }
}

impl Caller {
    /// Sends `line`, a method and a path below `/api/v1`. A success must be as the OpenAPI document
    /// describes it.
    pub fn send_text(&self, line: &str, body: Option<String>) -> (u16, Value) {
        let (status, reply) = request(
            &line.replacen(' ', &format!(" {}/api/v1", self.url), 1),
            &[("authorization", &self.authorization)],
            body,
        );
        if (200..300).contains(&status) {
            openapi::assert_documented(&self.url, line, status, &reply);
        }
        (status, reply)
    }

    pub fn send(&self, line: &str, body: &Value) -> (u16, Value) {
        self.send_text(line, (!body.is_null()).then(|| body.to_string()))
    }

    #[track_caller]
    pub fn ok(&self, line: &str, body: &Value) -> Value {
        let (status, answer) = self.send(line, body);
        assert!((200..300).contains(&status), "{line}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), &Value::Null)
    }

    /// Gives the new workflow's ID.
    #[track_caller]
    pub fn create(&self, workflow: &Value) -> String {
        self.ok("POST /workflows", workflow)["workflow_id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Gives the run's path below its workflow's `runs`, and its workflow ID.
    pub fn run(&self, id: &str) -> (String, String) {
        let started = self.ok(&format!("POST /workflows/{id}/run"), &Value::Null);
        let [workflow_id, run_id] =
            ["temporal_workflow_id", "run_id"].map(|key| started[key].as_str().unwrap().to_owned());
        (
            format!("/workflows/{id}/runs/{workflow_id}/{run_id}"),
            workflow_id,
        )
    }

    /// Waits until a run of the workflow with this name has ended. Gives its status and any errors.
    pub fn await_last_status(&self, name: &str) -> String {
        eventually("a run has ended", || {
            let listed = self.get("/workflows");
            let found = listed["workflows"]
                .as_array()?
                .iter()
                .find(|workflow| workflow["name"] == name)?;
            let status = found["last_run_status"]
                .as_str()
                .filter(|status| !["running", "waiting"].contains(status))?;
            Some(
                status.to_owned()
                    + found["last_errors"][0]["error"]
                        .as_str()
                        .unwrap_or_default(),
            )
        })
    }

    /// Of the workflow's own runs, oldest first.
    pub fn run_statuses(&self, id: &str) -> Vec<String> {
        let runs = self.get(&format!("/workflows/{id}/runs"))["runs"].take();
        let parents = runs
            .as_array()
            .unwrap()
            .iter()
            .rev()
            .filter(|run| run["workflow_name"] == "seizu_configured_workflow");
        parents
            .map(|run| run["status"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn await_runs(&self, id: &str, expected: &[&str]) {
        eventually(&format!("the runs are {expected:?}"), || {
            (self.run_statuses(id) == expected).then_some(())
        });
    }
}
