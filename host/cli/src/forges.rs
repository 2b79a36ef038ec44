//! Makes the client of each forge from its settings. Each is given its own token and no other.

use std::sync::Arc;

use airlock_gitea::Gitea;
use airlock_github::GitHub;
use airlock_gitlab::GitLab;
use airlock_hosting::api::Endpoint;
use airlock_hosting::{Cache, Platform, Site, Sites, Workshop};
use airlock_machines::Backend;

use crate::settings::{Account, ForgeSettings, Settings};

/// Makes the client of the GitHub that a bare `owner/name` is on.
pub fn default_github(settings: &Settings) -> Arc<GitHub> {
    let forge = &settings.forges.default;
    let credentials = match &forge.account {
        Account::GitHub(credentials) => credentials.clone(),
        _ => None,
    };
    Arc::new(GitHub::new(endpoint_of(forge, settings), credentials))
}

/// Puts all the forges together.
pub fn sites(settings: &Settings, github: Arc<GitHub>, backend: Arc<dyn Backend>) -> Sites {
    let forges = &settings.forges;
    let workshop = Workshop {
        backend,
        cache: Cache::new(settings.policy.data.join("trees"), forges.cache_bytes),
        patches: forges.patches.clone(),
        signing_key: forges.signing_key.clone(),
    };
    let entry_of = |forge: &ForgeSettings| {
        let platform = platform_of(forge, settings);
        (
            forge.host(),
            Site::new(platform, forge.site.clone(), workshop.clone()),
        )
    };
    Sites {
        listed: forges.listed.iter().map(entry_of).collect(),
        default: Arc::new(Site::new(github, forges.default.site.clone(), workshop)),
    }
}

fn platform_of(forge: &ForgeSettings, settings: &Settings) -> Arc<dyn Platform> {
    let endpoint = endpoint_of(forge, settings);
    match forge.account.clone() {
        Account::GitHub(credentials) => Arc::new(GitHub::new(endpoint, credentials)),
        Account::Gitea(token) => Arc::new(Gitea::new(endpoint, "Gitea", token)),
        Account::Forgejo(token) => Arc::new(Gitea::new(endpoint, "Forgejo", token)),
        Account::GitLab(token) => Arc::new(GitLab::new(endpoint, token)),
    }
}

fn endpoint_of(forge: &ForgeSettings, settings: &Settings) -> Endpoint {
    Endpoint {
        url: forge.api_url.clone(),
        token_setting: forge.token_setting.clone(),
        outbound: settings.outbound.clone(),
        secrets: settings.secrets.clone(),
    }
}
