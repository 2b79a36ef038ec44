//! One reader for each kind of lock file.

mod bundler;
mod cargo;
mod composer;
mod go;
mod gradle;
mod javascript;
mod npm;
mod nuget;
mod pdm;
mod pipenv;
mod pnpm;
mod poetry;
mod pylock;
mod requirements;
mod uv;
mod yarn;
pub mod yarn_syntax;

use serde::de::DeserializeOwned;

use crate::link::{Graph, Project};
use crate::{Files, Format, folder_of, path_in};

/// A lock file that is being read, with the tree around it.
#[derive(Clone, Copy)]
struct Input<'a> {
    path: &'a str,
    text: &'a str,
    files: &'a Files,
}

pub(crate) fn read(format: Format, path: &str, text: &str, files: &Files) -> Result<Graph, String> {
    let reader = match format {
        Format::Npm => npm::read,
        Format::Pnpm => pnpm::read,
        Format::Yarn => yarn::read,
        Format::Uv => uv::read,
        Format::Poetry => poetry::read,
        Format::Pipenv => pipenv::read,
        Format::Pdm => pdm::read,
        Format::Pylock => pylock::read,
        Format::Requirements => requirements::read,
        Format::Cargo => cargo::read,
        Format::Go => go::read,
        Format::Bundler => bundler::read,
        Format::Composer => composer::read,
        Format::NuGet => nuget::read,
        Format::Gradle => gradle::read,
    };
    reader(Input { path, text, files })
}

impl Input<'_> {
    fn json<T: DeserializeOwned>(self) -> Result<T, String> {
        serde_json::from_str(self.text).map_err(|error| error.to_string())
    }

    fn toml<T: DeserializeOwned>(self) -> Result<T, String> {
        toml::from_str(self.text).map_err(|error| describe_toml_error(&error, self.text))
    }

    /// Gives the path of something that the lock file names relative to itself.
    fn beside(self, relative: &str) -> String {
        path_in(folder_of(self.path), relative)
    }

    /// Makes the graph of a lock that is for the one manifest beside it, and records no project.
    fn graph_for(self, manifest: &str) -> Graph {
        let project = Project {
            manifest: self.beside(manifest),
            needs: None,
        };
        Graph {
            projects: vec![project],
            ..Graph::default()
        }
    }
}

/// Refuses a version of a format whose major number is not among those that are `known`.
fn check_version(version: &str, known: std::ops::RangeInclusive<u32>) -> Result<(), String> {
    let major = version.split('.').next().and_then(|text| text.parse().ok());
    if version.is_empty() || major.is_some_and(|major| known.contains(&major)) {
        return Ok(());
    }
    Err(format!(
        "its format has version {version}, and this Airlock knows {} to {}",
        known.start(),
        known.end()
    ))
}

/// Words an error on one line, with its place.
pub(crate) fn describe_toml_error(error: &toml::de::Error, text: &str) -> String {
    let offset = error.span().map_or(0, |span| span.start);
    let before = text.bytes().take(offset);
    let line = before.filter(|byte| *byte == b'\n').count() + 1;
    format!("{} at line {line}", error.message())
}
