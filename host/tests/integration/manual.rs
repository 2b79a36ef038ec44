//! Holds the manual against the code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use airlock_testkit::repository;
use serde_json::Value;

/// The folders of `host/` that hold the product, apart from the binary's.
const LIBRARIES: [&str; 6] = [
    "activities",
    "capabilities",
    "control",
    "core",
    "frontends",
    "services",
];

/// Cartography is given this one by its prefix, so no code spells the name. `slow::cartography`
/// uses it.
const READ_BY_PREFIX: &str = "CARTOGRAPHY_NEO4J_PASSWORD";

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found
}

fn pages() -> Vec<String> {
    let paths = files(&repository().join("docs"), "md");
    paths
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect()
}

/// Gives the Rust source below a folder of `host/`, without its tests and comments.
fn source(folder: &str) -> String {
    let root = repository().join("host").join(folder);
    let mut source = String::new();
    for path in files(&root, "rs") {
        let inside = path.strip_prefix(&root).unwrap();
        if inside
            .iter()
            .any(|part| part == "tests" || part == "tests.rs")
        {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = product.split_inclusive('\n');
        source.extend(lines.filter(|line| !line.trim_start().starts_with("//")));
    }
    source
}

/// Gives the names in capitals that stand alone between two of `quote`.
fn variables(text: &str, quote: char) -> impl Iterator<Item = &str> {
    text.split(quote).filter(|word| is_variable(word))
}

fn is_variable(word: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    word.contains('_')
        && word.starts_with(char::is_alphabetic)
        && !word.ends_with('_')
        && word.bytes().all(is_allowed)
}

/// Gives the settings that the code reads. A name in a message or in a constant list is not read.
fn settings_that_are_read() -> BTreeSet<String> {
    let mut names = BTreeSet::from([READ_BY_PREFIX.to_owned()]);

    // The binary reads most settings, each by a literal that holds only its name.
    for statement in source("cli/src").split(";\n") {
        let is_constant_list = statement.contains("const ") && statement.contains("[&str");
        if !is_constant_list {
            names.extend(variables(statement, '"').map(str::to_owned));
        }
    }

    // A library looks a setting up among those that it was given, or has a constant for its name.
    let libraries = LIBRARIES.map(source).concat();
    for opening in [".get(\"", ": &str = \""] {
        for rest in libraries.split(opening).skip(1) {
            names.insert(rest.split('"').next().unwrap().to_owned());
        }
    }

    names.extend(public_settings());
    names
}

/// Gives the settings that the host reads for its plugins.
fn public_settings() -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("sdk/public-settings.json")).unwrap();
    let table: Vec<Value> = serde_json::from_str(&text).unwrap();
    table
        .iter()
        .map(|setting| setting["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn every_setting_is_in_the_manual() {
    let manual = pages().concat();
    let binary = source("cli/src");
    let mut names = public_settings();
    names.extend(variables(&binary, '"').map(str::to_owned));

    // `PLUGIN_NAME` is a placeholder in the template of a new project.
    names.retain(|name| !manual.contains(name) && name != "PLUGIN_NAME");
    assert!(names.is_empty(), "the manual lacks {names:?}");
}

#[test]
fn every_setting_in_the_manuals_tables_is_read() {
    let manual = pages().concat();
    let read = settings_that_are_read();
    let first_cells = manual
        .lines()
        .filter(|line| !line.contains("No effect"))
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next());

    let unread: Vec<&str> = first_cells
        .flat_map(|cell| variables(cell, '`'))
        .filter(|name| !read.contains(*name))
        .collect();
    assert!(unread.is_empty(), "nothing reads {unread:?}");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    for page in pages() {
        for rest in page.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            assert!(
                link.contains("://") || leads_somewhere(link, &page),
                "{link}"
            );
        }
    }
}

/// Tells whether the file that a link on `page` names exists, and has the link's heading.
fn leads_somewhere(link: &str, page: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = repository().join("docs").join(file);
    if anchor.is_empty() {
        return path.exists();
    }
    let target = if file.is_empty() {
        page.to_owned()
    } else {
        std::fs::read_to_string(path).unwrap_or_default()
    };
    let mut headings = target.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| anchor_of(heading) == anchor)
}

fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches(['#', ' ']).to_lowercase();
    title.replace(' ', "-").replace(['`', '\'', ','], "")
}
