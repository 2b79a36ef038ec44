//! Which repositories a run may reach.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::names::{is_repository, shorten};

/// Who had a say in a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user, or a query that the user wrote.
    Operator,
    /// A plugin or a model, directly or through any later activity.
    Plugin,
}

/// The repositories that a run may reach, in lower case as GitHub ignores case.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repositories(BTreeSet<String>);

impl Repositories {
    /// Collects the `repo` of each row, within the operator's `allowlist` of globs if there is one.
    ///
    /// Rows that a plugin made give no repository unless there is an allowlist.
    pub fn from_rows(rows: &[Value], origin: Origin, allowlist: &[String]) -> Self {
        if origin == Origin::Plugin && allowlist.is_empty() {
            return Self::default();
        }
        let globs: Vec<_> = allowlist
            .iter()
            .map(|glob| WildMatch::new(&glob.to_ascii_lowercase()))
            .collect();
        let is_allowed =
            |name: &str| globs.is_empty() || globs.iter().any(|glob| glob.matches(name));
        let names = rows
            .iter()
            .filter_map(|row| row.get("repo")?.as_str())
            .filter(|name| is_repository(name))
            .map(str::to_ascii_lowercase)
            .filter(|name| is_allowed(name));
        Self(names.collect())
    }

    /// Refuses a repository that is not one of these.
    pub fn check(&self, name: &str) -> Result<(), String> {
        if self.0.contains(&name.to_ascii_lowercase()) {
            return Ok(());
        }
        Err(format!(
            "repository {:?} is not a target of this run: targets are the `repo` of its input \
             rows, within AIRLOCK_GITHUB_REPOS, which must be set for rows that a plugin made",
            shorten(name, 200)
        ))
    }

    /// Gives the set of just these `names`. It refuses a name that this set lacks.
    pub fn narrow_to(&self, names: &[String]) -> Result<Self, String> {
        let mut narrowed = BTreeSet::new();
        for name in names {
            self.check(name)?;
            narrowed.insert(name.to_ascii_lowercase());
        }
        Ok(Self(narrowed))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn some_of(all: &'static [&'static str]) -> impl Strategy<Value = Vec<String>> {
        prop::sample::subsequence(all, 0..=all.len())
            .prop_map(|names| names.into_iter().map(String::from).collect())
    }

    #[test]
    fn rows_from_a_plugin_give_no_target_without_an_allowlist() {
        let rows = [json!({ "repo": "acme/shop" })];
        let targets = Repositories::from_rows(&rows, Origin::Plugin, &[]);
        assert_eq!(targets, Repositories::default());
    }

    #[test]
    fn only_rows_within_the_allowlist_give_targets() {
        let rows = [
            json!({ "repo": "Acme/Shop" }),
            json!({ "repo": "other/shop" }),
        ];
        let targets = Repositories::from_rows(&rows, Origin::Plugin, &["ACME/*".into()]);
        assert_eq!(json!(targets), json!(["acme/shop"]));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn narrowing_never_widens(
            held in some_of(&["a/x", "a/y", "b/x"]),
            asked in some_of(&["a/x", "A/Y", "b/x", "c/x"]),
        ) {
            let rows: Vec<_> = held.iter().map(|repo| json!({ "repo": repo })).collect();
            let narrowed = Repositories::from_rows(&rows, Origin::Operator, &[]).narrow_to(&asked);
            let holds_all = asked.iter().all(|name| held.contains(&name.to_lowercase()));
            prop_assert_eq!(narrowed.is_ok(), holds_all);
        }
    }
}
