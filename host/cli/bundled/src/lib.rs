//! The plugins and the SDK that ship inside the binary.

use std::path::Path;

pub struct Bundled {
    pub name: &'static str,
    /// Worked out at build time, so that a host which only approves it never reads the component.
    pub digest: &'static str,
    pub component: &'static [u8],
}

pub const PLUGINS: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// The files that a plugin's project needs of Airlock, each with its path there.
pub const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// Makes a plugin folder that holds them. One that exists is the operator's, and is left as it is.
pub fn make_folder(folder: &Path) -> std::io::Result<()> {
    match std::fs::create_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => return Ok(()),
        made => made?,
    }
    PLUGINS.iter().try_for_each(|plugin| {
        std::fs::write(
            folder.join(format!("{}.wasm", plugin.name)),
            plugin.component,
        )
    })
}
