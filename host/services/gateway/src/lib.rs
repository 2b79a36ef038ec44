//! The gateway. A sandboxed command has one of its own, which holds the credentials that it may use
//! and not see, and which ends with it.

mod addresses;
mod allowlist;
mod authority;
mod egress;
mod meter;
mod model;
mod outbound;
mod proxy;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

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
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use allowlist::Allowlist;
pub use egress::{Egress, NoWay, Registry, client_for};
pub use model::{ModelRoute, Upstream, Wire};
pub use outbound::Outbound;

/// Where a sandbox finds it.
pub const ADDRESS: &str = "127.0.0.1:8118";
const MAX_CONNECTIONS: usize = 128;
const MAX_BLOCKED_HOSTS: usize = 20;

pub struct Gateway {
    egress: Arc<Egress>,
    /// False for a command that a plugin wrote.
    lends_logins: bool,
    model: Option<Arc<ModelRoute>>,
    blocked: Mutex<BTreeSet<String>>,
    places: Arc<Semaphore>,
    closed: CancellationToken,
}

impl Gateway {
    pub fn new(
        egress: Arc<Egress>,
        lends_logins: bool,
        model: Option<Arc<ModelRoute>>,
    ) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        Arc::new(Self {
            egress,
            lends_logins,
            model,
            blocked: Mutex::default(),
            places,
            closed: CancellationToken::new(),
        })
    }

    pub fn blocked_hosts(&self) -> Vec<String> {
        self.blocked.lock().iter().cloned().collect()
    }

    /// Dropping this ends every connection too.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> std::io::Error {
        let _closes = self.closed.clone().drop_guard();
        loop {
            let place = self.places.clone().acquire_owned().await;
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => return error,
            };
            stream.set_nodelay(true).ok();
            // A tunnel outlives its request, and takes the place with it.
            let (gateway, place) = (self.clone(), Arc::new(place));
            self.spawn(converse(stream, move |request| {
                gateway.clone().answer(request, place.clone())
            }));
        }
    }

    async fn answer(self: Arc<Self>, request: Request, place: impl Send + 'static) -> Response {
        let is_own = request
            .uri()
            .authority()
            .is_none_or(|authority| authority == ADDRESS);
        match &self.model {
            _ if request.method() == Method::CONNECT => self.tunnel(request, place).await,
            _ if !is_own => self.forward(&request.uri().to_string(), request).await,
            Some(model) => model.clone().answer(request).await,
            None => refusal(StatusCode::FORBIDDEN, "only an agent may use the model"),
        }
    }

    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    fn block(&self, host: String) -> Response {
        let reason = format!("{host} is not in AIRLOCK_SANDBOX_ALLOWED_HOSTS");
        let mut blocked = self.blocked.lock();
        let name = if blocked.len() < MAX_BLOCKED_HOSTS || blocked.contains(&host) {
            host
        } else {
            "others".into()
        };
        blocked.insert(name);
        refusal(StatusCode::FORBIDDEN, &reason)
    }
}

async fn converse<Answer: Future<Output = Response> + Send>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    answer: impl Fn(Request) -> Answer + Send,
) {
    let service = service_fn(move |request: Request<_>| {
        let answer = answer(request.map(Body::new));
        async { Ok::<_, Infallible>(answer.await) }
    });
    http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .ok();
}

/// In the form that model clients show to their user.
fn refusal(status: StatusCode, reason: &str) -> Response {
    let error = serde_json::json!({ "type": "airlock_gateway", "message": format!("Airlock's gateway: {reason}") });
    (
        status,
        axum::Json(serde_json::json!({ "type": "error", "error": error })),
    )
        .into_response()
}
