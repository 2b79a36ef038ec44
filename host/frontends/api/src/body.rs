//! Reads JSON bodies. The route limits a body's size, the parser its depth, and this module the
//! number of its values.

use airlock_schedules::parse_at;
use airlock_types::raw_json::{check_count, count_values};
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use crate::{ApiError, ApiResult};

/// Extracts a JSON body.
pub struct Body<T = Value>(pub T);

/// Extracts a JSON body whose `rows` stay text, and so do not count among its values.
pub struct BodyWithRows<T>(pub T);

#[derive(Deserialize)]
struct OnlyRows<'a> {
    #[serde(borrow)]
    rows: &'a RawValue,
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let json = read(request, state).await?;
        let values = count(&json)?;
        Ok(Self(parse(&json, values)?))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for BodyWithRows<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let json = read(request, state).await?;
        let mut values = count(&json)?;
        // Finding the rows takes another pass, which a body within the limit can do without.
        if check_count(values).is_err()
            && let Some(rows) = rows_in(&json)
        {
            values -= count(rows.get().as_bytes())?;
        }
        Ok(Self(parse(&json, values)?))
    }
}

async fn read(request: Request, state: &(impl Send + Sync)) -> ApiResult<Bytes> {
    let bytes = Bytes::from_request(request, state).await;
    bytes.map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))
}

fn count(json: &[u8]) -> ApiResult<usize> {
    count_values(json)
        .map_err(|error| ApiError::malformed(format!("the body is not JSON: {error}")))
}

fn rows_in(json: &[u8]) -> Option<&RawValue> {
    // Serde would also read a struct from an array, and take its first item for the rows.
    if !json.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let OnlyRows { rows } = serde_json::from_slice(json).ok()?;
    Some(rows)
}

/// Parses a body, unless the number of `values` that this would hold in memory is too high.
fn parse<T: DeserializeOwned>(json: &[u8], values: usize) -> ApiResult<T> {
    if let Err(excess) = check_count(values) {
        let reason = format!("the body holds {excess}");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
    }
    parse_at(&mut Deserializer::from_slice(json)).map_err(ApiError::malformed)
}
