//! A Python index, in the JSON of PEP 691 or the HTML of PEP 503.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::sync::LazyLock;

use airlock_lockfiles::{Dialect, Range, Requirement};
use airlock_types::packages::{Ecosystem, Version};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use url::Url;
use zip::ZipArchive;

use super::{Client, Fact, Listing, Release, Wanted, parse_json, parse_time};
use crate::Obstacle;

const JSON_OR_HTML: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";
const SOURCE_ENDINGS: [&str; 3] = [".tar.gz", ".zip", ".tar.bz2"];
const MAX_METADATA_BYTES: u64 = 4 << 20;

static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"<a\s(?<attributes>(?:"[^"]*"|[^">])*)>\s*(?<file>[^<\s]+)"#;
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Deserialize)]
struct Page {
    files: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    filename: String,
    url: String,
    /// `false`, `true` or the reason.
    yanked: Value,
    upload_time: Option<String>,
    size: u64,
}

pub async fn listing(client: &Client, registry: &str, name: &str) -> Result<Listing, Obstacle> {
    let name = Ecosystem::PyPi.canonical_name(name);
    let url = format!("{registry}/{name}/");
    let page = client.get(&url, JSON_OR_HTML).await?;
    let files = match page.trim_ascii_start().first() {
        Some(b'{') => parse_json::<Page>(&page, &name)?.files,
        _ => files_in_html(&String::from_utf8_lossy(&page)),
    };
    let mut by_version = BTreeMap::<Version, Vec<File>>::new();
    for file in files {
        if let Some(version) = version_of(&file.filename) {
            by_version.entry(version).or_default().push(file);
        }
    }
    let mut listing = Listing::default();
    for (version, files) in by_version {
        let wheel = smallest_wheel(&url, &files);
        let times = files
            .iter()
            .filter_map(|file| parse_time(file.upload_time.as_ref()?));
        listing.releases.push(Release {
            is_yanked: files.iter().all(|file| is_set(&file.yanked)),
            is_discouraged: wheel.is_none(),
            published: Fact::Listed(times.min()),
            wants: wheel.map_or(Fact::Unknown, Fact::At),
            version,
            checksums: Default::default(),
        });
    }
    Ok(listing)
}

/// Reads a wheel's dependencies. Many mirrors serve its metadata beside it without saying so.
pub async fn wants(client: &Client, wheel: &str) -> Result<Vec<Wanted>, Obstacle> {
    let metadata = match client.find(&format!("{wheel}.metadata"), "*/*").await? {
        Some(metadata) => metadata,
        None => metadata_in(client.get(wheel, "*/*").await?)
            .ok_or_else(|| Obstacle::Beyond(format!("{wheel} has no metadata")))?,
    };
    let text = String::from_utf8_lossy(&metadata);
    let headers = text.lines().take_while(|line| !line.is_empty());
    let requirements = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
    Ok(requirements.filter_map(wanted).collect())
}

fn metadata_in(wheel: Vec<u8>) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(wheel)).ok()?;
    let is_metadata = |name: &str| {
        name.split_once('/')
            .is_some_and(|(folder, file)| folder.ends_with(".dist-info") && file == "METADATA")
    };
    let name = archive
        .file_names()
        .flatten()
        .find(|name| is_metadata(name))?
        .into_owned();
    let mut metadata = Vec::new();
    let file = archive.by_name(&name).ok()?;
    file.take(MAX_METADATA_BYTES)
        .read_to_end(&mut metadata)
        .ok()?;
    Some(metadata)
}

fn wanted(text: &str) -> Option<Wanted> {
    let requirement = Requirement::parse(text)?;
    Some(Wanted {
        name: requirement.name.to_owned(),
        range: Range::new(Dialect::Pep440, requirement.range),
        is_shared: true,
        is_conditional: !requirement.marker.is_empty(),
    })
}

fn is_set(flag: &Value) -> bool {
    !matches!(flag, Value::Null | Value::Bool(false))
}

fn smallest_wheel(page: &str, files: &[File]) -> Option<String> {
    let wheels = files.iter().filter(|file| file.filename.ends_with(".whl"));
    let smallest = wheels.min_by_key(|file| file.size)?;
    let mut url = Url::parse(page).ok()?.join(&smallest.url).ok()?;
    url.set_fragment(None);
    Some(url.into())
}

fn version_of(filename: &str) -> Option<Version> {
    let text = match filename.strip_suffix(".whl") {
        Some(wheel) => wheel.split('-').nth(1)?,
        None => {
            let mut stems = SOURCE_ENDINGS
                .iter()
                .filter_map(|ending| filename.strip_suffix(ending));
            stems.next()?.rsplit('-').next()?
        }
    };
    Some(Version::new(Ecosystem::PyPi, text))
}

fn files_in_html(page: &str) -> Vec<File> {
    let file_of = |link: regex::Captures<'_>| {
        let attributes = &link["attributes"];
        let address = attributes
            .split("href=\"")
            .nth(1)
            .and_then(|rest| rest.split('"').next());
        File {
            filename: link["file"].to_owned(),
            url: address.unwrap_or_default().to_owned(),
            yanked: attributes.contains("data-yanked").into(),
            upload_time: None,
            size: 0,
        }
    };
    LINK.captures_iter(page).map(file_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_html_index_gives_its_files_and_which_are_yanked() {
        let page = r#"<a href="../a_b-1.0-py3-none-any.whl#sha256=0" data-requires-python=">=3">
            a_b-1.0-py3-none-any.whl</a><a href="x" data-yanked="">a-b-1.1.tar.gz</a>"#;
        let files = files_in_html(page);
        let describe =
            |file: &File| format!("{} {}", version_of(&file.filename).unwrap(), file.yanked);
        assert_eq!(
            files.iter().map(describe).collect::<Vec<_>>(),
            ["1.0 false", "1.1 true"]
        );
        let wheel = smallest_wheel("https://r.example/simple/a-b/", &files).unwrap();
        assert_eq!(wheel, "https://r.example/simple/a_b-1.0-py3-none-any.whl");
    }
}
