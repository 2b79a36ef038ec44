use airlock_testkit::ClosedPort;
use reqwest::{Certificate, Client, ClientBuilder, Proxy};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::*;

impl Running {
    async fn allowing(listed: &[SocketAddr]) -> Self {
        let egress = egress(listed, Vec::new());
        Self::start(Gateway::new(egress, Logins::Withheld, None)).await
    }

    /// Starts a gateway that has a login for each URL. Its token is the URL's path.
    async fn with_registries(urls: &[String], logins: Logins) -> Self {
        let mut registries = Vec::new();
        for url in urls {
            let url: url::Url = url.parse().unwrap();
            registries.push(Registry::new(url.clone(), None, url.path()).unwrap());
        }
        Self::start(Gateway::new(egress(&[], registries), logins, None)).await
    }

    fn client_builder(&self) -> ClientBuilder {
        let proxy = Proxy::all(format!("http://{}", self.address)).unwrap();
        Client::builder().proxy(proxy)
    }

    fn client(&self) -> Client {
        self.client_builder().build().unwrap()
    }

    async fn get(&self, url: &str) -> reqwest::Response {
        self.client().get(url).send().await.unwrap()
    }

    async fn connect(&self, destination: SocketAddr) -> Tunnel {
        let mut stream = BufReader::new(TcpStream::connect(self.address).await.unwrap());
        let request = format!("CONNECT {destination} HTTP/1.1\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).await.unwrap(), 0, "{head}");
        }
        Tunnel { head, stream }
    }
}

struct Tunnel {
    /// The gateway's response to the CONNECT.
    head: String,
    stream: BufReader<TcpStream>,
}

/// Sends one request for a server that has registries at `/npm` and `/npm/private`, and gives the
/// login that arrived with it.
async fn login_sent(logins: Logins, method: Method, path: &str, body: &str) -> Option<String> {
    let server = CannedServer::start().await;
    let urls = ["/npm/private", "/npm"].map(|path| format!("{}{path}", server.url));
    let running = Running::with_registries(&urls, logins).await;
    let request = running
        .client()
        .request(method, format!("{}{path}", server.url));
    request.body(body.to_owned()).send().await.unwrap();
    server.requests()[0]
        .header("authorization")
        .map(String::from)
}

#[tokio::test]
async fn a_listed_host_is_reached() {
    let server = CannedServer::start().await;
    server.respond(200, &[], "hello");
    let running = Running::allowing(&[server.address]).await;
    assert_eq!(
        running.get(&server.url).await.text().await.unwrap(),
        "hello"
    );
}

#[tokio::test]
async fn an_unlisted_host_is_sent_nothing() {
    let server = CannedServer::start().await;
    let running = Running::allowing(&[]).await;
    assert_eq!(running.get(&server.url).await.status(), 403);
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_blocked_host_is_recorded() {
    let server = CannedServer::start().await;
    let running = Running::allowing(&[]).await;
    running.get(&server.url).await;
    assert_eq!(
        running.gateway.blocked_hosts(),
        [server.address.to_string()]
    );
}

#[tokio::test]
async fn a_listed_host_that_is_down_is_named() {
    airlock_testkit::use_ring();
    let closed = ClosedPort::reserve();
    let running = Running::allowing(&[closed.address]).await;
    let reason = reason_of(running.get(&format!("http://{}", closed.address)).await).await;
    assert!(reason.starts_with(&format!("cannot reach {}", closed.address)));
}

#[tokio::test]
async fn a_method_override_is_not_passed_on() {
    let server = CannedServer::start().await;
    let running = Running::allowing(&[server.address]).await;
    let request = running.client().get(&server.url);
    let request = request.header("x-http-method-override", "DELETE");
    request.send().await.unwrap();
    assert_eq!(server.requests()[0].header("x-http-method-override"), None);
}

#[tokio::test]
async fn a_cookie_is_not_passed_back() {
    let server = CannedServer::start().await;
    server.respond(200, &[("set-cookie", "session=1")], "");
    let running = Running::allowing(&[server.address]).await;
    let response = running.get(&server.url).await.error_for_status().unwrap();
    assert_eq!(response.headers().get("set-cookie"), None);
}

#[tokio::test]
async fn a_read_gets_the_login_of_the_nearest_registry() {
    for registry in ["/npm", "/npm/private"] {
        let login = login_sent(Logins::Lent, Method::GET, &format!("{registry}/a"), "").await;
        assert_eq!(login, Some(format!("Bearer {registry}")));
    }
}

#[tokio::test]
async fn a_request_that_may_write_gets_no_login() {
    assert_eq!(
        login_sent(Logins::Lent, Method::PUT, "/npm/a", "").await,
        None
    );
    assert_eq!(
        login_sent(Logins::Lent, Method::GET, "/npm/a", "body").await,
        None
    );
}

#[tokio::test]
async fn a_path_outside_the_registry_gets_no_login() {
    assert_eq!(
        login_sent(Logins::Lent, Method::GET, "/admin", "").await,
        None
    );
}

#[tokio::test]
async fn a_plugins_command_gets_no_login() {
    assert_eq!(
        login_sent(Logins::Withheld, Method::GET, "/npm/a", "").await,
        None
    );
}

#[tokio::test]
async fn a_tunnel_to_a_registry_ends_at_the_gateway() {
    airlock_testkit::use_ring();
    let closed = ClosedPort::reserve();
    let url = format!("https://{}/npm", closed.address);
    let running = Running::with_registries(std::slice::from_ref(&url), Logins::Lent).await;
    let authority = running.gateway.egress.authority.pem.as_bytes();
    let trusted = [Certificate::from_pem(authority).unwrap()];
    let client = running
        .client_builder()
        .tls_certs_only(trusted)
        .build()
        .unwrap();
    // Nothing listens behind it, so only the gateway can have answered inside the tunnel.
    assert_eq!(client.get(url).send().await.unwrap().status(), 502);
}

#[tokio::test]
async fn a_tunnel_carries_bytes_both_ways() {
    let server = CannedServer::start().await;
    server.respond(200, &[], "hello");
    let running = Running::allowing(&[server.address]).await;
    let mut stream = running.connect(server.address).await.stream;
    let request = b"GET / HTTP/1.1\r\nconnection: close\r\n\r\n";
    stream.write_all(request).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.ends_with("hello"), "{response}");
}

#[tokio::test]
async fn a_tunnel_to_an_unlisted_host_is_refused() {
    let server = CannedServer::start().await;
    let running = Running::allowing(&[]).await;
    let head = running.connect(server.address).await.head;
    assert!(head.starts_with("HTTP/1.1 403"), "{head}");
}

#[tokio::test]
async fn a_tunnel_ends_with_its_gateway() {
    let server = CannedServer::start().await;
    let running = Running::allowing(&[server.address]).await;
    let mut tunnel = running.connect(server.address).await;
    running.serving.abort();
    assert_eq!(tunnel.stream.read(&mut [0]).await.unwrap(), 0);
}
