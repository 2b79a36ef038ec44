use airlock_definition::library::{check_name, check_report};
use airlock_policy::User;
use airlock_store::{Dashboard, Document, Version};
use airlock_types::Refusal;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Names, Route, history_of, merged, show_versions, stamp_of};
use crate::body::Body;
use crate::{Answer, Api, ApiError};

const READ: &str = "reports:read";
const WRITE: &str = "reports:write";
/// High, as Seizu's client reads only the first page and would make the rest again.
const PER_PAGE: usize = 10_000;

type Created = Result<(StatusCode, Json<Value>), ApiError>;

#[derive(Deserialize)]
struct Page {
    page: Option<usize>,
    per_page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct NewReport {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewVersion {
    config: Map<String, Value>,
    comment: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Pin {
    pinned: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Visibility {
    access: Option<ReportAccess>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "scope", rename_all = "lowercase")]
enum ReportAccess {
    Private,
    Public,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /reports", READ, "List reports", list).query(&["page", "per_page"]),
        Route::new("POST /reports", WRITE, "Create a private report", create).body::<NewReport>(),
        Route::new(
            "GET /reports/dashboard",
            READ,
            "The dashboard's newest version",
            dashboard,
        ),
        Route::new("GET /reports/{id}", READ, "A report's newest version", show),
        Route::new(
            "DELETE /reports/{id}",
            "reports:delete",
            "Delete a report",
            delete,
        ),
        Route::new(
            "GET /reports/{id}/versions",
            READ,
            "List its versions, newest first",
            versions,
        ),
        Route::new(
            "POST /reports/{id}/versions",
            WRITE,
            "Add a version",
            add_version,
        )
        .body::<NewVersion>(),
        Route::new(
            "GET /reports/{id}/versions/{version}",
            READ,
            "Show a version",
            versions,
        ),
        Route::new(
            "PUT /reports/{id}/visibility",
            WRITE,
            "Make one's own report public or private",
            set_visibility,
        )
        .body::<Visibility>(),
        Route::new("PUT /reports/{id}/pin", WRITE, "Pin or unpin a report", pin).body::<Pin>(),
        Route::new(
            "PUT /reports/{id}/dashboard",
            "reports:set_dashboard",
            "Make a public report the dashboard",
            set_dashboard,
        ),
    ]
}

async fn find(api: &Api, user: &User, id: &str) -> Result<Document, ApiError> {
    api.store
        .report(id, &user.id)
        .await?
        .ok_or_else(|| ApiError::missing("report"))
}

fn about(report: &Document) -> Value {
    let scope = if report.is_public() {
        "public"
    } else {
        "private"
    };
    json!({ "report_id": report.key.id, "name": report.name, "access": { "scope": scope }, "space_id": null, "subspace_id": null })
}

fn item(report: &Document) -> Value {
    merged([
        about(report),
        history_of(report),
        json!({ "pinned": report.state["pinned"] == true }),
    ])
}

async fn versions_of(api: &Api, report: &Document, number: Option<&str>) -> Answer {
    let owners =
        json!({ "report_created_by": report.created_by, "report_updated_by": report.updated_by });
    let shown = |version: &Version| {
        Some(merged([
            about(report),
            owners.clone(),
            stamp_of(version),
            json!({ "config": version.body }),
        ]))
    };
    show_versions(api, &report.key, number, shown).await
}

async fn list(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Query(asked): Query<Page>,
) -> Answer {
    let (page, per_page) = (
        asked.page.unwrap_or(1).max(1),
        asked.per_page.unwrap_or(PER_PAGE).clamp(1, PER_PAGE),
    );
    let reports = api.store.reports(&user.id).await?;
    let shown = Vec::from_iter(
        reports
            .chunks(per_page)
            .nth(page - 1)
            .unwrap_or_default()
            .iter()
            .map(item),
    );
    Ok(Json(
        json!({ "reports": shown, "total": reports.len(), "page": page, "per_page": per_page }),
    ))
}

async fn create(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Body(NewReport { name }): Body<NewReport>,
) -> Created {
    check_name(&name).map_err(ApiError::malformed)?;
    let id = api.store.create_report(&name, &user.id).await?.id;
    Ok((
        StatusCode::CREATED,
        Json(item(&find(&api, &user, &id).await?)),
    ))
}

async fn show(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Answer {
    let report = find(&api, &user, &id).await?;
    versions_of(&api, &report, Some(&report.version.to_string())).await
}

async fn dashboard(State(api): State<Api>, user: Extension<User>) -> Answer {
    let Dashboard(id) = api.store.note("").await?;
    show(State(api), user, Path(id.unwrap_or_default())).await
}

async fn delete(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Answer {
    api.store.delete(&find(&api, &user, &id).await?.key).await?;
    Ok(Json(json!({ "report_id": id })))
}

async fn versions(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(names): Path<Names>,
) -> Answer {
    versions_of(
        &api,
        &find(&api, &user, &names.id).await?,
        names.version.as_deref(),
    )
    .await
}

async fn add_version(
    State(api): State<Api>,
    user: Extension<User>,
    Path(id): Path<String>,
    Body(version): Body<NewVersion>,
) -> Created {
    let (report, NewVersion { config, comment }) = (find(&api, &user, &id).await?, version);
    let name = config
        .get("name")
        .and_then(Value::as_str)
        .map_or(report.name, str::to_owned);
    check_name(&name)
        .and_then(|()| check_report(&config))
        .map_err(ApiError::malformed)?;
    let version = api
        .store
        .add_report_version(report.key, name, |_| config.into(), comment, &user.id)
        .await?;
    let names = Names {
        id,
        version: Some(version.to_string()),
        ..Names::default()
    };
    Ok((
        StatusCode::CREATED,
        versions(State(api), user, Path(names)).await?,
    ))
}

async fn set_visibility(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Body(asked): Body<Visibility>,
) -> Answer {
    let mut report = find(&api, &user, &id).await?;
    if !report.is_owned_by(&user.id) {
        return Err(Refusal::Denied("only a report's owner changes who sees it".into()).into());
    }
    if let Some(access) = asked.access {
        let is_public = matches!(access, ReportAccess::Public);
        if !is_public
            && (report.state["pinned"] == true
                || api.store.note::<Dashboard>("").await?.0 == Some(id))
        {
            return Err(Refusal::Invalid(
                "a report that is pinned or is the dashboard cannot be private".into(),
            )
            .into());
        }
        report.state["public"] = is_public.into();
        api.store
            .set_state(&report.key, "public", is_public)
            .await?;
    }
    Ok(Json(item(&report)))
}

async fn pin(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Body(asked): Body<Pin>,
) -> Answer {
    api.store
        .set_state(&find(&api, &user, &id).await?.key, "pinned", asked.pinned)
        .await?;
    Ok(Json(json!({ "report_id": id })))
}

async fn set_dashboard(
    State(api): State<Api>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Answer {
    if !find(&api, &user, &id).await?.is_public() {
        return Err(Refusal::Invalid(
            "the dashboard must be public; change the report's visibility first".into(),
        )
        .into());
    }
    api.store.set_note("", &Dashboard(Some(id.clone()))).await?;
    Ok(Json(json!({ "report_id": id })))
}
