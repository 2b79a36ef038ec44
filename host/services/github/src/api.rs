//! GitHub's REST API: paging, rate limits, and errors in an operator's words.

use std::sync::OnceLock;
use std::time::Duration;

use airlock_gateway::Outbound;
use airlock_types::CallError;
use airlock_types::names::shorten;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::credentials::{Access, Tokens};
use crate::{GitHubSettings, TOKEN_SETTING};

const MAX_PAGES: usize = 100;
const RATE_LIMIT_RETRIES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(61 * 60);
/// Ends the refusal for a 401, and no other.
const UNAUTHORIZED: &str = "or the App's key, is wrong, expired or revoked";

pub struct Api {
    base: Url,
    outbound: Outbound,
    client: OnceLock<Result<Client, String>>,
    pub(crate) tokens: Tokens,
}

/// The API, as far as it concerns one repository or owner.
#[derive(Clone, Copy)]
pub struct Scoped<'a> {
    api: &'a Api,
    access: Access<'a>,
}

impl Api {
    pub fn new(settings: &GitHubSettings, outbound: Outbound) -> Self {
        let tokens = Tokens::new(settings.credentials.clone());
        Self {
            base: settings.api_url.clone(),
            outbound,
            client: OnceLock::new(),
            tokens,
        }
    }

    pub fn on<'a>(&'a self, repository: &'a str) -> Scoped<'a> {
        Scoped {
            api: self,
            access: Access::Repository(repository),
        }
    }

    pub fn on_organization<'a>(&'a self, name: &'a str) -> Scoped<'a> {
        Scoped {
            api: self,
            access: Access::Organization(name),
        }
    }

    /// Every part of `path` must have been checked as a name.
    pub(crate) fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub(crate) async fn send(
        &self,
        token: &SecretString,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Response, CallError> {
        let build = || {
            self.outbound
                .client()
                .and_then(|builder| Ok(builder.read_timeout(Duration::from_secs(60)).build()?))
        };
        let client = self
            .client
            .get_or_init(|| build().map_err(|error| format!("{error:#}")))
            .clone()
            .map_err(CallError::Failed)?;
        let mut request = client
            .request(method.clone(), url.clone())
            .bearer_auth(token.expose_secret());
        request = request
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let request = body
            .into_iter()
            .fold(request, |request, body| request.json(body))
            .build()
            .map_err(unreachable)?;
        let mut retries = 0;
        loop {
            let response = client
                .execute(request.try_clone().expect("its body is in memory"))
                .await
                .map_err(unreachable)?;
            let (status, headers) = (response.status(), response.headers().clone());
            if status.is_success() {
                return Ok(response);
            }
            let message = explanation(&response.json().await.unwrap_or_default());
            let refusal = format!(
                "GitHub answered {method} {} with {status}: {message}",
                url.path()
            );
            match rate_limit_pause(
                status,
                &headers,
                &message,
                retries,
                chrono::Utc::now().timestamp(),
            ) {
                Some(pause) if retries < RATE_LIMIT_RETRIES && pause <= LONGEST_PAUSE => {
                    tracing::info!("waiting {} s for GitHub's rate limit", pause.as_secs());
                    tokio::time::sleep(pause).await;
                    retries += 1;
                }
                Some(_) => return Err(CallError::Failed(refusal)),
                None => return Err(error_for(status, &headers, refusal)),
            }
        }
    }
}

impl Scoped<'_> {
    pub async fn get(self, path: &str) -> Result<Value, CallError> {
        json_of(self.open(path).await?).await
    }

    pub async fn find(self, path: &str) -> Result<Option<Value>, CallError> {
        match self.get(path).await {
            Err(CallError::NotFound(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    /// A redirect to another host is followed without the token.
    pub async fn open(self, path: &str) -> Result<Response, CallError> {
        self.request(Method::GET, self.api.url(path, &[]), None)
            .await
    }

    pub async fn write(self, method: Method, path: &str, body: Value) -> Result<Value, CallError> {
        json_of(
            self.request(method, self.api.url(path, &[]), Some(&body))
                .await?,
        )
        .await
    }

    /// What `keep` makes of the items on every page. `pointer` says where in a page they are.
    pub async fn list<T>(
        self,
        path: &str,
        query: &[(&str, &str)],
        pointer: &str,
        mut keep: impl FnMut(Value) -> Option<T>,
    ) -> Result<Vec<T>, CallError> {
        let (mut url, mut kept) = (self.api.url(path, query), Vec::new());
        for _ in 0..MAX_PAGES {
            let response = self.request(Method::GET, url, None).await?;
            let next = next_page(response.headers());
            let Some(Value::Array(items)) = json_of(response)
                .await?
                .pointer_mut(pointer)
                .map(Value::take)
            else {
                return Err(CallError::Failed(format!(
                    "GitHub's reply to {path} is not a list"
                )));
            };
            kept.extend(items.into_iter().filter_map(&mut keep));
            // Only its query is taken, so that the token goes nowhere else.
            let Some(next) = next else { return Ok(kept) };
            url = self.api.url(path, &[]);
            url.set_query(next.query());
        }
        Err(CallError::Failed(format!(
            "GitHub has more than {MAX_PAGES} pages of {path}"
        )))
    }

    pub async fn token(self) -> Result<SecretString, CallError> {
        self.api.token(self.access).await
    }

    async fn request(
        self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Response, CallError> {
        let sent = self
            .api
            .send(&self.token().await?, method.clone(), url.clone(), body)
            .await;
        // A minted token can be revoked, or expire while a rate limit is waited out.
        if matches!(&sent, Err(CallError::Denied(reason)) if reason.ends_with(UNAUTHORIZED))
            && self.api.tokens.forget(self.access)
        {
            return self.api.send(&self.token().await?, method, url, body).await;
        }
        sent
    }
}

pub const FULL_PAGES: (&str, &str) = ("per_page", "100");

pub async fn json_of(response: Response) -> Result<Value, CallError> {
    response.json().await.map_err(unreachable)
}

pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Leaves the URL out, as that of a log is signed.
pub fn unreachable(error: reqwest::Error) -> CallError {
    CallError::Unavailable(format!(
        "GitHub gave no usable answer: {:#}",
        anyhow::Error::from(error.without_url())
    ))
}

fn explanation(body: &Value) -> String {
    let details = body["errors"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|error| {
            error["message"]
                .as_str()
                .map_or_else(|| error.to_string(), str::to_owned)
        });
    shorten(
        &Vec::from_iter(
            [text_of(&body["message"]).to_owned()]
                .into_iter()
                .chain(details),
        )
        .join("; "),
        500,
    )
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn error_for(status: StatusCode, headers: &HeaderMap, refusal: String) -> CallError {
    match status.as_u16() {
        401 => CallError::Denied(format!("{refusal}; {TOKEN_SETTING}, {UNAUTHORIZED}")),
        403 => {
            let needed = header(headers, "x-accepted-github-permissions")
                .map_or(String::new(), |needed| format!(" ({needed})"));
            CallError::Denied(format!(
                "{refusal}; the token lacks a permission{needed}, so this is not tried again"
            ))
        }
        404 | 410 => CallError::NotFound(format!(
            "{refusal}; it does not exist, or the token cannot see it"
        )),
        500.. => CallError::Unavailable(refusal),
        _ => CallError::Invalid(refusal),
    }
}

/// In the order that GitHub's guide gives. None if this is no rate limit.
fn rate_limit_pause(
    status: StatusCode,
    headers: &HeaderMap,
    message: &str,
    retries: u32,
    now: i64,
) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<i64>().ok();
    let until_reset = number("x-ratelimit-reset")
        .filter(|_| number("x-ratelimit-remaining") == Some(0))
        .map(|reset| reset.saturating_sub(now).saturating_add(1));
    let is_secondary = status == 429
        || ["rate limit", "abuse detection"]
            .iter()
            .any(|words| message.to_lowercase().contains(words));
    let seconds = number("retry-after")
        .or(until_reset)
        .or(is_secondary.then_some(60 << retries));
    seconds
        .filter(|_| status == 403 || status == 429)
        .map(|seconds| Duration::from_secs(seconds.max(1).unsigned_abs()))
}

fn next_page(headers: &HeaderMap) -> Option<Url> {
    let link = header(headers, "link")?
        .split('<')
        .find(|link| link.contains(r#"rel="next""#))?;
    link.split_once('>')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_is_waited_out_as_github_asks_and_a_missing_permission_is_not() {
        let pause = |status, headers: &[(&'static str, &str)], message, retries| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            rate_limit_pause(
                StatusCode::from_u16(status).unwrap(),
                &headers,
                message,
                retries,
                1000,
            )
            .map(|pause| pause.as_secs())
        };
        let (plenty, reset) = (
            ("x-ratelimit-remaining", "4000"),
            ("x-ratelimit-reset", "1500"),
        );
        let secondary = "You have exceeded a secondary rate limit";
        assert_eq!(pause(403, &[plenty, reset], secondary, 0), Some(60));
        assert_eq!(pause(429, &[plenty, reset], "", 2), Some(240));
        assert_eq!(
            pause(403, &[plenty, ("retry-after", "7")], secondary, 0),
            Some(7)
        );
        assert_eq!(
            pause(403, &[("x-ratelimit-remaining", "0"), reset], "", 0),
            Some(501)
        );
        assert_eq!(
            pause(
                403,
                &[plenty, reset],
                "Resource not accessible by personal access token",
                0
            ),
            None
        );
        assert_eq!(
            pause(404, &[("x-ratelimit-remaining", "0"), reset], "", 0),
            None
        );
    }
}
