use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::RequestBuilder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::environment::Environment;

/// The server was not reached, or could not reach Temporal. Trying again later may work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(String);

/// The REST API, from the command line's side.
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Option<String>,
}

impl Client {
    pub fn new(environment: &Environment) -> Result<Self> {
        let base = Url::parse(&environment.text_or("AIRLOCK_URL", "http://127.0.0.1:8080")).ok();
        let base = base
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("AIRLOCK_URL must look like `http://127.0.0.1:8080`")?;
        let mut http = reqwest::Client::builder().timeout(Duration::from_secs(60));
        if matches!(base.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            http = http.no_proxy();
        }
        if base.scheme() == "http" {
            // Reading the system's certificates takes longer than the rest of most commands.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            http: http.build()?,
            base,
            token: environment.text("AIRLOCK_TOKEN").map(str::to_owned),
        })
    }

    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub async fn health(&self) -> Result<Value> {
        self.send(self.http.get(self.url(&["readyz"]))).await
    }

    /// `path` is below `/api/v1`.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, i64)],
    ) -> Result<T> {
        self.get_with(path, query).await
    }

    pub async fn get_with<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &(impl Serialize + ?Sized),
    ) -> Result<T> {
        self.send(
            self.http
                .get(self.url(&[&["api", "v1"], path].concat()))
                .query(query),
        )
        .await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        self.send(
            self.http
                .post(self.url(&[&["api", "v1"], path].concat()))
                .json(body),
        )
        .await
    }

    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    async fn send<T: DeserializeOwned>(&self, mut request: RequestBuilder) -> Result<T> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let origin = self.origin();
        let response = request.send().await.map_err(|error| {
            let cause = anyhow!(error).root_cause().to_string();
            Unreachable(format!(
                "cannot reach Airlock at {origin} ({cause}); start it with `airlock dev`, or set AIRLOCK_URL"
            ))
        })?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.with_context(|| {
                format!("the server at {origin} does not answer as Airlock does")
            });
        }
        let body: Value = response.json().await.unwrap_or_default();
        let reason = body["error"]
            .as_str()
            .or(body["detail"][0]["msg"].as_str())
            .map_or_else(
                || format!("the server at {origin} answered {status}"),
                str::to_owned,
            );
        if status.is_server_error() {
            bail!(Unreachable(reason));
        }
        bail!(reason)
    }
}
