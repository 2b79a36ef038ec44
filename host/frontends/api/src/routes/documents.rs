//! The parts that the replies about workflows, reports and the library have in common.

use std::borrow::Cow;
use std::marker::PhantomData;

use airlock_store::{Document, Key, Version};
use airlock_types::Actor;
use chrono::{DateTime, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Api, ApiError, ApiResult};

/// Says who made a document, and who changed it last.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Authorship {
    pub current_version: i64,
    #[schemars(with = "String")]
    pub created_at: DateTime<Utc>,
    pub created_by: Actor,
    #[schemars(with = "String")]
    pub updated_at: DateTime<Utc>,
    pub updated_by: Actor,
}

impl From<&Document> for Authorship {
    fn from(document: &Document) -> Self {
        Self {
            current_version: document.version,
            created_at: document.created_at,
            created_by: document.created_by.clone(),
            updated_at: document.updated_at,
            updated_by: document.updated_by.clone(),
        }
    }
}

/// Says who made one version, and why.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct VersionStamp {
    pub version: i64,
    #[schemars(with = "String")]
    pub created_at: DateTime<Utc>,
    pub created_by: Actor,
    pub comment: Option<String>,
}

impl From<&Version> for VersionStamp {
    fn from(version: &Version) -> Self {
        Self {
            version: version.version,
            created_at: version.created_at,
            created_by: version.created_by.clone(),
            comment: version.comment.clone(),
        }
    }
}

/// The fields of a `T`, exactly as the store has them.
///
/// They are not parsed, so that one document which this server cannot read does not fail a list.
#[derive(Serialize)]
#[serde(transparent)]
pub struct AsStored<T> {
    fields: Map<String, Value>,
    #[serde(skip)]
    shape: PhantomData<fn() -> T>,
}

impl<T> AsStored<T> {
    /// Takes the fields of a stored body.
    pub fn new(body: &Value) -> Self {
        Self {
            fields: fields_of(body),
            shape: PhantomData,
        }
    }
}

impl<T: JsonSchema> JsonSchema for AsStored<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// One version of a document. Its other fields are those that it was saved with. They have no
/// schema, because an old version that came from Seizu need not follow Airlock's rules.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct DocumentVersion<Id> {
    #[serde(flatten)]
    id: Id,
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(flatten)]
    stamp: VersionStamp,
}

impl<Id: Serialize> DocumentVersion<Id> {
    /// Joins the fields of a stored body with its ID and its stamp.
    pub fn new(id: Id, body: &Value, stamp: VersionStamp) -> Self {
        // A version from Seizu may hold its own ID and stamp, and no key may be sent twice.
        let id_fields = json!(id);
        let stamp_fields = json!(stamp);
        let mut fields = fields_of(body);
        fields.retain(|name, _| id_fields.get(name).is_none() && stamp_fields.get(name).is_none());
        Self { id, fields, stamp }
    }
}

/// The versions of a document, newest first.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct VersionList<T> {
    pub versions: Vec<T>,
}

/// Finds the version that a path names. Text that is not a number names none.
pub async fn find_version(api: &Api, key: &Key, number: &str) -> ApiResult<Version> {
    let Ok(number) = number.parse() else {
        return Err(ApiError::missing("version"));
    };
    let found = api.store.version(key, number).await?;
    found.ok_or_else(|| ApiError::missing("version"))
}

fn fields_of(body: &Value) -> Map<String, Value> {
    body.as_object().cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_imported_version_is_sent_with_airlocks_id_and_stamp_only() {
        let stamp = VersionStamp {
            version: 1,
            created_at: DateTime::UNIX_EPOCH,
            created_by: "importer".into(),
            comment: None,
        };
        let body = json!({ "role_id": "theirs", "name": "old", "version": 7 });
        let version = DocumentVersion::new(json!({ "role_id": "12" }), &body, stamp);
        let expected = concat!(
            r#"{"role_id":"12","name":"old","version":1,"created_at":"1970-01-01T00:00:00Z","#,
            r#""created_by":"importer","comment":null}"#
        );
        assert_eq!(serde_json::to_string(&version).unwrap(), expected);
    }
}
