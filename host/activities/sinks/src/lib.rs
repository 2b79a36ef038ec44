//! The built-in activities that send rows to another service, and the notice of a failure.

#[cfg(test)]
mod for_tests;
mod http;
mod notices;
mod slack;
mod spreadsheet;
mod sqs;
mod statsd;

pub use notices::Notices;
pub use slack::Slack;
pub use sqs::{AwsCredentials, Sqs};
pub use statsd::Statsd;
