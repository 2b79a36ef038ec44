//! An npm registry that needs a login, behind TLS. It has one package, in two versions.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// The token that the registry asks of every request.
pub const REGISTRY_TOKEN: &str = "npm_planted_registry_token_0123456789";
const PACKAGE: &str = "acme-router";
const HOST: &str = "localhost";

/// A running registry, which serves `acme-router` 3.1.0 and 3.1.12.
pub struct PrivateRegistry {
    pub url: String,
    /// Its certificate in PEM, which is its own authority.
    pub certificate: String,
    /// Each request's method, and whether it had the token.
    pub requests: Arc<Mutex<Vec<(String, bool)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl PrivateRegistry {
    /// Starts one on a free port, with a new certificate.
    pub fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime");
        let listen = || {
            let binding = TcpListener::bind("127.0.0.1:0");
            runtime.block_on(binding).expect("a free port")
        };
        let secure = listen();
        let plain = listen();
        let port = secure.local_addr().expect("an address").port();
        let url = format!("https://{HOST}:{port}/");

        let signed = rcgen::generate_simple_self_signed([HOST.to_owned()]).expect("a certificate");
        let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());
        let config = rustls::ServerConfig::builder_with_provider(crate::use_ring())
            .with_safe_default_protocol_versions()
            .expect("versions")
            .with_no_client_auth()
            .with_single_cert(vec![signed.cert.der().clone()], key)
            .expect("a usable key");
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let plain_address = plain.local_addr().expect("an address");
        runtime.spawn(terminate_tls(secure, acceptor, plain_address));

        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = requests.clone();
        let base_url = url.clone();
        let handler = async move |request: Request| {
            let given = request.headers().get("authorization");
            let has_token = given.is_some_and(|given| *given == format!("Bearer {REGISTRY_TOKEN}"));
            log.lock().push((request.method().to_string(), has_token));
            if !has_token {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            serve(&base_url, request.uri().path())
        };
        runtime.spawn(axum::serve(plain, Router::new().fallback(handler)).into_future());
        Self {
            url,
            certificate: signed.cert.pem(),
            requests,
            _runtime: runtime,
        }
    }
}

/// Relays each TLS connection to the plain server.
async fn terminate_tls(listener: TcpListener, acceptor: TlsAcceptor, plain: SocketAddr) {
    while let Ok((stream, _)) = listener.accept().await {
        let accepting = acceptor.accept(stream);
        tokio::spawn(async move {
            let mut client = accepting.await?;
            let mut server = TcpStream::connect(plain).await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}

/// Serves a version's tarball at `/VERSION.tgz`, and the package's description at any other path.
fn serve(base_url: &str, path: &str) -> Response {
    if let Some(version) = path[1..].strip_suffix(".tgz") {
        return tarball(version).into_response();
    }
    let mut versions = Value::Null;
    for version in ["3.1.0", "3.1.12"] {
        let dist = json!({ "tarball": format!("{base_url}{version}.tgz") });
        versions[version] = json!({ "name": PACKAGE, "version": version, "dist": dist });
    }
    let package =
        json!({ "name": PACKAGE, "dist-tags": { "latest": "3.1.12" }, "versions": versions });
    Json(package).into_response()
}

fn tarball(version: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("a folder");
    let script = r#"mkdir package && echo "$0" >package/package.json && tar -cz package"#;
    let manifest = json!({ "name": PACKAGE, "version": version }).to_string();
    Command::new("sh")
        .args(["-c", script, &manifest])
        .current_dir(&folder)
        .output()
        .expect("tar runs")
        .stdout
}
