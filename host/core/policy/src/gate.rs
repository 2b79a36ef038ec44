//! The gate inside the workflow. It reads only what is pinned to the run, so it replays.

use airlock_types::Repositories;
use airlock_types::names::shorten;
use wildmatch::WildMatch;

use crate::{Grant, Manifest, Target};

/// How deep children may nest below a first run.
pub const MAX_CHILD_DEPTH: u32 = 4;

/// A longer name matches no pattern.
const MAX_TARGET_BYTES: usize = 1024;

/// Where a run is in its plugin's phases.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    /// The manifest of the version that the run is pinned to.
    pub manifest: &'a Manifest,
    /// The name of the phase that the run is in.
    pub phase: &'a str,
}

impl Position<'_> {
    /// Checks that the phase grants an action for all of its targets.
    pub fn may_call(
        &self,
        request: Request<'_>,
        repositories: &Repositories,
    ) -> Result<(), String> {
        let action = request.action;
        if self.grants(action).next().is_none() {
            return Err(format!(
                "{} has no grant for {action}; {}",
                self.describe(),
                self.remedy(&request.missing_line())
            ));
        }
        for target in request.targets {
            match target {
                Target::Repository(name) => repositories.check(name)?,
                Target::Named(name) => self.may_name(request, name)?,
            }
        }
        Ok(())
    }

    fn may_name(&self, request: Request<'_>, name: &str) -> Result<(), String> {
        if matches_any(&self.patterns(request.action), name) {
            return Ok(());
        }
        Err(format!(
            "{} does not grant {} for {:?}; {}",
            self.describe(),
            request.action,
            shorten(name, 200),
            self.remedy(&request.missing_line())
        ))
    }

    /// Gives the patterns of all targets that the phase grants to the action with this ID.
    pub fn patterns(&self, id: &str) -> Vec<String> {
        self.grants(id)
            .flat_map(|grant| grant.targets.clone())
            .collect()
    }

    fn describe(&self) -> String {
        format!("the phase `{}` of {}", self.phase, self.manifest.name)
    }

    fn remedy(&self, line: &str) -> String {
        format!(
            "its author can add `{line}` to `Phase::new({:?})`",
            self.phase
        )
    }

    fn grants(&self, id: &str) -> impl Iterator<Item = &Grant> {
        let all: &[Grant] = match self.manifest.phase(self.phase) {
            Some(phase) => &phase.grants,
            None => &[],
        };
        all.iter().filter(move |grant| grant.id() == id)
    }

    /// Checks that the run, or one that it launches, may be in the phase `next`.
    ///
    /// `open_calls` counts the calls whose answers the guest has not collected.
    pub fn may_enter(&self, next: &str, open_calls: usize) -> Result<(), String> {
        if next == self.phase {
            return Ok(());
        }
        if !self.leads_to(next) {
            let next = shorten(next, 64);
            return Err(format!(
                "{next:?} may not follow {}; {}",
                self.describe(),
                self.remedy(&format!(".then({next:?})"))
            ));
        }
        no_open_calls(&format!("leave the phase `{}`", self.phase), open_calls)
    }

    fn leads_to(&self, next: &str) -> bool {
        let Some(phase) = self.manifest.phase(self.phase) else {
            return false;
        };
        phase.next.iter().any(|name| name == next)
    }
}

/// A call that a guest asks to make.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The action's ID: its capability and its name, joined by a dot.
    pub action: &'a str,
    /// What the call acts on.
    pub targets: &'a [Target],
    /// How the SDK spells the grant, if not as `capability::ACTION` or
    /// `capability::action_grant(target)`. `{targets}` stands for the list of targets.
    pub sdk_grant: Option<&'a str>,
}

impl Request<'_> {
    /// Writes the line of Rust that would grant this call.
    fn missing_line(&self) -> String {
        let named: Vec<_> = self
            .targets
            .iter()
            .filter(|target| matches!(target, Target::Named(_)))
            .take(2)
            .map(|target| shorten(&target.to_string(), 200))
            .collect();
        let (module, action) = self.action.split_once('.').unwrap_or_default();
        let grant = if let Some(spelling) = self.sdk_grant {
            spelling.replace("{targets}", &format!("{named:?}"))
        } else if let Some(name) = named.first() {
            format!("{module}::{action}_grant({name:?})")
        } else {
            format!("{module}::{}", action.to_ascii_uppercase())
        };
        format!(".grant({grant})")
    }
}

/// Says whether `name` matches one of the `patterns`, in which `*` and `?` are wildcards.
pub fn matches_any(patterns: &[String], name: &str) -> bool {
    let matches = |pattern: &String| WildMatch::new(pattern).matches(name);
    name.len() <= MAX_TARGET_BYTES && patterns.iter().any(matches)
}

/// Checks that a run may continue as new, which it may not while a call is open.
pub fn may_continue(open_calls: usize) -> Result<(), String> {
    no_open_calls("continue as new", open_calls)
}

fn no_open_calls(intent: &str, open_calls: usize) -> Result<(), String> {
    if open_calls == 0 {
        return Ok(());
    }
    Err(format!(
        "the run cannot {intent} with {open_calls} call(s) outstanding; wait for them first"
    ))
}

/// Checks that a run which is `depth` levels below its root may start a child.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn repository(name: &str) -> Target {
        Target::Repository(name.into())
    }

    #[test]
    fn a_call_that_names_no_repository_gets_its_handles() {
        let mut targets = Vec::new();
        bind_to_repository(&mut targets, "patch", "acme/shop").unwrap();
        assert_eq!(targets, [repository("acme/shop")]);
    }

    #[test]
    fn a_call_may_name_no_repository_but_its_handles() {
        let mut targets = vec![repository("Acme/Shop"), repository("acme/other")];
        let refusal = bind_to_repository(&mut targets, "patch", "acme/shop").unwrap_err();
        assert_eq!(
            refusal,
            r#"this patch came from acme/shop, not from "acme/other""#
        );
    }

    #[test]
    fn the_missing_grant_is_spelled_as_in_the_sdk() {
        let host = [Target::Named("example.com".into())];
        let bare = Request {
            action: "http.get",
            targets: &[],
            sdk_grant: None,
        };
        let targeted = Request {
            targets: &host,
            ..bare
        };
        let spelled = Request {
            sdk_grant: Some("hosts({targets})"),
            ..targeted
        };
        assert_eq!(bare.missing_line(), ".grant(http::GET)");
        assert_eq!(
            targeted.missing_line(),
            r#".grant(http::get_grant("example.com"))"#
        );
        assert_eq!(spelled.missing_line(), r#".grant(hosts(["example.com"]))"#);
    }

    #[test]
    fn the_depth_of_children_is_bounded_exactly() {
        assert!(may_start_child(MAX_CHILD_DEPTH - 1).is_ok());
        assert!(may_start_child(MAX_CHILD_DEPTH).is_err());
    }
}
