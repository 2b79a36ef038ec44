//! What a patch may change.

use airlock_types::names::shorten;

/// What an operator can allow with `AIRLOCK_PATCH_ALLOW`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sensitive {
    Workflows,
    GitMetadata,
    Symlinks,
    Submodules,
}

impl Sensitive {
    pub const ALL: [Self; 4] = [
        Self::Workflows,
        Self::GitMetadata,
        Self::Symlinks,
        Self::Submodules,
    ];

    pub fn name(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Workflows => ("workflows", "changes a CI workflow"),
            Self::GitMetadata => ("git_metadata", "changes git's own metadata"),
            Self::Symlinks => ("symlinks", "links to a place outside the tree"),
            Self::Submodules => ("submodules", "changes a submodule"),
        }
    }
}

/// One path, as git reports it after the patch was applied. A rename is two.
#[derive(Debug, Clone, Default)]
pub struct Change {
    pub path: String,
    /// Before or after.
    pub is_submodule: bool,
    pub link_target: Option<String>,
}

#[derive(Debug, Clone)]
pub struct PatchPolicy {
    pub max_bytes: u64,
    pub max_files: usize,
    pub allowed: Vec<Sensitive>,
}

impl PatchPolicy {
    pub fn check_count(&self, files: usize) -> Result<(), String> {
        if files <= self.max_files {
            return Ok(());
        }
        Err(format!(
            "the patch changes {files} files; the limit is {} (AIRLOCK_PATCH_MAX_FILES)",
            self.max_files
        ))
    }

    pub fn check(&self, change: &Change) -> Result<(), String> {
        let parts = Vec::from_iter(change.path.split('/').map(folded));
        let has = |names: &[&str]| parts.iter().any(|part| names.contains(&part.as_str()));
        let applies = |kind: &Sensitive| match kind {
            // A link in place of either folder would bring other workflows in.
            Sensitive::Workflows => {
                parts[0] == ".github" && parts.get(1).is_none_or(|part| part == "workflows")
            }
            Sensitive::GitMetadata => has(&GIT_FOLDER) || has(&[".gitattributes", ".lfsconfig"]),
            Sensitive::Symlinks => change
                .link_target
                .as_ref()
                .is_some_and(|target| escapes(parts.len() - 1, target)),
            Sensitive::Submodules => change.is_submodule || has(&[".gitmodules"]),
        };
        match Sensitive::ALL
            .into_iter()
            .filter(|kind| !self.allowed.contains(kind))
            .find(applies)
            .map(Sensitive::words)
        {
            Some((name, deed)) => Err(format!(
                "the patch {deed}, at {:?}; `{name}` in AIRLOCK_PATCH_ALLOW would allow that",
                shorten(&change.path, 200)
            )),
            None => Ok(()),
        }
    }
}

const GIT_FOLDER: [&str; 2] = [".git", "git~1"];

/// The name that a file gets on macOS or Windows.
fn folded(part: &str) -> String {
    let visible = part.replace(|character| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'), "");
    visible.trim_end_matches(['.', ' ']).to_lowercase()
}

/// `..` after a name counts as escaping, since that name may be a link itself.
fn escapes(depth: usize, target: &str) -> bool {
    let parts = Vec::from_iter(
        target
            .split(['/', '\\'])
            .filter(|part| !matches!(*part, "" | ".")),
    );
    let (up, down) = parts.split_at(parts.iter().take_while(|part| **part == "..").count());
    target.starts_with(['/', '\\'])
        || target.contains(':')
        || up.len() > depth
        || down
            .iter()
            .any(|part| *part == ".." || GIT_FOLDER.contains(&folded(part).as_str()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn allows(path: String, link_target: Option<String>) -> bool {
        let policy = PatchPolicy {
            max_bytes: 1,
            max_files: 1,
            allowed: Vec::new(),
        };
        policy
            .check(&Change {
                path,
                link_target,
                is_submodule: false,
            })
            .is_ok()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_spelling_reaches_the_workflows_or_gits_folder(path in "((?:\\.[gG]it\u{200c}?[hH]ub)[. ]{0,2}/[wW]orkflow[sS][. ]{0,2}|([a-z]{1,3}/){0,2}(?:\\.[gG]\u{feff}?i[tT]|[gG]it~1)[. ]{0,2})/[a-z.]{1,5}") {
            prop_assert!(!allows(path, None));
        }

        #[test]
        fn a_link_that_passes_stays_in_the_tree(depth in 0..3_usize, parts in prop::collection::vec("\\.\\.|\\.|a|\\.git|", 1..5)) {
            let passes = allows("d/".repeat(depth) + "link", Some(parts.join("/")));
            // At worst `a` is itself a link to the top.
            let step = |level: usize, part: &String| match part.as_str() {
                ".." => level.checked_sub(1),
                "a" => Some(0),
                ".git" => None,
                _ => Some(level),
            };
            let is_absolute = parts[0].is_empty() && parts.len() > 1;
            prop_assert!(!passes || !is_absolute && parts.iter().try_fold(depth, step).is_some());
        }
    }
}
