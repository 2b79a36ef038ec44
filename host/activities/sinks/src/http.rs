//! What the sinks that speak HTTP have in common.

use std::error::Error;
use std::time::Duration;

use airlock_retry::Again;
use airlock_types::CallError;
use reqwest::Client;
use reqwest::redirect::Policy;

/// An attempt's error, and whether another attempt may follow.
pub struct Failure {
    pub error: CallError,
    pub again: Again,
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        let again = Again::No;
        Self { error, again }
    }
}

/// Makes a client for one delivery. None is kept, as most hosts never send one and reading the
/// system's certificates is slow.
pub fn client(timeout: Duration) -> Result<Client, CallError> {
    Client::builder()
        // A redirect would turn a POST into a GET, whose success would pass for a delivery.
        .redirect(Policy::none())
        .timeout(timeout)
        .build()
        .map_err(|error| CallError::Failed(error.to_string()))
}

/// Makes the error for a request that got no response. It names only the origin, as the rest of a
/// URL may be a secret.
pub fn unreachable(service: &str, error: &reqwest::Error) -> CallError {
    let origin = error
        .url()
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    let cause = match causes.last() {
        Some(innermost) => innermost.to_string(),
        None => "no answer".to_owned(),
    };
    CallError::Unavailable(format!("cannot reach {service} at {origin} ({cause})"))
}

#[cfg(test)]
mod tests {
    use airlock_testkit::{CannedServer, ClosedPort};

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_redirect_is_not_followed() {
        let server = CannedServer::start().await;
        server.respond(302, &[("location", "/elsewhere")], "");
        let request = client(TIMEOUT).unwrap().post(&server.url);
        assert_eq!(request.send().await.unwrap().status(), 302);
    }

    #[tokio::test]
    async fn an_error_names_only_the_origin() {
        airlock_testkit::use_ring();
        let closed = ClosedPort::reserve();
        let origin = format!("http://{}", closed.address);
        let request = client(TIMEOUT).unwrap().post(format!("{origin}/secret"));
        let error = unreachable("it", &request.send().await.unwrap_err()).to_string();
        assert!(
            error.contains(&format!("cannot reach it at {origin} (")),
            "{error}"
        );
        assert!(!error.contains("secret"), "{error}");
    }
}
