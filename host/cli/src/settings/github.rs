//! Where GitHub is, how the host signs in there, and which patches it may push.

use airlock_git::Author;
use airlock_git::patch::{PatchPolicy, Sensitive};
use airlock_github::{Credentials, GitHubSettings, TOKEN_SETTING};
use airlock_types::names::is_repository;
use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::MAX_PEM_BYTES;
use crate::environment::Environment;
use crate::files;

/// The length of a full line of a PEM file's body. Its first and last lines are shorter.
const PEM_LINE_LENGTH: usize = 64;

struct Urls {
    api: Url,
    git: Url,
}

/// Reads GitHub's settings, and adds the lines of an App's key to `secrets`.
pub fn read(environment: &Environment, secrets: &mut Vec<String>) -> Result<GitHubSettings> {
    let use_fork = environment.flag("REMEDIATION_USE_FORK")?.unwrap_or(false);
    let app_id = environment.text("AIRLOCK_GITHUB_APP_ID");
    let app_key_file = environment.path("AIRLOCK_GITHUB_APP_KEY_FILE");
    let credentials = match (app_id, app_key_file) {
        (None, None) => {
            let token = environment.text(TOKEN_SETTING);
            token.map(|token| Credentials::Token(token.into()))
        }
        (Some(_), Some(_)) if use_fork => bail!(
            "an App's token cannot span a repository and its fork; \
             use {TOKEN_SETTING} with REMEDIATION_USE_FORK"
        ),
        (Some(id), Some(file)) => {
            let pem =
                files::read_text(&file, MAX_PEM_BYTES).context("AIRLOCK_GITHUB_APP_KEY_FILE")?;
            Some(app_credentials(id, &pem, secrets)?)
        }
        _ => bail!("set both AIRLOCK_GITHUB_APP_ID and AIRLOCK_GITHUB_APP_KEY_FILE, or neither"),
    };
    let fork_organization = environment
        .string("REMEDIATION_FORK_ORG")
        .filter(|_| use_fork);
    if let Some(name) = &fork_organization {
        ensure!(
            is_repository(&format!("{name}/any")),
            "REMEDIATION_FORK_ORG must be an organization's name, such as acme-bots"
        );
    }
    let urls = urls(environment)?;
    Ok(GitHubSettings {
        api_url: urls.api,
        git_url: urls.git,
        credentials,
        use_fork,
        fork_organization,
        author: Author {
            name: environment.text_or("REMEDIATION_GIT_USER", "seizu-remediation-bot"),
            email: environment.text_or("REMEDIATION_GIT_EMAIL", "seizu-remediation@localhost"),
        },
        patches: patches(environment)?,
    })
}

fn app_credentials(id: &str, pem: &str, secrets: &mut Vec<String>) -> Result<Credentials> {
    let key_lines = pem.lines().filter(|line| line.len() >= PEM_LINE_LENGTH);
    secrets.extend(key_lines.map(str::to_owned));
    Credentials::app(id, pem)
        .context("AIRLOCK_GITHUB_APP_KEY_FILE is not an RSA private key in PEM")
}

/// Works out where the API and git are. Whichever is not set follows from the other.
fn urls(environment: &Environment) -> Result<Urls> {
    let own_host = environment
        .text("REMEDIATION_GITHUB_HOST")
        .filter(|host| !host.eq_ignore_ascii_case("github.com"));
    let own_api = environment.url("AIRLOCK_GITHUB_URL")?;
    let git = if let Some(host) = own_host {
        format!("https://{}", host.trim_start_matches("https://"))
    } else if let Some(api) = &own_api {
        api.origin()
            .ascii_serialization()
            .replacen("://api.", "://", 1)
    } else {
        "https://github.com".into()
    };
    let git = Url::parse(&git)
        .ok()
        .filter(|url| url.path() == "/")
        .context("REMEDIATION_GITHUB_HOST must be a host's name, such as github.example.com")?;
    let api = own_api.unwrap_or(usual_api(&git)?);
    Ok(Urls { api, git })
}

/// Gives the API of a host. GitHub's cloud has it on a subdomain, and a server below a path.
fn usual_api(git: &Url) -> Result<Url, url::ParseError> {
    let host = git.host_str().unwrap_or_default();
    if host == "github.com" || host.ends_with(".ghe.com") {
        Url::parse(&format!("https://api.{host}"))
    } else {
        git.join("api/v3")
    }
}

fn patches(environment: &Environment) -> Result<PatchPolicy> {
    let allowed = environment.list("AIRLOCK_PATCH_ALLOW");
    Ok(PatchPolicy {
        max_bytes: environment.number("AIRLOCK_PATCH_MAX_BYTES", 10_000_000, 1000..=100_000_000)?,
        max_files: environment.number("AIRLOCK_PATCH_MAX_FILES", 200, 1..=100_000)?,
        allowed: allowed
            .iter()
            .map(|name| sensitive_change(name))
            .collect::<Result<_>>()?,
    })
}

fn sensitive_change(name: &str) -> Result<Sensitive> {
    let found = Sensitive::ALL
        .into_iter()
        .find(|change| change.name().eq_ignore_ascii_case(name));
    found.with_context(|| {
        let known = Sensitive::ALL.map(Sensitive::name).join(", ");
        format!("AIRLOCK_PATCH_ALLOW has {name:?}; it takes {known}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_host_has_its_own_addresses() {
        for (file, expected) in [
            ("", "https://api.github.com/ https://github.com/"),
            (
                "REMEDIATION_GITHUB_HOST=Git.Corp.example",
                "https://git.corp.example/api/v3 https://git.corp.example/",
            ),
            (
                "REMEDIATION_GITHUB_HOST=acme.ghe.com",
                "https://api.acme.ghe.com/ https://acme.ghe.com/",
            ),
            (
                "AIRLOCK_GITHUB_URL=http://127.0.0.1:9/api/v3",
                "http://127.0.0.1:9/api/v3 http://127.0.0.1:9/",
            ),
            (
                "AIRLOCK_GITHUB_URL=https://cache.example\nREMEDIATION_GITHUB_HOST=git.example",
                "https://cache.example/ https://git.example/",
            ),
        ] {
            let Urls { api, git } = urls(&Environment::new(file, []).unwrap()).unwrap();
            assert_eq!(format!("{api} {git}"), expected);
        }
    }
}
