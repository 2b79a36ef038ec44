//! Roles, toolsets, tools, skillsets and skills, which all have the same routes.

use airlock_definition::library::{CustomRole, Set, Skill, Tool, check_id};
use airlock_policy::User;
use airlock_store::{Change, Document, Key, Kind, Version, new_id};
use airlock_types::Refusal;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::{Names, Route, history_of, merged, show_versions, stamp_of};
use crate::body::Body;
use crate::{Answer, Api, ApiError};

#[derive(Clone, Copy)]
struct Collection {
    kind: Kind,
    set: Option<Kind>,
    /// To read, to write and to delete.
    permissions: [&'static str; 3],
    with_body: fn(Route) -> Route,
}

const COLLECTIONS: [Collection; 5] = [
    Collection {
        kind: Kind::Role,
        set: None,
        permissions: ["roles:read", "roles:write", "roles:delete"],
        with_body: Route::body::<CustomRole>,
    },
    Collection {
        kind: Kind::Toolset,
        set: None,
        permissions: ["toolsets:read", "toolsets:write", "toolsets:delete"],
        with_body: Route::body::<Set>,
    },
    Collection {
        kind: Kind::Tool,
        set: Some(Kind::Toolset),
        permissions: ["tools:read", "tools:write", "tools:delete"],
        with_body: Route::body::<Tool>,
    },
    Collection {
        kind: Kind::Skillset,
        set: None,
        permissions: ["skillsets:read", "skillsets:write", "skillsets:delete"],
        with_body: Route::body::<Set>,
    },
    Collection {
        kind: Kind::Skill,
        set: Some(Kind::Skillset),
        permissions: ["skills:read", "skills:write", "skills:delete"],
        with_body: Route::body::<Skill>,
    },
];

pub fn routes() -> Vec<Route> {
    let routes_of = |of: Collection| {
        let (name, [read, write, remove]) = (of.kind.name(), of.permissions);
        let base = format!(
            "{}/{name}s",
            of.set
                .map(|set| format!("/{}s/{{set_id}}", set.name()))
                .unwrap_or_default()
        );
        // The router wants one name for one place in a path.
        let one = format!(
            "{base}/{{{}}}",
            if of.kind.member().is_some() {
                "set_id"
            } else {
                "id"
            }
        );
        let create = move |api, user, path, body| create(api, user, path, body, of);
        let update = move |api, user, path, body| update(api, user, path, body, of);
        [
            Route::new(
                &format!("GET {base}"),
                read,
                &format!("List {name}s"),
                move |api, path| list(api, path, of),
            ),
            (of.with_body)(Route::new(
                &format!("POST {base}"),
                write,
                &format!("Create a {name}; all but a role need a `{name}_id`"),
                create,
            )),
            Route::new(
                &format!("GET {one}"),
                read,
                &format!("Show a {name}"),
                move |api, path| show(api, path, of),
            ),
            (of.with_body)(Route::new(
                &format!("PUT {one}"),
                write,
                "Add a version",
                update,
            )),
            Route::new(
                &format!("DELETE {one}"),
                remove,
                &format!("Delete a {name}"),
                move |api, path| delete(api, path, of),
            ),
            Route::new(
                &format!("GET {one}/versions"),
                read,
                "List its versions, newest first",
                move |api, path| versions(api, path, of),
            ),
            Route::new(
                &format!("GET {one}/versions/{{version}}"),
                read,
                "Show a version",
                move |api, path| versions(api, path, of),
            ),
        ]
    };
    COLLECTIONS.into_iter().flat_map(routes_of).collect()
}

impl Collection {
    fn ids(self, key: &Key) -> Value {
        let of_set = self
            .set
            .map(|set| json!({ format!("{}_id", set.name()): key.parent }));
        merged([
            json!({ format!("{}_id", self.kind.name()): key.id }),
            of_set.unwrap_or_default(),
        ])
    }

    fn item(self, document: &Document) -> Value {
        merged([
            self.ids(&document.key),
            document.body.clone(),
            history_of(document),
        ])
    }

    /// The ID of the set in the path, which must exist.
    async fn parent(self, api: &Api, names: &Names) -> Result<String, ApiError> {
        let Some(set) = self.set else {
            return Ok(String::new());
        };
        api.store
            .document(&set.key(&names.set_id))
            .await?
            .map(|set| set.key.id)
            .ok_or_else(|| ApiError::missing(set.name()))
    }

    async fn find(self, api: &Api, names: &Names) -> Result<Document, ApiError> {
        let id = if self.kind.member().is_some() {
            &names.set_id
        } else {
            &names.id
        };
        let key = Key {
            kind: self.kind,
            parent: self.parent(api, names).await?,
            id: id.clone(),
        };
        api.store
            .document(&key)
            .await?
            .ok_or_else(|| ApiError::missing(self.kind.name()))
    }

    async fn save(self, api: &Api, user: &User, key: Key, is_new: bool, given: &Value) -> Answer {
        let body =
            api.workflows
                .checks()
                .body(self.kind, given)
                .map_err(|problem| match problem.path {
                    None if self.set.is_some() => ApiError::rejected(problem.message),
                    _ => ApiError::malformed(problem),
                })?;
        let name = body["name"].as_str().unwrap_or_default().to_owned();
        let is_taken = self.kind == Kind::Role
            && api
                .store
                .find(Kind::Role, &name)
                .await?
                .iter()
                .any(|role| role.key != key);
        let change = Change {
            key: key.clone(),
            is_new,
            name,
            body,
            state: None,
            comment: given["comment"].as_str().map(str::to_owned),
        };
        if is_taken || !api.store.save(&[change], &user.id).await? {
            return Err(
                Refusal::Conflict(format!("that {} exists already", self.kind.name())).into(),
            );
        }
        api.store
            .document(&key)
            .await?
            .map(|saved| Json(self.item(&saved)))
            .ok_or_else(|| ApiError::missing(self.kind.name()))
    }
}

async fn list(State(api): State<Api>, Path(names): Path<Names>, of: Collection) -> Answer {
    let documents = api
        .store
        .documents(of.kind, &of.parent(&api, &names).await?)
        .await?;
    Ok(Json(
        json!({ format!("{}s", of.kind.name()): Vec::from_iter(documents.iter().map(|document| of.item(document))) }),
    ))
}

async fn show(State(api): State<Api>, Path(names): Path<Names>, of: Collection) -> Answer {
    Ok(Json(of.item(&of.find(&api, &names).await?)))
}

async fn create(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(names): Path<Names>,
    Body(body): Body,
    of: Collection,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let given = body[format!("{}_id", of.kind.name())]
        .as_str()
        .unwrap_or_default();
    let id = if of.kind == Kind::Role {
        new_id()
    } else {
        check_id(given)
            .map(|()| given.to_owned())
            .map_err(ApiError::malformed)?
    };
    let key = Key {
        kind: of.kind,
        parent: of.parent(&api, &names).await?,
        id,
    };
    Ok((
        StatusCode::CREATED,
        of.save(&api, &user, key, true, &body).await?,
    ))
}

async fn update(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(names): Path<Names>,
    Body(body): Body,
    of: Collection,
) -> Answer {
    of.save(&api, &user, of.find(&api, &names).await?.key, false, &body)
        .await
}

async fn delete(State(api): State<Api>, Path(names): Path<Names>, of: Collection) -> Answer {
    let key = of.find(&api, &names).await?.key;
    api.store.delete(&key).await?;
    Ok(Json(of.ids(&key)))
}

async fn versions(State(api): State<Api>, Path(names): Path<Names>, of: Collection) -> Answer {
    let key = of.find(&api, &names).await?.key;
    let show = |version: &Version| {
        Some(merged([
            of.ids(&key),
            version.body.clone(),
            stamp_of(version),
        ]))
    };
    show_versions(&api, &key, names.version.as_deref(), show).await
}
