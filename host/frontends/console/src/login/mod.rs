//! Signing in, through the identity provider or with an API token, and signing out.

mod cookies;
mod provider;

use std::time::Duration;

use airlock_api::Login;
use airlock_types::UserId;
use anyhow::{Context, Result, anyhow, ensure};
use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use serde::Deserialize;

use crate::Console;
use crate::page::{PageResult, go_to, link, page};
use cookies::Cookies;
use provider::{Attempt, Provider};

/// The path to which the provider sends the browser back.
pub const CALLBACK: &str = "/auth/callback";
const SESSION_COOKIE: &str = "airlock_session";
const ATTEMPT_COOKIE: &str = "airlock_login";
const SESSION_LIFETIME: Duration = Duration::from_secs(8 * 3600);
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    /// The link that begins a sign-in with the provider, if there is one.
    provider: Option<String>,
    next: &'a str,
    error: Option<String>,
}

/// The page that a visitor wants to see once they have signed in.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    next: String,
}

/// The form for signing in with an API token.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenForm {
    token: String,
    next: String,
}

/// What the provider sends the browser back with.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    code: String,
    state: String,
    error: String,
}

/// Someone who has proved who they are, and is about to get a session.
struct Arrival<'a> {
    user: UserId,
    /// The token that they proved it with, unless the provider vouched for them.
    api_token: Option<&'a str>,
    next: String,
}

/// Gives the secret of the session that a request belongs to.
pub fn session_secret(headers: &HeaderMap) -> Option<&str> {
    cookies::read(headers, SESSION_COOKIE)
}

/// Shows the ways to sign in.
pub async fn show(
    State(console): State<Console>,
    Query(destination): Query<Destination>,
) -> PageResult {
    if matches!(console.api.login, Login::None) {
        return go_to("/");
    }
    login_page(&console, &destination.next, None)
}

/// Begins a session for the bearer of an API token.
pub async fn sign_in_with_token(
    State(console): State<Console>,
    headers: HeaderMap,
    Form(form): Form<TokenForm>,
) -> PageResult {
    let token = form.token.trim();
    let Some(profile) = console.api.store.bearer_of(token).await? else {
        let error = anyhow!("the token is unknown or revoked");
        return login_page(&console, &form.next, Some(error));
    };
    let arrival = Arrival {
        user: profile.user_id,
        api_token: Some(token),
        next: form.next,
    };
    begin_session(&console, &headers, arrival).await
}

/// Sends the browser to the provider, with a cookie that ties its return to this attempt.
pub async fn begin_sign_in(
    State(console): State<Console>,
    headers: HeaderMap,
    Query(destination): Query<Destination>,
) -> PageResult {
    let provider = match Provider::discover(&console, &headers).await {
        Ok(provider) => provider,
        Err(error) => return login_page(&console, &destination.next, Some(error)),
    };
    let attempt = Attempt::new(own_path(&destination.next));
    let cookie =
        Cookies::new(&console, &headers).set(ATTEMPT_COOKIE, &attempt.encode(), ATTEMPT_LIFETIME);
    let redirect = Redirect::to(provider.authorization_url(&attempt).as_str());
    Ok(([cookie], redirect).into_response())
}

/// Begins a session for a browser that comes back from the provider.
pub async fn finish_sign_in(
    State(console): State<Console>,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> PageResult {
    match check_callback(&console, &headers, &callback).await {
        Ok(arrival) => begin_session(&console, &headers, arrival).await,
        Err(error) => login_page(&console, "/", Some(error)),
    }
}

/// Ends the session, both in the store and in the browser.
pub async fn sign_out(State(console): State<Console>, headers: HeaderMap) -> PageResult {
    let secret = session_secret(&headers).unwrap_or_default();
    console.api.store.end_session(secret).await?;
    let cookie = Cookies::new(&console, &headers).clear(SESSION_COOKIE);
    Ok(([cookie], Redirect::to("/login")).into_response())
}

/// Checks that this browser began the sign-in, and asks the provider who has signed in.
async fn check_callback(
    console: &Console,
    headers: &HeaderMap,
    callback: &Callback,
) -> Result<Arrival<'static>> {
    let attempt = cookies::read(headers, ATTEMPT_COOKIE)
        .and_then(Attempt::decode)
        .filter(|attempt| attempt.state == callback.state)
        .context("this sign-in was not begun in this browser, or took too long; try again")?;
    ensure!(
        callback.error.is_empty(),
        "the provider refused: {}",
        callback.error
    );
    let provider = Provider::discover(console, headers).await?;
    let token = provider.redeem(&callback.code, &attempt).await?;
    let verified = provider
        .oidc
        .verify(&token)
        .await
        .map_err(|refusal| anyhow!("{}", refusal.reason()))?;
    let store = &console.api.store;
    let profile = store
        .sign_in(&verified.identity, verified.issued_at)
        .await?;
    Ok(Arrival {
        user: profile.user_id,
        api_token: None,
        next: attempt.next,
    })
}

async fn begin_session(console: &Console, headers: &HeaderMap, arrival: Arrival<'_>) -> PageResult {
    let store = &console.api.store;
    let secret = store
        .begin_session(&arrival.user, arrival.api_token, SESSION_LIFETIME)
        .await?;
    let cookies = Cookies::new(console, headers);
    let changes = AppendHeaders([
        cookies.set(SESSION_COOKIE, &secret, SESSION_LIFETIME),
        cookies.clear(ATTEMPT_COOKIE),
    ]);
    Ok((changes, Redirect::to(own_path(&arrival.next))).into_response())
}

fn login_page(console: &Console, next: &str, error: Option<anyhow::Error>) -> PageResult {
    let status = match error {
        Some(_) => StatusCode::UNAUTHORIZED,
        None => StatusCode::OK,
    };
    let has_provider = provider::client(console).is_some();
    let body = LoginPage {
        provider: has_provider.then(|| link("/login/provider", &[("next", next)])),
        next,
        error: error.map(|error| format!("{error:#}")),
    };
    Ok((status, page("Sign in", &body)?).into_response())
}

/// Gives `next` if it is a path of ours, and else `/`, so that no link leads on to another site.
fn own_path(next: &str) -> &str {
    let is_plain = next.len() < 2000
        && next
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_path = next.starts_with('/') && !next.starts_with("//");
    if is_plain && is_path { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_leads_to_no_other_site() {
        for next in [
            "//evil.example",
            "/\\evil.example",
            "https://evil.example",
            "/\t/evil.example",
            "",
        ] {
            assert_eq!(own_path(next), "/");
        }
    }

    #[test]
    fn a_sign_in_leads_on_to_a_page_of_ours() {
        assert_eq!(own_path("/runs/a%3Ab?x=1"), "/runs/a%3Ab?x=1");
    }
}
