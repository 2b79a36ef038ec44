//! What a handler returns. Its type alone gives the route's status and schema in the OpenAPI
//! document, so the two cannot differ.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, NoContent, Response};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use crate::ApiResult;

/// A successful response whose status and shape follow from its type.
pub trait Reply: IntoResponse {
    const STATUS: StatusCode;

    /// Gives the schema of the body, or `None` if there is no body.
    fn schema(generator: &mut SchemaGenerator) -> Option<Schema>;
}

/// Sends `T` as JSON, with status 201.
pub struct Created<T>(pub T);

/// Sends `T` as JSON, with status 202.
pub struct Accepted<T>(pub T);

impl<T: Serialize + JsonSchema> Reply for Json<T> {
    const STATUS: StatusCode = StatusCode::OK;

    fn schema(generator: &mut SchemaGenerator) -> Option<Schema> {
        Some(generator.subschema_for::<T>())
    }
}

impl<T: Serialize + JsonSchema> Reply for Created<T> {
    const STATUS: StatusCode = StatusCode::CREATED;

    fn schema(generator: &mut SchemaGenerator) -> Option<Schema> {
        Some(generator.subschema_for::<T>())
    }
}

impl<T: Serialize + JsonSchema> Reply for Accepted<T> {
    const STATUS: StatusCode = StatusCode::ACCEPTED;

    fn schema(generator: &mut SchemaGenerator) -> Option<Schema> {
        Some(generator.subschema_for::<T>())
    }
}

/// Sends a file, which a browser saves.
pub struct Download {
    name: &'static str,
    content_type: &'static str,
    content: Vec<u8>,
}

impl Download {
    pub fn new(name: &'static str, content_type: &'static str, content: Vec<u8>) -> Self {
        Self {
            name,
            content_type,
            content,
        }
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type.to_owned()),
            (
                header::CONTENT_DISPOSITION,
                format!("attachment; filename={}", self.name),
            ),
        ];
        (headers, self.content).into_response()
    }
}

impl Reply for Download {
    const STATUS: StatusCode = StatusCode::OK;

    fn schema(_: &mut SchemaGenerator) -> Option<Schema> {
        Some(schemars::json_schema!({
            "description": "A file to save, in the format that was asked for",
            "oneOf": [{ "type": "string", "contentMediaType": "text/csv" }, { "type": "object" }],
        }))
    }
}

impl Reply for NoContent {
    const STATUS: StatusCode = StatusCode::NO_CONTENT;

    fn schema(_: &mut SchemaGenerator) -> Option<Schema> {
        None
    }
}

impl<T: Serialize + JsonSchema> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (Self::STATUS, Json(self.0)).into_response()
    }
}

impl<T: Serialize + JsonSchema> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (Self::STATUS, Json(self.0)).into_response()
    }
}

/// Names the [`Reply`] that a handler returns, which axum's own `Handler` trait hides.
pub trait Replies<Extractors> {
    type Reply: Reply;
}

macro_rules! implement_replies {
    ($($extractor:ident),*) => {
        impl<H, F, R, $($extractor),*> Replies<($($extractor,)*)> for H
        where
            H: FnOnce($($extractor),*) -> F,
            F: Future<Output = ApiResult<R>>,
            R: Reply,
        {
            type Reply = R;
        }
    };
}

implement_replies!();
implement_replies!(A);
implement_replies!(A, B);
implement_replies!(A, B, C);
implement_replies!(A, B, C, D);
