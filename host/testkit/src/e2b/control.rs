//! The control plane.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{Build, E2B_KEY, Sandbox, Shared};

const OFFICIAL_TEMPLATES: [&str; 4] = ["base", "claude", "codex", "opencode"];
/// The most that E2B allows any team.
const MAX_SECONDS: u64 = 86_400;

/// An error in E2B's form: its status, and its message.
pub struct Refusal(pub u16, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Json(json!({ "code": self.0, "message": self.1 }));
        (
            StatusCode::from_u16(self.0).expect("a status"),
            [("retry-after", "0")],
            body,
        )
            .into_response()
    }
}

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/sandboxes", post(create))
        .route("/v2/sandboxes", get(list))
        .route(
            "/sandboxes/{id}",
            get(async |cloud, id| find(cloud, id).map(|sandbox| Json(detail(&sandbox))))
                .delete(kill),
        )
        .route(
            "/sandboxes/{id}/connect",
            post(async |cloud, id| find(cloud, id).map(|sandbox| Json(summary(&sandbox)))),
        )
        .route("/sandboxes/{id}/timeout", post(set_timeout))
        .route("/sandboxes/{id}/network", put(set_network))
        .route("/v3/templates", post(new_template))
        .route("/v2/templates/{id}/builds/{build}", post(build))
        .route("/templates/{id}/builds/{build}/status", get(build_status))
        .route_layer(from_fn(authorize))
}

async fn authorize(request: Request, next: Next) -> Result<Response, Refusal> {
    let key = request.headers().get("x-api-key");
    if key.is_none_or(|key| key != E2B_KEY) {
        return Err(Refusal(401, "Invalid API key".into()));
    }
    Ok(next.run(request).await)
}

async fn list(State(cloud): State<Shared>) -> Json<Value> {
    let cloud = cloud.lock();
    let details = cloud.running.values().map(|sandbox| detail(sandbox));
    Json(details.collect())
}

fn find(State(cloud): State<Shared>, Path(id): Path<String>) -> Result<Arc<Sandbox>, Refusal> {
    cloud
        .lock()
        .running
        .get(&id)
        .cloned()
        .ok_or(Refusal(404, format!("sandbox {id} was not found")))
}

fn summary(sandbox: &Sandbox) -> Value {
    let traffic_token = sandbox.is_private().then(|| sandbox.token("traffic"));
    json!({
        "sandboxID": sandbox.id,
        "templateID": sandbox.request["templateID"],
        "clientID": "client",
        "envdVersion": "0.5.2",
        "envdAccessToken": sandbox.token("daemon"),
        "trafficAccessToken": traffic_token,
    })
}

fn detail(sandbox: &Sandbox) -> Value {
    json!({
        "sandboxID": sandbox.id,
        "templateID": sandbox.request["templateID"],
        "clientID": "client",
        "envdVersion": "0.5.2",
        "envdAccessToken": sandbox.token("daemon"),
        "startedAt": chrono::Utc::now(),
        "endAt": *sandbox.end_at.lock(),
        "cpuCount": 2,
        "memoryMB": 512,
        "diskSizeMB": 1000,
        "state": "running",
    })
}

async fn create(
    State(cloud): State<Shared>,
    Json(mut request): Json<Value>,
) -> Result<impl IntoResponse, Refusal> {
    let mut cloud = cloud.lock();
    let template = request["templateID"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let home = cloud.templates.get(&template).cloned();
    if cloud.is_full {
        return Err(Refusal(
            429,
            "you have reached the maximum number of concurrent sandboxes".into(),
        ));
    }
    if home.is_none() && !OFFICIAL_TEMPLATES.contains(&template.as_str()) {
        return Err(Refusal(404, format!("template '{template}' not found")));
    }
    let id = format!("sandbox{}", cloud.created.len());
    request["id"] = id.as_str().into();
    cloud.created.push(request.clone());
    let sandbox = Arc::new(Sandbox::new(&cloud, id.clone(), request, home.as_deref()));
    cloud.running.insert(id, sandbox.clone());
    Ok((StatusCode::CREATED, Json(summary(&sandbox))))
}

async fn kill(cloud: State<Shared>, id: Path<String>) -> Result<StatusCode, Refusal> {
    let sandbox = find(cloud.clone(), id)?;
    sandbox.kill();
    cloud.lock().running.remove(&sandbox.id);
    Ok(StatusCode::NO_CONTENT)
}

async fn set_timeout(
    cloud: State<Shared>,
    id: Path<String>,
    Json(asked): Json<Value>,
) -> Result<StatusCode, Refusal> {
    let seconds = asked["timeout"]
        .as_u64()
        .unwrap_or_default()
        .min(cloud.lock().plan_seconds.unwrap_or(MAX_SECONDS));
    *find(cloud, id)?.end_at.lock() = chrono::Utc::now() + Duration::from_secs(seconds);
    Ok(StatusCode::NO_CONTENT)
}

async fn set_network(
    cloud: State<Shared>,
    id: Path<String>,
    Json(rules): Json<Value>,
) -> Result<StatusCode, Refusal> {
    let sandbox = find(cloud.clone(), id)?;
    *sandbox.is_confined.lock() = rules["denyOut"].is_array();
    cloud.lock().heard.push((sandbox.id.clone(), rules));
    Ok(StatusCode::NO_CONTENT)
}

async fn new_template(Json(asked): Json<Value>) -> impl IntoResponse {
    let name = &asked["name"];
    (
        StatusCode::ACCEPTED,
        Json(json!({
            "templateID": name,
            "buildID": "build",
            "public": false,
            "aliases": [name],
            "names": [name],
            "tags": [],
        })),
    )
}

/// Builds a template from `RUN` steps alone, on the stand-in's own image. What they leave in the
/// home folder is the template.
async fn build(
    State(cloud): State<Shared>,
    Path((name, _)): Path<(String, String)>,
    Json(plan): Json<Value>,
) -> StatusCode {
    let sandbox = Arc::new(Sandbox::new(&cloud.lock(), name.clone(), json!({}), None));
    cloud.lock().builds.insert(name.clone(), Build::Running);
    tokio::spawn(async move {
        for step in plan["steps"].as_array().into_iter().flatten() {
            let output = sandbox
                .command("sh")
                .args(["-c", step["args"][0].as_str().unwrap_or_default()])
                .output()
                .await
                .expect("nsenter runs");
            if !output.status.success() || step["type"] != "RUN" {
                let message = String::from_utf8_lossy(&output.stderr).into_owned();
                cloud.lock().builds.insert(name, Build::Failed(message));
                return;
            }
        }
        cloud.lock().templates.insert(name.clone(), sandbox.home());
        cloud
            .lock()
            .builds
            .insert(name, Build::Ready { _sandbox: sandbox });
    });
    StatusCode::ACCEPTED
}

async fn build_status(
    State(cloud): State<Shared>,
    Path((name, build)): Path<(String, String)>,
) -> Result<Json<Value>, Refusal> {
    let mut state = json!({
        "templateID": name,
        "buildID": build,
        "logs": [],
        "logEntries": [],
        "status": "building",
    });
    match cloud.lock().builds.get(&name) {
        None => return Err(Refusal(404, "there is no such build".into())),
        Some(Build::Running) => {}
        Some(Build::Ready { .. }) => state["status"] = "ready".into(),
        Some(Build::Failed(message)) => {
            state["status"] = "error".into();
            state["reason"] = json!({ "message": message });
        }
    }
    Ok(Json(state))
}
