//! Accepts one command's connections, and hands each request to the proxy or to the model's route.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use airlock_types::names::shorten;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use crate::refusal::Refusal;
use crate::{ADDRESS, Egress, ModelRoute, NoWay};

const MAX_CONNECTIONS: usize = 128;
const MAX_NOTED_HOSTS: usize = 20;

/// One connection's place among [`MAX_CONNECTIONS`]. It is shared, because a tunnel outlives its
/// request and takes the place with it.
pub type Place = Arc<OwnedSemaphorePermit>;

/// Whether a gateway adds the operator's logins to requests for private registries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Logins {
    /// For a command that the host wrote.
    Lent,
    /// For a command that a plugin wrote.
    Withheld,
}

/// The names of hosts. `others` stands for all after the first 20.
#[derive(Default)]
struct Hosts(Mutex<BTreeSet<String>>);

impl Hosts {
    fn add(&self, host: String) {
        let mut hosts = self.0.lock();
        if hosts.len() < MAX_NOTED_HOSTS || hosts.contains(&host) {
            hosts.insert(host);
        } else {
            hosts.insert("others".to_owned());
        }
    }

    fn list(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }
}

/// Serves one sandboxed command.
pub struct Gateway {
    pub(crate) egress: Arc<Egress>,
    pub(crate) logins: Logins,
    model: Option<Arc<ModelRoute>>,
    blocked: Arc<Hosts>,
    reached: Arc<Hosts>,
    places: Arc<Semaphore>,
    closed: CancellationToken,
}

impl Gateway {
    /// Makes a gateway that has yet to listen. Only an agent's has a `model`.
    pub fn new(egress: Arc<Egress>, logins: Logins, model: Option<Arc<ModelRoute>>) -> Arc<Self> {
        Arc::new(Self {
            egress,
            logins,
            model,
            blocked: Arc::default(),
            reached: Arc::default(),
            places: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            closed: CancellationToken::new(),
        })
    }

    /// Makes a gateway like this one for another command. Both list the hosts of either.
    pub fn another(&self) -> Arc<Self> {
        Arc::new(Self {
            egress: self.egress.clone(),
            logins: self.logins,
            model: self.model.clone(),
            blocked: self.blocked.clone(),
            reached: self.reached.clone(),
            places: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            closed: CancellationToken::new(),
        })
    }

    /// Lists the hosts that the command was refused.
    pub fn blocked_hosts(&self) -> Vec<String> {
        self.blocked.list()
    }

    /// Lists the hosts that the command was let through to, its model's among them.
    pub fn reached_hosts(&self) -> Vec<String> {
        self.reached.list()
    }

    /// Serves connections until the listener fails. Dropping the future ends every connection too.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> io::Error {
        let _closes = self.closed.clone().drop_guard();
        loop {
            if let Err(error) = self.accept(&listener).await {
                return error;
            }
        }
    }

    /// Waits for a free place, and then for a connection to fill it.
    async fn accept(self: &Arc<Self>, listener: &TcpListener) -> io::Result<()> {
        let permit = self.places.clone().acquire_owned().await;
        let place = Place::new(permit.map_err(io::Error::other)?);
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true).ok();
        let gateway = self.clone();
        let respond = move |request| gateway.clone().respond(request, place.clone());
        self.spawn(serve_connection(stream, respond));
        Ok(())
    }

    async fn respond(self: Arc<Self>, request: Request, place: Place) -> Response {
        if request.method() == Method::CONNECT {
            return self.tunnel(request, place).await.into_response();
        }
        let authority = request.uri().authority();
        let is_for_another_host = authority.is_some_and(|authority| authority != ADDRESS);
        if is_for_another_host {
            let url = request.uri().to_string();
            return self.forward(&url, request).await.into_response();
        }
        let Some(model) = &self.model else {
            let reason = "only an agent may use the model";
            return Refusal::new(StatusCode::FORBIDDEN, reason).into_response();
        };
        if let Ok(url) = Url::parse(model.url()) {
            self.record_reached(&url);
        }
        model.relay(request).await.into_response()
    }

    /// Runs `work` in the background until the gateway closes.
    pub(crate) fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    pub(crate) fn record_reached(&self, url: &Url) {
        self.reached.add(host_of(url));
    }

    /// Says why `url` was not reached, and records its host if that was blocked.
    pub(crate) fn explain(&self, url: &Url, cause: NoWay) -> String {
        let host = host_of(url);
        match cause {
            NoWay::Blocked => {
                self.blocked.add(host.clone());
                format!("{host} is not in AIRLOCK_SANDBOX_ALLOWED_HOSTS")
            }
            NoWay::Unreachable(error) => format!("cannot reach {host}: {}", error.root_cause()),
        }
    }
}

/// Gives a URL's host, with its port unless that is the usual one.
fn host_of(url: &Url) -> String {
    shorten(&url[Position::BeforeHost..Position::AfterPort], 100)
}

/// Speaks HTTP/1 on `stream` until it closes or becomes a tunnel.
pub async fn serve_connection<Responding: Future<Output = Response> + Send>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    respond: impl Fn(Request) -> Responding + Send,
) {
    let service = service_fn(move |request: Request<_>| {
        let response = respond(request.map(Body::new));
        async { Ok::<_, Infallible>(response.await) }
    });
    http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .ok();
}

#[cfg(test)]
mod tests;
