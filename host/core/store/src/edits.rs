//! Saves and deletes documents.

use airlock_types::Actor;
use anyhow::Result;
use serde_json::Value;
use sqlx::{Any, AnyConnection, Row, Transaction};

use crate::columns::{json_in, without_nul};
use crate::documents::{Query, keyed};
use crate::{Change, Dashboard, Document, Key, Kind, Note, Stamp, Store, now};

const CREATE: &str = "
    INSERT INTO documents (kind, parent, id, name, body, state, version,
                           created_at, created_by, updated_at, updated_by)
    VALUES ($1, $2, $3, $4, $5, COALESCE($6, '{}'), 1, $7, $8, $7, $8)
    ON CONFLICT DO NOTHING RETURNING version";

/// Replaces a document's version. It locks the row, so that concurrent edits get one version each.
const UPDATE: &str = "
    UPDATE documents
    SET name = $4, body = $5, state = COALESCE($6, state), version = version + 1,
        updated_at = $7, updated_by = $8
    WHERE kind = $1 AND parent = $2 AND id = $3 RETURNING version";

const KEEP_VERSION: &str = "
    INSERT INTO document_versions (kind, parent, id, version, created_at, created_by, comment, body)
    SELECT kind, parent, id, version, updated_at, updated_by, $4, body
    FROM documents WHERE kind = $1 AND parent = $2 AND id = $3";

/// Whether a new workflow may have the name of another.
#[derive(Clone, Copy, PartialEq)]
enum Namesakes {
    Allowed,
    Refused,
}

impl Store {
    /// Saves all of the changes or none, and says whether it did.
    ///
    /// It saves none if a new document exists already, or an old one is gone.
    pub async fn save(&self, changes: &[Change], user: &Actor) -> Result<bool> {
        self.save_all(changes, user, Namesakes::Allowed).await
    }

    /// Saves as [`Self::save`] does, unless a new workflow's name is taken, as when two seeds race.
    pub async fn save_by_name(&self, changes: &[Change], user: &Actor) -> Result<bool> {
        self.save_all(changes, user, Namesakes::Refused).await
    }

    /// Saves a change only if it directly follows the version `base`, and says whether it did.
    pub async fn save_after(&self, base: i64, change: &Change, user: &Actor) -> Result<bool> {
        self.save_and_set(base, change, user, None).await
    }

    /// Adds versions of one document that were made elsewhere, and says whether it did.
    ///
    /// It adds none unless they follow the version `base`, which is 0 for a new document.
    pub async fn save_stamped(&self, base: i64, versions: &[(Change, Stamp)]) -> Result<bool> {
        let mut transaction = self.lock_documents().await?;
        for (expected, (change, stamp)) in (base + 1..).zip(versions) {
            let at = stamp.at.timestamp_millis();
            let version = write_at(&mut transaction, change, &stamp.user, at).await?;
            if version != Some(expected) {
                return Ok(false);
            }
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Saves a change that pauses or resumes the version `before`, as [`Self::save_after`] does.
    ///
    /// The last editor stays, as pausing or resuming vouches for nothing that they wrote.
    pub async fn save_switch(
        &self,
        before: &Document,
        change: &Change,
        user: &Actor,
    ) -> Result<bool> {
        let statement =
            "UPDATE documents SET updated_by = $4 WHERE kind = $1 AND parent = $2 AND id = $3";
        let keep_editor = keyed(statement, &change.key).bind(before.updated_by.as_str());
        self.save_and_set(before.version, change, user, Some(keep_editor))
            .await
    }

    /// Saves a change as [`Self::save_after`] does, and makes `user` the document's owner.
    pub async fn take_over(&self, base: i64, change: &Change, user: &Actor) -> Result<bool> {
        let statement =
            "UPDATE documents SET created_by = $4 WHERE kind = $1 AND parent = $2 AND id = $3";
        let set_owner = keyed(statement, &change.key).bind(user.as_str());
        self.save_and_set(base, change, user, Some(set_owner)).await
    }

    /// Saves the version after `base`, and runs `update` in the same transaction.
    async fn save_and_set(
        &self,
        base: i64,
        change: &Change,
        user: &Actor,
        update: Option<Query<'_>>,
    ) -> Result<bool> {
        let mut transaction = self.lock_documents().await?;
        let Some(version) = write_in(&mut transaction, change, user).await? else {
            return Ok(false);
        };
        if version - 1 != base {
            return Ok(false);
        }
        if let Some(update) = update {
            update.execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    async fn save_all(
        &self,
        changes: &[Change],
        user: &Actor,
        namesakes: Namesakes,
    ) -> Result<bool> {
        let mut transaction = self.lock_documents().await?;
        for change in changes {
            if write_in(&mut transaction, change, user).await?.is_none() {
                return Ok(false);
            }
            let is_new_workflow = change.is_new && change.key.kind == Kind::Workflow;
            let needs_own_name = is_new_workflow && namesakes == Namesakes::Refused;
            if needs_own_name && has_namesake(&mut transaction, change).await? {
                return Ok(false);
            }
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Sets one field of a document's state, and loses none that is set at the same time.
    pub async fn set_state(&self, key: &Key, field: &str, value: bool) -> Result<()> {
        let read = "SELECT state FROM documents WHERE kind = $1 AND parent = $2 AND id = $3";
        let write = "UPDATE documents SET state = $4 WHERE kind = $1 AND parent = $2 AND id = $3";
        let mut transaction = self.lock_documents().await?;
        if let Some(row) = keyed(read, key).fetch_optional(&mut *transaction).await? {
            let mut state: Value = json_in(&row, "state")?;
            state[field] = value.into();
            keyed(write, key)
                .bind(state.to_string())
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Deletes a document with its versions and its notes, and a set with its members.
    pub async fn delete(&self, key: &Key) -> Result<()> {
        let statements = [
            "DELETE FROM documents
             WHERE (kind = $1 AND parent = $2 AND id = $3) OR (kind = $4 AND parent = $3)",
            "DELETE FROM document_versions
             WHERE (kind = $1 AND parent = $2 AND id = $3) OR (kind = $4 AND parent = $3)",
        ];
        let member_kind = key.kind.member().map_or("", Kind::name);
        let mut transaction = self.writer.begin().await?;
        for statement in statements {
            keyed(statement, key)
                .bind(member_kind)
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
            sqlx::query("DELETE FROM notes WHERE topic = $1 AND note = $2")
                .bind(Dashboard::TOPIC)
                .bind(serde_json::to_string(&key.id)?)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Begins a transaction that no other save of a document overlaps.
    pub(crate) async fn lock_documents(&self) -> Result<Transaction<'static, Any>> {
        self.exclusively("documents").await
    }
}

async fn has_namesake(connection: &mut AnyConnection, change: &Change) -> Result<bool> {
    let statement =
        "SELECT id FROM documents WHERE kind = $1 AND parent = $2 AND id <> $3 AND name = $4";
    let namesakes = keyed(statement, &change.key)
        .bind(&change.name)
        .fetch_all(connection)
        .await?;
    Ok(!namesakes.is_empty())
}

/// Writes a version, and gives its number.
///
/// It gives `None` if a new document exists already, or an old one is gone.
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
    let statement = if change.is_new { CREATE } else { UPDATE };
    let rows = keyed(statement, &change.key)
        .bind(&change.name)
        .bind(change.body.to_string())
        .bind(change.state.as_ref().map(Value::to_string))
        .bind(at)
        .bind(user.as_str())
        .fetch_all(&mut *connection)
        .await?;
    let Some(written) = rows.last() else {
        return Ok(None);
    };
    keyed(KEEP_VERSION, &change.key)
        .bind(change.comment.as_deref().map(without_nul))
        .execute(connection)
        .await?;
    Ok(Some(written.try_get("version")?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::new_store;

    fn ann() -> Actor {
        "ann".into()
    }

    fn first_version(id: &str) -> Change {
        Change {
            key: Kind::Workflow.key(id),
            is_new: true,
            name: "Nightly".into(),
            body: json!({}),
            state: None,
            comment: None,
        }
    }

    fn next_version(id: &str) -> Change {
        Change {
            is_new: false,
            ..first_version(id)
        }
    }

    #[tokio::test]
    async fn one_change_that_cannot_be_saved_keeps_the_others_out() {
        let store = new_store().await;
        let changes = [first_version("1"), next_version("gone")];

        assert!(!store.save(&changes, &ann()).await.unwrap());
        assert!(store.document(&changes[0].key).await.unwrap().is_none());
    }

    #[tokio::test]
    async fn only_a_save_by_name_refuses_a_namesake() {
        let store = new_store().await;
        store.save(&[first_version("1")], &ann()).await.unwrap();
        let namesake = [first_version("2")];

        assert!(!store.save_by_name(&namesake, &ann()).await.unwrap());
        assert!(store.save(&namesake, &ann()).await.unwrap());
    }

    #[tokio::test]
    async fn an_edit_of_an_outdated_version_is_refused() {
        let store = new_store().await;
        store.save(&[first_version("1")], &ann()).await.unwrap();
        let edit = next_version("1");

        assert!(store.save_after(1, &edit, &ann()).await.unwrap());
        assert!(!store.save_after(1, &edit, &ann()).await.unwrap());
        assert_eq!(store.versions(&edit.key).await.unwrap().len(), 2);
    }

    #[tokio::test]
    async fn a_deleted_report_is_the_dashboard_no_longer() {
        let store = new_store().await;
        let shown = store.create_report("a", &ann()).await.unwrap();
        let other = store.create_report("b", &ann()).await.unwrap();
        let choice = Dashboard(Some(shown.id.clone()));
        store.set_note("", &choice).await.unwrap();
        let dashboard = async || store.note::<Dashboard>("").await.unwrap().0;

        store.delete(&other).await.unwrap();
        assert_eq!(dashboard().await, choice.0);
        store.delete(&shown).await.unwrap();
        assert_eq!(dashboard().await, None);
    }
}
