//! The built-in activities that send rows to another service, and the notice of a failure.

mod notices;
mod slack;
mod sqs;
mod statsd;

use std::time::Duration;

use airlock_retry::Again;
use airlock_types::CallError;

pub use notices::Notices;
pub use slack::Slack;
pub use sqs::{AwsCredentials, Sqs};
pub use statsd::Statsd;

/// An attempt's error, and whether another attempt may follow.
struct Failure {
    error: CallError,
    again: Again,
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        let again = Again::No;
        Self { error, again }
    }
}

/// Made for each delivery: most hosts never send one, and reading the system's certificates is slow.
fn http(timeout: Duration) -> Result<reqwest::Client, CallError> {
    // A redirect would turn a POST into a GET, whose success would pass for a delivery.
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    builder
        .timeout(timeout)
        .build()
        .map_err(|error| CallError::Failed(error.to_string()))
}

/// Names the origin only, as the rest of a URL may be a secret.
fn unreachable(service: &str, error: &reqwest::Error) -> CallError {
    let origin = error
        .url()
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default();
    let cause =
        std::iter::successors(std::error::Error::source(error), |error| error.source()).last();
    CallError::Unavailable(format!(
        "cannot reach {service} at {origin} ({})",
        cause.map_or("no answer".into(), ToString::to_string)
    ))
}
