//! TLS in front of a plain server.

use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

const HOST: &str = "localhost";

pub struct Tls {
    pub url: String,
    /// In PEM.
    pub certificate: String,
    _runtime: Runtime,
}

impl Tls {
    /// Listens on a free port, and relays each connection to the address `plain`.
    pub fn before(plain: String) -> Self {
        let runtime = Runtime::new().expect("a runtime");
        let listener = runtime
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .expect("a free port");
        let port = listener.local_addr().expect("an address").port();
        let signed = rcgen::generate_simple_self_signed([HOST.to_owned()]).expect("a certificate");
        let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());
        let config = rustls::ServerConfig::builder_with_provider(crate::use_ring())
            .with_safe_default_protocol_versions()
            .expect("versions")
            .with_no_client_auth()
            .with_single_cert(vec![signed.cert.der().clone()], key)
            .expect("a usable key");
        runtime.spawn(relay(listener, TlsAcceptor::from(Arc::new(config)), plain));
        Self {
            url: format!("https://{HOST}:{port}"),
            certificate: signed.cert.pem(),
            _runtime: runtime,
        }
    }
}

async fn relay(listener: TcpListener, acceptor: TlsAcceptor, plain: String) {
    while let Ok((stream, _)) = listener.accept().await {
        let accepting = acceptor.accept(stream);
        let plain = plain.clone();
        tokio::spawn(async move {
            let mut client = accepting.await?;
            let mut server = TcpStream::connect(plain).await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}
