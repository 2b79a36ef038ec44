//! Locks whose holder is a process, and so may die without giving them back.

use anyhow::Result;

use crate::Store;

/// A lease as it was seen once. If it is seen unchanged for long enough, its holder has died.
#[derive(Debug, PartialEq, Eq)]
pub struct Lease {
    /// Who holds it.
    pub holder: String,
    /// How often the holder has renewed it.
    beat: i64,
}

impl Store {
    /// Takes a lease if it is free, or is still exactly `stale`, and gives whoever has it then.
    pub async fn take_lease(
        &self,
        name: &str,
        holder: &str,
        stale: Option<&Lease>,
    ) -> Result<Option<Lease>> {
        let take = "
            INSERT INTO leases (name, holder, beat) VALUES ($1, $2, 0)
            ON CONFLICT (name) DO UPDATE SET holder = $2, beat = 0
            WHERE leases.holder = $3 AND leases.beat = $4";
        let stale_holder = stale.map_or("", |lease| &lease.holder);
        // No lease has a negative beat, so without `stale` only a free one is taken.
        let stale_beat = stale.map_or(-1, |lease| lease.beat);
        sqlx::query(take)
            .bind(name)
            .bind(holder)
            .bind(stale_holder)
            .bind(stale_beat)
            .execute(&self.writer)
            .await?;
        let found = sqlx::query_as("SELECT holder, beat FROM leases WHERE name = $1")
            .bind(name)
            .fetch_optional(&self.writer)
            .await?;
        Ok(found.map(|(holder, beat)| Lease { holder, beat }))
    }

    /// Shows that `holder` is alive, and says whether it still has the lease.
    pub async fn renew_lease(&self, name: &str, holder: &str) -> Result<bool> {
        let statement = "UPDATE leases SET beat = beat + 1 WHERE name = $1 AND holder = $2";
        let updated = sqlx::query(statement)
            .bind(name)
            .bind(holder)
            .execute(&self.writer)
            .await?;
        Ok(updated.rows_affected() == 1)
    }

    /// Gives a lease back, if `holder` still has it.
    pub async fn end_lease(&self, name: &str, holder: &str) -> Result<()> {
        sqlx::query("DELETE FROM leases WHERE name = $1 AND holder = $2")
            .bind(name)
            .bind(holder)
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::new_store;

    async fn take(store: &Store, holder: &str, stale: Option<&Lease>) -> Lease {
        let lease = store.take_lease("sync", holder, stale).await.unwrap();
        lease.unwrap()
    }

    #[tokio::test]
    async fn a_lease_that_has_not_changed_can_be_taken() {
        let store = new_store().await;
        let seen = take(&store, "first", None).await;
        assert_eq!(take(&store, "second", Some(&seen)).await.holder, "second");
    }

    #[tokio::test]
    async fn a_lease_that_was_renewed_stays_with_its_holder() {
        let store = new_store().await;
        let seen = take(&store, "first", None).await;
        store.renew_lease("sync", "first").await.unwrap();
        assert_eq!(take(&store, "second", Some(&seen)).await.holder, "first");
    }
}
