//! Who is looking, whether they may, and what the browser is told to refuse.

use std::time::Duration;

use airlock_api::{Login, SEES_RESULTS};
use airlock_policy::User;
use airlock_types::{Permission, Refusal};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use crate::login::{SESSION_COOKIE, cookie};
use crate::page::{Failure, framed, link};
use crate::{Console, WRITE};

const TEMPORAL_PATIENCE: Duration = Duration::from_secs(2);
const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Clone)]
pub struct Visitor {
    pub user: User,
    pub name: String,
    pub has_session: bool,
    pub temporal_is_down: bool,
}

impl Visitor {
    pub fn may(&self, permission: Permission) -> bool {
        self.user.holds(permission)
    }

    pub fn sees_results(&self) -> bool {
        self.may(WRITE) && self.may(SEES_RESULTS)
    }
}

/// Hands the page its [`Visitor`], and puts the frame around what it gives.
pub async fn guard(
    State((console, permission)): State<(Console, Permission)>,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path().to_owned();
    let visitor = match identify(&console, request.headers()).await {
        Ok(Some(visitor)) => visitor,
        Ok(None) => {
            let wanted = if request.method() == Method::GET {
                request.uri().to_string()
            } else {
                "/".into()
            };
            return Redirect::to(&link("/login", &[("next", &wanted)])).into_response();
        }
        Err(fault) => return Failure::from(fault).into_response(),
    };
    let response = match visitor.user.check(Some(permission)) {
        Ok(()) => {
            request.extensions_mut().insert(visitor.clone());
            next.run(request).await
        }
        Err(reason) => Failure::from(Refusal::Denied(reason)).into_response(),
    };
    framed(response, Some(&visitor), &path)
}

async fn identify(
    Console { api, .. }: &Console,
    headers: &HeaderMap,
) -> anyhow::Result<Option<Visitor>> {
    let has_session = !matches!(api.login, Login::None);
    let profile = match cookie(headers, SESSION_COOKIE) {
        _ if !has_session => api.store.profile(&User::local()).await?,
        Some(secret) => api.store.session(secret).await?,
        None => None,
    };
    let Some(profile) = profile else {
        return Ok(None);
    };
    let checked = tokio::time::timeout(TEMPORAL_PATIENCE, api.runs.temporal().check()).await;
    Ok(Some(Visitor {
        user: api.user(&profile, &profile.identity.role).await?,
        name: profile.name().to_owned(),
        has_session,
        temporal_is_down: !matches!(checked, Ok(Ok(()))),
    }))
}

pub async fn protect(request: Request, next: Next) -> Response {
    let response = match request.method().is_safe() || is_from_our_page(request.headers()) {
        true => next.run(request).await,
        false => Failure::from(Refusal::Denied(
            "this form was not sent from one of Airlock's own pages".into(),
        ))
        .into_response(),
    };
    let mut response = framed(response, None, "");
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// No page can set either header. Browsers send the first only over TLS or to loopback.
fn is_from_our_page(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match (
        text("sec-fetch-site"),
        text("origin").and_then(|origin| origin.split_once("://")),
    ) {
        (Some(site), _) => site == "same-origin",
        (None, Some((_, host))) => Some(host) == text("host"),
        (None, None) => false,
    }
}
