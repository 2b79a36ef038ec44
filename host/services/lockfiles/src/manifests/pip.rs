//! Requirements as PEP 508 writes them, and pip's files of them.

use std::sync::LazyLock;

use regex::Regex;

use super::{Declared, Manifest, span_in};
use crate::{Dialect, Range};

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)^[\ \t]*
        (?<name>[A-Za-z0-9][A-Za-z0-9._-]*) [\ \t]* (?:\[[A-Za-z0-9._,\ -]*\])? [\ \t]* (?:\\\r?\n[\ \t]*)?
        (?: @ [\ \t]* (?<url>[!-~]+)
          | \(? [\ \t]* (?<range>(?:[<>=!~]=?=?[\ \t]*[A-Za-z0-9$*][A-Za-z0-9.*+!_${}-]*(?:[\ \t]*,[\ \t]*)?)*) [\ \t]* \)? )";
    Regex::new(pattern).expect("a valid pattern")
});

/// One line, or two where a name is continued with its versions on the next.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m)^(?:[A-Za-z0-9._,\[\] \t-]+\\\r?\n[ \t]*[<>=!~])?.*";
    Regex::new(pattern).expect("a valid pattern")
});

/// A package with the versions of it that will do. Its parts are slices of the text that was read.
#[derive(Debug, PartialEq, Eq)]
pub struct Requirement<'a> {
    pub name: &'a str,
    pub range: &'a str,
    /// Where it comes from, if that is not a registry.
    pub url: Option<&'a str>,
    /// The environments that need it. It is empty if all do.
    pub marker: &'a str,
}

impl<'a> Requirement<'a> {
    /// Reads one, such as `requests[socks] >= 2.8 ; python_version < "3.9"`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let found = REQUIREMENT.captures(text)?;
        let (_, rest) = text.split_at(found.get_match().end());
        let marker = match rest.trim() {
            "" => "",
            rest => rest.strip_prefix(';')?.trim(),
        };
        Some(Self {
            name: found.name("name")?.as_str(),
            range: found.name("range").map_or(&rest[..0], |part| part.as_str()),
            url: found.name("url").map(|part| part.as_str()),
            marker,
        })
    }

    /// Gives its one version, if it allows no other.
    pub fn pinned_version(&self) -> Option<&'a str> {
        let version = self
            .range
            .strip_prefix("==")?
            .trim_start_matches(['=', ' ']);
        (!version.contains([',', '*', '$'])).then_some(version)
    }

    /// Makes a manifest's entry of it. `document` is the whole text that it is a slice of.
    pub(super) fn declare(&self, file: &str, document: &str) -> Declared {
        Declared {
            range: Range::new(Dialect::Pep440, self.range),
            span: Some(span_in(document, self.range)),
            is_optional: !self.marker.is_empty(),
            ..Declared::unversioned(file, self.name)
        }
    }
}

/// One line of a requirements file.
pub enum Line<'a> {
    Requirement(Requirement<'a>),
    /// The text after a `#` that has the line to itself.
    Comment(&'a str),
    /// An option with its value, such as `--index-url URL` or `--hash=…`.
    Option(&'a str),
}

/// Reads a requirements file. Paths and URLs with no name are left out, as they name no package.
pub fn lines_of(text: &str) -> Result<Vec<Line<'_>>, String> {
    let mut lines = Vec::new();
    let mut is_continuation = false;
    for found in LINE.find_iter(text) {
        let line = found.as_str().trim();
        let continues_last = std::mem::replace(&mut is_continuation, line.ends_with('\\'));
        if let Some(comment) = line.strip_prefix('#') {
            lines.push(Line::Comment(comment.trim()));
            continue;
        }
        let code = before(before(line, " #"), "\t#").trim_end_matches(['\\', ' ', '\t']);
        let wanted = if code.starts_with('-') {
            &code[..0]
        } else {
            before(code, " -")
        };
        match Requirement::parse(wanted) {
            Some(requirement) => lines.push(Line::Requirement(requirement)),
            None if wanted.is_empty() || continues_last || is_path(wanted) => {}
            None => {
                let number = text[..found.start()].matches('\n').count() + 1;
                return Err(format!("line {number} is not a requirement"));
            }
        }
        let options = code[wanted.len()..].trim();
        if !options.is_empty() {
            lines.push(Line::Option(options));
        }
    }
    Ok(lines)
}

pub fn read(path: &str, text: &str) -> Result<Manifest, String> {
    let mut manifest = Manifest::default();
    for line in lines_of(text)? {
        if let Line::Requirement(requirement) = line {
            manifest.declared.push(requirement.declare(path, text));
        }
    }
    Ok(manifest)
}

fn before<'a>(text: &'a str, separator: &str) -> &'a str {
    text.split(separator).next().unwrap_or(text)
}

fn is_path(text: &str) -> bool {
    text.starts_with('.') || before(text, " ").contains(['/', '\\'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_may_be_continued_on_the_next_line() {
        for text in [
            "web \\\n  == 1.0\n",
            "web[a]\\\r\n==1.0 \\\r\n  --hash=sha256:1\r\n",
        ] {
            let lines = lines_of(text).unwrap();
            let Line::Requirement(first) = &lines[0] else {
                panic!("{text}");
            };
            assert_eq!((first.name, first.pinned_version()), ("web", Some("1.0")));
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        let error = lines_of("web \\\n  == 1.0\n\nnot one\n").err();
        assert_eq!(error.unwrap(), "line 4 is not a requirement");
    }
}
