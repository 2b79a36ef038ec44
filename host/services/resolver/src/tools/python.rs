//! uv, Poetry and pip-tools.

use airlock_lockfiles::{folder_of, path_in};

use super::{Pass, Round, Task};
use crate::Obstacle;

const UV: &str = r#"UV_PYTHON_DOWNLOADS=never uv lock --no-build --no-progress $UPGRADES"#;
/// Poetry 2 writes a newer format than Poetry 1, which uv can fetch for an older lock.
const POETRY: &str = r#"export POETRY_KEYRING_ENABLED=false POETRY_VIRTUALENVS_CREATE=false POETRY_NO_INTERACTION=1
case $FORMAT in
    2.0) case $(poetry --version) in
        *"version 1."*) poetry lock --no-update ;;
        *) uv tool run --from 'poetry<2' poetry lock --no-update ;;
    esac ;;
    *) poetry lock ;;
esac"#;
const PIP_COMPILE: &str = r#"PIP_ONLY_BINARY=:all: CUSTOM_COMPILE_COMMAND=$COMMAND \
    pip-compile --quiet --output-file "$OUTPUT" $UPGRADES $OPTIONS"#;
const UV_COMPILE: &str = r#"UV_PYTHON_DOWNLOADS=never UV_CUSTOM_COMPILE_COMMAND=$COMMAND \
    uv pip compile --quiet --no-build --output-file "$OUTPUT" $UPGRADES $OPTIONS"#;

/// What is taken over from the command in a compiled file's header. All else could run code.
const FLAGS: [&str; 9] = [
    "--all-extras",
    "--allow-unsafe",
    "--emit-index-url",
    "--generate-hashes",
    "--no-annotate",
    "--no-emit-index-url",
    "--no-strip-extras",
    "--strip-extras",
    "--universal",
];
const VALUED_OPTIONS: [&str; 6] = [
    "--annotation-style",
    "--constraint",
    "--extra",
    "--python-platform",
    "--python-version",
    "-c",
];

pub(super) fn uv(task: Task<'_>) -> Round {
    let manifests = task.raised_manifests();
    let pass = task.upgrading(task.pass(UV, manifests.clone()));
    Round {
        manifests,
        passes: vec![pass],
    }
}

/// Poetry keeps a locked version that still fits, and fetches all else about it anew.
pub(super) fn poetry(task: Task<'_>) -> Round {
    let mut seeded = task.text(&task.lock.path).to_owned();
    for step in &task.plan.moves {
        let header = |version: &str| format!("name = \"{}\"\nversion = \"{version}\"\n", step.name);
        seeded = seeded.replace(&header(&step.from), &header(step.to.as_str()));
    }
    let mut round = task.single_pass(POETRY);
    round.passes[0].files.insert(task.lock.path.clone(), seeded);
    round
}

pub(super) fn pip_tools(task: Task<'_>) -> Result<Round, Obstacle> {
    let lock = task.lock;
    let manifests = task.raised_manifests();
    let has_hashes = lock.packages.iter().any(|one| one.checksum.is_some());
    if lock.manifests == [lock.path.clone()] {
        if has_hashes {
            let reason = format!(
                "{} has hashes, and no file that it was compiled from",
                lock.path
            );
            return Err(Obstacle::Beyond(reason));
        }
        return Ok(Round {
            manifests,
            passes: Vec::new(),
        });
    }

    let header = task
        .text(&lock.path)
        .lines()
        .map_while(|line| line.strip_prefix('#'));
    let mut commands = header.map(str::trim);
    let command =
        commands.find(|line| line.starts_with("pip-compile") || line.starts_with("uv pip compile"));
    let command = command.unwrap_or_default();
    let folder = compiled_in(task, command);
    let from_there = |path: &str| {
        path.strip_prefix(&path_in(&folder, ""))
            .unwrap_or(path)
            .to_owned()
    };
    let mut options = options_of(command);
    options.extend(has_hashes.then(|| "--generate-hashes".to_owned()));
    options.dedup();
    options.extend(command.is_empty().then(|| "--no-header".to_owned()));
    // The command has only the top files, and the comments have those that they include too.
    let mut sources: Vec<String> = lock.manifests.iter().map(|path| from_there(path)).collect();
    if sources.iter().any(|path| command.contains(path)) {
        sources.retain(|path| command.contains(path));
    }
    options.extend(sources);

    let script = if command.starts_with("uv") {
        UV_COMPILE
    } else {
        PIP_COMPILE
    };
    let pass = task.upgrading(task.pass(script, manifests.clone()));
    let pass = pass
        .with("OUTPUT", from_there(&lock.path))
        .with("OPTIONS", options.join(" "))
        .with("COMMAND", command);
    Ok(Round {
        manifests,
        passes: vec![Pass { folder, ..pass }],
    })
}

impl Task<'_> {
    /// Tells a pass the versions to take and, if the lock has only one, which index to use.
    fn upgrading(self, pass: Pass) -> Pass {
        let option_of =
            |step: &crate::plan::Move| format!("--upgrade-package {}=={}", step.name, step.to);
        let options: Vec<String> = self.plan.moves.iter().map(option_of).collect();
        // An index that a manifest names is left to it, as it may be for some packages only.
        let is_unnamed = |index: &&str| {
            !self
                .lock
                .manifests
                .iter()
                .any(|path| self.text(path).contains(index))
        };
        let index = self.sole_registry().filter(is_unnamed);
        let pass = pass
            .with_any("UV_DEFAULT_INDEX", index)
            .with_any("PIP_INDEX_URL", index);
        pass.with("UPGRADES", options.join(" "))
    }
}

/// Finds the folder that the compiler ran in, from how its command names the output. The paths in
/// the file's comments are from there.
fn compiled_in(task: Task<'_>, command: &str) -> String {
    let path = &task.lock.path;
    let words = command.split([' ', '=']);
    let above = words
        .filter_map(|word| path.strip_suffix(word.trim_start_matches("./")))
        .min_by_key(|above| above.len());
    let folder = above
        .filter(|above| above.is_empty() || above.ends_with('/'))
        .unwrap_or(folder_of(path));
    let folder = folder.trim_end_matches('/');
    let holds_all = task
        .lock
        .manifests
        .iter()
        .all(|manifest| manifest.starts_with(folder));
    if holds_all {
        folder.to_owned()
    } else {
        String::new()
    }
}

fn options_of(command: &str) -> Vec<String> {
    let mut options = Vec::new();
    let mut words = command.split([' ', '=']);
    while let Some(word) = words.next() {
        if FLAGS.contains(&word) {
            options.push(word.to_owned());
        } else if VALUED_OPTIONS.contains(&word) {
            let value = words.next().filter(|value| !value.starts_with('-'));
            options.extend(value.map(|value| format!("{word} {value}")));
        }
    }
    options
}

/// Leaves out the options that pip-tools writes down because the sandbox set them.
pub(super) fn without_added_options(new: &str, old: &str) -> String {
    let is_added = |line: &str| line.starts_with("--") && !old.contains(line.trim_end());
    let kept: String = new
        .split_inclusive('\n')
        .filter(|line| !is_added(line))
        .collect();
    let has_options = kept.lines().any(|line| line.starts_with("--"));
    if has_options || kept == new {
        return kept;
    }
    // A blank line came after them.
    kept.replacen("#\n\n", "#\n", 1)
        .trim_start_matches('\n')
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_options_are_taken_from_a_header() {
        let command = "pip-compile --extra=dev --pip-args=--no-binary -c base.txt --strip-extras --extra --build a.in";
        assert_eq!(
            options_of(command),
            ["--extra dev", "-c base.txt", "--strip-extras"]
        );
    }
}
