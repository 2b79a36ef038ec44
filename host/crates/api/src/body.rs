use airlock_workflows::parse_at;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ApiError;

/// A JSON body. The route limits its size, and the parser its depth.
pub struct Body<T = Value>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))?;
        let value: Value = serde_json::from_slice(&bytes)
            .map_err(|error| ApiError::malformed(format!("the body is not JSON: {error}")))?;
        parse_at(&value).map(Self).map_err(ApiError::malformed)
    }
}
