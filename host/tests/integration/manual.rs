//! Holds the manual against the code.

use std::collections::BTreeSet;
use std::path::Path;

use airlock_testkit::repository;

fn texts(folder: &Path, extension: &str) -> Vec<String> {
    let paths = std::fs::read_dir(repository().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.extension() {
        _ if path.is_dir() => texts(&path, extension),
        Some(found) if found == extension => vec![std::fs::read_to_string(path).unwrap()],
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

/// The names in capitals that stand alone between two of `quote`.
fn variables(text: &str, quote: char) -> impl Iterator<Item = &str> {
    let is_variable = |word: &&str| {
        word.contains('_')
            && word.starts_with(char::is_alphabetic)
            && !word.ends_with('_')
            && word
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    text.split(quote).filter(is_variable)
}

#[test]
fn every_setting_is_in_the_manual_and_every_one_in_its_tables_is_in_the_code() {
    let without_tests = |text: &String| text.split("#[cfg(test)]").next().unwrap().to_owned();
    let manual = texts("docs".as_ref(), "md").concat();
    let binary = String::from_iter(
        texts("host/cli/src".as_ref(), "rs")
            .iter()
            .map(without_tests),
    );
    let undocumented = BTreeSet::from_iter(
        variables(&binary, '"').filter(|name| !manual.contains(name) && *name != "PLUGIN_NAME"),
    );
    let code = [
        "host/activities",
        "host/capabilities",
        "host/cli",
        "host/control",
        "host/core",
        "host/frontends",
        "host/services",
    ]
    .map(|folder| texts(folder.as_ref(), "rs").concat())
    .concat()
        + &texts("sdk".as_ref(), "json").concat();
    let first_cells = manual
        .lines()
        .filter(|line| !line.contains("No effect"))
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let unread = BTreeSet::from_iter(
        first_cells
            .flat_map(|cell| variables(cell, '`'))
            .filter(|name| !code.contains(name)),
    );
    assert_eq!((undocumented, unread), Default::default());
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    for page in texts("docs".as_ref(), "md") {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = repository().join("docs").join(file);
            let text = if file.is_empty() {
                page.clone()
            } else {
                std::fs::read_to_string(&path).unwrap_or_default()
            };
            let slug = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', '\'', ','], "")
            };
            assert!(path.exists(), "{link}");
            assert!(
                (anchor.is_empty()
                    || text
                        .lines()
                        .any(|line| line.starts_with('#') && slug(line) == anchor)),
                "{link}"
            );
        }
    }
}
