//! Reports start private. To anyone but its owners, a private one does not exist.

use airlock_types::Actor;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::documents::{read_document, write_in};
use crate::{Change, Document, Key, Kind, Store, new_id};

const DELETED: &str = "the report was deleted meanwhile";

impl Document {
    /// A run that acts for two users sees a private report only if it is both of theirs.
    pub fn is_visible_to(&self, actor: &Actor) -> bool {
        self.is_public() || self.is_owned_by(actor)
    }

    pub fn is_public(&self) -> bool {
        self.state["public"] == true
    }

    pub fn is_owned_by(&self, actor: &Actor) -> bool {
        self.created_by.includes(actor)
    }
}

fn new_report(name: &str) -> Change {
    let (body, state) = (
        json!({ "name": name, "rows": [], "schema_version": 1 }),
        json!({ "public": false, "pinned": false }),
    );
    Change {
        key: Kind::Report.key(&new_id()),
        is_new: true,
        name: name.to_owned(),
        body,
        state: Some(state),
        comment: None,
    }
}

impl Store {
    pub async fn report(&self, id: &str, actor: &Actor) -> Result<Option<Document>> {
        Ok(self
            .document(&Kind::Report.key(&id.replace('\0', " ")))
            .await?
            .filter(|report| report.is_visible_to(actor)))
    }

    /// Oldest first.
    pub async fn reports(&self, actor: &Actor) -> Result<Vec<Document>> {
        let all = self.documents(Kind::Report, "").await?;
        Ok(all
            .into_iter()
            .filter(|report| report.is_visible_to(actor))
            .collect())
    }

    pub async fn create_report(&self, name: &str, actor: &Actor) -> Result<Key> {
        let change = new_report(name);
        self.save(std::slice::from_ref(&change), actor)
            .await
            .map(|_| change.key)
    }

    /// The report of this name that `actor` sees, made if there is none. Two at once get the same one.
    pub async fn ensure_report(&self, name: &str, actor: &Actor) -> Result<Document> {
        let named = sqlx::query(
            "SELECT * FROM documents WHERE kind = 'report' AND name = $1 ORDER BY created_at, id",
        )
        .bind(name);
        let mut transaction = self.exclusively("documents").await?;
        for row in named.fetch_all(&mut *transaction).await? {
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

    /// Gives the new version's number. `config` is given the version before it, which nothing can replace meanwhile.
    pub async fn add_report_version(
        &self,
        key: Key,
        name: String,
        config: impl FnOnce(Value) -> Value,
        comment: Option<String>,
        actor: &Actor,
    ) -> Result<i64> {
        let mut transaction = self.exclusively("documents").await?;
        let newest = sqlx::query_scalar(
            "SELECT body FROM documents WHERE kind = 'report' AND parent = '' AND id = $1",
        )
        .bind(&key.id);
        let newest: String = newest
            .fetch_optional(&mut *transaction)
            .await?
            .context(DELETED)?;
        let config = config(serde_json::from_str(&newest)?);
        let change = Change {
            key,
            is_new: false,
            name,
            body: config,
            state: None,
            comment,
        };
        let version = write_in(&mut transaction, &change, actor)
            .await?
            .context(DELETED)?;
        Ok(transaction.commit().await.map(|()| version)?)
    }
}
