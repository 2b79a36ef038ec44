//! The phases of a manifest, and their grants.

use crate::action::Action;

/// A stretch of a run, with what the plugin may do in it.
#[derive(Debug, Clone)]
pub struct Phase {
    pub(crate) name: &'static str,
    pub(crate) grants: Vec<Grant>,
    pub(crate) next: Vec<&'static str>,
}

impl Phase {
    /// Makes a phase with no grants, after which the run can only end.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            grants: Vec::new(),
            next: Vec::new(),
        }
    }

    /// Adds a grant, such as [`query::READ`](crate::query::READ).
    #[must_use]
    pub fn grant(mut self, grant: Grant) -> Self {
        self.grants.push(grant);
        self
    }

    /// Lets the phase `next` follow this one.
    #[must_use]
    pub fn then(mut self, next: &'static str) -> Self {
        self.next.push(next);
        self
    }
}

/// The right of a phase to use one action of one capability.
#[derive(Debug, Clone)]
pub struct Grant {
    pub(crate) capability: &'static str,
    pub(crate) action: &'static str,
    pub(crate) targets: Vec<String>,
}

impl Grant {
    /// Grants an action that takes no targets.
    pub(crate) const fn of(action: Action) -> Self {
        Self {
            capability: action.capability,
            action: action.name,
            targets: Vec::new(),
        }
    }

    /// Grants an action for the targets that fit one of `patterns`.
    pub(crate) fn with_targets(
        action: Action,
        patterns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self {
            capability: action.capability,
            action: action.name,
            targets: patterns.into_iter().map(Into::into).collect(),
        }
    }
}
