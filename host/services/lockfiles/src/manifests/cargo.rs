//! `Cargo.toml`.

use super::toml_tree::{self, Node};
use super::{Declared, Manifest};
use crate::Dialect;

const SECTIONS: [&str; 5] = [
    "dependencies",
    "build-dependencies",
    "build_dependencies",
    "dev-dependencies",
    "dev_dependencies",
];

pub fn read(path: &str, text: &str) -> Result<Manifest, String> {
    let document = toml_tree::parse(text)?;
    let root = Node::of(&document);
    let declare = |key, entry: Node<'_>| {
        let name = entry.at("package").text().unwrap_or(key);
        entry.declare(path, text, name, Dialect::Cargo)
    };
    let mut manifest = Manifest {
        name: root.at("package.name").text().map(str::to_owned),
        ..Manifest::default()
    };
    let targets = root.at("target").entries().map(|(_, target)| target);
    for table in targets.chain([root]) {
        for section in SECTIONS {
            for (key, entry) in table.at(section).entries() {
                manifest.declared.push(Declared {
                    is_development: section.starts_with("dev"),
                    // The workspace may have given it another name.
                    is_optional: entry.at("workspace").exists(),
                    ..declare(key, entry)
                });
            }
        }
    }
    // The members that use such an entry say whether it is only for development.
    for (key, entry) in root.at("workspace.dependencies").entries() {
        manifest.declared.push(Declared {
            is_development: true,
            ..declare(key, entry)
        });
    }
    Ok(manifest)
}
