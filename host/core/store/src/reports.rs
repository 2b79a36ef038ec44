//! Reports start private. To anyone but its owners, a private one does not exist.

use airlock_types::Actor;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::columns::without_nul;
use crate::documents::read_document;
use crate::edits::write_in;
use crate::{Change, Document, Key, Kind, Store, new_id};

const DELETED: &str = "the report was deleted meanwhile";

impl Document {
    /// Says whether `actor` may see this report.
    ///
    /// A run that acts for two users sees a private report only if it is both of theirs.
    pub fn is_visible_to(&self, actor: &Actor) -> bool {
        self.is_public() || self.is_owned_by(actor)
    }

    /// Says whether this report has been made public.
    pub fn is_public(&self) -> bool {
        self.state["public"] == true
    }

    /// Says whether every user of `actor` is one of its owners.
    pub fn is_owned_by(&self, actor: &Actor) -> bool {
        self.created_by.includes(actor)
    }
}

/// Makes the first version of a report, which is empty and private.
fn new_report(name: &str) -> Change {
    Change {
        key: Kind::Report.key(&new_id()),
        is_new: true,
        name: name.to_owned(),
        body: json!({ "name": name, "rows": [], "schema_version": 1 }),
        state: Some(json!({ "public": false, "pinned": false })),
        comment: None,
    }
}

impl Store {
    /// Finds the report with this ID, if `actor` may see it.
    pub async fn report(&self, id: &str, actor: &Actor) -> Result<Option<Document>> {
        let key = Kind::Report.key(&without_nul(id));
        let report = self.document(&key).await?;
        Ok(report.filter(|report| report.is_visible_to(actor)))
    }

    /// Lists the reports that `actor` may see, oldest first.
    pub async fn reports(&self, actor: &Actor) -> Result<Vec<Document>> {
        let mut reports = self.documents(Kind::Report, "").await?;
        reports.retain(|report| report.is_visible_to(actor));
        Ok(reports)
    }

    /// Makes an empty, private report that `actor` owns.
    pub async fn create_report(&self, name: &str, actor: &Actor) -> Result<Key> {
        let change = new_report(name);
        self.save(std::slice::from_ref(&change), actor).await?;
        Ok(change.key)
    }

    /// Gives the report of this name that `actor` sees, and makes it if there is none.
    ///
    /// Two calls at once get the same report.
    pub async fn ensure_report(&self, name: &str, actor: &Actor) -> Result<Document> {
        let statement =
            "SELECT * FROM documents WHERE kind = 'report' AND name = $1 ORDER BY created_at, id";
        let mut transaction = self.lock_documents().await?;
        let rows = sqlx::query(statement)
            .bind(name)
            .fetch_all(&mut *transaction)
            .await?;
        for row in rows {
            let report = read_document(Kind::Report, &row)?;
            if report.is_visible_to(actor) {
                return Ok(report);
            }
        }
        let change = new_report(name);
        write_in(&mut transaction, &change, actor).await?;
        transaction.commit().await?;
        self.document(&change.key).await?.context(DELETED)
    }

    /// Adds a version to a report, and gives its number.
    ///
    /// `config` makes its body from that of the version before, which nothing can replace
    /// meanwhile.
    pub async fn add_report_version(
        &self,
        key: Key,
        name: String,
        config: impl FnOnce(Value) -> Value,
        comment: Option<String>,
        actor: &Actor,
    ) -> Result<i64> {
        let statement =
            "SELECT body FROM documents WHERE kind = 'report' AND parent = '' AND id = $1";
        let mut transaction = self.lock_documents().await?;
        let newest: String = sqlx::query_scalar(statement)
            .bind(&key.id)
            .fetch_optional(&mut *transaction)
            .await?
            .context(DELETED)?;
        let body = config(serde_json::from_str(&newest)?);
        let change = Change {
            key,
            is_new: false,
            name,
            body,
            state: None,
            comment,
        };
        let version = write_in(&mut transaction, &change, actor)
            .await?
            .context(DELETED)?;
        transaction.commit().await?;
        Ok(version)
    }
}
