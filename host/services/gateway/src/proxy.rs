//! The gateway as an HTTP proxy.

use std::sync::Arc;

use airlock_types::names::shorten;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use url::Url;

use crate::egress::NoWay;
use crate::{Gateway, converse, refusal};

const MAX_REQUEST_BYTES: usize = 4 << 20;
/// Those that concern one connection, and those with which a server may take a read for a write.
const DROPPED_HEADERS: &str = "connection host keep-alive proxy-authorization proxy-connection te trailer \
    transfer-encoding upgrade x-http-method x-http-method-override x-method-override";

impl Gateway {
    pub(crate) async fn tunnel(
        self: Arc<Self>,
        request: Request,
        place: impl Send + 'static,
    ) -> Response {
        let Ok(url) = Url::parse(&format!("https://{}", request.uri())) else {
            return refusal(StatusCode::BAD_REQUEST, "CONNECT needs host:port");
        };
        let upstream = match self.lends_logins && self.egress.has_login_at(&url) {
            true => None,
            false => match self.egress.connect(&url).await {
                Ok(upstream) => Some(upstream),
                Err(cause) => return self.no_way(&url, cause),
            },
        };
        self.clone().spawn(async move {
            let (_place, mut inside) = (place, TokioIo::new(hyper::upgrade::on(request).await?));
            if let Some(mut upstream) = upstream {
                return anyhow::Ok(
                    tokio::io::copy_bidirectional(&mut inside, &mut upstream)
                        .await
                        .map(drop)?,
                );
            }
            let (inside, origin) = (
                self.egress.authority.acceptor.accept(inside).await?,
                url.origin().ascii_serialization(),
            );
            converse(inside, move |request| {
                let url = format!(
                    "{origin}{}",
                    request
                        .uri()
                        .path_and_query()
                        .map_or("/", |path| path.as_str())
                );
                let gateway = self.clone();
                async move { gateway.forward(&url, request).await }
            })
            .await;
            Ok(())
        });
        StatusCode::OK.into_response()
    }

    pub(crate) async fn forward(&self, url: &str, request: Request) -> Response {
        let Ok(url) = Url::parse(url) else {
            return refusal(StatusCode::BAD_REQUEST, "that is not a URL");
        };
        if let Err(cause) = self.egress.check(&url).await {
            return self.no_way(&url, cause);
        }
        let (head, body) = request.into_parts();
        let Ok(body) = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await else {
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, "a request may hold 4 MB");
        };
        let mut headers = passed_on(head.headers);
        let only_reads = matches!(head.method, Method::GET | Method::HEAD) && body.is_empty();
        if let Some(login) = self
            .egress
            .login_for(&url)
            .filter(|_| self.lends_logins && only_reads)
        {
            headers.insert(AUTHORIZATION, login.clone());
        }
        match self
            .egress
            .guarded
            .request(head.method, url.clone())
            .headers(headers)
            .body(body)
            .send()
            .await
        {
            Ok(reply) => {
                let mut headers = passed_on(reply.headers().clone());
                // A session would do all that the login can.
                headers.remove("set-cookie");
                (
                    reply.status(),
                    headers,
                    Body::from_stream(reply.bytes_stream()),
                )
                    .into_response()
            }
            Err(error) => self.no_way(&url, NoWay::Unreachable(error.into())),
        }
    }

    fn no_way(&self, url: &Url, cause: NoWay) -> Response {
        let host = shorten(
            &url[url::Position::BeforeHost..url::Position::AfterPort],
            100,
        );
        match cause {
            NoWay::Blocked => self.block(host),
            NoWay::Unreachable(error) => refusal(
                StatusCode::BAD_GATEWAY,
                &format!("cannot reach {host}: {}", error.root_cause()),
            ),
        }
    }
}

fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    DROPPED_HEADERS
        .split(' ')
        .for_each(|name| drop(headers.remove(name)));
    headers
}
