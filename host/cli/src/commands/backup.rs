use std::path::Path;

use airlock_store::{Backup, Counts, Schema};
use anyhow::{Context, Result, ensure};

use super::data::{connect, lock, make_folder};
use crate::environment::Environment;
use crate::files;
use crate::output::{note, report, table};

pub async fn back_up(
    environment: &Environment,
    file: &Path,
    data: &Path,
    as_json: bool,
) -> Result<()> {
    let has_store =
        environment.text("AIRLOCK_DATABASE_URL").is_some() || data.join("airlock.db").is_file();
    ensure!(
        has_store,
        "there is no store in {}; name its folder with --data, or set AIRLOCK_DATABASE_URL",
        data.display()
    );
    let store = connect(environment, data, Schema::Untouched).await?;
    // Under another name until it is whole, so that a failure never costs an earlier backup.
    let write = async {
        let mut unfinished =
            tempfile::NamedTempFile::new_in(std::path::absolute(file)?.parent().unwrap_or(file))?;
        let counts = store.back_up(&mut unfinished).await?;
        unfinished.as_file().sync_all()?;
        anyhow::Ok(unfinished.persist(file).map(|_| counts)?)
    };
    report(
        as_json,
        &write
            .await
            .with_context(|| format!("cannot write {}", file.display()))?,
        render,
    )
}

pub async fn restore(
    environment: &Environment,
    file: &Path,
    data: &Path,
    is_forced: bool,
    as_json: bool,
) -> Result<()> {
    let (backup, folder) = (Backup::verify(file)?, data.join("plugins"));
    // Without the bundled plugins, or one that the operator had removed would serve again.
    make_folder(data)?;
    let store = connect(environment, data, Schema::Migrated).await?;
    let _lock = lock(data)?;
    ensure!(
        is_forced || !store.has_data().await?,
        "the store has data; --force replaces all of it with the backup"
    );
    let counts = store.restore(&backup).await?;
    // A host serves only what its folder holds.
    std::fs::create_dir_all(&folder)?;
    for plugin in store.served_plugins().await? {
        let path = folder.join(Path::new(&plugin.file).file_name().unwrap_or_default());
        if is_forced || !path.exists() {
            files::write(&path, store.component(&plugin.digest).await?)?;
        }
    }
    store.close().await;
    note(&format!(
        "restored the store as it was at {}",
        backup.taken_at.format("%F %T UTC")
    ));
    report(as_json, &counts, render)
}

fn render(counts: &Counts) -> String {
    table(
        ["TABLE", "ROWS"],
        counts
            .iter()
            .map(|(name, rows)| [name.clone(), rows.to_string()]),
    )
}
