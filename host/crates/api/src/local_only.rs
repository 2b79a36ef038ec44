//! With no login, any web page could call the API from the operator's browser, directly or by
//! pointing its own name at loopback.

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::ApiError;

pub async fn refuse_foreign(request: Request, next: Next) -> Result<Response, ApiError> {
    if !is_local(request.headers()) {
        let reason = "`airlock dev` refuses a foreign Host or Origin; reach it as 127.0.0.1 or localhost";
        return Err(ApiError(StatusCode::FORBIDDEN, reason.into()));
    }
    Ok(next.run(request).await)
}

/// Any port will do for the host, as a tunnel may change it. The origin must be that very host.
fn is_local(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_loopback =
        host.parse::<Authority>().is_ok_and(|parsed| matches!(parsed.host(), "127.0.0.1" | "localhost" | "[::1]"));
    is_loopback
        && !host.contains('@')
        && headers.get_all(header::ORIGIN).iter().all(|origin| *origin == format!("http://{host}"))
}
