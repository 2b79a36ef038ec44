//! A stand-in for the reading routes of a Seizu that has been seeded with a configuration.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::Loopback;

pub const SEIZU_TOKEN: &str = "seizu-test-token";
const AT: &str = "2026-03-01T08:15:00+00:00";

#[derive(Default)]
pub struct Contents {
    /// Each reply, by its path below `/api/v1`. The reports are paged as they are served.
    pub replies: BTreeMap<String, Value>,
    /// It answers 502 once this many more requests have come.
    pub requests_left: Option<usize>,
}

pub struct SeizuStandIn {
    pub url: String,
    contents: Arc<Mutex<Contents>>,
    _server: Loopback,
}

fn merged(parts: &[&Value]) -> Value {
    parts
        .iter()
        .filter_map(|part| part.as_object())
        .flatten()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

impl Contents {
    /// Adds a version to the item at `collection/id`, which is made if need be. `fields` include
    /// its IDs.
    pub fn save(&mut self, collection: &str, id: &str, fields: &Value) {
        let versions = self
            .replies
            .entry(format!("{collection}/{id}/versions"))
            .or_insert(json!({ "versions": [] }));
        let versions = versions["versions"].as_array_mut().expect("a list");
        let stamp = json!({
            "version": versions.len() + 1,
            "created_at": AT,
            "created_by": "7",
            "comment": "From Seizu",
        });
        versions.insert(0, merged(&[fields, &stamp]));
        let item = merged(&[
            fields,
            &json!({
                "current_version": versions.len(),
                "created_at": AT,
                "updated_at": AT,
                "created_by": "7",
                "updated_by": "7",
            }),
        ]);
        let word = collection.rsplit('/').next().expect("a word");
        let listed = self
            .replies
            .entry(collection.into())
            .or_insert(json!({ word: [] }))[word]
            .as_array_mut()
            .expect("a list");
        listed.retain(|other| other[format!("{}_id", word.trim_end_matches('s'))] != id);
        listed.push(item);
    }

    pub fn save_report(&mut self, id: &str, scope: &str, config: &Value) {
        let owners = json!({ "report_created_by": "7", "report_updated_by": "7" });
        self.save(
            "reports",
            id,
            &merged(&[
                &json!({
                    "report_id": id,
                    "name": config["name"],
                    "config": config,
                    "access": { "scope": scope },
                }),
                &owners,
            ]),
        );
    }

    fn seed(&mut self, config: &Value) {
        for word in [
            "roles",
            "workflows",
            "reports",
            "toolsets",
            "skillsets",
            "spaces",
        ] {
            self.replies.insert(word.into(), json!({ word: [] }));
        }
        self.replies.insert(
            "users/7".into(),
            json!({
                "user_id": "7",
                "iss": "https://login.example.com",
                "sub": "author",
                "created_at": AT,
                "last_login": AT,
            }),
        );
        self.save(
            "toolsets",
            "__builtin_graph__",
            &json!({ "toolset_id": "__builtin_graph__", "name": "graph" }),
        );
        for (number, workflow) in (101..).zip(config["workflows"].as_array().into_iter().flatten())
        {
            let mut workflow = merged(&[workflow, &json!({ "workflow_id": number.to_string() })]);
            let activities = workflow["stages"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .flat_map(|stage| stage["activities"].as_array_mut().into_iter().flatten());
            for cypher in
                activities.filter_map(|activity| activity.pointer_mut("/parameters/cypher"))
            {
                *cypher = config["queries"]
                    .get(cypher.as_str().unwrap_or_default())
                    .unwrap_or(cypher)
                    .clone();
            }
            self.save("workflows", &number.to_string(), &workflow);
        }
        for (number, (_, report)) in (201..).zip(entries(&config["reports"])) {
            self.save_report(&number.to_string(), "public", report);
        }
        for (number, (_, space)) in (301..).zip(entries(&config["spaces"])) {
            self.save(
                "spaces",
                &number.to_string(),
                &json!({ "space_id": number.to_string(), "name": space["name"] }),
            );
        }
        for kind in ["tool", "skill"] {
            for (set_id, set) in entries(&config[format!("{kind}sets")]) {
                let of_set = json!({ format!("{kind}set_id"): set_id });
                self.save(
                    &format!("{kind}sets"),
                    set_id,
                    &merged(&[&of_set, &json!({ "name": set["name"] })]),
                );
                for (id, member) in entries(&set[format!("{kind}s")]) {
                    self.save(
                        &format!("{kind}sets/{set_id}/{kind}s"),
                        id,
                        &merged(&[member, &of_set, &json!({ format!("{kind}_id"): id })]),
                    );
                }
            }
        }
    }
}

impl SeizuStandIn {
    pub fn start(config: &Value) -> Self {
        let contents = Arc::<Mutex<Contents>>::default();
        contents.lock().expect("nothing has used it").seed(config);
        let server = Loopback::serve(|_| {
            Router::new()
                .route("/api/v1/{*path}", get(reply))
                .with_state(contents.clone())
        });
        Self {
            url: server.url.clone(),
            contents,
            _server: server,
        }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().expect("no handler panicked")
    }
}

async fn reply(
    State(contents): State<Arc<Mutex<Contents>>>,
    Path(path): Path<String>,
    Query(query): Query<HashMap<String, usize>>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    let mut contents = contents.lock().expect("no handler panicked");
    if headers
        .get("authorization")
        .is_none_or(|token| *token != format!("Bearer {SEIZU_TOKEN}"))
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    contents.requests_left = contents
        .requests_left
        .map(|left| left.checked_sub(1).ok_or(StatusCode::BAD_GATEWAY))
        .transpose()?;
    let whole = contents.replies.get(&path).ok_or(StatusCode::NOT_FOUND)?;
    let Some(reports) = whole["reports"].as_array() else {
        return Ok(Json(whole.clone()));
    };
    let page = query.get("page").copied().unwrap_or(1);
    let per_page = query.get("per_page").copied().unwrap_or(100);
    if page < 1 || !(1..=500).contains(&per_page) {
        return Err(StatusCode::UNPROCESSABLE_ENTITY);
    }
    Ok(Json(json!({
        "reports": reports.chunks(per_page).nth(page - 1).unwrap_or_default(),
        "total": reports.len(),
        "page": page,
        "per_page": per_page,
    })))
}
