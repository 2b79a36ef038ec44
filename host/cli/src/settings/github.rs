use std::path::Path;

use airlock_git::Author;
use airlock_git::patch::{PatchPolicy, Sensitive};
use airlock_github::{Credentials, GitHubSettings, TOKEN_SETTING};
use airlock_types::names::is_repository;
use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::MAX_PEM_BYTES;
use crate::environment::Environment;
use crate::files;

/// `secrets` gains the lines of an App's key.
pub fn read(environment: &Environment, secrets: &mut Vec<String>) -> Result<GitHubSettings> {
    let use_fork = environment.flag("REMEDIATION_USE_FORK")?.unwrap_or(false);
    let credentials = match (
        environment.text("AIRLOCK_GITHUB_APP_ID"),
        environment.text("AIRLOCK_GITHUB_APP_KEY_FILE"),
    ) {
        (None, None) => environment
            .text(TOKEN_SETTING)
            .map(|token| Credentials::Token(token.into())),
        (Some(id), Some(file)) => {
            ensure!(
                !use_fork,
                "an App's token cannot span a repository and its fork; use {TOKEN_SETTING} with REMEDIATION_USE_FORK"
            );
            let pem = files::read_text(Path::new(file), MAX_PEM_BYTES)
                .context("AIRLOCK_GITHUB_APP_KEY_FILE")?;
            secrets.extend(
                pem.lines()
                    .filter(|line| line.len() >= 64)
                    .map(str::to_owned),
            );
            Some(
                Credentials::app(id, &pem)
                    .context("AIRLOCK_GITHUB_APP_KEY_FILE is not an RSA private key in PEM")?,
            )
        }
        _ => bail!("set both AIRLOCK_GITHUB_APP_ID and AIRLOCK_GITHUB_APP_KEY_FILE, or neither"),
    };
    let fork_organization = environment
        .text("REMEDIATION_FORK_ORG")
        .filter(|_| use_fork)
        .map(str::to_owned);
    ensure!(
        fork_organization
            .iter()
            .all(|name| is_repository(&format!("{name}/any"))),
        "REMEDIATION_FORK_ORG must be an organization's name, such as acme-bots"
    );
    let author = Author {
        name: environment.text_or("REMEDIATION_GIT_USER", "seizu-remediation-bot"),
        email: environment.text_or("REMEDIATION_GIT_EMAIL", "seizu-remediation@localhost"),
    };
    let (api_url, git_url) = urls(environment)?;
    Ok(GitHubSettings {
        api_url,
        git_url,
        credentials,
        use_fork,
        fork_organization,
        author,
        patches: patches(environment)?,
    })
}

/// Of the API and of git. Unless its host is set too, git is where an overriding API's URL says.
fn urls(environment: &Environment) -> Result<(Url, Url)> {
    let (host, api) = (
        environment.text("REMEDIATION_GITHUB_HOST"),
        environment.url("AIRLOCK_GITHUB_URL")?,
    );
    let git = match (
        host.filter(|host| !host.eq_ignore_ascii_case("github.com")),
        &api,
    ) {
        (Some(host), _) => format!("https://{}", host.trim_start_matches("https://")),
        (None, Some(api)) => api
            .origin()
            .ascii_serialization()
            .replacen("://api.", "://", 1),
        (None, None) => "https://github.com".into(),
    };
    let git = Url::parse(&git)
        .ok()
        .filter(|url| url.path() == "/")
        .context("REMEDIATION_GITHUB_HOST must be a host's name, such as github.example.com")?;
    let usual = match git.host_str().unwrap_or_default() {
        host if host == "github.com" || host.ends_with(".ghe.com") => {
            Url::parse(&format!("https://api.{host}"))?
        }
        _ => git.join("api/v3")?,
    };
    Ok((api.unwrap_or(usual), git))
}

fn patches(environment: &Environment) -> Result<PatchPolicy> {
    let kind = |name: &String| {
        let known = Sensitive::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name));
        known.with_context(|| {
            format!(
                "AIRLOCK_PATCH_ALLOW has {name:?}; it takes {}",
                Sensitive::ALL.map(Sensitive::name).join(", ")
            )
        })
    };
    Ok(PatchPolicy {
        max_bytes: environment.number("AIRLOCK_PATCH_MAX_BYTES", 10_000_000, 1000..=100_000_000)?,
        max_files: environment.number("AIRLOCK_PATCH_MAX_FILES", 200, 1..=100_000)?,
        allowed: environment
            .list("AIRLOCK_PATCH_ALLOW")
            .iter()
            .map(kind)
            .collect::<Result<_>>()?,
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
            let (api, git) = urls(&Environment::new(file, []).unwrap()).unwrap();
            assert_eq!(format!("{api} {git}"), expected);
        }
    }
}
