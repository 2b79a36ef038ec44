//! How callers of a host prove who they are.

use std::sync::Arc;

use airlock_api::{Login, Oidc, OidcSettings};
use airlock_policy::{Role, User};
use airlock_store::Store;
use anyhow::{Result, ensure};

use super::Mode;
use crate::environment::Environment;

/// Gives the login of this mode. For `dev` it also stores the local administrator.
pub async fn choose(
    mode: Mode,
    environment: &Environment,
    oidc: Option<OidcSettings>,
    store: &Store,
) -> Result<Login> {
    match mode {
        Mode::Dev => {
            store.save_user(&User::local(), Role::ADMIN).await?;
            Ok(Login::None)
        }
        Mode::Serve => for_production(environment, oidc, store).await,
        Mode::Worker => Ok(Login::Bearer(None)),
    }
}

/// Refuses settings under which everybody, or nobody, could sign in.
async fn for_production(
    environment: &Environment,
    oidc: Option<OidcSettings>,
    store: &Store,
) -> Result<Login> {
    ensure!(
        environment.flag("DEVELOPMENT_ONLY_REQUIRE_AUTH")? != Some(false),
        "`serve` always needs a login; remove DEVELOPMENT_ONLY_REQUIRE_AUTH, or use `airlock dev`"
    );
    let tokens = store.tokens().await?;
    let Some(oidc) = oidc else {
        ensure!(
            tokens.iter().any(|token| token.revoked_at.is_none()),
            "nobody could sign in; set JWKS_URL, or first run \
             `airlock token create admin --role {}`",
            Role::ADMIN
        );
        return Ok(Login::Bearer(None));
    };
    if oidc.audience.is_none() {
        tracing::warn!(
            "JWT_AUDIENCE is not set, so a token that the provider issued for any application \
             is accepted"
        );
    }
    let provider = Oidc::new(oidc)?;
    Ok(Login::Bearer(Some(Arc::new(provider))))
}
