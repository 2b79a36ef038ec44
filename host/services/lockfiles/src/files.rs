//! The files of one tree that say something about its dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

/// The size of the largest lock file or manifest that is read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// A file's text, with plain line ends and no byte order mark.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub text: Arc<str>,
    has_byte_order_mark: bool,
    has_crlf: bool,
}

impl File {
    /// Reads a file as an editor may have saved it.
    pub fn decode(bytes: &[u8]) -> Self {
        let (text, ..) = UTF_8.decode(bytes);
        Self {
            text: if text.contains('\r') {
                text.replace("\r\n", "\n").replace('\r', "\n").into()
            } else {
                text.as_ref().into()
            },
            has_byte_order_mark: Encoding::for_bom(bytes).is_some(),
            has_crlf: text.contains("\r\n"),
        }
    }

    /// Gives it as UTF-8, with the line ends and the byte order mark that it came with.
    pub fn encode(&self) -> Vec<u8> {
        let mark = if self.has_byte_order_mark {
            "\u{feff}"
        } else {
            ""
        };
        let line_end = if self.has_crlf { "\r\n" } else { "\n" };
        format!("{mark}{}", self.text.replace('\n', line_end)).into_bytes()
    }
}

/// Files by their paths in a tree. One that cannot be had is there too, with the reason.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Files(BTreeMap<String, Result<File, String>>);

impl Files {
    /// Adds a file, or why it cannot be had.
    pub fn insert(&mut self, path: &str, content: Result<&[u8], String>) {
        self.0.insert(path.to_owned(), content.map(File::decode));
    }

    /// Replaces a file's text, and keeps the way that it is saved.
    pub fn rewrite(&mut self, path: &str, text: &str) {
        match self.0.get_mut(path) {
            Some(Ok(file)) => file.text = text.into(),
            _ => self.insert(path, Ok(text.as_bytes())),
        }
    }

    /// Gives a file, or why it cannot be had. It gives None if the tree has no such file.
    pub fn get(&self, path: &str) -> Option<Result<&File, &str>> {
        let entry = self.0.get(path)?;
        Some(entry.as_ref().map_err(String::as_str))
    }

    /// Gives the text of a file that exists and can be had.
    pub fn text(&self, path: &str) -> Option<&str> {
        Some(&self.get(path)?.ok()?.text)
    }

    /// Lists the paths, in order.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Lists the paths whose files are not as they are among `earlier`.
    pub fn changed_since(&self, earlier: &Self) -> Vec<String> {
        let paths: BTreeSet<&str> = self.paths().chain(earlier.paths()).collect();
        let changed = paths
            .into_iter()
            .filter(|path| self.get(path) != earlier.get(path));
        changed.map(str::to_owned).collect()
    }

    /// Lists the paths in a folder and below it.
    pub fn paths_below<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> {
        let prefix = crate::path_in(folder, "");
        let from_prefix = self.0.range(prefix.clone()..);
        from_prefix
            .map(|(path, _)| path.as_str())
            .take_while(move |path| path.starts_with(&prefix))
    }
}

impl<Path: AsRef<str>, Content: AsRef<[u8]>> FromIterator<(Path, Content)> for Files {
    fn from_iter<Pairs: IntoIterator<Item = (Path, Content)>>(pairs: Pairs) -> Self {
        let mut files = Self::default();
        for (path, content) in pairs {
            files.insert(path.as_ref(), Ok(content.as_ref()));
        }
        files
    }
}
