use std::path::Path;

use airlock_types::names::check_snake;
use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use crate::files;
use crate::output::report;

const TEMPLATE: [(&str, &str); 3] = [
    ("Cargo.toml", include_str!("template/manifest.toml")),
    ("src/lib.rs", include_str!("template/lib.rs")),
    (".gitignore", "/target\n/.airlock\n*.key\n"),
];

pub fn run(folder: &Path, as_json: bool) -> Result<()> {
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('-', "_");
    check_snake("the plugin name", &name).map_err(|reason| anyhow!(reason))?;
    let is_empty =
        std::fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_empty,
        "{} is there already; choose another name, or remove it",
        folder.display()
    );
    for (path, text) in TEMPLATE {
        files::write(&folder.join(path), text.replace("PLUGIN_NAME", &name))?;
    }
    for (path, text) in airlock_bundled::SDK {
        files::write(&folder.join(path), text)?;
    }
    report(as_json, &json!({ "name": name, "folder": folder }), |_| {
        format!(
            "Made {name}. Next:\n  cd {}\n  cargo test\n  airlock plugin build --watch    # while `airlock dev` runs",
            folder.display()
        )
    })
}
