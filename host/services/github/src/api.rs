//! Requests to GitHub's REST API, with their tokens, pages and rate limits.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use airlock_gateway::Outbound;
use airlock_retry::{Again, Pauses, retry};
use airlock_types::{CallError, Repository, Setback};
use reqwest::header::{HeaderMap, LINK};
use reqwest::{Client, Method, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::credentials::{Access, Tokens};
use crate::failure::{Rejection, RequestError, no_usable_answer};
use crate::rate_limits::{MAX_PAUSES, RateLimits};
use crate::{GitHubSettings, replies};

/// The query parameter that asks for the largest pages that GitHub gives.
pub const FULL_PAGES: (&str, &str) = ("per_page", "100");

const MAX_PAGES: usize = 100;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest pause for a rate limit that is made in place. Temporal makes a longer one.
const BRIEF_PAUSE: Duration = Duration::from_secs(10);
const BRIEF_PAUSES: Pauses = Pauses::of(BRIEF_PAUSE).attempts(1 + MAX_PAUSES as usize);

pub struct Api {
    base: Url,
    outbound: Outbound,
    client: OnceLock<Result<Client, String>>,
    rate_limits: RateLimits,
    pub tokens: Tokens,
}

/// One request, without its token.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub body: Option<Value>,
}

impl Api {
    pub fn new(settings: &GitHubSettings, outbound: Outbound) -> Self {
        Self {
            base: settings.api_url.clone(),
            outbound,
            client: OnceLock::new(),
            rate_limits: RateLimits::default(),
            tokens: Tokens::new(settings.credentials.clone()),
        }
    }

    /// Gives the API with the token for one repository.
    pub fn on<'a>(&'a self, repository: &'a Repository) -> ScopedApi<'a> {
        ScopedApi {
            api: self,
            access: Access::Repository(repository),
        }
    }

    /// Gives the API with the token for an organization's alerts. Its name must have been checked.
    pub fn on_organization<'a>(&'a self, name: &'a str) -> ScopedApi<'a> {
        ScopedApi {
            api: self,
            access: Access::Organization(name),
        }
    }

    /// Makes a request with no query. Every part of `path` must have been checked as a name.
    pub fn request(&self, method: Method, path: &str, body: Option<Value>) -> Request {
        let prefix = self.base.path().trim_end_matches('/');
        let mut url = self.base.clone();
        url.set_path(&format!("{prefix}{path}"));
        Request { method, url, body }
    }

    /// Sends a request with this very token, and reads its reply.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        token: &SecretString,
        request: &Request,
    ) -> Result<T, Setback> {
        let response = self.send(token, request).await?;
        Ok(read_reply(request, response).await?)
    }

    /// Sends a request, and again after each brief rate limit.
    async fn send(
        &self,
        token: &SecretString,
        request: &Request,
    ) -> Result<Response, RequestError> {
        let again = |error: &RequestError| match error {
            RequestError::RateLimited { pause, .. } if *pause <= BRIEF_PAUSE => {
                Again::After(*pause)
            }
            _ => Again::No,
        };
        retry(
            BRIEF_PAUSES,
            || self.send_counting_limits(token, request),
            again,
        )
        .await
    }

    async fn send_counting_limits(
        &self,
        token: &SecretString,
        request: &Request,
    ) -> Result<Response, RequestError> {
        let key = format!("{} {}", request.method, request.url);
        let rejection = match self.send_once(token, request).await {
            Err(RequestError::Rejected(rejection)) if rejection.is_rate_limit() => rejection,
            sent => {
                self.rate_limits.passed(&key);
                return sent;
            }
        };
        let unix_now = chrono::Utc::now().timestamp();
        let asked = |earlier_pauses| rejection.asked_pause(earlier_pauses, unix_now);
        let Some(pause) = self.rate_limits.pause(&key, Instant::now(), asked) else {
            return Err(CallError::Failed(rejection.describe()).into());
        };
        tracing::info!("waiting {} s for GitHub's rate limit", pause.as_secs());
        Err(RequestError::RateLimited { rejection, pause })
    }

    async fn send_once(
        &self,
        token: &SecretString,
        request: &Request,
    ) -> Result<Response, RequestError> {
        let mut builder = self
            .client()?
            .request(request.method.clone(), request.url.clone())
            .bearer_auth(token.expose_secret())
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        let response = builder.send().await.map_err(no_usable_answer)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let line = format!("{} {}", request.method, request.url.path());
        let rejection = Rejection::read(line, response).await;
        Err(RequestError::Rejected(Box::new(rejection)))
    }

    /// Gives the client, which is built for the first request.
    fn client(&self) -> Result<Client, CallError> {
        let built = self
            .client
            .get_or_init(|| build_client(&self.outbound).map_err(|error| format!("{error:#}")));
        built.clone().map_err(CallError::Failed)
    }
}

fn build_client(outbound: &Outbound) -> anyhow::Result<Client> {
    Ok(outbound.client()?.read_timeout(READ_TIMEOUT).build()?)
}

/// The API, with the token for one repository or organization.
#[derive(Clone, Copy)]
pub struct ScopedApi<'a> {
    api: &'a Api,
    access: Access<'a>,
}

impl ScopedApi<'_> {
    pub async fn token(self) -> Result<SecretString, Setback> {
        self.api.token(self.access).await
    }

    pub async fn get<T: DeserializeOwned>(self, path: &str) -> Result<T, Setback> {
        self.ask(&self.api.request(Method::GET, path, None)).await
    }

    /// Gets something that may not exist.
    pub async fn find<T: DeserializeOwned>(self, path: &str) -> Result<Option<T>, Setback> {
        match self.get(path).await {
            Ok(found) => Ok(Some(found)),
            Err(setback) if matches!(setback.error, CallError::NotFound(_)) => Ok(None),
            Err(setback) => Err(setback),
        }
    }

    /// Begins a download. A redirect to another host is followed without the token.
    pub async fn download(self, path: &str) -> Result<Response, Setback> {
        self.send(&self.api.request(Method::GET, path, None)).await
    }

    pub async fn post<T: DeserializeOwned>(self, path: &str, body: Value) -> Result<T, Setback> {
        self.ask(&self.api.request(Method::POST, path, Some(body)))
            .await
    }

    pub async fn patch<T: DeserializeOwned>(self, path: &str, body: Value) -> Result<T, Setback> {
        self.ask(&self.api.request(Method::PATCH, path, Some(body)))
            .await
    }

    pub async fn delete(self, path: &str) -> Result<(), Setback> {
        self.send(&self.api.request(Method::DELETE, path, None))
            .await?;
        Ok(())
    }

    /// Reads a list to its end, and hands each page to `visit`, which keeps only what it needs.
    pub async fn for_each_page<Page: DeserializeOwned>(
        self,
        path: &str,
        query: &[(&str, &str)],
        mut visit: impl FnMut(Page),
    ) -> Result<(), Setback> {
        let mut request = self.api.request(Method::GET, path, None);
        if !query.is_empty() {
            request.url.query_pairs_mut().extend_pairs(query);
        }
        for _ in 0..MAX_PAGES {
            let response = self.send(&request).await?;
            let next = next_page(response.headers());
            visit(read_reply(&request, response).await?);
            let Some(next) = next else {
                return Ok(());
            };
            // Only its query is taken, so that the token goes nowhere else.
            request.url.set_query(next.query());
        }
        Err(CallError::Failed(format!("GitHub has more than {MAX_PAGES} pages of {path}")).into())
    }

    /// Reads a list whose pages are plain arrays, and gives what `keep` makes of its items.
    pub async fn list<Item: DeserializeOwned, Kept>(
        self,
        path: &str,
        query: &[(&str, &str)],
        mut keep: impl FnMut(Item) -> Option<Kept>,
    ) -> Result<Vec<Kept>, Setback> {
        let mut kept = Vec::new();
        let visit = |page: Vec<Item>| kept.extend(page.into_iter().filter_map(&mut keep));
        self.for_each_page(path, query, visit).await?;
        Ok(kept)
    }

    async fn ask<T: DeserializeOwned>(self, request: &Request) -> Result<T, Setback> {
        let response = self.send(request).await?;
        Ok(read_reply(request, response).await?)
    }

    async fn send(self, request: &Request) -> Result<Response, Setback> {
        let token = self.token().await?;
        let sent = self.api.send(&token, request).await;
        // A minted token can be revoked before it expires.
        let is_unauthorized = sent.as_ref().is_err_and(RequestError::is_unauthorized);
        if is_unauthorized && self.api.tokens.forget(self.access) {
            let fresh_token = self.token().await?;
            return Ok(self.api.send(&fresh_token, request).await?);
        }
        Ok(sent?)
    }
}

/// A body that is not JSON was probably cut off, so that is `Unavailable`. JSON of another shape
/// would only come again, so that is `Failed`.
async fn read_reply<T: DeserializeOwned>(
    request: &Request,
    response: Response,
) -> Result<T, CallError> {
    let reply = response.json().await.map_err(no_usable_answer)?;
    replies::decode(request.url.path(), reply)
}

fn next_page(headers: &HeaderMap) -> Option<Url> {
    let links = headers.get(LINK)?.to_str().ok()?;
    let link = links
        .split('<')
        .find(|link| link.contains(r#"rel="next""#))?;
    let (url, _) = link.split_once('>')?;
    url.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_of(links: &str) -> Option<String> {
        let mut headers = HeaderMap::new();
        headers.insert(LINK, links.parse().unwrap());
        next_page(&headers).map(String::from)
    }

    #[test]
    fn the_next_page_is_found_among_the_links() {
        let links = r#"<https://a.test/?p=1>; rel="prev", <https://a.test/?p=3>; rel="next""#;
        assert_eq!(next_of(links).unwrap(), "https://a.test/?p=3");
    }

    #[test]
    fn the_last_page_has_no_next() {
        assert_eq!(next_of(r#"<https://a.test/?p=1>; rel="first""#), None);
    }
}
