//! The plugins and the SDK that ship inside the binary.

use std::path::Path;

/// A plugin that ships inside the binary.
pub struct Bundled {
    pub name: &'static str,
    /// Its SHA-256, from build time, so that a host which only approves it never reads it.
    pub digest: &'static str,
    pub component: &'static [u8],
}

/// The plugins of `plugins/`, in the order of their names.
pub const PLUGINS: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// The files that a plugin's project needs of Airlock, each with its path there.
pub const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// Makes a plugin folder that holds the bundled plugins.
///
/// A folder that exists is the operator's, and is left as it is.
pub fn make_folder(folder: &Path) -> std::io::Result<()> {
    match std::fs::create_dir(folder) {
        Ok(()) => {}
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => return Ok(()),
        Err(error) => return Err(error),
    }
    for plugin in PLUGINS {
        let file = folder.join(format!("{}.wasm", plugin.name));
        std::fs::write(file, plugin.component)?;
    }
    Ok(())
}
