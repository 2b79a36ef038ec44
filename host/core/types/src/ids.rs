//! The identifiers that pass between the parts of Airlock. Each reads as the text that it wraps.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Defines an identifier that wraps `$inner`, and dereferences to `$target`.
macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident($inner:ty) as $target:ty) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name($inner);

        impl $name {
            /// Gives the identifier's text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = $target;

            fn deref(&self) -> &$target {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self.as_str()
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(<$inner>::from(text))
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(<$inner>::from(text))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self.as_str(), formatter)
            }
        }
    };
}

identifier! {
    /// The ID that Temporal knows a run by. A chain of continuations shares one.
    WorkflowId(String) as str
}

identifier! {
    /// Tells one run from the others under its [`WorkflowId`].
    RunId(String) as str
}

identifier! {
    /// The ID of a workflow in the store. Each of its runs has a [`WorkflowId`] made from it.
    StoredWorkflowId(String) as str
}

identifier! {
    /// The name in a plugin's manifest, which is also its activity type.
    PluginName(String) as str
}

identifier! {
    /// Who a run acts as: one user, or several jointly. It may do only what all of them may.
    ///
    /// It is written as their IDs, joined by `+`.
    Actor(String) as str
}

identifier! {
    /// The ID of a user. It can stand wherever an [`Actor`] is wanted, as a user acting alone.
    UserId(Actor) as Actor
}

impl WorkflowId {
    /// Makes the ID of a run below this one.
    pub fn child(&self, suffix: &str) -> Self {
        Self(format!("{self}:{suffix}"))
    }

    /// Says whether this is the run `ancestor`, or a run below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        let rest = self.strip_prefix(ancestor.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    }
}

impl Actor {
    /// Gives the actor that is this one and `other` together.
    ///
    /// A stored workflow acts as its creator and its last editor, so that editing someone else's
    /// workflow never borrows their rights.
    #[must_use]
    pub fn joined_by(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        Self(format!("{self}+{other}"))
    }

    /// Gives each user that it is made of.
    pub fn users(&self) -> impl Iterator<Item = UserId> {
        self.split('+').map(UserId::from)
    }

    /// Says whether every user of `other` is one of this actor's.
    pub fn includes(&self, other: &Self) -> bool {
        let is_own = |user: UserId| self.users().any(|own| own == user);
        other.users().all(is_own)
    }
}

impl UserId {
    /// Gives this user, acting alone.
    pub fn to_actor(&self) -> Actor {
        self.0.clone()
    }
}

impl PartialEq<UserId> for Actor {
    fn eq(&self, user: &UserId) -> bool {
        *self == user.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_within_itself_and_its_ancestors_only() {
        let run = WorkflowId::from("a:1").child("child:2");
        for (ancestor, is_within) in [
            ("a:1:child:2", true),
            ("a:1", true),
            ("a:1:chi", false),
            ("b", false),
        ] {
            assert_eq!(run.is_within(&ancestor.into()), is_within, "{ancestor}");
        }
    }

    #[test]
    fn an_actor_joined_by_itself_is_one_user() {
        let creator = UserId::from("1");
        assert_eq!(creator.joined_by(&creator), creator);
    }

    #[test]
    fn one_user_does_not_include_a_joint_actor() {
        let creator = UserId::from("1");
        let joint = creator.joined_by(&UserId::from("12"));
        assert!(joint.includes(&creator));
        assert!(!creator.includes(&joint));
    }
}
