//! Locks whose holder is a process, and so may die without giving them back.

use anyhow::Result;

use crate::Store;

#[derive(Debug, PartialEq, Eq)]
pub struct Lease {
    pub holder: String,
    beat: i64,
}

impl Store {
    /// Takes it if it is free, or still is exactly `stale`. Gives whoever has it then.
    pub async fn take_lease(
        &self,
        name: &str,
        holder: &str,
        stale: Option<&Lease>,
    ) -> Result<Option<Lease>> {
        sqlx::query(
            "INSERT INTO leases (name, holder, beat) VALUES ($1, $2, 0)
             ON CONFLICT (name) DO UPDATE SET holder = $2, beat = 0 WHERE leases.holder = $3 AND leases.beat = $4",
        )
        .bind(name)
        .bind(holder)
        .bind(stale.map_or("", |lease| &lease.holder))
        .bind(stale.map_or(-1, |lease| lease.beat))
        .execute(&self.writer)
        .await?;
        let found = sqlx::query_as("SELECT holder, beat FROM leases WHERE name = $1")
            .bind(name)
            .fetch_optional(&self.writer)
            .await?;
        Ok(found.map(|(holder, beat)| Lease { holder, beat }))
    }

    /// False if another has taken it.
    pub async fn renew_lease(&self, name: &str, holder: &str) -> Result<bool> {
        let renewal =
            sqlx::query("UPDATE leases SET beat = beat + 1 WHERE name = $1 AND holder = $2")
                .bind(name)
                .bind(holder);
        Ok(renewal.execute(&self.writer).await?.rows_affected() == 1)
    }

    pub async fn end_lease(&self, name: &str, holder: &str) -> Result<()> {
        sqlx::query("DELETE FROM leases WHERE name = $1 AND holder = $2")
            .bind(name)
            .bind(holder)
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}
