//! The operator's token, or an App's tokens that are each good for one repository.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use airlock_types::{CallError, Repository, Setback};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::TOKEN_SETTING;
use crate::api::Api;
use crate::replies::{App, Installation, InstallationToken, User};

/// How long GitHub accepts a minted token.
const TOKEN_LIFETIME: Duration = Duration::from_secs(60 * 60);
/// How long a minted token is handed out. A clone that begins with it must be able to finish.
const TOKEN_REUSE: Duration = Duration::from_secs(25 * 60);

/// How the host proves who it is to GitHub.
#[derive(Clone)]
pub enum Credentials {
    /// A user's token, which serves for every repository.
    Token(SecretString),
    /// A GitHub App, which mints a token for each repository.
    App { id: String, key: EncodingKey },
}

impl Credentials {
    /// Reads an App's RSA private key.
    pub fn app(id: &str, pem: &str) -> anyhow::Result<Self> {
        Ok(Self::App {
            id: id.to_owned(),
            key: EncodingKey::from_rsa_pem(pem.as_bytes())?,
        })
    }
}

/// What a token is needed for.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    Repository(&'a Repository),
    /// An organization's alerts, and nothing else of it.
    Organization(&'a str),
}

impl Access<'_> {
    /// Gives its path in the API, in lower case, which is also the key of its token.
    fn path(self) -> String {
        match self {
            Self::Repository(name) => format!("/repos/{name}").to_ascii_lowercase(),
            Self::Organization(name) => format!("/orgs/{name}").to_ascii_lowercase(),
        }
    }

    /// Gives the body of a request for a token that is good for nothing more.
    fn narrowest_token(self) -> Value {
        match self {
            Self::Repository(name) => json!({ "repositories": [name.name()] }),
            Self::Organization(_) => json!({ "permissions": { "vulnerability_alerts": "read" } }),
        }
    }
}

#[derive(Clone)]
struct MintedToken {
    token: SecretString,
    minted_at: Instant,
}

/// The credentials, and the tokens that were minted with them.
pub struct Tokens {
    credentials: Option<Credentials>,
    /// The newest token for each [`Access::path`].
    current: Mutex<HashMap<String, MintedToken>>,
    /// Every token that still works and so must be masked, even if it was replaced.
    unexpired: Mutex<Vec<MintedToken>>,
    /// Held while one is minted, so that calls which begin together share a token.
    minting: tokio::sync::Mutex<()>,
}

impl Tokens {
    pub fn new(credentials: Option<Credentials>) -> Self {
        Self {
            credentials,
            current: Mutex::default(),
            unexpired: Mutex::default(),
            minting: Default::default(),
        }
    }

    /// Gives the text of every minted token that may still work.
    pub fn unexpired(&self) -> Vec<String> {
        let unexpired = self.unexpired.lock();
        unexpired
            .iter()
            .map(|minted| minted.token.expose_secret().to_owned())
            .collect()
    }

    /// Stops handing out the token that was minted for `access`, and tells whether there was one.
    pub fn forget(&self, access: Access<'_>) -> bool {
        self.current.lock().remove(&access.path()).is_some()
    }

    fn credentials(&self) -> Result<&Credentials, CallError> {
        self.credentials.as_ref().ok_or_else(|| {
            CallError::Failed(format!(
                "GitHub is not set up; set {TOKEN_SETTING}, or AIRLOCK_GITHUB_APP_ID"
            ))
        })
    }

    fn reusable(&self, access: Access<'_>) -> Option<SecretString> {
        let current = self.current.lock();
        let minted = current.get(&access.path())?;
        let is_fresh = minted.minted_at.elapsed() < TOKEN_REUSE;
        is_fresh.then(|| minted.token.clone())
    }

    fn keep(&self, access: Access<'_>, token: SecretString) {
        let minted = MintedToken {
            token,
            minted_at: Instant::now(),
        };
        let mut unexpired = self.unexpired.lock();
        unexpired.retain(|earlier| earlier.minted_at.elapsed() < TOKEN_LIFETIME);
        unexpired.push(minted.clone());
        self.current.lock().insert(access.path(), minted);
    }
}

impl Api {
    /// Gives a token for `access`. An App mints one, unless it has a recent one.
    pub async fn token(&self, access: Access<'_>) -> Result<SecretString, Setback> {
        let (id, key) = match self.tokens.credentials()? {
            Credentials::Token(token) => return Ok(token.clone()),
            Credentials::App { id, key } => (id, key),
        };
        // Before the lock too, as another repository's minting may be pausing for a rate limit.
        if let Some(token) = self.tokens.reusable(access) {
            return Ok(token);
        }
        let _minting = self.tokens.minting.lock().await;
        if let Some(token) = self.tokens.reusable(access) {
            return Ok(token);
        }
        let token = self.mint(&sign_jwt(id, key)?, access).await?;
        self.tokens.keep(access, token.clone());
        Ok(token)
    }

    async fn mint(&self, jwt: &SecretString, access: Access<'_>) -> Result<SecretString, Setback> {
        let path = format!("{}/installation", access.path());
        let request = self.request(Method::GET, &path, None);
        let installation: Installation = self.ask(jwt, &request).await?;

        let path = format!("/app/installations/{}/access_tokens", installation.id);
        let request = self.request(Method::POST, &path, Some(access.narrowest_token()));
        let minted: InstallationToken = self.ask(jwt, &request).await?;
        Ok(minted.token.into())
    }

    /// Asks GitHub for the user's login, or the App's name.
    pub async fn whoami(&self) -> Result<String, Setback> {
        match self.tokens.credentials()? {
            Credentials::Token(token) => {
                let request = self.request(Method::GET, "/user", None);
                let user: User = self.ask(token, &request).await?;
                Ok(user.login)
            }
            Credentials::App { id, key } => {
                let request = self.request(Method::GET, "/app", None);
                let app: App = self.ask(&sign_jwt(id, key)?, &request).await?;
                Ok(app.name)
            }
        }
    }
}

/// Signs the JWT with which an App speaks for itself. It is dated back, as clocks differ.
fn sign_jwt(app_id: &str, key: &EncodingKey) -> Result<SecretString, CallError> {
    let now = chrono::Utc::now().timestamp();
    let claims = json!({ "iss": app_id, "iat": now - 60, "exp": now + 540 });
    let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key)
        .map_err(|error| CallError::Failed(format!("the App's key cannot sign: {error}")))?;
    Ok(jwt.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACME: Access = Access::Organization("acme");

    fn tokens_with_one_replaced() -> Tokens {
        let tokens = Tokens::new(None);
        tokens.keep(ACME, "first".into());
        tokens.forget(ACME);
        tokens.keep(ACME, "second".into());
        tokens
    }

    #[test]
    fn the_newest_token_is_handed_out() {
        let token = tokens_with_one_replaced().reusable(ACME).unwrap();
        assert_eq!(token.expose_secret(), "second");
    }

    #[test]
    fn a_token_that_was_replaced_is_still_masked() {
        assert_eq!(tokens_with_one_replaced().unexpired(), ["first", "second"]);
    }

    #[test]
    fn a_token_serves_only_what_it_was_minted_for() {
        let other = Access::Organization("other");
        assert!(tokens_with_one_replaced().reusable(other).is_none());
    }
}
