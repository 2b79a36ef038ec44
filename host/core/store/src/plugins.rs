use airlock_policy::Manifest;
use airlock_types::{Digest, PluginName};
use anyhow::Result;

use crate::{Store, now};

/// The version that new runs of a name get.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServedPlugin {
    pub name: PluginName,
    pub digest: Digest,
    pub file: String,
    pub disabled: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the plugin with the digest {0} is not in the store")]
pub struct NoComponent(Digest);

impl Store {
    pub async fn add_component(
        &self,
        digest: &Digest,
        manifest: &Manifest,
        body: &[u8],
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO components (digest, manifest, added_at, body) VALUES ($1, $2, $3, $4)
             ON CONFLICT (digest) DO NOTHING",
        )
        .bind(&digest.0)
        .bind(serde_json::to_string(manifest)?)
        .bind(now())
        .bind(body)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    pub async fn component(&self, digest: &Digest) -> Result<Vec<u8>> {
        sqlx::query_scalar("SELECT body FROM components WHERE digest = $1")
            .bind(&digest.0)
            .fetch_optional(&self.readers)
            .await?
            .ok_or_else(|| NoComponent(digest.clone()).into())
    }

    pub async fn manifest(&self, digest: &Digest) -> Result<Manifest> {
        let text: String = sqlx::query_scalar("SELECT manifest FROM components WHERE digest = $1")
            .bind(&digest.0)
            .fetch_optional(&self.readers)
            .await?
            .ok_or_else(|| NoComponent(digest.clone()))?;
        Ok(serde_json::from_str(&text)?)
    }

    pub async fn approve(&self, digest: &Digest, approved_by: &str) -> Result<()> {
        sqlx::query(
            "INSERT INTO approvals (digest, approved_by, approved_at) VALUES ($1, $2, $3)
             ON CONFLICT (digest) DO NOTHING",
        )
        .bind(&digest.0)
        .bind(approved_by)
        .bind(now())
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    pub async fn is_approved(&self, digest: &Digest) -> Result<bool> {
        let approval =
            sqlx::query("SELECT digest FROM approvals WHERE digest = $1").bind(&digest.0);
        Ok(approval.fetch_optional(&self.readers).await?.is_some())
    }

    pub async fn served_plugins(&self) -> Result<Vec<ServedPlugin>> {
        let rows: Vec<(String, String, String, Option<i64>)> = sqlx::query_as(
            "SELECT name, digest, file, disabled_at FROM plugins WHERE digest IS NOT NULL ORDER BY name",
        )
        .fetch_all(&self.readers)
        .await?;
        let plugins = rows
            .into_iter()
            .map(|(name, digest, file, disabled_at)| ServedPlugin {
                name: name.into(),
                digest: Digest(digest),
                file,
                disabled: disabled_at.is_some(),
            });
        Ok(plugins.collect())
    }

    /// Points `name` at a digest and the file it came from, or at nothing.
    pub async fn serve(&self, name: &str, version: Option<(&Digest, &str)>) -> Result<()> {
        if let Some((digest, _)) = version {
            let note = sqlx::query(
                "INSERT INTO plugin_versions (name, digest, served_at) VALUES ($1, $2, $3)
                 ON CONFLICT (name, digest) DO UPDATE SET served_at = $3, rolled_back_at = NULL",
            );
            note.bind(name)
                .bind(&digest.0)
                .bind(now())
                .execute(&self.writer)
                .await?;
        }
        sqlx::query(
            "INSERT INTO plugins (name, digest, file) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET digest = $2, file = $3",
        )
        .bind(name)
        .bind(version.map(|(digest, _)| digest.0.clone()))
        .bind(version.map(|(_, file)| file.to_owned()))
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// Every version that has ever served under this name.
    pub async fn versions_served(&self, name: &str) -> Result<Vec<Digest>> {
        let list = sqlx::query_scalar("SELECT digest FROM plugin_versions WHERE name = $1");
        Ok(list
            .bind(name)
            .fetch_all(&self.readers)
            .await?
            .into_iter()
            .map(Digest)
            .collect())
    }

    /// The approved version that served last before the one that serves now.
    pub async fn previous_version(&self, name: &str) -> Result<Option<Digest>> {
        let find = sqlx::query_scalar(
            "SELECT earlier.digest FROM plugin_versions AS earlier JOIN approvals ON approvals.digest = earlier.digest
             JOIN plugins ON plugins.name = earlier.name WHERE earlier.name = $1 AND earlier.digest <> plugins.digest
             ORDER BY served_at DESC LIMIT 1",
        );
        Ok(find
            .bind(name)
            .fetch_optional(&self.readers)
            .await?
            .map(Digest))
    }

    /// Takes the approval from the version that serves, and serves `to`.
    pub async fn roll_back(&self, name: &str, to: &Digest) -> Result<()> {
        let (mut transaction, at) = (self.exclusively("plugins").await?, now());
        for statement in [
            "UPDATE plugin_versions SET rolled_back_at = $3 WHERE digest IN (SELECT digest FROM plugins WHERE name = $1 AND digest <> $2)",
            "DELETE FROM approvals WHERE digest IN (SELECT digest FROM plugin_versions WHERE name = $1 AND digest <> $2 AND rolled_back_at = $3)",
        ] {
            sqlx::query(statement)
                .bind(name)
                .bind(&to.0)
                .bind(at)
                .execute(&mut *transaction)
                .await?;
        }
        sqlx::query("UPDATE plugins SET digest = $2 WHERE name = $1")
            .bind(name)
            .bind(&to.0)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn was_rolled_back(&self, digest: &Digest) -> Result<bool> {
        let find = sqlx::query(
            "SELECT name FROM plugin_versions WHERE digest = $1 AND rolled_back_at IS NOT NULL",
        );
        Ok(find
            .bind(&digest.0)
            .fetch_optional(&self.readers)
            .await?
            .is_some())
    }

    /// False if no plugin of this name was ever served.
    pub async fn set_plugin_disabled(&self, name: &str, disabled: bool) -> Result<bool> {
        let update = sqlx::query("UPDATE plugins SET disabled_at = $2 WHERE name = $1")
            .bind(name)
            .bind(disabled.then(now));
        Ok(update.execute(&self.writer).await?.rows_affected() > 0)
    }
}
