//! A Python index, in the JSON of PEP 691 or the HTML of PEP 503.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use airlock_lockfiles::{Dialect, Range, Requirement};
use airlock_types::packages::{Ecosystem, Version};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Client, Fact, Listing, Release, Wanted, parse_json, parse_time};
use crate::Obstacle;

const JSON_OR_HTML: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";
const SOURCE_ENDINGS: [&str; 3] = [".tar.gz", ".zip", ".tar.bz2"];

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
    /// `false`, `true` or the checksums of the metadata that is served beside the file.
    core_metadata: Value,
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
    let root = registry.trim_end_matches("/simple");
    let mut listing = Listing::default();
    for (version, files) in by_version {
        let described = format!("{root}/pypi/{name}/{version}/json");
        let times = files
            .iter()
            .filter_map(|file| parse_time(file.upload_time.as_ref()?));
        listing.releases.push(Release {
            is_yanked: files.iter().all(|file| is_set(&file.yanked)),
            is_discouraged: !files.iter().any(|file| file.filename.ends_with(".whl")),
            published: Fact::Listed(times.min()),
            wants: Fact::At(metadata_url(&url, &files).unwrap_or(described)),
            version,
            checksums: Default::default(),
        });
    }
    Ok(listing)
}

/// Reads a release's dependencies. An index that does not serve them leaves them to the tool.
pub async fn wants(client: &Client, url: &str) -> Result<Vec<Wanted>, Obstacle> {
    let Some(document) = client.find(url, "*/*").await? else {
        return Ok(Vec::new());
    };
    if url.ends_with(".metadata") {
        let text = String::from_utf8_lossy(&document);
        let headers = text.lines().take_while(|line| !line.is_empty());
        let requirements = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
        return Ok(requirements.filter_map(wanted).collect());
    }
    let described: Value = serde_json::from_slice(&document).unwrap_or_default();
    let requirements = described["info"]["requires_dist"]
        .as_array()
        .into_iter()
        .flatten();
    Ok(requirements
        .filter_map(|text| wanted(text.as_str()?))
        .collect())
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

fn metadata_url(page: &str, files: &[File]) -> Option<String> {
    let file = files.iter().find(|file| is_set(&file.core_metadata))?;
    let mut url = Url::parse(page).ok()?.join(&file.url).ok()?;
    url.set_fragment(None);
    Some(format!("{url}.metadata"))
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
            core_metadata: attributes.contains("data-core-metadata").into(),
        }
    };
    LINK.captures_iter(page).map(file_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_html_index_gives_its_files_and_which_are_yanked() {
        let page = r#"<a href="../a_b-1.0-py3-none-any.whl#sha256=0" data-requires-python=">=3" data-core-metadata="true">
            a_b-1.0-py3-none-any.whl</a><a href="x" data-yanked="">a-b-1.1.tar.gz</a>"#;
        let files = files_in_html(page);
        let describe =
            |file: &File| format!("{} {}", version_of(&file.filename).unwrap(), file.yanked);
        assert_eq!(
            files.iter().map(describe).collect::<Vec<_>>(),
            ["1.0 false", "1.1 true"]
        );
        let metadata = metadata_url("https://r.example/simple/a-b/", &files).unwrap();
        assert_eq!(
            metadata,
            "https://r.example/simple/a_b-1.0-py3-none-any.whl.metadata"
        );
    }
}
