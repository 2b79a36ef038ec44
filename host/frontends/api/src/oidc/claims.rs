//! Reads a user from the claims of a token whose signature has been checked.

use airlock_store::{Identity, OWN_ISSUER};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use super::OidcSettings;
use crate::{ApiError, ApiResult};

/// The claims of a token. The settings say which of them mean what.
#[derive(Deserialize)]
pub struct Claims(Value);

impl Claims {
    /// Says who the token is for, and with which role.
    pub fn identity(&self, settings: &OidcSettings) -> ApiResult<Identity> {
        let identity = Identity {
            iss: self.required_text(&settings.issuer_claim)?,
            sub: self.required_text(&settings.subject_claim)?,
            email: self.text(&settings.email_claim),
            display_name: self.text("name"),
            preferred_username: self.text(&settings.username_claim),
            role: self.role(settings),
        };
        if identity.iss == OWN_ISSUER {
            let reason = format!("the issuer `{OWN_ISSUER}` is reserved");
            return Err(ApiError::unauthorized(reason));
        }
        Ok(identity)
    }

    /// Says when the token was issued. That is `now` if it does not say, or names a later time.
    pub fn issued_at(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        let seconds = self.0["iat"].as_f64();
        let issued = seconds.and_then(|seconds| DateTime::from_timestamp(seconds as i64, 0));
        issued.unwrap_or(now).min(now)
    }

    fn role(&self, settings: &OidcSettings) -> String {
        if self.0[&settings.role_claim].is_null() {
            return settings.default_role.clone();
        }
        // A claim that is there but is not one name grants nothing.
        self.text(&settings.role_claim).unwrap_or_default()
    }

    /// Gives a claim, if it is text that is not empty and that the store can hold.
    fn text(&self, claim: &str) -> Option<String> {
        let text = self.0[claim].as_str()?;
        if text.is_empty() || text.contains('\0') {
            return None;
        }
        Some(text.to_owned())
    }

    fn required_text(&self, claim: &str) -> ApiResult<String> {
        self.text(claim)
            .ok_or_else(|| ApiError::unauthorized(format!("the token has no `{claim}` claim")))
    }
}
