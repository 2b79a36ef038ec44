//! The operator's token, or an App's tokens that are each good for one repository.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use airlock_types::CallError;
use airlock_types::names::{is_repository, shorten};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::TOKEN_SETTING;
use crate::api::{Api, json_of, text_of};

const LIFETIME: Duration = Duration::from_secs(60 * 60);
/// A clone that begins with a token must be able to finish.
const REUSE: Duration = Duration::from_secs(25 * 60);

#[derive(Clone)]
pub enum Credentials {
    Token(SecretString),
    App { id: String, key: EncodingKey },
}

impl Credentials {
    pub fn app(id: &str, pem: &str) -> anyhow::Result<Self> {
        Ok(Self::App {
            id: id.to_owned(),
            key: EncodingKey::from_rsa_pem(pem.as_bytes())?,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Access<'a> {
    Repository(&'a str),
    /// Only for its alerts.
    Organization(&'a str),
}

impl Access<'_> {
    fn path(self) -> String {
        match self {
            Self::Repository(name) => format!("/repos/{name}").to_ascii_lowercase(),
            Self::Organization(name) => format!("/orgs/{name}").to_ascii_lowercase(),
        }
    }
}

pub struct Tokens {
    credentials: Option<Credentials>,
    minted: Mutex<HashMap<String, (SecretString, Instant)>>,
    /// Those that were replaced too, as they still work and so must be masked.
    unexpired: Mutex<Vec<(SecretString, Instant)>>,
    /// So that calls which begin together share a token.
    minting: tokio::sync::Mutex<()>,
}

impl Tokens {
    pub fn new(credentials: Option<Credentials>) -> Self {
        Self {
            credentials,
            minted: Mutex::default(),
            unexpired: Mutex::default(),
            minting: Default::default(),
        }
    }

    fn reusable(&self, path: &str) -> Option<SecretString> {
        self.minted
            .lock()
            .get(path)
            .filter(|(_, minted)| minted.elapsed() < REUSE)
            .map(|(token, _)| token.clone())
    }

    fn keep(&self, path: String, token: &SecretString) {
        let (minted, mut unexpired) = ((token.clone(), Instant::now()), self.unexpired.lock());
        unexpired.retain(|(_, minted)| minted.elapsed() < LIFETIME);
        unexpired.push(minted.clone());
        self.minted.lock().insert(path, minted);
    }

    pub fn known(&self) -> Vec<String> {
        self.unexpired
            .lock()
            .iter()
            .map(|(token, _)| token.expose_secret().to_owned())
            .collect()
    }

    /// Whether there was one to forget.
    pub fn forget(&self, access: Access<'_>) -> bool {
        self.minted.lock().remove(&access.path()).is_some()
    }

    /// The operator's token, or the JWT with which an App speaks for itself. True for the latter.
    fn own(&self) -> Result<(SecretString, bool), CallError> {
        match &self.credentials {
            None => Err(CallError::Failed(format!(
                "GitHub is not set up; set {TOKEN_SETTING}, or AIRLOCK_GITHUB_APP_ID"
            ))),
            Some(Credentials::Token(token)) => Ok((token.clone(), false)),
            Some(Credentials::App { id, key }) => {
                let now = chrono::Utc::now().timestamp();
                let claims = json!({ "iss": id, "iat": now - 60, "exp": now + 540 });
                let signed = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key);
                Ok((
                    signed
                        .map_err(|error| {
                            CallError::Failed(format!("the App's key cannot sign: {error}"))
                        })?
                        .into(),
                    true,
                ))
            }
        }
    }
}

impl Api {
    pub(crate) async fn token(&self, access: Access<'_>) -> Result<SecretString, CallError> {
        let (narrowed, is_name) = match access {
            Access::Repository(name) => (
                json!({ "repositories": [name.rsplit('/').next()] }),
                is_repository(name),
            ),
            Access::Organization(name) => (
                json!({ "permissions": { "vulnerability_alerts": "read" } }),
                is_repository(&format!("{name}/any")),
            ),
        };
        let path = access.path();
        if !is_name {
            return Err(CallError::Invalid(format!(
                "{:?} names nothing on GitHub",
                shorten(&path, 200)
            )));
        }
        // Before the lock too, as another repository's minting may be waiting out a rate limit.
        if let Some(token) = self.tokens.reusable(&path) {
            return Ok(token);
        }
        let _alone = self.tokens.minting.lock().await;
        if let Some(token) = self.tokens.reusable(&path) {
            return Ok(token);
        }
        let (own, is_app) = self.tokens.own()?;
        if !is_app {
            return Ok(own);
        }
        let installation = json_of(
            self.send(
                &own,
                Method::GET,
                self.url(&format!("{path}/installation"), &[]),
                None,
            )
            .await?,
        )
        .await?;
        let mint = self.url(
            &format!("/app/installations/{}/access_tokens", installation["id"]),
            &[],
        );
        let token = SecretString::from(text_of(
            &json_of(self.send(&own, Method::POST, mint, Some(&narrowed)).await?).await?["token"],
        ));
        self.tokens.keep(path, &token);
        Ok(token)
    }

    /// The user's login, or the App's name.
    pub(crate) async fn whoami(&self) -> Result<String, CallError> {
        let (own, is_app) = self.tokens.own()?;
        let (path, field) = if is_app {
            ("/app", "name")
        } else {
            ("/user", "login")
        };
        Ok(text_of(
            &json_of(
                self.send(&own, Method::GET, self.url(path, &[]), None)
                    .await?,
            )
            .await?[field],
        )
        .to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_that_was_replaced_is_still_masked() {
        let (tokens, access) = (Tokens::new(None), Access::Repository("acme/shop"));
        tokens.keep(access.path(), &"first".into());
        tokens.forget(access);
        tokens.keep(access.path(), &"second".into());
        assert_eq!(
            tokens.reusable(&access.path()).unwrap().expose_secret(),
            "second"
        );
        assert_eq!(tokens.known(), ["first", "second"]);
    }
}
