//! The gate inside the workflow. It reads only what is pinned to the run, so it replays.

use airlock_types::Repositories;
use airlock_types::names::shorten;
use wildmatch::WildMatch;

use crate::{Grant, Handle, Manifest, Target};

/// How deep children may nest below a first run.
pub const MAX_CHILD_DEPTH: u32 = 4;

/// Where a run stands.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub manifest: &'a Manifest,
    pub phase: &'a str,
}

impl Position<'_> {
    /// Whether the phase grants the action with this `id` for all of `targets`.
    pub fn may_call(
        &self,
        id: &str,
        targets: &[Target],
        repositories: &Repositories,
    ) -> Result<(), String> {
        let (plugin, phase) = (&self.manifest.name, self.phase);
        if self.grants(id).next().is_none() {
            return Err(format!(
                "the phase `{phase}` of {plugin} has no grant for {id}; {}",
                self.remedy(&granting(id, targets))
            ));
        }
        targets.iter().try_for_each(|target| match target {
            Target::Repository(name) => repositories.check(name),
            Target::Named(name) if matches_any(&self.patterns(id), name) => Ok(()),
            Target::Named(name) => {
                let remedy = self.remedy(&granting(id, targets));
                Err(format!(
                    "the phase `{phase}` of {plugin} does not grant {id} for {:?}; {remedy}",
                    shorten(name, 200)
                ))
            }
        })
    }

    /// Of all that the phase's grants for this action may name.
    pub fn patterns(&self, id: &str) -> Vec<String> {
        self.grants(id)
            .flat_map(|grant| grant.targets.clone())
            .collect()
    }

    fn remedy(&self, line: &str) -> String {
        format!(
            "its author can add `{line}` to `Phase::new({:?})`",
            self.phase
        )
    }

    fn grants(&self, id: &str) -> impl Iterator<Item = &Grant> {
        self.manifest
            .phase(self.phase)
            .into_iter()
            .flat_map(|phase| &phase.grants)
            .filter(move |grant| grant.id() == id)
    }

    /// Whether the run, or one that it launches, may be in `next` while `open_calls` are uncollected.
    pub fn may_enter(&self, next: &str, open_calls: usize) -> Result<(), String> {
        let (plugin, phase) = (&self.manifest.name, self.phase);
        if next == phase {
            return Ok(());
        }
        if !self
            .manifest
            .phase(phase)
            .is_some_and(|phase| phase.next.iter().any(|name| name == next))
        {
            let next = shorten(next, 64);
            return Err(format!(
                "{next:?} may not follow the phase `{phase}` of {plugin}; {}",
                self.remedy(&format!(".then({next:?})"))
            ));
        }
        no_open_calls(&format!("leave the phase `{phase}`"), open_calls)
    }
}

/// A grant as the SDK spells it.
fn granting(id: &str, targets: &[Target]) -> String {
    let named = targets
        .iter()
        .filter(|target| matches!(target, Target::Named(_)))
        .take(2);
    let named = Vec::from_iter(named.map(|name| shorten(&name.to_string(), 200)));
    let grant = match (id.split_once('.').unwrap_or_default(), named.first()) {
        (("http", method), _) => format!(
            "http::grant(http::{}, {named:?})",
            method.to_ascii_uppercase()
        ),
        (("chat", _), _) => "chat::grant([\"graph__*\"])".into(),
        (("github", "comment"), None) => "github::comment_grant(\"bot/*\")".into(),
        ((module, action), Some(name)) => format!("{module}::{action}_grant({name:?})"),
        ((module, action), None) => format!("{module}::{}", action.to_ascii_uppercase()),
    };
    format!(".grant({grant})")
}

pub fn matches_any(patterns: &[String], name: &str) -> bool {
    name.len() <= 1024
        && patterns
            .iter()
            .any(|pattern| WildMatch::new(pattern).matches(name))
}

pub fn may_continue(open_calls: usize) -> Result<(), String> {
    no_open_calls("continue as new", open_calls)
}

fn no_open_calls(attempt: &str, open_calls: usize) -> Result<(), String> {
    match open_calls {
        0 => Ok(()),
        _ => Err(format!(
            "the run cannot {attempt} with {open_calls} call(s) outstanding; wait for them first"
        )),
    }
}

pub fn may_start_child(depth: u32) -> Result<(), String> {
    if depth < MAX_CHILD_DEPTH {
        return Ok(());
    }
    Err(format!("child runs nest at most {MAX_CHILD_DEPTH} deep"))
}

/// A call that uses a handle acts on the handle's repository, and may name no other.
pub fn targets_with_handles(
    mut targets: Vec<Target>,
    handles: &[Handle],
) -> Result<Vec<Target>, String> {
    for handle in handles {
        let Some(own) = &handle.repository else {
            continue;
        };
        let mut named = targets.iter().filter_map(|target| match target {
            Target::Repository(name) => Some(name),
            Target::Named(_) => None,
        });
        if named.clone().next().is_none() {
            targets.push(Target::Repository(own.clone()));
        } else if let Some(other) = named.find(|name| !name.eq_ignore_ascii_case(own)) {
            return Err(format!(
                "this {} came from {own}, not from {:?}",
                handle.kind,
                shorten(other, 200)
            ));
        }
    }
    Ok(targets)
}
