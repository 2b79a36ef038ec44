//! What a token may do.

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;

use super::World;

/// GitHub refuses an App's JWT that lasts longer.
const MAX_JWT_SECONDS: u64 = 600;

/// Why a request is refused.
pub enum Denial {
    BadCredentials,
    LacksPermission,
    /// The repository does not exist, or the token may not know that it does.
    NotFound,
}

impl Denial {
    pub fn status(&self) -> u16 {
        match self {
            Self::BadCredentials => 401,
            Self::LacksPermission => 403,
            Self::NotFound => 404,
        }
    }
}

/// Decides whether a token has a permission. That is `app` for the routes that take an App's JWT.
pub fn authorize(
    world: &World,
    token: &str,
    repository: Option<&str>,
    permission: &str,
) -> Result<(), Denial> {
    if permission == "app" {
        return authorize_app(world, token);
    }
    let is_known = token == world.token || world.minted.contains_key(token);
    if !is_known || world.permissions.is_empty() {
        return Err(Denial::BadCredentials);
    }
    if let Some(Some(only)) = world.minted.get(token)
        && repository.is_none_or(|name| !name.ends_with(&format!("/{only}")))
    {
        return Err(Denial::NotFound);
    }
    if repository.is_some_and(|name| !world.path(name).exists()) {
        return Err(Denial::NotFound);
    }
    let is_own_fork = repository.is_some_and(|name| world.forks.contains_key(name));
    if !is_own_fork && !world.permissions.contains(permission) {
        return Err(Denial::LacksPermission);
    }
    Ok(())
}

fn authorize_app(world: &World, token: &str) -> Result<(), Denial> {
    let pem = world.app_key.as_ref().ok_or(Denial::BadCredentials)?;
    let key = DecodingKey::from_rsa_pem(pem.as_bytes()).expect("a public key");
    let decoded = jsonwebtoken::decode::<Value>(token, &key, &Validation::new(Algorithm::RS256));
    let claims = decoded.map_err(|_| Denial::BadCredentials)?.claims;
    let issued = claims["iat"].as_u64().ok_or(Denial::BadCredentials)?;
    let expires = claims["exp"].as_u64().ok_or(Denial::BadCredentials)?;
    if !claims["iss"].is_string() || expires - issued > MAX_JWT_SECONDS {
        return Err(Denial::BadCredentials);
    }
    Ok(())
}
