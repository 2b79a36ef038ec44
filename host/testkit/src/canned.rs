//! An HTTP server for a crate's own tests, which answers as it is told and records what it is sent.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::task::AbortOnDropHandle;

/// Answers each request with the next response in its queue, and with 501 once that is empty. It
/// runs on the test's own runtime, and ends when it is dropped.
pub struct CannedServer {
    /// Its origin, such as `http://127.0.0.1:4000`.
    pub url: String,
    /// Its address.
    pub address: SocketAddr,
    exchanges: Arc<Mutex<Exchanges>>,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Exchanges {
    responses: VecDeque<Response>,
    requests: Vec<ReceivedRequest>,
}

impl CannedServer {
    /// Listens on a free port of loopback. It also sets up TLS, which every client needs.
    pub async fn start() -> Self {
        crate::use_ring();
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("an address");
        let exchanges = Arc::<Mutex<Exchanges>>::default();
        let router = Router::new().fallback(answer).with_state(exchanges.clone());
        let task = tokio::spawn(axum::serve(listener, router).into_future());
        Self {
            url: format!("http://{address}"),
            address,
            exchanges,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Queues a response.
    pub fn respond(&self, status: u16, headers: &[(&'static str, &str)], body: impl Into<Vec<u8>>) {
        let status = StatusCode::from_u16(status).expect("a status");
        let mut response = (status, body.into()).into_response();
        for (name, value) in headers {
            let value = value.parse().expect("a header's value");
            response.headers_mut().insert(*name, value);
        }
        self.exchanges.lock().responses.push_back(response);
    }

    /// Queues a response of JSON.
    pub fn respond_json(&self, status: u16, body: Value) {
        let headers = [("content-type", "application/json")];
        self.respond(status, &headers, body.to_string());
    }

    /// Gives the requests so far, in the order in which they came.
    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.exchanges.lock().requests.clone()
    }

    /// Gives the method and path of each request so far, such as `GET /items?page=2`.
    pub fn request_lines(&self) -> Vec<String> {
        let requests = self.requests().into_iter();
        requests.map(|request| request.line).collect()
    }
}

async fn answer(
    State(exchanges): State<Arc<Mutex<Exchanges>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut exchanges = exchanges.lock();
    exchanges.requests.push(ReceivedRequest {
        line: format!("{method} {uri}"),
        headers,
        body: body.into(),
    });
    let next = exchanges.responses.pop_front();
    next.unwrap_or_else(|| StatusCode::NOT_IMPLEMENTED.into_response())
}

/// A request that a [`CannedServer`] was sent.
#[derive(Debug, Clone)]
pub struct ReceivedRequest {
    line: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl ReceivedRequest {
    /// Gives a header's value, if it was sent.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Gives the body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Parses the body as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a body of JSON")
    }

    /// Parses the body as a form, and gives its fields as an object.
    pub fn form(&self) -> Value {
        url::form_urlencoded::parse(&self.body).collect()
    }
}

/// A port of loopback that refuses connections. Nobody else can take it while this lives.
pub struct ClosedPort {
    /// Its address.
    pub address: SocketAddr,
    _socket: TcpSocket,
}

impl ClosedPort {
    /// Binds a free port, and does not listen on it.
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
        socket.bind(any_port).expect("a free port");
        Self {
            address: socket.local_addr().expect("an address"),
            _socket: socket,
        }
    }
}
