//! `pyproject.toml`, with the tables of uv, Poetry and PDM, and the `Pipfile`.

use super::toml_tree::{self, Node};
use super::{Declared, Manifest, Requirement};
use crate::Dialect;

pub fn read(path: &str, text: &str) -> Result<Manifest, String> {
    let document = toml_tree::parse(text)?;
    let root = Node::of(&document);
    let mut reader = Reader::new(path, text);

    reader.add_list(root.at("project.dependencies"), false);
    for (_, extra) in root.at("project.optional-dependencies").entries() {
        reader.add_list(extra, false);
    }
    reader.add_list(root.at("tool.uv.dev-dependencies"), true);
    for groups in ["dependency-groups", "tool.pdm.dev-dependencies"] {
        for (_, group) in root.at(groups).entries() {
            reader.add_list(group, true);
        }
    }

    let poetry = root.at("tool.poetry");
    reader.add_table(poetry.at("dependencies"), false);
    reader.add_table(poetry.at("dev-dependencies"), true);
    for (_, group) in poetry.at("group").entries() {
        reader.add_table(group.at("dependencies"), true);
    }

    let overrides = root.at("tool.uv.override-dependencies").items();
    let overrides = overrides.filter_map(|entry| Requirement::parse(entry.text()?));
    let overridden = overrides.map(|requirement| requirement.name.to_owned());
    reader.manifest.overridden.extend(overridden);
    Ok(reader.manifest)
}

pub fn read_pipfile(path: &str, text: &str) -> Result<Manifest, String> {
    let document = toml_tree::parse(text)?;
    let root = Node::of(&document);
    let mut reader = Reader::new(path, text);
    reader.add_table(root.at("packages"), false);
    reader.add_table(root.at("dev-packages"), true);
    Ok(reader.manifest)
}

struct Reader<'a> {
    path: &'a str,
    text: &'a str,
    manifest: Manifest,
}

impl<'a> Reader<'a> {
    fn new(path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            manifest: Manifest::default(),
        }
    }

    /// Adds a list of requirements as PEP 508 writes them.
    fn add_list(&mut self, list: Node<'_>, is_development: bool) {
        for entry in list.items() {
            // The document's own text is read, so that the range's place is known.
            let written = entry.span(self.text).map(|span| &self.text[span]);
            if let Some(requirement) = written.and_then(Requirement::parse) {
                self.manifest.declared.push(Declared {
                    is_development,
                    ..requirement.declare(self.path, self.text)
                });
            }
        }
    }

    /// Adds a table of ranges by name. A list there has one range for each kind of environment.
    fn add_table(&mut self, table: Node<'_>, is_development: bool) {
        for (name, entry) in table.entries().filter(|(name, _)| *name != "python") {
            let mut choices: Vec<Node<'_>> = entry.items().collect();
            let is_optional = !choices.is_empty();
            if choices.is_empty() {
                choices.push(entry);
            }
            for choice in choices {
                self.manifest.declared.push(Declared {
                    is_development,
                    is_optional,
                    ..choice.declare(self.path, self.text, name, Dialect::Poetry)
                });
            }
        }
    }
}
