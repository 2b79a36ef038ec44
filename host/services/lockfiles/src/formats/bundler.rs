//! `Gemfile.lock`.

use super::Input;
use crate::link::{ByName, Graph, Project};
use crate::{Format, Need, Package, Source};

const GEM_SECTIONS: [&str; 4] = ["GEM", "GIT", "PATH", "PLUGIN SOURCE"];

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let mut graph = Graph::default();
    let mut wanted = Vec::new();
    let mut section = "";
    let mut source = Source::default();
    for (index, line) in input.text.lines().enumerate() {
        let content = line.trim();
        let name = content.split([' ', '!']).next().unwrap_or_default();
        let unexpected = || format!("line {} is not what Bundler writes", index + 1);
        let has_gems = GEM_SECTIONS.contains(&section);
        match line.len() - line.trim_start().len() {
            _ if content.is_empty() => {}
            0 if content.chars().any(char::is_lowercase) => return Err(unexpected()),
            0 => section = content,
            2 if section == "DEPENDENCIES" => wanted.push(Need::named(name)),
            2 if name == "remote:" => source = source_of(section, content[name.len()..].trim()),
            4 if has_gems => graph.packages.push(Package {
                source: source.clone(),
                ..Package::new(name, version_in(content).ok_or_else(unexpected)?)
            }),
            6 if has_gems => {
                let gem = graph.packages.last_mut().ok_or_else(unexpected)?;
                gem.needs.push(Need {
                    // Bundler does not lock itself.
                    is_optional: name == "bundler",
                    ..Need::named(name)
                });
            }
            _ => {}
        }
    }
    let ecosystem = Format::Bundler.ecosystem();
    graph.link_by_name(ecosystem);
    let by_name = ByName::new(ecosystem, &graph.packages);
    for need in &mut wanted {
        need.target = by_name.find(need, &graph.packages);
    }
    graph.projects.push(Project {
        manifest: input.beside("Gemfile"),
        needs: Some(wanted),
    });
    Ok(graph)
}

fn source_of(section: &str, remote: &str) -> Source {
    match section {
        "GEM" => Source::Registry(remote.to_owned()),
        "PATH" => Source::Local,
        _ => Source::Elsewhere(remote.to_owned()),
    }
}

/// Gives the version in `name (1.2.3)` or `name (1.2.3-x86_64-linux)`.
fn version_in(gem: &str) -> Option<&str> {
    let (_, brackets) = gem.split_once('(')?;
    brackets.split(['-', ')']).next()
}
