/// A stretch of a run, with what the plugin may do in it.
#[derive(Debug, Clone)]
pub struct Phase {
    pub(crate) name: &'static str,
    pub(crate) grants: Vec<Grant>,
    pub(crate) next: Vec<&'static str>,
}

impl Phase {
    /// A phase with no grants, after which the run can only end.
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

/// Leave to use one action of one capability.
#[derive(Debug, Clone)]
pub struct Grant {
    pub(crate) capability: &'static str,
    pub(crate) action: &'static str,
    pub(crate) targets: Vec<String>,
}

impl Grant {
    pub(crate) const fn plain(capability: &'static str, action: &'static str) -> Self {
        Self {
            capability,
            action,
            targets: Vec::new(),
        }
    }

    pub(crate) fn new(
        capability: &'static str,
        action: &'static str,
        targets: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self {
            capability,
            action,
            targets: targets.into_iter().map(Into::into).collect(),
        }
    }
}
