//! From a module and its parameters to a command line and an environment. Nothing is run here.

use std::path::{Component, Path, PathBuf};

use airlock_definition::Schema;
use airlock_types::json;
use airlock_types::names::shorten;
use serde_json::Value;

use crate::CartographySettings;
use crate::host::wit::ModuleRun;
use crate::registry::{Kind, Module, Parameter};

const INHERITED: [&str; 5] = ["PATH", "HOME", "LANG", "LC_ALL", "TMPDIR"];
const FOR_EVERY_MODULE: [&str; 3] = ["NEO4J_PASSWORD", "STATSD_ENABLED", "STATSD_HOST"];

pub struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// The values among those that are to be masked.
    pub secrets: Vec<String>,
}

impl CartographySettings {
    pub(crate) fn graph_uri(&self) -> Result<&String, String> {
        self.variables
            .get("CARTOGRAPHY_NEO4J_URI")
            .ok_or("CARTOGRAPHY_NEO4J_URI is not set on the worker that syncs".into())
    }

    pub(crate) fn bare_invocation(&self) -> Result<Invocation, String> {
        let folders = std::env::split_paths(self.variables.get("PATH").map_or("", String::as_str));
        let places = if self.program.components().count() > 1 {
            vec![self.program.clone()]
        } else {
            folders.map(|folder| folder.join(&self.program)).collect()
        };
        let missing = || {
            format!(
                "the program {} is not there; install Cartography, or name it in CARTOGRAPHY_BIN",
                self.program.display()
            )
        };
        let variables = INHERITED
            .iter()
            .filter_map(|name| Some((name.to_string(), self.variables.get(*name)?.clone())))
            .collect();
        Ok(Invocation {
            program: places
                .into_iter()
                .find(|place| place.is_file())
                .ok_or_else(missing)?,
            arguments: Vec::new(),
            variables,
            secrets: Vec::new(),
        })
    }

    pub(crate) fn missing(&self, module: &Module) -> Vec<String> {
        module
            .secrets
            .values()
            .filter(|name| self.secret(module, name).is_none())
            .cloned()
            .collect()
    }

    fn secret(&self, module: &Module, name: &str) -> Option<&String> {
        self.variables
            .get(name)
            .or_else(|| self.variables.get(module.aliases.get(name)?))
    }

    pub(crate) fn invocation(&self, run: &ModuleRun) -> Result<Invocation, String> {
        let unknown = || {
            format!(
                "the module {:?} is unknown, or not in CARTOGRAPHY_ENABLED_MODULES, on the worker that syncs",
                shorten(&run.module, 100)
            )
        };
        let (name, module) = self
            .registry
            .enabled()
            .find(|(name, _)| **name == run.module)
            .ok_or_else(unknown)?;
        let given = json::parse(&run.params).map_err(|reason| format!("`params` {reason}"))?;
        Schema::compile(&module.schema())?.check(&given)?;
        if let missing @ [_, ..] = &self.missing(module)[..] {
            return Err(format!(
                "{} must be set on the worker that syncs",
                missing.join(" and ")
            ));
        }
        let Invocation {
            program,
            mut arguments,
            mut variables,
            mut secrets,
        } = self.bare_invocation()?;
        arguments.push(format!("--neo4j-uri={}", self.graph_uri()?));
        if let Some(user) = self.variables.get("CARTOGRAPHY_NEO4J_USER") {
            arguments.extend([
                format!("--neo4j-user={user}"),
                "--neo4j-password-env-var=NEO4J_PASSWORD".into(),
            ]);
        }
        arguments.push(format!(
            "--selected-modules={}",
            self.registry.selected_by(name)
        ));
        arguments.extend(module.flags.iter().map(|flag| format!("--{flag}")));
        for (flag, setting) in module.secrets.iter().chain(&module.optional_secrets) {
            if let Some(value) = self.secret(module, setting) {
                arguments.push(format!("--{flag}-env-var={setting}"));
                variables.push((setting.clone(), value.clone()));
                secrets.push(value.clone());
            }
        }
        for name in FOR_EVERY_MODULE
            .into_iter()
            .chain(module.variables.iter().map(String::as_str))
        {
            if let Some(value) = self.variables.get(&format!("CARTOGRAPHY_{name}")) {
                variables.push((name.to_owned(), value.clone()));
                secrets.extend(
                    ["KEY", "PASSWORD", "SECRET", "TOKEN"]
                        .iter()
                        .any(|word| name.contains(word))
                        .then(|| value.clone()),
                );
            }
        }
        let files = module
            .files
            .iter()
            .map(|(flag, file)| (flag, self.registry.folder.join(file)));
        arguments.extend(
            files
                .filter(|(_, path)| path.exists())
                .map(|(flag, path)| format!("--{flag}={}", path.display())),
        );
        for (name, parameter) in &module.params {
            let values = given
                .get(name)
                .or(parameter.default.as_ref())
                .map(|value| self.spell(module, parameter, value))
                .transpose();
            let flag = format!("--{}", name.replace('_', "-"));
            arguments.extend(
                values
                    .map_err(|reason| format!("`{name}` {reason}"))?
                    .into_iter()
                    .flatten()
                    .map(|rest| format!("{flag}{rest}")),
            );
        }
        Ok(Invocation {
            program,
            arguments,
            variables,
            secrets,
        })
    }

    /// What follows the flag, each time that it is given.
    fn spell(
        &self,
        module: &Module,
        parameter: &Parameter,
        value: &Value,
    ) -> Result<Vec<String>, String> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        Ok(match (parameter.kind, value) {
            (_, Value::Bool(is_set)) => Vec::from_iter(is_set.then(String::new)),
            (_, Value::Array(items)) => items
                .iter()
                .filter_map(Value::as_str)
                .map(|item| format!("={item}"))
                .collect(),
            (Kind::Path, _) => vec![format!(
                "={}",
                within(&self.registry.folder, &text)?.display()
            )],
            (Kind::Address, _) => {
                let mut approved = module
                    .hosts
                    .iter()
                    .map(String::as_str)
                    .chain(parameter.default.as_ref().and_then(Value::as_str));
                if !host_of(&text).is_some_and(|host| {
                    approved.any(|approved| host_of(approved).as_ref() == Some(&host))
                }) {
                    return Err(format!(
                        "would send the module's credentials to {text:?}; list that under `hosts` in the file of AIRLOCK_CARTOGRAPHY_MODULES"
                    ));
                }
                vec![format!("={text}")]
            }
            _ => vec![format!("={text}")],
        })
    }
}

/// With its port, and with its scheme if that is `http`. None if two parsers might disagree on it.
fn host_of(address: &str) -> Option<String> {
    let address = address.to_ascii_lowercase();
    let (scheme, rest) = address.strip_prefix("http://").map_or(
        ("", address.strip_prefix("https://").unwrap_or(&address)),
        |rest| ("http://", rest),
    );
    let host = rest.split('/').next()?;
    let is_plain = !host.is_empty()
        && host
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-:".contains(&byte));
    (is_plain && !rest.contains(['@', '\\']) && !rest.contains("//"))
        .then(|| format!("{scheme}{host}"))
}

/// Links are followed first.
fn within(folder: &Path, path: &str) -> Result<PathBuf, String> {
    let (joined, leaves) = (folder.join(path), || {
        format!(
            "is {path:?}, which leaves the allowed folder {}",
            folder.display()
        )
    });
    if !joined.starts_with(folder)
        || Path::new(path)
            .components()
            .any(|part| part == Component::ParentDir)
    {
        return Err(leaves());
    }
    let [folder, found] = [folder, &joined].map(|path| {
        path.canonicalize()
            .map_err(|error| format!("names {}: {error}", joined.display()))
    });
    found.and_then(|found| {
        if found.starts_with(folder?) {
            Ok(found)
        } else {
            Err(leaves())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_passes_one_host_off_as_another() {
        let same = [
            "git.example",
            "https://Git.Example",
            "https://git.example/api/v4",
        ];
        assert_eq!(
            same.map(host_of),
            [(); 3].map(|()| Some("git.example".to_owned()))
        );
        let others = "http://git.example https://git.example.evil https://git.example@evil https://evil\\@git.example \
            https://git.example#.evil https://git.example?.evil https://git.example:8443 git.example//evil ftp://git.example";
        assert_eq!(
            others
                .split(' ')
                .find(|address| host_of(address).as_deref() == Some("git.example")),
            None
        );
    }
}
