//! Serves HTTP. Anyone can connect, so a connection costs little and cannot stay silent.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_http::timeout::RequestBodyTimeoutLayer;

/// How long a client may take over a request's head, or pause in its body. An idle connection is
/// waiting for a head.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves `router` until `shutdown` fires, and then finishes the requests in hand.
pub async fn serve(mut listener: TcpListener, router: Router, shutdown: CancellationToken) {
    // `axum::serve` would build every route again for each connection.
    let router = router
        .layer(RequestBodyTimeoutLayer::new(SILENCE_TIMEOUT))
        .with_state(());
    let connections = TaskTracker::new();
    while let Some((stream, _)) = shutdown
        .run_until_cancelled(Listener::accept(&mut listener))
        .await
    {
        connections.spawn(serve_connection(stream, router.clone(), shutdown.clone()));
    }
    // New clients are refused from here on, and not left waiting.
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// Serves one connection. When `shutdown` fires, it finishes the request in hand and closes.
async fn serve_connection(stream: TcpStream, router: Router, shutdown: CancellationToken) {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(SILENCE_TIMEOUT);
    let service = TowerToHyperService::new(router);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let closed = shutdown.run_until_cancelled(connection.as_mut()).await;
    if closed.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
