//! Advisories at a URL.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use airlock_gateway::Outbound;
use airlock_types::packages::Ecosystem;
use anyhow::{Result, anyhow, ensure};
use reqwest::StatusCode;
use reqwest::header::{ETAG, IF_NONE_MATCH};
use url::Url;

const MAX_ARCHIVE_BYTES: usize = 4 << 30;
/// How long the server may send nothing.
const SILENCE: Duration = Duration::from_secs(60);

/// An archive that was fetched.
pub struct Download {
    pub file: File,
    /// The server's tag for this content, which is empty if it has none.
    pub tag: String,
}

/// Fetches an ecosystem's archive, unless that still has `known_tag`. `source` is one archive, or
/// has an `all.zip` below each ecosystem's name.
pub async fn fetch(
    source: &Url,
    ecosystem: Ecosystem,
    known_tag: &str,
    outbound: &Outbound,
) -> Result<Option<Download>> {
    let mut url = source.clone();
    if !source.path().ends_with(".zip")
        && let Ok(mut path) = url.path_segments_mut()
    {
        path.pop_if_empty().extend([ecosystem.as_str(), "all.zip"]);
    }
    let client = outbound.client()?.read_timeout(SILENCE).build()?;
    let mut request = client.get(url);
    if !known_tag.is_empty() {
        request = request.header(IF_NONE_MATCH, known_tag);
    }
    let mut response = request.send().await.map_err(cause_of)?;
    let status = response.status();
    if status == StatusCode::NOT_MODIFIED {
        return Ok(None);
    }
    ensure!(status.is_success(), "the server answered {status}");

    let tag = response
        .headers()
        .get(ETAG)
        .and_then(|tag| tag.to_str().ok());
    let mut download = Download {
        tag: tag.unwrap_or_default().to_owned(),
        file: tempfile::tempfile()?,
    };
    let mut bytes = 0;
    while let Some(chunk) = response.chunk().await.map_err(cause_of)? {
        bytes += chunk.len();
        ensure!(bytes <= MAX_ARCHIVE_BYTES, "the archive has more than 4 GB");
        download.file.write_all(&chunk)?;
    }
    Ok(Some(download))
}

/// Leaves out the URL, which may hold a login.
fn cause_of(error: reqwest::Error) -> anyhow::Error {
    let error = anyhow!(error.without_url());
    anyhow!("{}", error.root_cause())
}
