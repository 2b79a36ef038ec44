//! Fetches and remembers the keys that a provider signs its tokens with.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{ApiError, ApiResult};

/// How long keys serve before they are fetched again, so that a withdrawn one stops working.
const KEYS_LIFETIME: Duration = Duration::from_secs(600);
/// The least time between two fetches, so that made-up key IDs cannot flood the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(10);

/// The keys that a provider publishes at one URL.
pub struct ProviderKeys {
    http: reqwest::Client,
    url: String,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    keys: Vec<Jwk>,
    /// When the last fetch that succeeded began.
    fetched_at: Option<Instant>,
    /// When the last fetch began, however it ended.
    tried_at: Option<Instant>,
}

impl ProviderKeys {
    pub fn new(http: reqwest::Client, url: String) -> Self {
        Self {
            http,
            url,
            cache: Mutex::default(),
        }
    }

    /// Gives the key that a token names. While the provider is down, the last keys stay in use.
    pub async fn key(&self, id: Option<&str>) -> ApiResult<DecodingKey> {
        let mut cache = self.cache.lock().await;
        let now = Instant::now();
        if cache.should_fetch(id, now) {
            cache.tried_at = Some(now);
            match self.fetch().await {
                Ok(keys) => {
                    cache.keys = keys;
                    cache.fetched_at = Some(now);
                }
                Err(error) => tracing::warn!("cannot fetch JWKS_URL: {error:#}"),
            }
        }
        if cache.fetched_at.is_none() {
            return Err(anyhow!("the provider's keys cannot be fetched; check JWKS_URL").into());
        }
        let key = cache
            .find(id)
            .and_then(|key| DecodingKey::from_jwk(key).ok());
        key.ok_or_else(|| ApiError::unauthorized("the token's key is not one of the provider's"))
    }

    async fn fetch(&self) -> Result<Vec<Jwk>> {
        let response = self.http.get(&self.url).send().await?.error_for_status()?;
        public_keys(response.json().await?)
    }
}

impl Cache {
    /// Finds the key with this ID. A token that names none gets the only key, if there is just one.
    fn find(&self, id: Option<&str>) -> Option<&Jwk> {
        match (id, self.keys.as_slice()) {
            (Some(_), keys) => keys.iter().find(|key| key.common.key_id.as_deref() == id),
            (None, [only]) => Some(only),
            (None, _) => None,
        }
    }

    fn should_fetch(&self, id: Option<&str>, now: Instant) -> bool {
        if self.tried_at.is_some_and(|at| now - at < BETWEEN_FETCHES) {
            return false;
        }
        let is_fresh = self.fetched_at.is_some_and(|at| now - at < KEYS_LIFETIME);
        !is_fresh || self.find(id).is_none()
    }
}

/// Reads a key set. It passes over keys of unknown types, and shared secrets, since a secret that
/// is published is none.
fn public_keys(mut set: Value) -> Result<Vec<Jwk>> {
    let listed = set.get_mut("keys").context("it has no `keys`")?.take();
    let listed: Vec<Value> = serde_json::from_value(listed)?;
    Ok(listed
        .into_iter()
        .filter_map(|key| serde_json::from_value::<Jwk>(key).ok())
        .filter(|key| !matches!(key.algorithm, AlgorithmParameters::OctetKey(_)))
        .collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rsa_key(id: &str) -> Value {
        json!({ "kty": "RSA", "kid": id, "n": "AQAB", "e": "AQAB" })
    }

    fn cache_of(ids: &[&str]) -> Cache {
        let keys: Vec<Value> = ids.iter().copied().map(rsa_key).collect();
        Cache {
            keys: public_keys(json!({ "keys": keys })).unwrap(),
            ..Cache::default()
        }
    }

    #[test]
    fn only_public_keys_of_known_types_are_kept() {
        let secret = json!({ "kty": "oct", "kid": "secret", "k": "AQAB" });
        let unknown = json!({ "kty": "new", "kid": "unknown" });
        let keys = public_keys(json!({ "keys": [secret, unknown, rsa_key("a")] })).unwrap();
        assert_eq!(keys, cache_of(&["a"]).keys);
    }

    #[test]
    fn a_token_must_name_its_key_if_there_are_several() {
        assert!(cache_of(&["a"]).find(None).is_some());
        assert!(cache_of(&["a", "b"]).find(None).is_none());
    }

    #[test]
    fn keys_are_fetched_when_old_or_lacking_but_never_in_quick_succession() {
        let fetched_at = Instant::now();
        let cache = Cache {
            fetched_at: Some(fetched_at),
            tried_at: Some(fetched_at),
            ..cache_of(&["known"])
        };
        for (id, seconds_later, expected) in [
            ("known", 599, false),
            ("known", 600, true),
            ("unknown", 9, false),
            ("unknown", 10, true),
        ] {
            let now = fetched_at + Duration::from_secs(seconds_later);
            assert_eq!(
                cache.should_fetch(Some(id), now),
                expected,
                "{id} {seconds_later}"
            );
        }
    }
}
