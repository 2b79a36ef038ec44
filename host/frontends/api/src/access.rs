//! Who is asking, and whether they may.

use std::sync::Arc;

use airlock_policy::User;
use airlock_store::{Profile, TOKEN_PREFIX};
use airlock_types::{Permission, Refusal};
use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::{Api, ApiError, Oidc};

#[derive(Clone)]
pub enum Login {
    /// For loopback only. Every request acts as the local user.
    None,
    /// API tokens, and those of a provider if there is one.
    Bearer(Option<Arc<Oidc>>),
}

#[derive(Clone, Copy)]
pub enum Access {
    Public,
    SignedIn,
    Holding(Permission),
}

impl From<Permission> for Access {
    fn from(permission: Permission) -> Self {
        Self::Holding(permission)
    }
}

/// Runs before a route's body is read, and hands the route its [`User`].
pub async fn guard(
    State((api, access)): State<(Api, Access)>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let permission = match access {
        Access::Public => return Ok(next.run(request).await),
        Access::SignedIn => None,
        Access::Holding(permission) => Some(permission),
    };
    let (profile, role) = identify(&api, request.headers()).await?;
    let user = api.user(&profile, &role).await?;
    user.check(permission).map_err(Refusal::Denied)?;
    request.extensions_mut().insert(user);
    Ok(next.run(request).await)
}

impl Api {
    pub async fn user(&self, profile: &Profile, role: &str) -> anyhow::Result<User> {
        let (id, archived) = (profile.user_id.clone(), profile.archived_at.is_some());
        Ok(User {
            id,
            role: self.store.role(role).await?,
            archived,
            role_age: None,
        })
    }
}

/// Also gives the role of this request: a JWT has its own, whatever a newer one has said.
async fn identify(api: &Api, headers: &HeaderMap) -> Result<(Profile, String), ApiError> {
    let header = headers
        .get(header::AUTHORIZATION)
        .and_then(|header| header.to_str().ok()?.split_once(' '));
    let token = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let profile = match (&api.login, token) {
        (Login::None, _) => api.store.profile(&User::local()).await?,
        (_, None) => {
            return Err(unauthorized(
                "this route needs a bearer token; the command line takes it from AIRLOCK_TOKEN",
            ));
        }
        (Login::Bearer(Some(oidc)), Some(token)) if !token.starts_with(TOKEN_PREFIX) => {
            let (identity, issued) = oidc.verify(token).await?;
            return Ok((api.store.sign_in(&identity, issued).await?, identity.role));
        }
        (_, Some(token)) => api.store.bearer_of(token).await?,
    };
    let profile = profile.ok_or_else(|| unauthorized("the token is unknown or revoked"))?;
    let role = profile.identity.role.clone();
    Ok((profile, role))
}

pub fn unauthorized(reason: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, reason)
}

pub async fn around_every_request(
    State(login): State<Login>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if matches!(login, Login::None) && !is_local(request.headers()) {
        let reason =
            "`airlock dev` refuses a foreign Host or Origin; reach it as 127.0.0.1 or localhost";
        return Err(ApiError::new(StatusCode::FORBIDDEN, reason));
    }
    // No database takes this character in a key, and no ID has one.
    if request
        .uri()
        .path_and_query()
        .is_some_and(|path| path.as_str().contains("%00"))
    {
        return Err(ApiError::missing("route"));
    }
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("other", MatchedPath::as_str)
        .to_owned();
    let response = next.run(request).await;
    metrics::counter!("airlock_http_requests_total", "route" => route, "status" => response.status().as_str().to_owned()).increment(1);
    Ok(response)
}

/// With no login, any web page could call the API from the operator's browser, directly or by
/// pointing its own name at loopback. Any port will do for the host, as a tunnel may change it.
fn is_local(headers: &HeaderMap) -> bool {
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_loopback = host
        .parse::<Authority>()
        .is_ok_and(|parsed| matches!(parsed.host(), "127.0.0.1" | "localhost" | "[::1]"));
    is_loopback
        && !host.contains('@')
        && headers
            .get_all(header::ORIGIN)
            .iter()
            .all(|origin| *origin == format!("http://{host}"))
}
