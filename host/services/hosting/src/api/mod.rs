//! Requests to a forge's REST API, with their tokens and rate limits.

mod failure;
mod logins;
mod rate_limits;
mod scoped;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use airlock_gateway::Outbound;
use airlock_retry::{Again, Pauses, retry};
use airlock_types::names::shorten;
use airlock_types::{CallError, Repository, Secrets, Setback};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use failure::{Rejection, RequestError, no_usable_answer};
use rate_limits::{MAX_PAUSES, RateLimits};

pub use failure::{is_denial, is_rate_limit, unless_denied, unless_missing};
pub use logins::{Access, Logins};
pub use scoped::{Answer, Query, ScopedApi};

const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest pause for a rate limit that is made in place. Temporal makes a longer one.
const BRIEF_PAUSE: Duration = Duration::from_secs(10);
const BRIEF_PAUSES: Pauses = Pauses::of(BRIEF_PAUSE).attempts(1 + MAX_PAUSES as usize);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Where a forge's API is, and how the host gets there.
#[derive(Clone)]
pub struct Endpoint {
    /// What comes before each path.
    pub url: Url,
    /// What an error names if the token is refused.
    pub token_setting: String,
    pub outbound: Outbound,
    /// The host's own secrets.
    pub secrets: Secrets,
}

/// What sets one kind of forge's requests apart.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// The forge's name in an error.
    pub product: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// The user that goes with the token when git signs in.
    pub git_user: &'static str,
}

/// A client of one forge. It follows no redirect by itself, so a token goes to no other host and a
/// request to no other repository.
pub struct Api {
    pub endpoint: Endpoint,
    pub dialect: Dialect,
    logins: Arc<dyn Logins>,
    client: OnceLock<Result<Client, String>>,
    rate_limits: RateLimits,
}

/// One request, without its token.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub body: Option<Value>,
}

/// Makes any text one part of a URL's path.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Makes a file's path the end of a URL's.
pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

impl Api {
    /// Makes the client. It sends nothing until it is used.
    pub fn new(endpoint: Endpoint, dialect: Dialect, logins: Arc<dyn Logins>) -> Self {
        Self {
            endpoint,
            dialect,
            logins,
            client: OnceLock::new(),
            rate_limits: RateLimits::default(),
        }
    }

    /// Gives the API with the token for one repository.
    pub fn on<'a>(&'a self, repository: &'a Repository) -> ScopedApi<'a> {
        self.with(Access::Repository(repository))
    }

    /// Gives the API with the token for some access.
    pub fn with<'a>(&'a self, access: Access<'a>) -> ScopedApi<'a> {
        ScopedApi { api: self, access }
    }

    /// Gives the host's secrets, with the minted tokens that still work.
    pub fn secrets(&self) -> Secrets {
        self.endpoint.secrets.with(self.logins.minted())
    }

    /// Makes a request with no query. Every part of `path` must have been checked or encoded.
    pub fn request(&self, method: Method, path: &str, body: Option<Value>) -> Request {
        let mut url = self.endpoint.url.clone();
        let prefix = self.endpoint.url.path().trim_end_matches('/');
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
        Ok(self.read_reply(request, response).await?)
    }

    /// A body that is not JSON was probably cut off, so that is `Unavailable`.
    async fn read_reply<T: DeserializeOwned>(
        &self,
        request: &Request,
        response: Response,
    ) -> Result<T, CallError> {
        let reply = response
            .json()
            .await
            .map_err(|error| self.unanswered(error))?;
        decode(self.dialect.product, request.url.path(), reply)
    }

    fn unanswered(&self, error: reqwest::Error) -> CallError {
        no_usable_answer(self.dialect.product, error)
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
        let product = self.dialect.product;
        tracing::info!("waiting {} s for {product}'s rate limit", pause.as_secs());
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
            .bearer_auth(token.expose_secret());
        for (name, value) in self.dialect.headers {
            builder = builder.header(*name, *value);
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        let response = builder
            .send()
            .await
            .map_err(|error| self.unanswered(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let rejection = Rejection::read(self, request, response).await;
        Err(RequestError::Rejected(Box::new(rejection)))
    }

    /// Gives the client, which is built for the first request.
    fn client(&self) -> Result<Client, CallError> {
        let build = || build_client(&self.endpoint.outbound).map_err(|error| format!("{error:#}"));
        let built = self.client.get_or_init(build);
        built.clone().map_err(CallError::Failed)
    }
}

fn build_client(outbound: &Outbound) -> anyhow::Result<Client> {
    let builder = outbound.client()?.redirect(Policy::none());
    Ok(builder.read_timeout(READ_TIMEOUT).build()?)
}

/// Reads a reply as a `T`. JSON of another shape would only come again, so that is `Failed`.
fn decode<T: DeserializeOwned>(product: &str, path: &str, reply: Value) -> Result<T, CallError> {
    serde_path_to_error::deserialize(reply).map_err(|error| {
        let flaw = shorten(&error.to_string(), 300);
        CallError::Failed(format!(
            "{product}'s reply to {path} cannot be read: {flaw}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_field_is_named_with_its_place() {
        #[derive(serde::Deserialize)]
        struct Object {
            #[serde(rename = "sha")]
            _sha: String,
        }
        let error = decode::<Vec<Object>>("GitHub", "/refs", json!([{}])).err();
        let expected = "GitHub's reply to /refs cannot be read: [0]: missing field `sha`";
        assert_eq!(error, Some(CallError::Failed(expected.into())));
    }

    #[test]
    fn a_files_name_stays_in_its_part_of_a_url() {
        assert_eq!(encode_path("a b/c?d#%2e.md"), "a%20b/c%3Fd%23%252e.md");
    }
}
