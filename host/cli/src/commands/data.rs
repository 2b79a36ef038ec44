//! The data folder.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use airlock_store::{Schema, Store};
use airlock_types::Actor;
use anyhow::{Context, Result, ensure};

use crate::arguments::Home;
use crate::environment::Environment;

/// Makes the data folder. It is private, since compiled code is loaded from it.
pub fn make_folder(data: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(data)
        .with_context(|| unwritable(data))
}

/// Makes the folder in which `fix` and `scan` keep their data. It is the person's, and no
/// project's.
pub fn home_folder(home: &Home, environment: &Environment) -> Result<PathBuf> {
    let usual = || {
        let in_home = || Some(environment.path("HOME")?.join(".local/share"));
        Some(
            environment
                .path("XDG_DATA_HOME")
                .or_else(in_home)?
                .join("airlock"),
        )
    };
    let data = home
        .data
        .clone()
        .or_else(usual)
        .context("HOME is not set; name a folder with --data")?;
    make_folder(&data)?;
    Ok(data.canonicalize()?)
}

fn unwritable(data: &Path) -> String {
    format!(
        "cannot write to {}; choose another folder with --data",
        data.display()
    )
}

/// Makes the data folder and the plugin folder in it, which starts with the bundled plugins.
pub fn make_plugin_folder(data: &Path) -> Result<PathBuf> {
    make_folder(data)?;
    let folder = data.join("plugins");
    airlock_bundled::make_folder(&folder).with_context(|| unwritable(data))?;
    Ok(folder)
}

/// Opens and migrates the store. It also makes the data folder, with the bundled plugins.
pub async fn open_store(environment: &Environment, data: &Path) -> Result<Store> {
    make_plugin_folder(data)?;
    connect(environment, data, Schema::Migrated).await
}

/// Opens a store that must be there already, and leaves its tables as they are.
pub async fn open_existing(environment: &Environment, data: &Path) -> Result<Store> {
    let has_store =
        environment.has_secret("AIRLOCK_DATABASE_URL") || data.join("airlock.db").is_file();
    ensure!(
        has_store,
        "there is no store in {}; name its folder with --data, or set AIRLOCK_DATABASE_URL",
        data.display()
    );
    connect(environment, data, Schema::Untouched).await
}

/// Names whoever works on the store itself, for the audit log. They have signed in only to a shell.
pub fn operator(environment: &Environment) -> Actor {
    format!("shell:{}", environment.text("USER").unwrap_or("unknown")).into()
}

/// Opens the store at `AIRLOCK_DATABASE_URL`, or else the one in the data folder.
pub async fn connect(environment: &Environment, data: &Path, schema: Schema) -> Result<Store> {
    match environment.secret("AIRLOCK_DATABASE_URL")? {
        Some(url) => Store::connect(&url, schema).await,
        None => Store::open_with(&data.join("airlock.db"), schema).await,
    }
}

/// Claims the data folder for this process, until the file that it gives is dropped.
pub fn lock(data: &Path) -> Result<File> {
    let lock = File::create(data.join("lock"))?;
    lock.try_lock().ok().with_context(|| {
        format!(
            "another `airlock dev` is using {}; stop it, or choose another folder with --data",
            data.display()
        )
    })?;
    Ok(lock)
}
