//! Things that users edit, with every version kept.

use airlock_types::{Actor, Permission};
use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::notes::Note;
use crate::{Dashboard, Store, identifier, now, time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Workflow,
    Role,
    Report,
    Toolset,
    Tool,
    Skillset,
    Skill,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Workflow => "workflow",
            Self::Role => "role",
            Self::Report => "report",
            Self::Toolset => "toolset",
            Self::Tool => "tool",
            Self::Skillset => "skillset",
            Self::Skill => "skill",
        }
    }

    /// What a set holds.
    pub fn member(self) -> Option<Self> {
        match self {
            Self::Toolset => Some(Self::Tool),
            Self::Skillset => Some(Self::Skill),
            _ => None,
        }
    }

    /// Gives what a user must hold to write a document of this kind.
    pub fn write_permission(self) -> Permission {
        match self {
            Self::Workflow => Permission::WorkflowsWrite,
            Self::Report => Permission::ReportsWrite,
            Self::Role => Permission::RolesWrite,
            Self::Toolset => Permission::ToolsetsWrite,
            Self::Tool => Permission::ToolsWrite,
            Self::Skillset => Permission::SkillsetsWrite,
            Self::Skill => Permission::SkillsWrite,
        }
    }

    pub fn key(self, id: &str) -> Key {
        Key {
            kind: self,
            parent: String::new(),
            id: id.to_owned(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    pub kind: Kind,
    /// The set of a tool or a skill. Empty for the rest.
    pub parent: String,
    pub id: String,
}

#[derive(Debug, Clone)]
pub struct Document {
    pub key: Key,
    pub name: String,
    pub version: i64,
    pub body: Value,
    /// What changes without a new version.
    pub state: Value,
    pub created_at: DateTime<Utc>,
    pub created_by: Actor,
    pub updated_at: DateTime<Utc>,
    pub updated_by: Actor,
}

impl Document {
    /// Who a workflow's runs act as.
    pub fn actor(&self) -> Actor {
        self.created_by.joined_by(&self.updated_by)
    }

    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(T::deserialize(&self.body)?)
    }
}

/// A first or a next version.
#[derive(Debug, Clone)]
pub struct Change {
    pub key: Key,
    pub is_new: bool,
    pub name: String,
    pub body: Value,
    /// None leaves it as it is.
    pub state: Option<Value>,
    pub comment: Option<String>,
}

/// Who made a version, and when.
pub struct Stamp {
    pub user: Actor,
    pub at: DateTime<Utc>,
}

const CREATE: &str = "
    INSERT INTO documents (kind, parent, id, name, body, state, version, created_at, created_by, updated_at, updated_by)
    VALUES ($1, $2, $3, $4, $5, COALESCE($6, '{}'), 1, $7, $8, $7, $8) ON CONFLICT DO NOTHING RETURNING version";
/// It locks the row, so that concurrent edits get one version each.
const UPDATE: &str = "
    UPDATE documents SET name = $4, body = $5, state = COALESCE($6, state), version = version + 1, updated_at = $7, updated_by = $8
    WHERE kind = $1 AND parent = $2 AND id = $3 RETURNING version";
const KEEP_VERSION: &str = "
    INSERT INTO document_versions (kind, parent, id, version, created_at, created_by, comment, body)
    SELECT kind, parent, id, version, updated_at, updated_by, $4, body FROM documents WHERE kind = $1 AND parent = $2 AND id = $3";

type Query<'a> = sqlx::query::Query<'a, sqlx::Any, sqlx::any::AnyArguments>;

pub(crate) fn keyed<'a>(statement: &'static str, key: &Key) -> Query<'a> {
    sqlx::query(statement)
        .bind(key.kind.name())
        .bind(key.parent.clone())
        .bind(key.id.clone())
}

impl Store {
    /// Stores all of the changes, or none. False if a new one exists already, or an old one is gone.
    pub async fn save(&self, changes: &[Change], user: &Actor) -> Result<bool> {
        self.write(changes, user, false).await
    }

    /// Like `save`, and false too if a new workflow's name is taken, as when two seeds race.
    pub async fn save_by_name(&self, changes: &[Change], user: &Actor) -> Result<bool> {
        self.write(changes, user, true).await
    }

    /// Like `save`, and false too unless it directly follows the version `base`.
    pub async fn save_after(&self, base: i64, change: &Change, user: &Actor) -> Result<bool> {
        self.save_and_set(base, change, user, None).await
    }

    /// Adds versions of one document that were made elsewhere. False unless they follow `base`, which is 0 for none.
    pub async fn save_stamped(&self, base: i64, versions: &[(Change, Stamp)]) -> Result<bool> {
        let mut transaction = self.exclusively("documents").await?;
        for (number, (change, stamp)) in (base + 1..).zip(versions) {
            if write_at(
                &mut transaction,
                change,
                &stamp.user,
                stamp.at.timestamp_millis(),
            )
            .await?
                != Some(number)
            {
                return Ok(false);
            }
        }
        Ok(transaction.commit().await.map(|()| true)?)
    }

    /// Like `save_after`, and the last editor stays, as pausing or resuming vouches for nothing that they wrote.
    pub async fn save_switch(
        &self,
        before: &Document,
        change: &Change,
        user: &Actor,
    ) -> Result<bool> {
        let keep =
            "UPDATE documents SET updated_by = $4 WHERE kind = $1 AND parent = $2 AND id = $3";
        self.save_and_set(
            before.version,
            change,
            user,
            Some(keyed(keep, &change.key).bind(before.updated_by.as_str())),
        )
        .await
    }

    /// Like `save_after`, and `user` becomes the owner.
    pub async fn take_over(&self, base: i64, change: &Change, user: &Actor) -> Result<bool> {
        let own =
            "UPDATE documents SET created_by = $4 WHERE kind = $1 AND parent = $2 AND id = $3";
        self.save_and_set(
            base,
            change,
            user,
            Some(keyed(own, &change.key).bind(user.as_str())),
        )
        .await
    }

    async fn save_and_set(
        &self,
        base: i64,
        change: &Change,
        user: &Actor,
        update: Option<Query<'_>>,
    ) -> Result<bool> {
        let mut transaction = self.exclusively("documents").await?;
        if write_in(&mut transaction, change, user)
            .await?
            .is_none_or(|version| version - 1 != base)
        {
            return Ok(false);
        }
        if let Some(update) = update {
            update.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await.map(|()| true)?)
    }

    async fn write(&self, changes: &[Change], user: &Actor, needs_new_names: bool) -> Result<bool> {
        let mut transaction = self.exclusively("documents").await?;
        for change @ Change {
            key, is_new, name, ..
        } in changes
        {
            if write_in(&mut transaction, change, user).await?.is_none() {
                return Ok(false);
            }
            if needs_new_names && *is_new && key.kind == Kind::Workflow {
                let namesakes =
                    keyed("SELECT id FROM documents WHERE kind = $1 AND parent = $2 AND id <> $3 AND name = $4", key)
                        .bind(name);
                if !namesakes.fetch_all(&mut *transaction).await?.is_empty() {
                    return Ok(false);
                }
            }
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Sets one field of the state, and loses none that is set at the same time.
    pub async fn set_state(&self, key: &Key, field: &str, value: bool) -> Result<()> {
        let mut transaction = self.exclusively("documents").await?;
        let read = keyed(
            "SELECT state FROM documents WHERE kind = $1 AND parent = $2 AND id = $3",
            key,
        );
        if let Some(row) = read.fetch_optional(&mut *transaction).await? {
            let mut state = json_in(&row, "state")?;
            state[field] = value.into();
            let update = keyed(
                "UPDATE documents SET state = $4 WHERE kind = $1 AND parent = $2 AND id = $3",
                key,
            );
            update
                .bind(state.to_string())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// With its versions, its notes, and the members of a set.
    pub async fn delete(&self, key: &Key) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        for statement in [
            "DELETE FROM documents WHERE (kind = $1 AND parent = $2 AND id = $3) OR (kind = $4 AND parent = $3)",
            "DELETE FROM document_versions WHERE (kind = $1 AND parent = $2 AND id = $3) OR (kind = $4 AND parent = $3)",
        ] {
            keyed(statement, key)
                .bind(key.kind.member().map_or("", Kind::name))
                .execute(&mut *transaction)
                .await?;
        }
        if key.kind == Kind::Workflow {
            sqlx::query("DELETE FROM notes WHERE subject = $1")
                .bind(&key.id)
                .execute(&mut *transaction)
                .await?;
        }
        if key.kind == Kind::Report {
            let unset = sqlx::query("DELETE FROM notes WHERE topic = $1 AND note = $2")
                .bind(Dashboard::TOPIC);
            unset
                .bind(serde_json::to_string(&key.id)?)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn document(&self, key: &Key) -> Result<Option<Document>> {
        let found = keyed(
            "SELECT * FROM documents WHERE kind = $1 AND parent = $2 AND id = $3",
            key,
        )
        .fetch_optional(&self.readers);
        found
            .await?
            .map(|row| read_document(key.kind, &row))
            .transpose()
    }

    /// Oldest first.
    pub async fn documents(&self, kind: Kind, parent: &str) -> Result<Vec<Document>> {
        let list = sqlx::query(
            "SELECT * FROM documents WHERE kind = $1 AND parent = $2 ORDER BY created_at, id",
        )
        .bind(kind.name())
        .bind(parent);
        list.fetch_all(&self.readers)
            .await?
            .iter()
            .map(|row| read_document(kind, row))
            .collect()
    }

    /// Some of those whose name contains `text`, by name.
    pub async fn search(
        &self,
        kind: Kind,
        text: &str,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<Document>> {
        let list = sqlx::query(
            "SELECT * FROM documents WHERE kind = $1
             AND ($2 = '' OR REPLACE(LOWER(name), LOWER($2), '') <> LOWER(name))
             ORDER BY LOWER(name), id LIMIT $3 OFFSET $4",
        );
        let list = list
            .bind(kind.name())
            .bind(text)
            .bind(i64::from(limit))
            .bind(i64::from(skip));
        list.fetch_all(&self.readers)
            .await?
            .iter()
            .map(|row| read_document(kind, row))
            .collect()
    }

    /// The members of every set of this kind, where both are enabled, each under its full name.
    pub async fn enabled_members(&self, set: Kind) -> Result<Vec<(String, Document)>> {
        let (mut members, is_enabled) = (Vec::new(), |document: &Document| {
            document.body["enabled"] != false
        });
        let Some(kind) = set.member() else {
            return Ok(members);
        };
        for set in self
            .documents(set, "")
            .await?
            .into_iter()
            .filter(is_enabled)
        {
            let held = self
                .documents(kind, &set.key.id)
                .await?
                .into_iter()
                .filter(is_enabled);
            members
                .extend(held.map(|member| (format!("{}__{}", set.key.id, member.key.id), member)));
        }
        Ok(members)
    }

    /// The one with this ID, or else all with this name.
    pub async fn find(&self, kind: Kind, id_or_name: &str) -> Result<Vec<Document>> {
        if id_or_name.contains('\0') {
            return Ok(Vec::new());
        }
        if let Some(document) = self.document(&kind.key(id_or_name)).await? {
            return Ok(vec![document]);
        }
        let named = sqlx::query(
            "SELECT * FROM documents WHERE kind = $1 AND name = $2 ORDER BY created_at, id",
        )
        .bind(kind.name())
        .bind(id_or_name);
        named
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(|row| read_document(kind, row))
            .collect()
    }
}

/// Gives the version's number. None if a new document exists already, or an old one is gone.
pub(crate) async fn write_in(
    connection: &mut AnyConnection,
    change: &Change,
    user: &Actor,
) -> Result<Option<i64>> {
    write_at(connection, change, user, now()).await
}

async fn write_at(
    connection: &mut AnyConnection,
    change: &Change,
    user: &Actor,
    at: i64,
) -> Result<Option<i64>> {
    let Change {
        key,
        is_new,
        name,
        body,
        state,
        comment,
    } = change;
    let write = keyed(if *is_new { CREATE } else { UPDATE }, key)
        .bind(name)
        .bind(body.to_string());
    let write = write
        .bind(state.as_ref().map(Value::to_string))
        .bind(at)
        .bind(user.as_str());
    let Some(written) = write.fetch_all(&mut *connection).await?.pop() else {
        return Ok(None);
    };
    // Postgres takes no NUL in text.
    keyed(KEEP_VERSION, key)
        .bind(comment.as_ref().map(|comment| comment.replace('\0', " ")))
        .execute(connection)
        .await?;
    Ok(Some(written.try_get("version")?))
}

pub(crate) fn read_document(kind: Kind, row: &AnyRow) -> Result<Document> {
    Ok(Document {
        key: Key {
            kind,
            parent: row.try_get("parent")?,
            id: row.try_get("id")?,
        },
        name: row.try_get("name")?,
        version: row.try_get("version")?,
        body: json_in(row, "body")?,
        state: json_in(row, "state")?,
        created_at: time(row.try_get("created_at")?),
        created_by: identifier(row, "created_by")?,
        updated_at: time(row.try_get("updated_at")?),
        updated_by: identifier(row, "updated_by")?,
    })
}

pub(crate) fn json_in(row: &AnyRow, column: &str) -> Result<Value> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}
