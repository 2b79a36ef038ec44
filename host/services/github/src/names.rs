//! The names that go into a URL.

use airlock_types::names::{is_repository, shorten};
use airlock_types::{CallError, Repository};

/// Reads a bare `owner/name`, and refuses a text that could mean something else in a URL.
pub fn parse_repository(name: &str) -> Result<Repository, CallError> {
    let parsed = name.parse().ok().filter(|_| is_repository(name));
    parsed.ok_or_else(|| names_nothing(&format!("/repos/{name}")))
}

/// Refuses an organization's name that could mean something else in a URL.
pub fn check_organization(name: &str) -> Result<(), CallError> {
    if !is_repository(&format!("{name}/any")) {
        return Err(names_nothing(&format!("/orgs/{name}")));
    }
    Ok(())
}

fn names_nothing(path: &str) -> CallError {
    let path = shorten(&path.to_ascii_lowercase(), 200);
    CallError::Invalid(format!("{path:?} names nothing on GitHub"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_cannot_leave_its_place_in_a_url() {
        let expected = r#""/repos/acme/.." names nothing on GitHub"#;
        assert_eq!(
            parse_repository("Acme/.."),
            Err(CallError::Invalid(expected.into()))
        );
    }

    #[test]
    fn an_organization_cannot_leave_its_place_in_a_url() {
        let expected = r#""/orgs/acme?x" names nothing on GitHub"#;
        assert_eq!(
            check_organization("acme?x"),
            Err(CallError::Invalid(expected.into()))
        );
    }
}
