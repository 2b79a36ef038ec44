use airlock_schedules::parse_at;
use airlock_types::raw_json::{check_count, count_values};
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use crate::ApiError;

/// A JSON body. The route limits its size, the parser its depth, and this the number of its values.
pub struct Body<T = Value>(pub T);

/// A JSON body whose `rows` stay text, and so do not count among its values.
pub struct BodyWithRows<T>(pub T);

#[derive(Deserialize)]
struct Rows<'a> {
    #[serde(borrow)]
    rows: &'a RawValue,
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = read(request, state).await?;
        parse(&bytes, count(&bytes)?).map(Self)
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for BodyWithRows<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = read(request, state).await?;
        let mut values = count(&bytes)?;
        if check_count(values).is_err()
            && bytes.trim_ascii_start().starts_with(b"{")
            && let Ok(Rows { rows }) = serde_json::from_slice(&bytes)
        {
            values -= count(rows.get().as_bytes())?;
        }
        parse(&bytes, values).map(Self)
    }
}

async fn read(request: Request, state: &(impl Send + Sync)) -> Result<Bytes, ApiError> {
    let bytes = Bytes::from_request(request, state).await;
    bytes.map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))
}

fn count(json: &[u8]) -> Result<usize, ApiError> {
    count_values(json)
        .map_err(|error| ApiError::malformed(format!("the body is not JSON: {error}")))
}

fn parse<T: DeserializeOwned>(json: &[u8], values: usize) -> Result<T, ApiError> {
    let too_large = |reason| {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body holds {reason}"),
        )
    };
    check_count(values).map_err(too_large)?;
    parse_at(&mut Deserializer::from_slice(json)).map_err(ApiError::malformed)
}
