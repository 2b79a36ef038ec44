use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::serve::ListenerExt;

/// A stand-in's HTTP server, on a free port and threads of its own. It ends when it is dropped.
pub struct Loopback {
    pub url: String,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Loopback {
    /// `router` is given the server's URL.
    pub fn serve(router: impl FnOnce(&str) -> Router) -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime");
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        runtime.spawn(
            axum::serve(listener, router(&url).layer(DefaultBodyLimit::disable())).into_future(),
        );
        Self {
            url,
            runtime: Some(runtime),
        }
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.runtime
            .take()
            .into_iter()
            .for_each(tokio::runtime::Runtime::shutdown_background);
    }
}
