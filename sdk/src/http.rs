//! Requests to services that Airlock does not know.
//!
//! ```
//! use airlock_sdk::http::{self, Request, Response};
//! use airlock_sdk::{Input, NoParameters, Phase, Result, json, plugin, testing::Harness};
//!
//! plugin! { run: page, phases: [Phase::new("page").grant(http::grant(http::POST, ["pager.example.com", "secret:pager"]))] }
//!
//! fn page(_: Input<NoParameters>) -> Result<u16> {
//!     let request = Request::new(http::POST, "https://pager.example.com/alerts").json(&json!({ "level": "high" }))?;
//!     Ok(request.secret("pager").send()?.status)
//! }
//!
//! fn main() {
//!     let report = Harness::new(plugin).on("http.post", |_: Request| Ok(Response::new(202, ""))).run();
//!     assert_eq!(report.output, 202);
//! }
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_arch = "wasm32")]
use crate::bindings::airlock::http::http as wit;
pub use crate::bindings::airlock::http::http::{Method, Request, Response};
use crate::{Error, Grant, Pending, Result, names, raw};

macro_rules! methods {
    ($($constant:ident = $case:ident $name:literal),*) => {
        $(#[doc = concat!("The action `http.", $name, "`.")] pub const $constant: Method = Method::$case;)*

        fn action(method: Method) -> &'static str {
            match method { $(Method::$case => $name),* }
        }
    };
}
methods!(GET = Get "get", HEAD = Head "head", POST = Post "post", PUT = Put "put", PATCH = Patch "patch", DELETE = Delete "delete");

/// For one method. A target is a host for HTTPS, `host:port` for anything else, a pattern for those
/// such as `*.example.com`, or `secret:NAME`.
pub fn grant(method: Method, targets: impl IntoIterator<Item: Into<String>>) -> Grant {
    Grant::new("http", action(method), targets)
}

impl Request {
    /// With no body.
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self {
            method,
            url: url.into(),
            headers: Vec::new(),
            body: None,
            secret: None,
            idempotency_key: None,
        }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Sets the body, and its content type.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(Self {
            body: Some(serde_json::to_string(body)?),
            ..self.header("content-type", "application/json")
        })
    }

    /// Has the host add one of the operator's secrets.
    #[must_use]
    pub fn secret(self, name: &str) -> Self {
        Self {
            secret: Some(name.to_owned()),
            ..self
        }
    }

    /// Lets the host send it again after a failure or a crash. The service must honour `Idempotency-Key`.
    #[must_use]
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self {
            idempotency_key: Some(key.into()),
            ..self
        }
    }

    /// Starts it, to be awaited later.
    #[cfg(target_arch = "wasm32")]
    pub fn start(self) -> Pending<Response> {
        Pending::new(wit::start_send(&self), |call| Ok(wit::finish_send(call)?))
    }

    /// Starts it, to be awaited later.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn start(self) -> Pending<Response> {
        let (scheme, rest) = self.url.split_once("://").unwrap_or_default();
        let host = rest
            .split(['/', '?', '#'])
            .next()
            .unwrap_or_default()
            .trim_end_matches(":443")
            .to_ascii_lowercase();
        let host = if scheme == "http" && !host.contains(':') {
            format!("{host}:80")
        } else {
            host
        };
        let targets = [host]
            .into_iter()
            .chain(self.secret.as_ref().map(|name| format!("secret:{name}")));
        let (id, targets) = (
            format!("http.{}", action(self.method)),
            Vec::from_iter(targets.map(airlock_policy::Target::Named)),
        );
        Pending::new(
            crate::host::start_call(&id, serde_json::json!(self), &targets),
            crate::host::finish_call,
        )
    }

    /// Sends it and waits. Any status is a response, not an error.
    pub fn send(self) -> Result<Response> {
        self.start().wait()
    }
}

impl Response {
    /// For tests.
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.to_string(),
            truncated: false,
        }
    }

    /// Makes an error of any status outside 200 to 299.
    pub fn successful(self) -> Result<Self> {
        match self.status {
            200..300 => Ok(self),
            status => Err(Error::Failed(format!(
                "the service answered {status}: {}",
                names::shorten(&self.body, 200)
            ))),
        }
    }

    /// Reads the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        raw::parse("the reply", &self.body)
    }
}
