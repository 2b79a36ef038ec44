//! Why a request failed, in an operator's words.

use std::time::Duration;

use airlock_types::names::shorten;
use airlock_types::{CallError, NextAttempt, Setback};
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::{Api, Request};

/// Why a request has no reply that can be used.
pub enum RequestError {
    /// The forge answered, with a status other than success.
    Rejected(Box<Rejection>),
    /// A rate limit asks for a pause before the request is sent again.
    RateLimited {
        rejection: Box<Rejection>,
        pause: Duration,
    },
    Other(CallError),
}

impl RequestError {
    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Rejected(rejection) if rejection.status == StatusCode::UNAUTHORIZED)
    }
}

impl From<CallError> for RequestError {
    fn from(error: CallError) -> Self {
        Self::Other(error)
    }
}

impl From<RequestError> for Setback {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Rejected(rejection) => rejection.to_call_error().into(),
            RequestError::RateLimited { rejection, pause } => {
                Self::for_now(CallError::Failed(rejection.describe()), pause)
            }
            RequestError::Other(error) => error.into(),
        }
    }
}

/// Tells whether a call is to wait for a rate limit. Even a step that may fail passes that on.
pub fn is_rate_limit(setback: &Setback) -> bool {
    matches!(setback.next_attempt, NextAttempt::After(_))
}

/// Tells whether the token lacks a permission.
pub fn is_denial(setback: &Setback) -> bool {
    matches!(setback.error, CallError::Denied(_)) && !is_rate_limit(setback)
}

/// Gives None for something that the token may not read.
pub fn unless_denied<T>(result: Result<T, Setback>) -> Result<Option<T>, Setback> {
    match result {
        Err(setback) if is_denial(&setback) => Ok(None),
        result => result.map(Some),
    }
}

/// Gives None for something that does not exist.
pub fn unless_missing<T>(result: Result<T, Setback>) -> Result<Option<T>, Setback> {
    match result {
        Err(setback) if matches!(setback.error, CallError::NotFound(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// What a forge said in place of a success.
pub struct Rejection {
    product: &'static str,
    token_setting: String,
    /// The request's method and path.
    request: String,
    pub status: StatusCode,
    headers: HeaderMap,
    message: String,
}

impl Rejection {
    pub async fn read(api: &Api, request: &Request, response: Response) -> Self {
        Self {
            product: api.dialect.product,
            token_setting: api.endpoint.token_setting.clone(),
            request: format!("{} {}", request.method, request.url.path()),
            status: response.status(),
            headers: response.headers().clone(),
            message: explanation(&response.json().await.unwrap_or_default()),
        }
    }

    pub fn describe(&self) -> String {
        format!(
            "{} answered {} with {}: {}",
            self.product, self.request, self.status, self.message
        )
    }

    /// Gives where a redirect leads from `url`, if this is one.
    pub fn redirect_from(&self, url: &Url) -> Option<Url> {
        let location = self.header(LOCATION.as_str())?;
        url.join(location)
            .ok()
            .filter(|_| self.status.is_redirection())
    }

    fn to_call_error(&self) -> CallError {
        let said = self.describe();
        let setting = &self.token_setting;
        match self.status.as_u16() {
            300..=399 => CallError::Denied(format!(
                "{said}; the repository or the forge has moved, so give its new address"
            )),
            401 => CallError::Denied(format!("{said}; {setting} is wrong, expired or revoked")),
            403 => {
                let needed = match self.header("x-accepted-github-permissions") {
                    Some(permissions) => format!(" ({permissions})"),
                    None => String::new(),
                };
                CallError::Denied(format!(
                    "{said}; the token lacks a permission{needed}, so add that to {setting}"
                ))
            }
            404 | 410 => CallError::NotFound(format!(
                "{said}; it does not exist, or the token cannot see it"
            )),
            500.. => CallError::Unavailable(said),
            _ => CallError::Invalid(said),
        }
    }

    /// Tells whether this is a rate limit.
    pub fn is_rate_limit(&self) -> bool {
        let has_status = matches!(
            self.status,
            StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS
        );
        let has_sign = self.number("retry-after").is_some()
            || self.quota_reset().is_some()
            || self.is_secondary_limit();
        has_status && has_sign
    }

    /// Gives the pause that a rate limit asks for. `now` is in Unix seconds.
    ///
    /// The signs are read in the order that GitHub's guide gives.
    pub fn asked_pause(&self, earlier_pauses: u32, now: i64) -> Duration {
        let seconds = if let Some(seconds) = self.number("retry-after") {
            seconds
        } else if let Some(reset) = self.quota_reset() {
            reset.saturating_sub(now).saturating_add(1)
        } else {
            60 << earlier_pauses
        };
        Duration::from_secs(seconds.max(1).unsigned_abs())
    }

    /// Gives the Unix time at which the hourly quota is renewed, if it is used up.
    fn quota_reset(&self) -> Option<i64> {
        if self.number("x-ratelimit-remaining") != Some(0) {
            return None;
        }
        self.number("x-ratelimit-reset")
    }

    fn is_secondary_limit(&self) -> bool {
        let message = self.message.to_lowercase();
        self.status == StatusCode::TOO_MANY_REQUESTS
            || message.contains("rate limit")
            || message.contains("abuse detection")
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn number(&self, header: &str) -> Option<i64> {
        self.header(header)?.parse().ok()
    }
}

/// Describes a failure of the connection. It leaves the URL out, as that of a log is signed.
pub fn no_usable_answer(product: &str, error: reqwest::Error) -> CallError {
    let causes = anyhow::Error::from(error.without_url());
    CallError::Unavailable(format!("{product} gave no usable answer: {causes:#}"))
}

/// Gathers the words of an error's body. A proxy may have written that, so it needs no field.
fn explanation(body: &Value) -> String {
    let mut parts = Vec::new();
    for field in ["message", "errors", "error", "scope"] {
        match &body[field] {
            Value::Null => {}
            Value::Array(errors) => parts.extend(errors.iter().map(words_of)),
            other => parts.push(words_of(other)),
        }
    }
    shorten(&parts.join("; "), 500)
}

fn words_of(error: &Value) -> String {
    let text = error.as_str().or(error["message"].as_str());
    text.map_or_else(|| error.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PLENTY_LEFT: (&str, &str) = ("x-ratelimit-remaining", "4000");
    const NONE_LEFT: (&str, &str) = ("x-ratelimit-remaining", "0");
    const RESET: (&str, &str) = ("x-ratelimit-reset", "1500");
    const SECONDARY: &str = "You have exceeded a secondary rate limit";

    fn rejection(status: u16, headers: &[(&str, &str)], message: &str) -> Rejection {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        Rejection {
            product: "GitHub",
            token_setting: "TOKEN".into(),
            request: "GET /user".into(),
            status: StatusCode::from_u16(status).unwrap(),
            headers,
            message: message.into(),
        }
    }

    fn pause_seconds(rejection: &Rejection, earlier_pauses: u32) -> Option<u64> {
        let pause = rejection.asked_pause(earlier_pauses, 1000);
        rejection.is_rate_limit().then_some(pause.as_secs())
    }

    #[test]
    fn a_rate_limit_is_waited_out_as_github_asks() {
        let retry_after = ("retry-after", "7");
        for (limit, earlier_pauses, seconds) in [
            (rejection(403, &[PLENTY_LEFT, RESET], SECONDARY), 0, 60),
            (rejection(429, &[PLENTY_LEFT, RESET], ""), 2, 240),
            (rejection(403, &[PLENTY_LEFT, retry_after], SECONDARY), 0, 7),
            (rejection(403, &[NONE_LEFT, RESET], ""), 0, 501),
        ] {
            assert_eq!(pause_seconds(&limit, earlier_pauses), Some(seconds));
        }
    }

    #[test]
    fn other_rejections_are_not_waited_out() {
        let no_permission = "Resource not accessible by personal access token";
        for other in [
            rejection(403, &[PLENTY_LEFT, RESET], no_permission),
            rejection(404, &[NONE_LEFT, RESET], ""),
        ] {
            assert_eq!(pause_seconds(&other, 0), None);
        }
    }

    #[test]
    fn a_rate_limit_leaves_its_wait_to_temporal() {
        let pause = Duration::from_secs(600);
        let rejection = Box::new(rejection(429, &[], "Slow down"));
        let said = "GitHub answered GET /user with 429 Too Many Requests: Slow down";
        assert_eq!(
            Setback::from(RequestError::RateLimited { rejection, pause }),
            Setback::for_now(CallError::Failed(said.into()), pause)
        );
    }

    #[test]
    fn only_a_401_is_unauthorized() {
        for (status, expected) in [(401, true), (403, false), (404, false)] {
            let error = RequestError::Rejected(Box::new(rejection(status, &[], "Bad credentials")));
            assert_eq!(error.is_unauthorized(), expected);
        }
    }

    #[test]
    fn the_status_decides_the_kind_of_error() {
        for (status, kind) in [
            (301, "denied"),
            (401, "denied"),
            (403, "denied"),
            (404, "not found"),
            (410, "not found"),
            (422, "invalid"),
            (502, "unavailable"),
        ] {
            let error = rejection(status, &[], "").to_call_error().to_string();
            assert!(error.starts_with(kind), "{error}");
        }
    }

    #[test]
    fn a_missing_permission_is_named() {
        let needed = ("x-accepted-github-permissions", "checks=read");
        let error = rejection(403, &[needed], "").to_call_error().to_string();
        assert!(
            error.contains("lacks a permission (checks=read)"),
            "{error}"
        );
    }

    #[test]
    fn an_explanation_has_every_detail() {
        let body = json!({
            "message": "Validation Failed",
            "errors": [{ "message": "No commits" }, { "field": "head" }],
        });
        assert_eq!(
            explanation(&body),
            r#"Validation Failed; No commits; {"field":"head"}"#
        );
    }
}
