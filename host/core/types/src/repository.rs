//! The name of a repository on a forge.

use std::fmt;
use std::str::FromStr;

use crate::names::{is_repository, shorten};

/// A repository's `owner/name`, checked so that it means nothing else in a URL or a command.
///
/// It keeps the letter case that it was given in, and compares without regard to case, as forges
/// do.
#[derive(Debug, Clone)]
pub struct Repository(String);

impl Repository {
    /// Gives `owner/name`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Gives the user or the organization that has it.
    pub fn owner(&self) -> &str {
        self.0.split_once('/').map_or("", |(owner, _)| owner)
    }

    /// Gives its name without its owner.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }
}

impl FromStr for Repository {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !is_repository(text) {
            return Err(format!(
                "{:?} is not a repository; write it as owner/name",
                shorten(text, 200)
            ));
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
    fn a_path_that_leaves_its_owner_is_refused() {
        assert!("acme/..".parse::<Repository>().is_err());
    }
}
