//! Which repositories' alerts are wanted, and whom to ask for them.

use std::collections::BTreeSet;

use airlock_hosting::owner_of;
use airlock_policy::gate::matches_any;
use airlock_types::CallError;

/// The repositories that both the operator and the workflow want. Its globs are in lower case.
pub struct Selection {
    allowlist: Vec<String>,
    /// The workflow's own globs, if it narrows the allowlist.
    asked: Option<Vec<String>>,
}

impl Selection {
    pub fn new(allowlist: &[String], asked: Option<&[String]>) -> Self {
        Self {
            allowlist: in_lower_case(allowlist),
            asked: asked.map(in_lower_case),
        }
    }

    pub fn includes(&self, repository: &str) -> bool {
        let name = repository.to_ascii_lowercase();
        let is_asked = self
            .asked
            .as_ref()
            .is_none_or(|asked| matches_any(asked, &name));
        is_asked && matches_any(&self.allowlist, &name)
    }

    /// Gives the organizations, as `acme`, and the repositories, as `acme/shop`, to ask.
    ///
    /// A glob needs its whole organization's list, which then serves for that one's other entries.
    pub fn sources(&self) -> Result<BTreeSet<&str>, CallError> {
        let organizations: BTreeSet<&str> = self
            .allowlist
            .iter()
            .filter(|entry| is_glob(entry))
            .map(|glob| owner_of(glob))
            .collect();
        if self.allowlist.is_empty() || organizations.iter().any(|owner| is_glob(owner)) {
            let reason = "AIRLOCK_GITHUB_REPOS must list repositories, as `acme/shop`, \
                          or organizations, as `acme/*`";
            return Err(CallError::Invalid(reason.into()));
        }
        let mut sources = organizations.clone();
        for entry in &self.allowlist {
            if !organizations.contains(owner_of(entry)) && self.includes(entry) {
                sources.insert(entry);
            }
        }
        Ok(sources)
    }
}

fn in_lower_case(globs: &[String]) -> Vec<String> {
    globs.iter().map(|glob| glob.to_ascii_lowercase()).collect()
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(allowlist: &str, asked: Option<&str>) -> Selection {
        let globs =
            |text: &str| -> Vec<String> { text.split_whitespace().map(str::to_owned).collect() };
        Selection::new(&globs(allowlist), asked.map(globs).as_deref())
    }

    #[test]
    fn each_source_is_asked_once() {
        let selection = selection("Acme/web-* acme/shop other/api", None);
        assert_eq!(selection.sources().unwrap(), ["acme", "other/api"].into());
    }

    #[test]
    fn a_repository_that_the_workflow_leaves_out_is_not_asked() {
        let selection = selection("acme/shop acme/api", Some("*/API"));
        assert_eq!(selection.sources().unwrap(), ["acme/api"].into());
    }

    #[test]
    fn a_workflow_cannot_widen_the_allowlist() {
        assert!(!selection("acme/web-*", Some("acme/*")).includes("acme/shop"));
    }

    #[test]
    fn an_allowlist_must_name_its_owners() {
        for allowlist in ["", "*", "ac*/shop"] {
            assert!(selection(allowlist, None).sources().is_err(), "{allowlist}");
        }
    }
}
