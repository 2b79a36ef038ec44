//! Reads a live Seizu through its REST API, with GET alone.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Response, StatusCode};
use serde_json::{Map, Value};
use url::Url;

use crate::environment::parse_web_url;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Is Seizu's default. It takes up to 500.
const REPORTS_PER_PAGE: usize = 100;
const MAX_REPORTS: usize = 100_000;
const MAX_REPLY_BYTES: usize = 256 << 20;

/// A client of Seizu. A `path` is the list of segments below `/api/v1`.
pub struct Seizu {
    http: reqwest::Client,
    base: Url,
    token: Option<String>,
}

impl Seizu {
    /// Makes a client of the Seizu at `address`, which may end in `/api/v1`.
    pub fn new(address: &str, token: Option<String>) -> Result<Self> {
        let base = address.trim_end_matches('/').trim_end_matches("/api/v1");
        Ok(Self {
            http: reqwest::Client::builder()
                .timeout(REQUEST_TIMEOUT)
                .build()?,
            base: parse_web_url(base).context("--from must look like https://seizu.example.com")?,
            token,
        })
    }

    /// Reads an object, or gives null if it is not there.
    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.get_with(path, &[]).await
    }

    /// Reads a list, which the reply holds under the path's last word.
    pub async fn list(&self, path: &[&str]) -> Result<Vec<Value>> {
        self.list_with(path, &[]).await
    }

    /// Lists the reports of all pages.
    pub async fn reports(&self) -> Result<Vec<Value>> {
        let mut reports = Vec::new();
        for page in 1.. {
            let query = [("page", page), ("per_page", REPORTS_PER_PAGE)];
            let listed = self.list_with(&["reports"], &query).await?;
            if listed.is_empty() {
                break;
            }
            reports.extend(listed);
            ensure!(
                reports.len() <= MAX_REPORTS,
                "Seizu lists more than {MAX_REPORTS} reports"
            );
        }
        Ok(reports)
    }

    /// Lists the versions of one document of a collection, oldest first.
    pub async fn versions(&self, collection: &[&str], id: &str) -> Result<Vec<Value>> {
        let path = [collection, &[id, "versions"]].concat();
        let mut reply = self.get(&path).await?;
        let Value::Array(mut versions) = reply["versions"].take() else {
            return Ok(Vec::new());
        };
        versions.sort_by_key(|version| version["version"].as_i64());
        Ok(versions)
    }

    async fn list_with(&self, path: &[&str], query: &[(&str, usize)]) -> Result<Vec<Value>> {
        let mut reply = self.get_with(path, query).await?;
        let key = path.last().copied().unwrap_or_default();
        let Value::Array(items) = reply[key].take() else {
            bail!(
                "{} gives no list at /api/v1/{}; is it Seizu?",
                self.base.origin().ascii_serialization(),
                path.join("/")
            );
        };
        Ok(items)
    }

    async fn get_with(&self, path: &[&str], query: &[(&str, usize)]) -> Result<Value> {
        let url = self.url(path)?;
        let place = url.path().to_owned();
        let mut request = self.http.get(url).query(query);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .context("cannot reach Seizu")?;
        let status = response.status();
        match status {
            StatusCode::NOT_FOUND => return Ok(Value::Null),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!(
                "Seizu answered {place} with {status}; put an administrator's token in SEIZU_TOKEN"
            ),
            _ => ensure!(status.is_success(), "Seizu answered {place} with {status}"),
        }
        let body = read_body(response, &place).await?;
        let object: Map<String, Value> = serde_json::from_slice(&body)
            .with_context(|| format!("the reply to {place} is not JSON; is it Seizu?"))?;
        Ok(object.into())
    }

    fn url(&self, path: &[&str]) -> Result<Url> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .ok()
            .context("--from cannot have a path")?
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        Ok(url)
    }
}

async fn read_body(mut response: Response, place: &str) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(
            body.len() <= MAX_REPLY_BYTES,
            "Seizu's reply to {place} passes the limit of {} MB",
            MAX_REPLY_BYTES >> 20
        );
    }
    Ok(body)
}
