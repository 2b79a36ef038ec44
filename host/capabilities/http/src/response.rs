//! Turns a service's response into a call's reply, masked and within the limit.

use std::time::Duration;

use airlock_protocol::Reply;
use airlock_types::{CallError, Secrets, Setback};
use reqwest::Response;
use reqwest::header::{RETRY_AFTER, SET_COOKIE};
use serde_json::json;
use url::Url;

use crate::host::wit;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How far past the limit a body is read, so that a secret which straddles it is masked whole.
const MASKING_MARGIN_BYTES: usize = 16 << 10;

/// Fails if the service is busy or briefly down, with the pause that it asks for.
pub(crate) fn check_not_busy(response: &Response) -> Result<(), Setback> {
    let status = response.status().as_u16();
    if !matches!(status, 429 | 502..=504) {
        return Ok(());
    }
    let service = response.url().origin().ascii_serialization();
    let error = CallError::Unavailable(format!("{service} answered {status}"));
    match retry_after(response) {
        Some(pause) if !pause.is_zero() => Err(Setback::for_now(error, pause.min(LONGEST_PAUSE))),
        _ => Err(error.into()),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// Reads a response, and keeps at most `limit` bytes of its body.
pub(crate) async fn read(
    mut response: Response,
    secrets: &Secrets,
    limit: usize,
) -> Result<Reply, CallError> {
    let masked = |bytes: &[u8]| secrets.mask(&String::from_utf8_lossy(bytes));
    let mut headers = Vec::new();
    for (name, value) in response.headers() {
        // A cookie may be a credential that the secret has bought.
        if name != SET_COOKIE {
            headers.push((masked(name.as_ref()), masked(value.as_bytes())));
        }
    }

    let bytes = read_past(&mut response, limit + MASKING_MARGIN_BYTES).await?;
    let body = cut(masked(&bytes), bytes.len(), limit);
    let mut reply = Reply::from(json!(wit::Response {
        status: response.status().as_u16(),
        headers,
        body: body.text,
        truncated: body.is_truncated,
    }));
    if body.is_truncated {
        let service = response.url().origin().ascii_serialization();
        let note = format!("the reply of {service} was cut by WORKFLOW_RESULT_MAX_BYTES ({limit})");
        reply.dropped.push(note);
    }
    Ok(reply)
}

/// Reads the body until it ends, or more than `enough` bytes have come.
async fn read_past(response: &mut Response, enough: usize) -> Result<Vec<u8>, CallError> {
    let mut bytes = Vec::new();
    while bytes.len() <= enough {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend(chunk),
            Ok(None) => break,
            Err(error) => return Err(no_response(response.url(), &error.into())),
        }
    }
    Ok(bytes)
}

/// What is kept of a response's body.
struct Body {
    text: String,
    is_truncated: bool,
}

/// Cuts a body to the limit. `text` is what decoding and masking have made of `bytes_read` bytes.
fn cut(mut text: String, bytes_read: usize, limit: usize) -> Body {
    let is_truncated = bytes_read.max(text.len()) > limit;
    let mut safe_length = text.len();
    // The reading may have ended inside a secret. Masking shortens the text, so that part of it
    // could come to lie below the limit.
    if bytes_read > limit + MASKING_MARGIN_BYTES {
        safe_length = safe_length.saturating_sub(MASKING_MARGIN_BYTES);
    }
    text.truncate(text.floor_char_boundary(safe_length.min(limit)));
    Body { text, is_truncated }
}

/// Makes the error for a service that cannot be reached, or that breaks off.
pub(crate) fn no_response(url: &Url, cause: &anyhow::Error) -> CallError {
    let service = url.origin().ascii_serialization();
    let cause = cause.root_cause();
    CallError::Unavailable(format!("{service} does not answer ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_at_the_limit_is_whole() {
        let body = cut("abcd".into(), 4, 4);
        assert_eq!(body.text, "abcd");
        assert!(!body.is_truncated);
    }

    #[test]
    fn a_body_that_grows_in_decoding_still_keeps_to_the_limit() {
        let body = cut(String::from_utf8_lossy(&[0xFF; 4]).into(), 4, 4);
        assert_eq!(body.text, "\u{fffd}");
        assert!(body.is_truncated);
    }
}
