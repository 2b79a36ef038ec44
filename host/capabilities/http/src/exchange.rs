//! One request, with its redirects. Every hop is checked as the first is.

use std::time::Duration;

use airlock_gateway::{NoWay, client_for};
use airlock_policy::gate::matches_any;
use airlock_protocol::{Call, Reply};
use airlock_types::names::shorten;
use airlock_types::{CallError, Secrets, Setback};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION, RETRY_AFTER, SET_COOKIE};
use reqwest::{Method, Response};
use secrecy::ExposeSecret;
use url::Url;

use crate::host::wit::{self, Request};
use crate::{Http, HttpPolicy, Secret, target_of};

const MAX_REDIRECTS: usize = 5;
const MAX_HEADERS: usize = 100;
const MAX_RETRY_AFTER_SECONDS: u64 = 60;
/// Read past the limit, so that a secret which straddles it is still masked whole.
const MASKING_MARGIN_BYTES: usize = 16 << 10;
/// They would send the request elsewhere, or have the reply come in a form that cannot be masked.
const RESERVED_HEADERS: [&str; 9] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "upgrade",
    "te",
    "range",
    "accept-encoding",
    "proxy-authorization",
];

pub(crate) struct Exchange<'a> {
    pub http: &'a Http,
    pub call: &'a Call,
    pub policy: &'a HttpPolicy,
    pub request: &'a Request,
    pub may_repeat: bool,
}

impl Exchange<'_> {
    pub async fn run(&self) -> Result<Reply, Setback> {
        let url = Url::parse(&self.request.url)
            .ok()
            .filter(|url| target_of(url).is_some());
        let mut url = url.ok_or_else(|| {
            CallError::Invalid(format!(
                "{:?} is not an HTTP URL",
                shorten(&self.request.url, 200)
            ))
        })?;
        let method: Method = self
            .call
            .action
            .to_ascii_uppercase()
            .parse()
            .map_err(|_| CallError::Invalid("no such method".into()))?;
        let (secret, first) = (self.secret(&url)?, url.origin());
        let secrets = self
            .http
            .secrets
            .with(secret.map(|(_, value)| value.to_owned()));
        for _ in 0..=MAX_REDIRECTS {
            let headers = self.headers(secret.filter(|_| url.origin() == first))?;
            let response = self.send(&method, &url, headers).await?;
            let location = response
                .headers()
                .get(LOCATION)
                .and_then(|location| url.join(location.to_str().ok()?).ok());
            match location.filter(|_| {
                method.is_safe() && matches!(response.status().as_u16(), 301..=303 | 307 | 308)
            }) {
                // A secret that comes back in a URL would be carried to the next host.
                Some(next) if secrets.are_in(next.as_str().as_bytes()) => {
                    return Err(CallError::Denied("a redirect holds a secret".into()).into());
                }
                Some(next) => url = next,
                None => return self.read(response, &secrets).await,
            }
        }
        Err(CallError::Failed(format!(
            "the request was redirected more than {MAX_REDIRECTS} times"
        ))
        .into())
    }

    fn secret(&self, url: &Url) -> Result<Option<(&Secret, &str)>, CallError> {
        let Some(name) = &self.request.secret else {
            return Ok(None);
        };
        let secret = self.policy.secrets.get(name);
        let secret = secret.ok_or_else(|| {
            CallError::NotFound(format!(
                "the policy file has no secret {name:?}; add it under `secrets`"
            ))
        })?;
        if secret.origin != url.origin() {
            return Err(CallError::Denied(format!(
                "the secret {name:?} is only for {}",
                secret.origin.ascii_serialization()
            )));
        }
        Ok(Some((
            secret,
            secret
                .value
                .as_ref()
                .map_err(|reason| CallError::Failed(reason.clone()))?
                .expose_secret(),
        )))
    }

    fn headers(&self, secret: Option<(&Secret, &str)>) -> Result<HeaderMap, CallError> {
        let Request {
            headers: given,
            idempotency_key,
            ..
        } = self.request;
        if given.len() > MAX_HEADERS {
            return Err(CallError::Invalid(format!(
                "a request may have {MAX_HEADERS} headers"
            )));
        }
        let mut headers = HeaderMap::new();
        let pairs = given.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in pairs.chain(idempotency_key.iter().map(|key| ("idempotency-key", key)))
        {
            let allowed = HeaderName::try_from(name)
                .ok()
                .filter(|name| !RESERVED_HEADERS.contains(&name.as_str()));
            let header = allowed.zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.ok_or_else(|| {
                CallError::Invalid(format!(
                    "the header {:?} is malformed, or is the host's to set",
                    shorten(name, 64)
                ))
            })?;
            headers.append(name, value);
        }
        if let Some((secret, value)) = secret {
            let mut value = HeaderValue::try_from(format!("{}{value}", secret.prefix))
                .map_err(|_| CallError::Failed("the secret cannot be sent in a header".into()))?;
            value.set_sensitive(true);
            headers.insert(&secret.header, value);
        }
        Ok(headers)
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: HeaderMap,
    ) -> Result<Response, CallError> {
        let (service, is_private) = (
            url.origin().ascii_serialization(),
            self.policy.private.contains(&url.origin()),
        );
        let unlisted = |what: &str| {
            CallError::Denied(format!(
                "{service} {what}; the operator can allow it under `private_services` in the policy file"
            ))
        };
        if !target_of(url).is_some_and(|target| matches_any(&self.call.patterns, &target)) {
            return Err(CallError::Denied(format!(
                "a redirect leads to {service}, which the phase does not grant"
            )));
        }
        if url.scheme() == "http" && !is_private {
            return Err(unlisted("has no TLS"));
        }
        let client = client_for(url, is_private, &self.http.outbound)
            .await
            .map_err(|no_way| match no_way {
                NoWay::Blocked => unlisted("has no public address"),
                NoWay::Unreachable(cause) => unavailable(&service, &cause),
            })?;
        let mut request = client.request(method.clone(), url.clone()).headers(headers);
        if let Some(body) = &self.request.body {
            request = request.body(body.clone());
        }
        request
            .send()
            .await
            .map_err(|error| unavailable(&service, &error.into()))
    }

    async fn read(&self, mut response: Response, secrets: &Secrets) -> Result<Reply, Setback> {
        let (status, service, limit) = (
            response.status().as_u16(),
            response.url().origin().ascii_serialization(),
            self.call.result_bytes,
        );
        if self.may_repeat && matches!(status, 429 | 502..=504) {
            let asked = response
                .headers()
                .get(RETRY_AFTER)
                .and_then(|seconds| seconds.to_str().ok()?.parse::<u64>().ok());
            let error = CallError::Unavailable(format!("{service} answered {status}"));
            return Err(match asked {
                None | Some(0) => error.into(),
                Some(seconds) => {
                    let pause = Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS));
                    Setback::for_now(error, pause)
                }
            });
        }
        let text = |bytes: &[u8]| secrets.mask(&String::from_utf8_lossy(bytes));
        // A cookie may be a credential that the secret has bought.
        let kept = response
            .headers()
            .iter()
            .filter(|(name, _)| *name != SET_COOKIE);
        let (headers, mut bytes) = (
            kept.map(|(name, value)| (text(name.as_ref()), text(value.as_bytes())))
                .collect(),
            Vec::new(),
        );
        while bytes.len() <= limit + MASKING_MARGIN_BYTES
            && let Some(chunk) = response
                .chunk()
                .await
                .map_err(|error| unavailable(&service, &error.into()))?
        {
            bytes.extend(chunk);
        }
        let (body, truncated) = cut(text(&bytes), bytes.len(), limit);
        let dropped = truncated.then(|| {
            format!("the reply of {service} was cut by WORKFLOW_RESULT_MAX_BYTES ({limit})")
        });
        let value = serde_json::json!(wit::Response {
            status,
            headers,
            body,
            truncated
        });
        Ok(Reply {
            value,
            handles: Vec::new(),
            dropped: Vec::from_iter(dropped),
        })
    }
}

/// `body` is what decoding and masking have made of `bytes_read`. Says whether any of it is missing.
fn cut(mut body: String, bytes_read: usize, limit: usize) -> (String, bool) {
    let truncated = bytes_read.max(body.len()) > limit;
    // Masking shortens the text, so a secret that the reading ended in could come to lie below the limit.
    let unsure = if bytes_read > limit + MASKING_MARGIN_BYTES {
        MASKING_MARGIN_BYTES
    } else {
        0
    };
    body.truncate(body.floor_char_boundary(limit.min(body.len().saturating_sub(unsure))));
    (body, truncated)
}

fn unavailable(service: &str, cause: &anyhow::Error) -> CallError {
    CallError::Unavailable(format!(
        "{service} does not answer ({})",
        cause.root_cause()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_that_grows_in_decoding_still_keeps_to_the_limit() {
        assert_eq!(cut("abcd".into(), 4, 4), ("abcd".into(), false));
        assert_eq!(
            cut(String::from_utf8_lossy(&[0xFF; 4]).into(), 4, 4),
            ("\u{fffd}".into(), true)
        );
    }
}
