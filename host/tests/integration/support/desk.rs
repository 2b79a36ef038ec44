//! Some service that Airlock has never heard of.

use std::sync::{Arc, Mutex};

use airlock_testkit::Loopback;
use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};

use super::Host;

pub const DESK_TOKEN: &str = "desk-token-0123456789";

/// `/to?URL` redirects, `/busy` answers 503, `/echo` and `/large` repeat the token, and the rest
/// gives the request's number.
pub struct Desk {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    _server: Loopback,
}

impl Desk {
    pub fn start() -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let [token, key] = ["authorization", "idempotency-key"].map(|name| {
                headers
                    .get(name)
                    .map_or("", |value| value.to_str().unwrap())
                    .to_owned()
            });
            let mut seen = seen.lock().unwrap();
            seen.push(json!({
                "line": format!("{method} {}", uri.path()),
                "token": token,
                "key": key,
                "body": body,
            }));
            match uri.path() {
                "/to" => Redirect::temporary(uri.query().unwrap()).into_response(),
                "/busy" => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                "/echo" => (
                    [("set-cookie", "session=1"), ("x-seen", &token)],
                    token.clone(),
                )
                    .into_response(),
                "/large" => token.repeat(100_000).into_response(),
                _ => json!({ "id": seen.len() }).to_string().into_response(),
            }
        };
        let server = Loopback::serve(|_| Router::new().fallback(answer));
        Self {
            url: server.url.clone(),
            requests,
            _server: server,
        }
    }

    /// One field of each request so far.
    pub fn seen(&self, field: &str) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|request| request[field].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Host {
    /// Writes a policy in which `desk` has the secrets `desk`, `tickets` and `other`.
    pub fn allow(&self, desk: &Desk, more_private: &[&str]) {
        let secret = json!({ "service": desk.url, "file": "desk.token" });
        let private = [&[desk.url.as_str()], more_private].concat();
        self.write("data/desk.token", format!("{DESK_TOKEN}\r\n"));
        self.write(
            "data/policy.yaml",
            json!({
                "private_services": private,
                "secrets": { "desk": secret, "tickets": secret, "other": secret },
            })
            .to_string(),
        );
    }

    pub fn run_plugin(&self, name: &str, parameters: Value, rows: Value) -> Value {
        let started = self.api().ok(
            "POST /runs",
            &json!({ "type": name, "parameters": parameters, "rows": rows }),
        );
        self.wait(started["workflow_id"].as_str().unwrap())
    }
}
