//! The gate inside the workflow. It reads only what is pinned to the run, so it replays.

use airlock_types::Repositories;
use airlock_types::names::shorten;
use wildmatch::WildMatch;

use crate::{Grant, Manifest, Target};

/// How deep children may nest below a first run.
pub const MAX_CHILD_DEPTH: u32 = 4;

/// Where a run stands.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub manifest: &'a Manifest,
    pub phase: &'a str,
}

impl Position<'_> {
    /// Checks that the phase grants an action for all of its targets.
    pub fn may_call(
        &self,
        request: Request<'_>,
        repositories: &Repositories,
    ) -> Result<(), String> {
        let Request {
            action, targets, ..
        } = request;
        let phase = format_args!("the phase `{}` of {}", self.phase, self.manifest.name);
        if self.grants(action).next().is_none() {
            return Err(format!(
                "{phase} has no grant for {action}; {}",
                self.remedy(&request.missing_line())
            ));
        }
        for target in targets {
            match target {
                Target::Repository(name) => repositories.check(name)?,
                Target::Named(name) if matches_any(&self.patterns(action), name) => {}
                Target::Named(name) => {
                    let remedy = self.remedy(&request.missing_line());
                    return Err(format!(
                        "{phase} does not grant {action} for {:?}; {remedy}",
                        shorten(name, 200)
                    ));
                }
            }
        }
        Ok(())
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

/// A call that a guest asks to make.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The action's ID: its capability and its name, joined by a dot.
    pub action: &'a str,
    pub targets: &'a [Target],
    /// How the SDK spells the grant, if not as `capability::ACTION` or `capability::action_grant(target)`.
    /// `{targets}` stands for the list of targets.
    pub sdk_grant: Option<&'a str>,
}

impl Request<'_> {
    /// The line of Rust that would grant this call.
    fn missing_line(&self) -> String {
        let named = self
            .targets
            .iter()
            .filter(|target| matches!(target, Target::Named(_)));
        let named: Vec<_> = named
            .take(2)
            .map(|name| shorten(&name.to_string(), 200))
            .collect();
        let (module, action) = self.action.split_once('.').unwrap_or_default();
        let grant = match (self.sdk_grant, named.first()) {
            (Some(spelling), _) => spelling.replace("{targets}", &format!("{named:?}")),
            (None, Some(name)) => format!("{module}::{action}_grant({name:?})"),
            (None, None) => format!("{module}::{}", action.to_ascii_uppercase()),
        };
        format!(".grant({grant})")
    }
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

/// Binds a call to the repository that one of its handles came from. The call may name no other.
pub fn bind_to_repository(
    targets: &mut Vec<Target>,
    handle_kind: &str,
    own: &str,
) -> Result<(), String> {
    let mut is_named = false;
    for target in targets.iter() {
        let Target::Repository(name) = target else {
            continue;
        };
        if !name.eq_ignore_ascii_case(own) {
            return Err(format!(
                "this {handle_kind} came from {own}, not from {:?}",
                shorten(name, 200)
            ));
        }
        is_named = true;
    }
    if !is_named {
        targets.push(Target::Repository(own.to_owned()));
    }
    Ok(())
}
