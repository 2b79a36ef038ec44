//! A stand-in for the reading routes of a Seizu that has been seeded with a configuration.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::Loopback;

/// The only token that the stand-in accepts.
pub const SEIZU_TOKEN: &str = "seizu-test-token";
/// When everything in the stand-in was made.
const AT: &str = "2026-03-01T08:15:00+00:00";

/// What the stand-in holds. Tests may change it between requests.
#[derive(Default)]
pub struct Contents {
    /// Each reply, by its path below `/api/v1`. The reports are paged as they are served.
    pub replies: BTreeMap<String, Value>,
    /// It answers 502 once this many more requests have come.
    pub requests_left: Option<usize>,
}

/// A running stand-in.
pub struct SeizuStandIn {
    pub url: String,
    contents: Arc<Mutex<Contents>>,
    _server: Loopback,
}

/// Gives one object with the fields of all of these. A later field replaces an earlier one.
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
        let item_stamp = json!({
            "current_version": versions.len(),
            "created_at": AT,
            "updated_at": AT,
            "created_by": "7",
            "updated_by": "7",
        });

        let plural = collection.rsplit('/').next().expect("a word");
        let id_field = format!("{}_id", plural.trim_end_matches('s'));
        let listing = self
            .replies
            .entry(collection.into())
            .or_insert(json!({ plural: [] }));
        let items = listing[plural].as_array_mut().expect("a list");
        items.retain(|other| other[&id_field] != id);
        items.push(merged(&[fields, &item_stamp]));
    }

    /// Adds a version to a report, whose `scope` is `public` or `private`.
    pub fn save_report(&mut self, id: &str, scope: &str, config: &Value) {
        let fields = json!({
            "report_id": id,
            "name": config["name"],
            "config": config,
            "access": { "scope": scope },
            "report_created_by": "7",
            "report_updated_by": "7",
        });
        self.save("reports", id, &fields);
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
        let workflows = config["workflows"].as_array().into_iter().flatten();
        for (number, workflow) in (101..).zip(workflows) {
            let id = number.to_string();
            let mut workflow = merged(&[workflow, &json!({ "workflow_id": id })]);
            expand_queries(&mut workflow, &config["queries"]);
            self.save("workflows", &id, &workflow);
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
        self.seed_sets("tool", config);
        self.seed_sets("skill", config);
    }

    /// Saves the toolsets or the skillsets, with their members. `member` is `tool` or `skill`.
    fn seed_sets(&mut self, member: &str, config: &Value) {
        let sets = format!("{member}sets");
        for (set_id, set) in entries(&config[&sets]) {
            let of_set = json!({ format!("{member}set_id"): set_id });
            let name = json!({ "name": set["name"] });
            self.save(&sets, set_id, &merged(&[&of_set, &name]));

            let members = format!("{sets}/{set_id}/{member}s");
            for (id, fields) in entries(&set[format!("{member}s")]) {
                let own_id = json!({ format!("{member}_id"): id });
                self.save(&members, id, &merged(&[fields, &of_set, &own_id]));
            }
        }
    }
}

/// Puts the text of each named query in the place of its name.
fn expand_queries(workflow: &mut Value, queries: &Value) {
    for stage in workflow["stages"].as_array_mut().into_iter().flatten() {
        for activity in stage["activities"].as_array_mut().into_iter().flatten() {
            let Some(cypher) = activity.pointer_mut("/parameters/cypher") else {
                continue;
            };
            if let Some(text) = queries.get(cypher.as_str().unwrap_or_default()) {
                *cypher = text.clone();
            }
        }
    }
}

impl SeizuStandIn {
    /// Starts one that holds what Seizu's seeding would make of `config`.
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

    /// Locks its contents. No request is answered meanwhile.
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
    if let Some(left) = &mut contents.requests_left {
        *left = left.checked_sub(1).ok_or(StatusCode::BAD_GATEWAY)?;
    }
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
