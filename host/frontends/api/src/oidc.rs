//! Checks a provider's tokens against the keys that it publishes.

use std::time::{Duration, Instant};

use airlock_store::{Identity, OWN_ISSUER};
use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::ApiError;
use crate::access::unauthorized;

/// So that a key which the provider withdraws stops working.
const KEYS_LAST: Duration = Duration::from_secs(600);
/// So that tokens with made-up key IDs cannot flood the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(10);
const CLOCK_LEEWAY_SECONDS: u64 = 30;

#[derive(Debug, Clone)]
pub struct OidcSettings {
    pub jwks_url: String,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// Names such as `RS256`.
    pub algorithms: Vec<String>,
    pub subject_claim: String,
    pub issuer_claim: String,
    pub email_claim: String,
    pub username_claim: String,
    pub role_claim: String,
    pub default_role: String,
    /// What `/api/v1/config` tells a client that wants to sign in.
    pub client: Option<OidcClient>,
}

/// What a client needs in order to sign in with the provider.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OidcClient {
    /// The provider's URL, below which it describes itself.
    pub authority: String,
    pub client_id: String,
    /// Where the provider sends the browser back to. It is empty if it is not set.
    pub redirect_uri: String,
    pub scope: String,
}

pub struct Oidc {
    pub settings: OidcSettings,
    pub http: reqwest::Client,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    keys: Vec<Jwk>,
    fetched: Option<Instant>,
    tried: Option<Instant>,
}

impl Oidc {
    pub fn new(settings: OidcSettings) -> Result<Self> {
        Ok(Self {
            settings,
            http: reqwest::Client::builder()
                .timeout(Duration::from_secs(5))
                .build()?,
            keys: Mutex::default(),
        })
    }

    /// Also gives when the token was issued.
    pub async fn verify(&self, token: &str) -> Result<(Identity, DateTime<Utc>), ApiError> {
        let settings = &self.settings;
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| unauthorized("the token is not a JWT with a supported signature"))?;
        if !settings.algorithms.iter().any(|name| {
            name.parse::<Algorithm>()
                .is_ok_and(|allowed| allowed == header.alg)
        }) {
            return Err(unauthorized(format!(
                "{:?} is not among ALLOWED_JWT_ALGORITHMS",
                header.alg
            )));
        }
        let mut validation = Validation::new(header.alg);
        (
            validation.leeway,
            validation.validate_nbf,
            validation.validate_aud,
        ) = (CLOCK_LEEWAY_SECONDS, true, settings.audience.is_some());
        validation.aud = settings.audience.clone().map(|audience| [audience].into());
        validation.iss = settings.issuer.clone().map(|issuer| [issuer].into());
        let required = [("aud", &settings.audience), ("iss", &settings.issuer)]
            .into_iter()
            .filter(|(_, value)| value.is_some());
        validation
            .required_spec_claims
            .extend(required.map(|(claim, _)| claim.to_owned()));
        let decoded = jsonwebtoken::decode::<Value>(
            token,
            &self.key(header.kid.as_deref()).await?,
            &validation,
        );
        let claims = decoded
            .map_err(|error| unauthorized(format!("the token is refused: {error}")))?
            .claims;

        let text = |claim: &str| {
            claims[claim]
                .as_str()
                .filter(|text| !text.is_empty() && !text.contains('\0'))
                .map(str::to_owned)
        };
        let needed = |claim: &str| {
            text(claim).ok_or_else(|| unauthorized(format!("the token has no `{claim}` claim")))
        };
        let identity = Identity {
            iss: needed(&settings.issuer_claim)?,
            sub: needed(&settings.subject_claim)?,
            email: text(&settings.email_claim),
            display_name: text("name"),
            preferred_username: text(&settings.username_claim),
            // A claim that is there but is not one name grants nothing.
            role: if claims[&settings.role_claim].is_null() {
                settings.default_role.clone()
            } else {
                text(&settings.role_claim).unwrap_or_default()
            },
        };
        if identity.iss == OWN_ISSUER {
            return Err(unauthorized(format!(
                "the issuer `{OWN_ISSUER}` is reserved"
            )));
        }
        let issued = claims["iat"]
            .as_f64()
            .and_then(|seconds| DateTime::from_timestamp(seconds as i64, 0));
        Ok((
            identity,
            issued.map_or_else(Utc::now, |issued| issued.min(Utc::now())),
        ))
    }

    async fn key(&self, id: Option<&str>) -> Result<DecodingKey, ApiError> {
        let find = |keys: &[Jwk]| match (id, keys) {
            (None, [only]) => Some(only.clone()),
            _ => keys
                .iter()
                .find(|key| id.is_some() && key.common.key_id.as_deref() == id)
                .cloned(),
        };
        let is_within = |at: Option<Instant>, span| at.is_some_and(|at| at.elapsed() < span);
        let mut known = self.keys.lock().await;
        if (!is_within(known.fetched, KEYS_LAST) || find(&known.keys).is_none())
            && !is_within(known.tried, BETWEEN_FETCHES)
        {
            known.tried = Some(Instant::now());
            match self.fetch().await {
                Ok(keys) => (known.keys, known.fetched) = (keys, known.tried),
                Err(error) => tracing::warn!("cannot fetch JWKS_URL: {error:#}"),
            }
        }
        known
            .fetched
            .context("the provider's keys cannot be fetched; check JWKS_URL")?;
        let key = find(&known.keys).and_then(|key| DecodingKey::from_jwk(&key).ok());
        key.ok_or_else(|| unauthorized("the token's key is not one of the provider's"))
    }

    /// Keys of unknown kinds are passed over, and so are shared secrets: a published one is none.
    async fn fetch(&self) -> Result<Vec<Jwk>> {
        let mut set: Value = self
            .http
            .get(&self.settings.jwks_url)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?;
        let listed: Vec<Value> =
            serde_json::from_value(set.get_mut("keys").context("it has no `keys`")?.take())?;
        let keys = listed
            .into_iter()
            .filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
        Ok(keys
            .filter(|key| !matches!(key.algorithm, AlgorithmParameters::OctetKey(_)))
            .collect())
    }
}
