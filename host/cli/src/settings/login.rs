use airlock_api::{OidcClient, OidcSettings};
use anyhow::{Result, ensure};

use crate::environment::Environment;

pub fn oidc(environment: &Environment) -> Result<Option<OidcSettings>> {
    let Some(jwks_url) = environment.text("JWKS_URL") else {
        return Ok(None);
    };
    ensure!(
        url::Url::parse(jwks_url).is_ok_and(|url| url.has_host()),
        "JWKS_URL must look like `https://login.example.com/keys`"
    );
    let listed = environment
        .text_or("ALLOWED_JWT_ALGORITHMS", "RS256,ES256")
        .to_ascii_uppercase()
        .replace("EDDSA", "EdDSA");
    let client = environment
        .text("OIDC_AUTHORITY")
        .map(|authority| OidcClient {
            authority: authority.to_owned(),
            client_id: environment.text_or("OIDC_CLIENT_ID", ""),
            redirect_uri: environment.text_or("OIDC_REDIRECT_URI", ""),
            scope: environment.text_or("OIDC_SCOPE", "openid email offline_access"),
        });
    Ok(Some(OidcSettings {
        jwks_url: jwks_url.to_owned(),
        issuer: environment.text("JWT_ISSUER").map(str::to_owned),
        audience: environment.text("JWT_AUDIENCE").map(str::to_owned),
        algorithms: listed
            .split(',')
            .map(|name| name.trim().to_owned())
            .collect(),
        subject_claim: environment.text_or("JWT_SUB_CLAIM", "sub"),
        issuer_claim: environment.text_or("JWT_ISS_CLAIM", "iss"),
        email_claim: environment.text_or("JWT_EMAIL_CLAIM", "email"),
        username_claim: environment.text_or("JWT_USERNAME_CLAIM", "preferred_username"),
        role_claim: environment.text_or("RBAC_ROLE_CLAIM", "seizu_role"),
        default_role: environment.text_or("RBAC_DEFAULT_ROLE", "seizu-viewer"),
        client,
    }))
}

pub fn console(environment: &Environment) -> Result<airlock_console::Settings> {
    Ok(airlock_console::Settings {
        public_url: environment.base_url("AIRLOCK_PUBLIC_URL")?,
        temporal_ui: environment.base_url("AIRLOCK_TEMPORAL_UI_URL")?,
        client_secret: environment.text("OIDC_CLIENT_SECRET").map(Into::into),
    })
}
