//! Signing in: through the provider, with the code flow and PKCE, or with an API token.

use std::time::Duration;

use airlock_api::{Login, Oidc, OidcClient, VerifiedToken};
use airlock_types::UserId;
use anyhow::{Context, Result, anyhow, bail, ensure};
use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use crate::Console;
use crate::page::{Answer, go_to, link, page};

pub const CALLBACK: &str = "/auth/callback";
pub const SESSION_COOKIE: &str = "airlock_session";
const ATTEMPT_COOKIE: &str = "airlock_login";
const SESSION_LIFETIME: Duration = Duration::from_secs(8 * 3600);
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    provider: Option<String>,
    next: &'a str,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    next: String,
    token: String,
    code: String,
    state: String,
    error: String,
}

/// Kept by the browser while it is at the provider, so that any server can finish it.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    verifier: String,
    next: String,
}

#[derive(Deserialize)]
struct Endpoints {
    authorization_endpoint: Url,
    token_endpoint: Url,
}

struct Provider<'a> {
    oidc: &'a Oidc,
    endpoints: Endpoints,
    client_id: &'a str,
    scope: &'a str,
    redirect_uri: String,
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(';'));
    pairs
        .filter_map(|pair| pair.trim().split_once('='))
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value)
}

/// Only a path of ours, so that a link cannot lead on to another site.
fn own_path(next: &str) -> &str {
    let is_plain = next.len() < 2000
        && next
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") {
        next
    } else {
        "/"
    }
}

impl Console {
    fn oidc(&self) -> Option<&Oidc> {
        let Login::Bearer(oidc) = &self.api.login else {
            return None;
        };
        oidc.as_deref()
            .filter(|oidc| oidc.settings.client.is_some())
    }

    fn redirect_uri(&self, headers: &HeaderMap) -> String {
        let configured = self
            .oidc()
            .and_then(|oidc| oidc.settings.client.as_ref())
            .map(|client| client.redirect_uri.as_str());
        match (
            configured.filter(|uri| !uri.is_empty()),
            &self.settings.public_url,
        ) {
            (Some(uri), _) => uri.to_owned(),
            (None, Some(url)) => format!("{url}{CALLBACK}"),
            (None, None) => {
                format!(
                    "http://{}{CALLBACK}",
                    headers
                        .get(header::HOST)
                        .and_then(|host| host.to_str().ok())
                        .unwrap_or_default()
                )
            }
        }
    }

    async fn provider(&self, headers: &HeaderMap) -> Result<Provider<'_>> {
        let unset = "set JWKS_URL, OIDC_AUTHORITY and OIDC_CLIENT_ID";
        let oidc = self.oidc().context(unset)?;
        let OidcClient {
            authority,
            client_id,
            scope,
            ..
        } = oidc.settings.client.as_ref().context(unset)?;
        let discovery = oidc.http.get(format!(
            "{}/.well-known/openid-configuration",
            authority.trim_end_matches('/')
        ));
        let endpoints = async { discovery.send().await?.error_for_status()?.json().await };
        let endpoints = endpoints
            .await
            .context("the provider at OIDC_AUTHORITY does not describe itself")?;
        Ok(Provider {
            oidc,
            endpoints,
            client_id,
            scope,
            redirect_uri: self.redirect_uri(headers),
        })
    }

    fn set_cookie(
        &self,
        headers: &HeaderMap,
        name: &str,
        value: &str,
        lifetime: Duration,
    ) -> (header::HeaderName, String) {
        let secure = if self.redirect_uri(headers).starts_with("https:") {
            "; Secure"
        } else {
            ""
        };
        (
            header::SET_COOKIE,
            format!(
                "{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}",
                lifetime.as_secs()
            ),
        )
    }

    fn login_page(&self, next: &str, error: Option<anyhow::Error>) -> Answer {
        let status = if error.is_some() {
            StatusCode::UNAUTHORIZED
        } else {
            StatusCode::OK
        };
        let provider = self
            .oidc()
            .map(|_| link("/login/provider", &[("next", next)]));
        let body = LoginPage {
            provider,
            next,
            error: error.map(|error| format!("{error:#}")),
        };
        Ok((status, page("Sign in", &body)?).into_response())
    }

    async fn admit(
        &self,
        headers: &HeaderMap,
        user: &UserId,
        api_token: Option<&str>,
        next: &str,
    ) -> Answer {
        let secret = self
            .api
            .store
            .begin_session(user, api_token, SESSION_LIFETIME)
            .await?;
        let cookies = [
            self.set_cookie(headers, SESSION_COOKIE, &secret, SESSION_LIFETIME),
            self.set_cookie(headers, ATTEMPT_COOKIE, "", Duration::ZERO),
        ];
        Ok((AppendHeaders(cookies), Redirect::to(own_path(next))).into_response())
    }
}

pub async fn show(State(console): State<Console>, Query(asked): Query<Asked>) -> Answer {
    if matches!(console.api.login, Login::None) {
        go_to("/")
    } else {
        console.login_page(&asked.next, None)
    }
}

pub async fn with_token(
    State(console): State<Console>,
    headers: HeaderMap,
    Form(asked): Form<Asked>,
) -> Answer {
    let token = asked.token.trim();
    match console.api.store.bearer_of(token).await? {
        Some(profile) => {
            console
                .admit(&headers, &profile.user_id, Some(token), &asked.next)
                .await
        }
        None => console.login_page(
            &asked.next,
            Some(anyhow!("the token is unknown or revoked")),
        ),
    }
}

pub async fn leave(
    State(console): State<Console>,
    headers: HeaderMap,
    Query(asked): Query<Asked>,
) -> Answer {
    let provider = match console.provider(&headers).await {
        Ok(provider) => provider,
        Err(error) => return console.login_page(&asked.next, Some(error)),
    };
    let [state, verifier] = [(); 2].map(|()| airlock_store::new_secret());
    let mut url = provider.endpoints.authorization_endpoint;
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", provider.client_id),
        ("redirect_uri", &provider.redirect_uri),
        ("scope", provider.scope),
        ("state", &state),
        ("code_challenge", &BASE64.encode(Sha256::digest(&verifier))),
        ("code_challenge_method", "S256"),
    ]);
    let attempt = BASE64.encode(
        serde_json::json!(Attempt {
            state,
            verifier,
            next: own_path(&asked.next).into()
        })
        .to_string(),
    );
    Ok((
        [console.set_cookie(&headers, ATTEMPT_COOKIE, &attempt, ATTEMPT_LIFETIME)],
        Redirect::to(url.as_str()),
    )
        .into_response())
}

pub async fn come_back(
    State(console): State<Console>,
    headers: HeaderMap,
    Query(asked): Query<Asked>,
) -> Answer {
    match redeem(&console, &headers, asked).await {
        Ok((user, next)) => console.admit(&headers, &user, None, &next).await,
        Err(error) => console.login_page("/", Some(error)),
    }
}

/// Gives the user, and where they wanted to go.
async fn redeem(console: &Console, headers: &HeaderMap, asked: Asked) -> Result<(UserId, String)> {
    let attempt = cookie(headers, ATTEMPT_COOKIE)
        .and_then(|text| serde_json::from_slice::<Attempt>(&BASE64.decode(text).ok()?).ok());
    let attempt = attempt.filter(|attempt| attempt.state == asked.state);
    let attempt = attempt
        .context("this sign-in was not begun in this browser, or took too long; try again")?;
    ensure!(
        asked.error.is_empty(),
        "the provider refused: {}",
        asked.error
    );
    let Provider {
        oidc,
        endpoints,
        client_id,
        redirect_uri,
        ..
    } = console.provider(headers).await?;
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", &asked.code),
        ("client_id", client_id),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", &attempt.verifier),
    ];
    form.extend(
        console
            .settings
            .client_secret
            .as_ref()
            .map(|secret| ("client_secret", secret.expose_secret())),
    );
    let reply: Value = oidc
        .http
        .post(endpoints.token_endpoint)
        .form(&form)
        .send()
        .await?
        .json()
        .await?;
    let Some(token) = reply["access_token"].as_str() else {
        bail!("the provider gave no token: {}", reply["error"])
    };
    let VerifiedToken {
        identity,
        issued_at,
    } = oidc
        .verify(token)
        .await
        .map_err(|refusal| anyhow!("{}", refusal.reason()))?;
    Ok((
        console
            .api
            .store
            .sign_in(&identity, issued_at)
            .await?
            .user_id,
        attempt.next,
    ))
}

pub async fn sign_out(State(console): State<Console>, headers: HeaderMap) -> Answer {
    console
        .api
        .store
        .end_session(cookie(&headers, SESSION_COOKIE).unwrap_or_default())
        .await?;
    Ok((
        [console.set_cookie(&headers, SESSION_COOKIE, "", Duration::ZERO)],
        Redirect::to("/login"),
    )
        .into_response())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sign_in_leads_to_no_other_site() {
        for next in [
            "//evil.example",
            "/\\evil.example",
            "https://evil.example",
            "/\t/evil.example",
            "",
        ] {
            assert_eq!(super::own_path(next), "/");
        }
        assert_eq!(super::own_path("/runs/a%3Ab?x=1"), "/runs/a%3Ab?x=1");
    }
}
