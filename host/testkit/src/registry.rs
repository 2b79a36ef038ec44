//! An npm registry that needs a login, behind TLS. It has one package, in two versions.

use std::process::Command;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Json, Router};
use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

pub const REGISTRY_TOKEN: &str = "npm_planted_registry_token_0123456789";
const PACKAGE: &str = "acme-router";
const HOST: &str = "localhost";

pub struct PrivateRegistry {
    pub url: String,
    /// PEM. It is its own authority.
    pub certificate: String,
    /// Each request's method, and whether it had the token.
    pub requests: Arc<Mutex<Vec<(String, bool)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl PrivateRegistry {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime");
        let [outer, inner] = [(); 2].map(|()| {
            runtime
                .block_on(TcpListener::bind("127.0.0.1:0"))
                .expect("a free port")
        });
        let url = format!(
            "https://{HOST}:{}/",
            outer.local_addr().expect("an address").port()
        );
        let plain = inner.local_addr().expect("an address");
        let signed = rcgen::generate_simple_self_signed([HOST.to_owned()]).expect("a certificate");
        let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());

        let config = rustls::ServerConfig::builder_with_provider(crate::use_ring())
            .with_safe_default_protocol_versions()
            .expect("versions")
            .with_no_client_auth()
            .with_single_cert(vec![signed.cert.der().clone()], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.expect("a usable key")));
        runtime.spawn(async move {
            while let Ok((stream, _)) = outer.accept().await {
                let accepting = acceptor.accept(stream);
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(
                        &mut accepting.await?,
                        &mut TcpStream::connect(plain).await?,
                    )
                    .await
                });
            }
        });

        let requests = Arc::<Mutex<Vec<_>>>::default();
        let base = url.clone();
        let log = requests.clone();
        let answer = async move |request: Request| {
            let has_token = request
                .headers()
                .get("authorization")
                .is_some_and(|given| *given == format!("Bearer {REGISTRY_TOKEN}"));
            log.lock().push((request.method().to_string(), has_token));
            let release = |version| {
                (
                    version,
                    json!({
                        "name": PACKAGE,
                        "version": version,
                        "dist": { "tarball": format!("{base}{version}.tgz") },
                    }),
                )
            };
            let versions = Value::from_iter(["3.1.0", "3.1.12"].map(release));
            match request.uri().path()[1..].strip_suffix(".tgz") {
                _ if !has_token => StatusCode::UNAUTHORIZED.into_response(),
                Some(version) => tarball(version).into_response(),
                None => Json(json!({
                    "name": PACKAGE,
                    "dist-tags": { "latest": "3.1.12" },
                    "versions": versions,
                }))
                .into_response(),
            }
        };
        runtime.spawn(axum::serve(inner, Router::new().fallback(answer)).into_future());
        Self {
            url,
            certificate: signed.cert.pem(),
            requests,
            _runtime: runtime,
        }
    }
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
