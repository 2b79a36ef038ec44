//! A registry that serves the same made-up packages to npm, pip, Cargo and Go, each below a path
//! of its own.

mod archives;
mod protocols;
mod tls;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::{Mutex, MutexGuard};

use crate::Loopback;
use tls::Tls;

/// The token that a private registry asks of every request.
pub const REGISTRY_TOKEN: &str = "npm_planted_registry_token_0123456789";
/// What comes before a package's name in the path of its Go module.
pub const GO_PREFIX: &str = "modules.test/";

/// A running registry.
pub struct Registry {
    /// Its host is `localhost`, since a sandbox keeps `127.0.0.1` for itself.
    pub url: String,
    shelf: Arc<Mutex<Shelf>>,
    tls: Option<Tls>,
    _server: Loopback,
}

/// What a registry holds, and has been asked.
#[derive(Default)]
pub struct Shelf {
    url: String,
    releases: Vec<Release>,
    needs_token: bool,
    /// Whether it answers everything with 503.
    pub is_down: bool,
    /// Each request's method, and whether it had the token.
    pub requests: Vec<(String, bool)>,
}

struct Release {
    name: String,
    version: String,
    needs: Vec<Need>,
    is_yanked: bool,
    published: DateTime<Utc>,
}

struct Need {
    name: String,
    version: String,
    /// Whether later versions of the same major will do too.
    is_loose: bool,
}

impl Registry {
    /// Starts one that anyone may read, without TLS.
    pub fn public() -> Self {
        let shelf = Arc::<Mutex<Shelf>>::default();
        let served = shelf.clone();
        let handler = async move |request: Request| served.lock().respond(&request);
        let server = Loopback::serve(|_| Router::new().fallback(handler));
        let url = server.url.replace("127.0.0.1", "localhost");
        shelf.lock().url = url.clone();
        Self {
            url,
            shelf,
            tls: None,
            _server: server,
        }
    }

    /// Starts one that needs [`REGISTRY_TOKEN`], behind TLS with a new certificate.
    pub fn private() -> Self {
        let mut registry = Self::public();
        let tls = Tls::before(registry.url.replace("http://localhost", "127.0.0.1"));
        registry.url = tls.url.clone();
        registry.shelf().url = tls.url.clone();
        registry.shelf().needs_token = true;
        registry.tls = Some(tls);
        registry
    }

    /// Gives a private registry's certificate in PEM, which is its own authority.
    pub fn certificate(&self) -> &str {
        &self.tls.as_ref().expect("it is private").certificate
    }

    pub fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock()
    }

    /// Adds releases, with `;` between them. Each is a name, a version, and any of `yanked`,
    /// `young`, `new` and dependencies such as `util:1.0.0` or `util:^1.0.0`.
    pub fn publish(&self, releases: &str) {
        let releases = releases.split(';').map(Release::parse);
        self.shelf().releases.extend(releases);
    }
}

impl Release {
    fn parse(text: &str) -> Self {
        let words: Vec<&str> = text.split_whitespace().collect();
        let need_of = |(name, range): (&str, &str)| Need {
            name: name.to_owned(),
            version: range.trim_start_matches('^').to_owned(),
            is_loose: range.starts_with('^'),
        };
        let days_of = |word: &&str| match *word {
            "new" => Some(0),
            "young" => Some(1),
            _ => None,
        };
        let age = TimeDelta::days(words.iter().find_map(days_of).unwrap_or(400));
        Self {
            name: words[0].to_owned(),
            version: words[1].to_owned(),
            needs: words
                .iter()
                .filter_map(|word| word.split_once(':'))
                .map(need_of)
                .collect(),
            is_yanked: words.contains(&"yanked"),
            published: Utc::now() - age,
        }
    }
}

impl Shelf {
    fn respond(&mut self, request: &Request) -> Response {
        let given = request.headers().get("authorization");
        let has_token = given.is_some_and(|given| *given == format!("Bearer {REGISTRY_TOKEN}"));
        self.requests
            .push((request.method().to_string(), has_token));
        if self.is_down {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        if self.needs_token && !has_token {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let served = protocols::serve(self, request.uri().path());
        served.unwrap_or(StatusCode::NOT_FOUND.into_response())
    }
}
