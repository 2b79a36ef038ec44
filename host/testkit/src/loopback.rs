use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::serve::ListenerExt;

/// A stand-in's HTTP server, on a free port and threads of its own. It ends when it is dropped.
pub struct Loopback {
    pub url: String,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Loopback {
    /// Serves the router that `router` makes of the server's URL.
    pub fn serve(router: impl FnOnce(&str) -> Router) -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime");
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let listener = listener.tap_io(|stream| {
            stream.set_nodelay(true).ok();
        });
        let router = router(&url).layer(DefaultBodyLimit::disable());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            url,
            runtime: Some(runtime),
        }
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
