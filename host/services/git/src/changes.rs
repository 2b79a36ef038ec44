//! Reads what git's plumbing prints about changed files.

use airlock_types::CallError;

use crate::patch::Change;

const SUBMODULE_MODE: &str = "160000";
pub const LINK_MODE: &str = "120000";
const ABSENT_MODE: &str = "000000";

/// A path that differs between two trees.
pub struct ChangedFile {
    pub path: String,
    old_mode: String,
    new_mode: String,
    /// The ID of its new content.
    pub object: String,
}

impl ChangedFile {
    /// Reads the output of `git diff-tree -r -z`, in which a header and a path take turns.
    pub fn parse_all(listing: &str) -> Result<Vec<Self>, CallError> {
        let unknown_form = || CallError::Failed("git listed the changes in an unknown form".into());
        let mut fields = listing.split_terminator('\0');
        let mut files = Vec::new();
        while let Some(header) = fields.next() {
            let path = fields.next().ok_or_else(unknown_form)?;
            let words: Vec<&str> = header.split([':', ' ']).collect();
            let ["", old_mode, new_mode, _old_object, object, _status] = words[..] else {
                return Err(unknown_form());
            };
            files.push(Self {
                path: path.into(),
                old_mode: old_mode.into(),
                new_mode: new_mode.into(),
                object: object.into(),
            });
        }
        Ok(files)
    }

    /// Tells whether there is anything to read. A deleted file and a submodule have nothing.
    pub fn has_content(&self) -> bool {
        self.new_mode != SUBMODULE_MODE && self.new_mode != ABSENT_MODE
    }

    /// Describes it for the patch policy. The content of a link is its target.
    pub fn to_change(&self, content: &[u8]) -> Change {
        let is_link = self.new_mode == LINK_MODE;
        Change {
            path: self.path.clone(),
            is_submodule: self.old_mode == SUBMODULE_MODE || self.new_mode == SUBMODULE_MODE,
            link_target: is_link.then(|| String::from_utf8_lossy(content).into_owned()),
            is_included_by_ci: false,
        }
    }
}

/// The output of `git cat-file --batch='%(objectsize)'`.
/// Each object is a line with its size, and then its bytes and a newline.
pub struct Objects<'a>(pub &'a [u8]);

impl<'a> Iterator for Objects<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let line_end = self.0.iter().position(|byte| *byte == b'\n')?;
        let size = str::from_utf8(&self.0[..line_end]).ok()?.parse().ok()?;
        let (object, rest) = self.0[line_end + 1..].split_at_checked(size)?;
        self.0 = rest.get(1..)?;
        Some(object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(old_mode: &str, new_mode: &str) -> ChangedFile {
        let listing = format!(":{old_mode} {new_mode} aaa bbb M\0a b:c\0");
        ChangedFile::parse_all(&listing).unwrap().remove(0)
    }

    #[test]
    fn a_path_may_hold_what_separates_a_headers_words() {
        assert_eq!(file("100644", "100644").path, "a b:c");
    }

    #[test]
    fn a_listing_of_another_form_is_refused() {
        for listing in [":100644 100644 aaa bbb M\0", "100644 bbb\0path\0"] {
            assert!(ChangedFile::parse_all(listing).is_err(), "{listing:?}");
        }
    }

    #[test]
    fn a_submodule_counts_whether_it_comes_or_goes() {
        for changed in [
            file(ABSENT_MODE, SUBMODULE_MODE),
            file(SUBMODULE_MODE, ABSENT_MODE),
        ] {
            assert!(changed.to_change(b"").is_submodule);
        }
    }

    #[test]
    fn a_links_content_is_its_target() {
        let change = file(ABSENT_MODE, LINK_MODE).to_change(b"../up");
        assert_eq!(change.link_target.as_deref(), Some("../up"));
    }

    #[test]
    fn objects_are_split_by_their_sizes() {
        let objects: Vec<&[u8]> = Objects(b"3\na\nb\n0\n\n").collect();
        assert_eq!(objects, [&b"a\nb"[..], b""]);
    }

    #[test]
    fn an_object_that_was_cut_short_is_not_given() {
        assert_eq!(Objects(b"5\nabc").next(), None);
    }
}
