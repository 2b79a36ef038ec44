//! The gateway's own answer to a request that it does not pass on.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub struct Refusal {
    status: StatusCode,
    reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
        }
    }
}

impl IntoResponse for Refusal {
    /// Writes the reason in the form that model clients show to their user.
    fn into_response(self) -> Response {
        let message = format!("Airlock's gateway: {}", self.reason);
        let body = json!({
            "type": "error",
            "error": { "type": "airlock_gateway", "message": message },
        });
        (self.status, Json(body)).into_response()
    }
}
