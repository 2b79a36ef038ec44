//! `requirements.txt`. Only a line with one version locks anything.
//!
//! One that pip-tools or uv compiled says in comments what brought each package in. Any other is
//! its own manifest.

use std::collections::BTreeSet;

use super::Input;
use crate::link::{ByName, Graph, Project};
use crate::manifests::{Line, lines_of};
use crate::{Format, Need, Package, Requirement, Source};

#[derive(Default)]
struct Reader<'a> {
    graph: Graph,
    registry: Source,
    /// Whether the lines that follow are about the last package.
    is_in_package: bool,
    /// Whether the comments that follow go on with a `via`.
    is_in_via: bool,
    /// Each package's place, with one thing that brought it in.
    reasons: Vec<(usize, &'a str)>,
}

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let mut reader = Reader::default();
    for line in lines_of(input.text)? {
        match line {
            Line::Requirement(requirement) => reader.add_requirement(&requirement),
            Line::Comment(comment) => reader.add_comment(comment),
            Line::Option(option) => reader.add_option(option),
        }
    }
    let mut graph = reader.graph;
    let by_name = ByName::new(Format::Requirements.ecosystem(), &graph.packages);
    let mut manifests = BTreeSet::new();
    for (place, reason) in reader.reasons {
        if let Some(named) = named_manifest(reason) {
            manifests.extend(find_manifest(input, named));
        } else if let Some(&parent) = by_name.all(reason).first() {
            let need = Need {
                target: Some(place),
                ..Need::named(&graph.packages[place].name)
            };
            graph.packages[parent].needs.push(need);
        }
    }
    if manifests.is_empty() {
        let source = format!("{}.in", input.path.trim_end_matches(".txt"));
        let has_source = input.files.get(&source).is_some();
        manifests.insert(if has_source {
            source
        } else {
            input.path.to_owned()
        });
    }
    let project_of = |manifest| Project {
        manifest,
        needs: None,
    };
    graph.projects = manifests.into_iter().map(project_of).collect();
    Ok(graph)
}

impl<'a> Reader<'a> {
    fn add_requirement(&mut self, requirement: &Requirement<'_>) {
        let version = requirement.pinned_version();
        self.is_in_via = false;
        self.is_in_package = version.is_some() || requirement.url.is_some();
        if !self.is_in_package {
            self.graph.unpinned.push(requirement.name.to_owned());
            return;
        }
        let address = requirement.url.map(|url| Source::Elsewhere(url.to_owned()));
        self.graph.packages.push(Package {
            source: address.unwrap_or(self.registry.clone()),
            ..Package::new(requirement.name, version.unwrap_or_default())
        });
    }

    fn add_comment(&mut self, comment: &'a str) {
        let reasons = match comment.split_once(' ').unwrap_or((comment, "")) {
            ("via", reasons) => reasons,
            _ if self.is_in_via && !comment.is_empty() => comment,
            _ => return self.is_in_via = false,
        };
        self.is_in_via = true;
        if self.is_in_package {
            let place = self.graph.packages.len() - 1;
            let reasons = reasons.split(", ").map(|reason| (place, reason));
            self.reasons.extend(reasons);
        }
    }

    fn add_option(&mut self, option: &str) {
        let (name, value) = option.split_once([' ', '=']).unwrap_or((option, ""));
        match (name, self.graph.packages.last_mut()) {
            ("-i" | "--index-url", _) => self.registry = Source::Registry(value.trim().to_owned()),
            ("--hash", Some(package)) if self.is_in_package => {
                package.checksum.get_or_insert(value.to_owned());
            }
            _ => {}
        }
    }
}

/// Gives the manifest in a reason such as `-r requirements.in` or `shop (pyproject.toml)`.
fn named_manifest(reason: &str) -> Option<&str> {
    let in_brackets = || reason.strip_suffix(')')?.rsplit('(').next();
    reason.strip_prefix("-r ").or_else(in_brackets)
}

/// Finds a manifest, whose path is from where the compiler ran: the lock's folder or one above it.
fn find_manifest(input: Input<'_>, named: &str) -> Option<String> {
    let upwards = 0..=input.path.matches('/').count();
    let mut paths = upwards.map(|steps| input.beside(&format!("{}{named}", "../".repeat(steps))));
    paths.find(|path| input.files.get(path).is_some())
}
