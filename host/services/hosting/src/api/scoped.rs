//! The kinds of request that the forges' clients make.

use airlock_machines::Tail;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Setback};
use reqwest::header::{HeaderMap, LINK};
use reqwest::{Method, Response};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::failure::RequestError;
use super::{Access, Api, Request, is_rate_limit, unless_missing};
use crate::MAX_FILE_BYTES;

const MAX_PAGES: usize = 100;
const MAX_LOG_BYTES: usize = 512 << 20;
const LOG_TAIL_BYTES: usize = 8000;

/// The names and values of a URL's query.
pub type Query<'a> = &'a [(&'a str, &'a str)];

/// What became of a request that the forge was free to refuse.
pub enum Answer {
    Accepted,
    /// It holds the forge's own words.
    Refused(String),
}

impl Answer {
    /// Judges a request by its effect, for a forge that passes over what it will not do.
    pub fn by_effect(has_effect: bool) -> Self {
        if has_effect {
            return Self::Accepted;
        }
        Self::Refused("the forge does not know it there, or the token may not add it".into())
    }
}

/// The API, with the token for one kind of access.
#[derive(Clone, Copy)]
pub struct ScopedApi<'a> {
    pub(super) api: &'a Api,
    pub(super) access: Access<'a>,
}

impl ScopedApi<'_> {
    pub async fn token(self) -> Result<SecretString, Setback> {
        self.api.logins.token(self.api, self.access).await
    }

    pub async fn get<T: DeserializeOwned>(
        self,
        path: &str,
        query: Query<'_>,
    ) -> Result<T, Setback> {
        self.ask(&self.reading(path, query)).await
    }

    /// Gets something that may not exist.
    pub async fn find<T: DeserializeOwned>(
        self,
        path: &str,
        query: Query<'_>,
    ) -> Result<Option<T>, Setback> {
        unless_missing(self.get(path, query).await)
    }

    /// Gets a repository even if it has moved within the forge, so that its new name can be told.
    pub async fn get_wherever<T: DeserializeOwned>(self, path: &str) -> Result<T, Setback> {
        let mut request = self.reading(path, &[]);
        match self.try_send(&request).await? {
            Ok(response) => Ok(self.api.read_reply(&request, response).await?),
            Err(error) => {
                let is_near = |url: &Url| url.origin() == request.url.origin();
                request.url = redirect_of(&error, &request).filter(is_near).ok_or(error)?;
                self.ask(&request).await
            }
        }
    }

    /// Sends a body, and reads the reply.
    pub async fn write<T: DeserializeOwned>(
        self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T, Setback> {
        self.ask(&self.api.request(method, path, Some(body))).await
    }

    /// Sends a request whose reply does not matter. A status among `refusals` is no error.
    pub async fn attempt(
        self,
        method: Method,
        path: &str,
        body: Option<Value>,
        refusals: &[u16],
    ) -> Result<Answer, Setback> {
        match self.try_send(&self.api.request(method, path, body)).await? {
            Ok(_) => Ok(Answer::Accepted),
            Err(RequestError::Rejected(said)) if refusals.contains(&said.status.as_u16()) => {
                Ok(Answer::Refused(said.describe()))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Reads a list to its end, and hands each page to `visit`, which keeps only what it needs.
    pub async fn for_each_page<Page: DeserializeOwned>(
        self,
        path: &str,
        query: Query<'_>,
        mut visit: impl FnMut(Page),
    ) -> Result<(), Setback> {
        let mut request = self.reading(path, query);
        for _ in 0..MAX_PAGES {
            let response = self.send(&request).await?;
            let next = next_page(response.headers());
            visit(self.api.read_reply(&request, response).await?);
            let Some(next) = next else {
                return Ok(());
            };
            // Only its query is taken, so that the token goes nowhere else.
            request.url.set_query(next.query());
        }
        Err(self.too_many_pages(path))
    }

    /// Reads a list whose pages are plain arrays, and gives what `keep` makes of its items.
    pub async fn list<Item: DeserializeOwned, Kept>(
        self,
        path: &str,
        query: Query<'_>,
        mut keep: impl FnMut(Item) -> Option<Kept>,
    ) -> Result<Vec<Kept>, Setback> {
        let mut kept = Vec::new();
        let visit = |page: Vec<Item>| kept.extend(page.into_iter().filter_map(&mut keep));
        self.for_each_page(path, query, visit).await?;
        Ok(kept)
    }

    /// Reads a list whose pages do not link to each other, until one has no items.
    pub async fn list_unlinked<Page: DeserializeOwned, Item>(
        self,
        path: &str,
        query: Query<'_>,
        items_of: impl Fn(Page) -> Vec<Item>,
    ) -> Result<Vec<Item>, Setback> {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let number = number.to_string();
            let query = [query, &[("page", &number)]].concat();
            let page = items_of(self.get(path, &query).await?);
            if page.is_empty() {
                return Ok(items);
            }
            items.extend(page);
        }
        Err(self.too_many_pages(path))
    }

    /// Downloads a file that may not exist.
    pub async fn file(self, path: &str, query: Query<'_>) -> Result<Option<Vec<u8>>, Setback> {
        let sent = self.send(&self.reading(path, query)).await;
        let Some(response) = unless_missing(sent)? else {
            return Ok(None);
        };
        let mut content = Vec::new();
        let keep = |chunk: &[u8]| content.extend_from_slice(chunk);
        self.drain(response, MAX_FILE_BYTES, keep).await?;
        Ok(Some(content))
    }

    /// Gives the end of a job's log, or why there is none. A log that cannot be read fails nothing.
    pub async fn log_tail(self, path: &str) -> Result<String, Setback> {
        match self.read_log(path).await {
            Err(setback) if !is_rate_limit(&setback) => {
                Ok(format!("(the log cannot be read: {setback})"))
            }
            read => read,
        }
    }

    async fn read_log(self, path: &str) -> Result<String, Setback> {
        let request = self.reading(path, &[]);
        let log = match self.try_send(&request).await? {
            Ok(response) => response,
            Err(error) => {
                let storage = redirect_of(&error, &request).ok_or(error)?;
                self.download_without_token(storage).await?
            }
        };
        let mut tail = Tail::default();
        self.drain(log, MAX_LOG_BYTES, |chunk| tail.push(chunk))
            .await?;
        let masked = self.api.secrets().mask(&tail.into_text());
        Ok(last_bytes(&masked, LOG_TAIL_BYTES).to_owned())
    }

    async fn download_without_token(self, url: Url) -> Result<Response, CallError> {
        let sent = self.api.client()?.get(url).send().await;
        sent.and_then(Response::error_for_status)
            .map_err(|error| self.api.unanswered(error))
    }

    async fn drain(
        self,
        mut response: Response,
        max_bytes: usize,
        mut take: impl FnMut(&[u8]),
    ) -> Result<(), CallError> {
        let unanswered = |error| self.api.unanswered(error);
        let mut bytes_read = 0;
        while let Some(chunk) = response.chunk().await.map_err(unanswered)? {
            bytes_read += chunk.len();
            if bytes_read > max_bytes {
                let reason = format!("the file has more than {max_bytes} bytes");
                return Err(CallError::Invalid(reason));
            }
            take(&chunk);
        }
        Ok(())
    }

    fn reading(self, path: &str, query: Query<'_>) -> Request {
        let mut request = self.api.request(Method::GET, path, None);
        if !query.is_empty() {
            request.url.query_pairs_mut().extend_pairs(query);
        }
        request
    }

    fn too_many_pages(self, path: &str) -> Setback {
        let product = self.api.dialect.product;
        CallError::Failed(format!(
            "{product} has more than {MAX_PAGES} pages of {path}"
        ))
        .into()
    }

    async fn ask<T: DeserializeOwned>(self, request: &Request) -> Result<T, Setback> {
        let response = self.send(request).await?;
        Ok(self.api.read_reply(request, response).await?)
    }

    async fn send(self, request: &Request) -> Result<Response, Setback> {
        Ok(self.try_send(request).await??)
    }

    /// The outer error is the lack of a token, and the inner one the request's own.
    async fn try_send(self, request: &Request) -> Result<Result<Response, RequestError>, Setback> {
        let sent = self.api.send(&self.token().await?, request).await;
        // A minted token can be revoked before it expires.
        let is_unauthorized = sent.as_ref().is_err_and(RequestError::is_unauthorized);
        if is_unauthorized && self.api.logins.forget(self.access) {
            return Ok(self.api.send(&self.token().await?, request).await);
        }
        Ok(sent)
    }
}

fn redirect_of(error: &RequestError, request: &Request) -> Option<Url> {
    match error {
        RequestError::Rejected(rejection) => rejection.redirect_from(&request.url),
        _ => None,
    }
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
