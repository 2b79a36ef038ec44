//! The name of a repository on a forge.

use std::fmt;
use std::str::FromStr;

use crate::names::{is_hosted_repository, is_repository, shorten, split_host};

/// A repository's name, checked so that it means nothing else in a URL or a command.
///
/// It is `host/path`, or a bare `owner/name` on the default GitHub. It keeps the letter case that
/// it was given in, and compares without regard to case, as forges do.
#[derive(Debug, Clone)]
pub struct Repository(String);

impl Repository {
    /// Gives its whole name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Gives its forge's host, with the port if that is not the usual one. The default GitHub's
    /// repositories have none.
    pub fn host(&self) -> Option<&str> {
        split_host(&self.0).0
    }

    /// Gives the name that its forge knows it by.
    pub fn path(&self) -> &str {
        split_host(&self.0).1
    }

    /// Gives the user, the organization or the group that has it.
    pub fn owner(&self) -> &str {
        self.path().rsplit_once('/').map_or("", |(owner, _)| owner)
    }

    /// Gives its name without its owner.
    pub fn name(&self) -> &str {
        self.path().rsplit_once('/').map_or("", |(_, name)| name)
    }

    /// Gives the repository that has this path on the same forge.
    pub fn with_path(&self, path: &str) -> Result<Self, String> {
        let other: Self = match self.host() {
            Some(host) => format!("{host}/{path}").parse()?,
            None => path.parse()?,
        };
        if other.path() != path {
            return Err(no_repository(path));
        }
        Ok(other)
    }
}

fn no_repository(text: &str) -> String {
    let text = shorten(text, 200);
    format!("{text:?} is not a repository; write it as owner/name, or as host/owner/name")
}

impl FromStr for Repository {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !is_repository(text) && !is_hosted_repository(text) {
            return Err(no_repository(text));
        }
        Ok(Self(text.to_owned()))
    }
}

impl PartialEq for Repository {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for Repository {}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_does_not_tell_two_repositories_apart() {
        assert_eq!("Acme/Shop".parse::<Repository>(), "acme/shop".parse());
    }

    #[test]
    fn a_name_that_could_mean_something_else_is_refused() {
        for name in ["acme/..", "a.test/acme/../x", "u@a.test/acme/x", "a:b/c/d"] {
            assert!(name.parse::<Repository>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_subgroup_belongs_to_the_owner() {
        let repository: Repository = "git.test:3000/acme/web/shop".parse().unwrap();
        assert_eq!(repository.host(), Some("git.test:3000"));
        assert_eq!(repository.owner(), "acme/web");
        assert_eq!(repository.name(), "shop");
    }

    #[test]
    fn a_path_from_one_forge_cannot_name_another() {
        let repository: Repository = "acme/shop".parse().unwrap();
        assert!(repository.with_path("git.test/acme/shop").is_err());
    }
}
