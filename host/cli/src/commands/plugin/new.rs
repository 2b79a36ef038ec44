//! Makes a plugin's project from the template.

use std::path::Path;

use airlock_types::names::check_snake;
use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use crate::files;
use crate::output::Format;

/// The project's own files, by their path in it.
const TEMPLATE: [(&str, &str); 3] = [
    ("Cargo.toml", include_str!("template/manifest.toml")),
    ("src/lib.rs", include_str!("template/lib.rs")),
    (".gitignore", "/target\n/.airlock\n*.key\n"),
];

/// Fills `folder` with the template and the SDK. The plugin is named after the folder.
pub fn run(folder: &Path, format: Format) -> Result<()> {
    let folder_name = folder.file_name().unwrap_or_default();
    let name = folder_name.to_string_lossy().replace('-', "_");
    check_snake("the plugin name", &name).map_err(|reason| anyhow!(reason))?;
    ensure!(
        is_vacant(folder),
        "{} is there already; choose another name, or remove it",
        folder.display()
    );
    for (path, text) in TEMPLATE {
        files::write(&folder.join(path), text.replace("PLUGIN_NAME", &name))?;
    }
    for (path, text) in airlock_bundled::SDK {
        files::write(&folder.join(path), text)?;
    }
    let made = json!({ "name": name, "folder": folder });
    format.print(&made, |_| next_steps(&name, folder))
}

/// Says whether there is nothing at this path, or only an empty folder.
fn is_vacant(folder: &Path) -> bool {
    match std::fs::read_dir(folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => !folder.exists(),
    }
}

fn next_steps(name: &str, folder: &Path) -> String {
    let lines = [
        &format!("Made {name}. Next:"),
        &format!("  cd {}", folder.display()),
        "  cargo test",
        "  airlock plugin build --watch    # while `airlock dev` runs",
    ];
    lines.join("\n")
}
