use airlock_schedules::Problem;
use airlock_types::Refusal;
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// In one of Seizu's three forms.
pub struct ApiError(StatusCode, Value);

impl ApiError {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self(status, json!({ "error": reason.into() }))
    }

    pub fn reason(&self) -> &str {
        self.1["error"].as_str().unwrap_or_default()
    }

    pub fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    /// A body that does not have the right shape.
    pub fn malformed(problem: impl Into<Problem>) -> Self {
        let Problem { path, message } = problem.into();
        let place = [vec!["body".to_owned()], path.unwrap_or_default()].concat();
        Self(
            StatusCode::UNPROCESSABLE_ENTITY,
            json!({ "detail": [{ "loc": place, "msg": message, "type": "value_error" }] }),
        )
    }

    /// A query or a template that breaks a rule.
    pub fn rejected(reason: String) -> Self {
        Self(StatusCode::BAD_REQUEST, json!({ "errors": [reason] }))
    }
}

pub fn status_of(refusal: &Refusal) -> StatusCode {
    match refusal {
        Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
        Refusal::Denied(_) => StatusCode::FORBIDDEN,
        Refusal::NotFound(_) => StatusCode::NOT_FOUND,
        Refusal::Conflict(_) => StatusCode::CONFLICT,
        Refusal::Fault(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        Self::new(status_of(&refusal), refusal.to_string())
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(fault: anyhow::Error) -> Self {
        Refusal::Fault(fault).into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(self.1)).into_response()
    }
}
