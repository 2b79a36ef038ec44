//! What a project asks for, and where in its manifest that is written.

mod cargo;
mod json;
mod pip;
mod pyproject;
mod toml_tree;

use std::ops;

use crate::{Dialect, Files, Range, file_name};

pub use json::selected_name;
pub use pip::{Line, Requirement, lines_of};

/// A dependency as a manifest has it.
#[derive(Debug, Clone)]
pub struct Declared {
    pub file: String,
    pub name: String,
    pub range: Range,
    /// Where the range is in the file's text, if it has one that can be replaced.
    pub span: Option<ops::Range<usize>>,
    pub is_development: bool,
    /// Whether a lock need not meet it, as with a peer or one for another platform.
    pub is_optional: bool,
}

impl Declared {
    /// Makes an entry that names no version.
    fn unversioned(file: &str, name: &str) -> Self {
        Self {
            file: file.to_owned(),
            name: name.to_owned(),
            range: Range::new(Dialect::Unknown, ""),
            span: None,
            is_development: false,
            is_optional: false,
        }
    }
}

#[derive(Default)]
pub struct Manifest {
    /// The project's own name.
    pub name: Option<String>,
    pub declared: Vec<Declared>,
    /// The packages whose version it forces.
    pub overridden: Vec<String>,
    /// Globs for the folders of its workspace.
    pub workspaces: Vec<String>,
}

impl Manifest {
    /// Reads the manifest at `path`. It gives None if there is none, or none of a known format.
    pub fn read(path: &str, files: &Files) -> Result<Option<Self>, String> {
        let reader = match file_name(path) {
            "package.json" => json::read_package,
            "composer.json" => json::read_composer,
            "Cargo.toml" => cargo::read,
            "pyproject.toml" => pyproject::read,
            "Pipfile" => pyproject::read_pipfile,
            name if name.ends_with(".in") || name.ends_with(".txt") => pip::read,
            _ => return Ok(None),
        };
        let read = |file: Result<&crate::File, &str>| reader(path, &file?.text);
        let manifest = files.get(path).map(read).transpose();
        manifest.map_err(|reason: String| format!("in its manifest {path}, {reason}"))
    }
}

/// Gives where `part`, which is a slice of `text`, lies in it.
pub fn span_in(text: &str, part: &str) -> ops::Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
