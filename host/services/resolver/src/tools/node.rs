//! npm and pnpm. Neither can be told to lock one version of a transitive package, so they run
//! twice: with overrides that force the versions, and then without, which leaves them locked.

use airlock_lockfiles::Source;
use serde_json::{Value, json};

use super::{Pass, Round, Task, Texts};
use crate::Obstacle;
use crate::plan::Move;

const NPM: &str = r#"npm install --package-lock-only --ignore-scripts --no-audit --no-fund --no-update-notifier \
    --prefer-offline --engine-strict=false --lockfile-version "$FORMAT" --omit-lockfile-registry-resolved="$OMITS_ADDRESSES""#;
/// Each major version of pnpm writes one format, so an older lock gets the pnpm of its day.
const PNPM: &str = r#"case $FORMAT in
    5.3) set -- npx --yes pnpm@6 ;;
    5.4) set -- npx --yes pnpm@7 ;;
    6*) set -- npx --yes pnpm@8 ;;
    *) set -- pnpm ;;
esac
CI=true "$@" install --lockfile-only --no-frozen-lockfile --ignore-scripts --ignore-pnpmfile --prefer-offline \
    --config.engine-strict=false --config.update-notifier=false"#;

pub(super) fn npm(task: Task<'_>) -> Result<Round, Obstacle> {
    let forcing =
        |parent: &str, step: &Move| (parent.to_owned(), json!({ &step.name: step.to.as_str() }));
    let omits_addresses = task
        .lock
        .released()
        .all(|one| one.source == Source::UsualRegistry);
    let pass = |files| {
        task.pass(NPM, files)
            .with_any("NPM_CONFIG_REGISTRY", task.sole_registry())
            .with("OMITS_ADDRESSES", omits_addresses.to_string())
    };
    twice(task, &["overrides"], forcing, pass)
}

pub(super) fn pnpm(task: Task<'_>) -> Result<Round, Obstacle> {
    let forcing =
        |parent: &str, step: &Move| (format!("{parent}>{}", step.name), json!(step.to.as_str()));
    twice(task, &["pnpm", "overrides"], forcing, |files| {
        task.pass(PNPM, files)
    })
}

fn twice(
    task: Task<'_>,
    overrides_at: &[&str],
    forcing: impl Fn(&str, &Move) -> (String, Value),
    pass: impl Fn(Texts) -> Pass,
) -> Result<Round, Obstacle> {
    let mut manifests = task.raised_manifests();
    task.add_overrides(
        &mut manifests,
        overrides_at,
        task.lasting_overrides(forcing),
    )?;

    let mut pinned = task.pinned_manifests();
    let passing = |step: &Move| {
        (
            format!("{}@{}", step.name, step.from),
            json!(step.to.as_str()),
        )
    };
    let needed = task.plan.moves.iter().filter(|step| task.has_parent(step));
    task.add_overrides(&mut pinned, overrides_at, needed.map(passing).collect())?;

    let mut passes = vec![pass(pinned)];
    if passes[0].files != manifests {
        passes.push(pass(manifests.clone()));
    }
    Ok(Round { manifests, passes })
}

impl Task<'_> {
    /// Lists the overrides that stay in the manifest, as `spell` writes each for one parent.
    pub(super) fn lasting_overrides(
        self,
        spell: impl Fn(&str, &Move) -> (String, Value),
    ) -> Vec<(String, Value)> {
        let mut overrides = Vec::new();
        for step in &self.plan.moves {
            overrides.extend(step.forced_on.iter().map(|parent| spell(parent, step)));
        }
        overrides
    }

    /// Tells whether anything but a range in a manifest asks for the package that moves.
    fn has_parent(self, step: &Move) -> bool {
        let packages = &self.lock.packages;
        let is_moved = |place: usize| {
            packages[place].name == step.name && packages[place].version == step.from
        };
        let mut needs = self.lock.released().flat_map(|package| &package.needs);
        let mut entries = step.entries(self.lock);
        needs.any(|need| need.target.is_some_and(is_moved))
            || entries.any(|entry| entry.range.text.starts_with("catalog:"))
    }
}

/// Puts back the name of a project that has none of its own, which npm takes from its folder.
pub(super) fn with_own_name(new: &str, old: &str) -> String {
    let name_line = |text: &'_ str| {
        text.lines()
            .nth(1)
            .filter(|line| line.trim_start().starts_with("\"name\":"))
            .map(str::to_owned)
    };
    match (name_line(new), name_line(old)) {
        (Some(given), Some(own)) if given.contains("\"workspace\"") => {
            new.replacen(&given, &own, 1)
        }
        _ => new.to_owned(),
    }
}
