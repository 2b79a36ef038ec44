//! How each package manager is made to take exactly the planned versions.

mod manifests;
mod node;
mod python;
mod yarn;

use std::collections::BTreeMap;

use airlock_lockfiles::{Files, Format, Lock, Source, folder_of, path_in};

use crate::Obstacle;
use crate::plan::Plan;
use crate::registry::checked_word;

/// Each is told to run no script of a package's. `MOVES` has a name and two versions on each line.
const CARGO: &str = r#"echo "$MOVES" | while read -r name from to; do
    # An earlier move may have taken it along already.
    cargo update --package "$name@$from" --precise "$to" </dev/null ||
        cargo update --package "$name" --precise "$to" </dev/null ||
        cargo update --workspace </dev/null || exit
done"#;
const GO: &str = r#"GOFLAGS=-mod=mod GOTOOLCHAIN=local GOWORK=off \
    go get $(echo "$MOVES" | while read -r name _ to; do echo "$name@v$to"; done)"#;

/// A package manager that the host can drive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Npm,
    Pnpm,
    Yarn,
    Uv,
    Poetry,
    /// It also stands for the editing of a list of pins that nothing compiled.
    PipTools,
    Cargo,
    Go,
}

/// Texts by their paths.
pub type Texts = BTreeMap<String, String>;

/// One run of a package manager.
pub struct Pass {
    /// The files that differ from the tree, for this run.
    pub files: Texts,
    pub folder: String,
    pub script: &'static str,
    pub variables: Vec<(&'static str, String)>,
}

/// What one round does.
pub struct Round {
    /// The manifests as they are to stay.
    pub manifests: Texts,
    pub passes: Vec<Pass>,
}

/// What a round is made from.
#[derive(Clone, Copy)]
struct Task<'a> {
    plan: &'a Plan,
    lock: &'a Lock,
    files: &'a Files,
}

impl Tool {
    pub fn of(format: Format) -> Option<Self> {
        Some(match format {
            Format::Npm => Self::Npm,
            Format::Pnpm => Self::Pnpm,
            Format::Yarn => Self::Yarn,
            Format::Uv => Self::Uv,
            Format::Poetry => Self::Poetry,
            Format::Requirements => Self::PipTools,
            Format::Cargo => Self::Cargo,
            Format::Go => Self::Go,
            _ => return None,
        })
    }

    /// Gives the name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::PipTools => "pip-compile",
            Self::Cargo => "cargo",
            Self::Go => "go",
        }
    }

    pub(crate) fn has_overrides(self) -> bool {
        matches!(self, Self::Npm | Self::Pnpm | Self::Yarn)
    }

    /// Lists the files that it writes for a lock.
    pub(crate) fn outputs(self, lock: &Lock) -> Vec<String> {
        let sums = (self == Self::Go).then(|| path_in(folder_of(&lock.path), "go.sum"));
        [lock.path.clone()].into_iter().chain(sums).collect()
    }

    pub(crate) fn round(self, plan: &Plan, lock: &Lock, files: &Files) -> Result<Round, Obstacle> {
        for step in &plan.moves {
            checked_word(&step.name)?;
            checked_word(&step.from)?;
        }
        let task = Task { plan, lock, files };
        match self {
            Self::Npm => node::npm(task),
            Self::Pnpm => node::pnpm(task),
            Self::Yarn => yarn::round(task),
            Self::Uv => Ok(python::uv(task)),
            Self::Poetry => Ok(python::poetry(task)),
            Self::PipTools => python::pip_tools(task),
            Self::Cargo => Ok(task.single_pass(CARGO)),
            Self::Go => Ok(task.single_pass(GO)),
        }
    }

    /// Takes out of a new lock file what only tells of the sandbox that it was written in.
    pub(crate) fn tidied(self, new: &str, old: &str) -> String {
        match self {
            Self::Npm => node::with_own_name(new, old),
            Self::PipTools => python::without_added_options(new, old),
            _ => new.to_owned(),
        }
    }
}

impl Task<'_> {
    fn text(&self, path: &str) -> &str {
        self.files.text(path).unwrap_or_default()
    }

    /// Gives the registry that the lock has all its packages from. The person who wrote it may have
    /// had that only in their own settings.
    fn sole_registry(&self) -> Option<&str> {
        let mut sources = self.lock.released().map(|package| &package.source);
        let first = sources.next()?;
        match first {
            Source::Registry(url) if sources.all(|other| other == first) => Some(url),
            _ => None,
        }
    }

    fn beside_lock(self, name: &str) -> String {
        path_in(folder_of(&self.lock.path), name)
    }

    /// Makes a pass in the lock's folder, with `MOVES` and `FORMAT` set.
    fn pass(self, script: &'static str, files: Texts) -> Pass {
        let line_of = |step: &crate::plan::Move| format!("{} {} {}", step.name, step.from, step.to);
        let moves: Vec<String> = self.plan.moves.iter().map(line_of).collect();
        Pass {
            files,
            folder: folder_of(&self.lock.path).to_owned(),
            script,
            variables: vec![
                ("MOVES", moves.join("\n")),
                ("FORMAT", self.lock.format_version.clone()),
            ],
        }
    }

    fn single_pass(self, script: &'static str) -> Round {
        let manifests = self.raised_manifests();
        Round {
            passes: vec![self.pass(script, manifests.clone())],
            manifests,
        }
    }
}

impl Pass {
    fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Sets a variable only if there is a value, so that the operator's stands otherwise.
    fn with_any(mut self, name: &'static str, value: Option<&str>) -> Self {
        self.variables
            .extend(value.map(|value| (name, value.to_owned())));
        self
    }
}
