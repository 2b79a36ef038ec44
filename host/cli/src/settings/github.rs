//! Where the default GitHub is, and how the host signs in there.

use std::path::Path;

use airlock_github::{Credentials, TOKEN_SETTING};
use anyhow::{Context, Result, bail};
use url::Url;

use super::MAX_PEM_BYTES;
use crate::environment::Environment;
use crate::files;

/// The length of a full line of a PEM file's body. Its first and last lines are shorter.
const PEM_LINE_LENGTH: usize = 64;

pub struct Urls {
    pub api: Url,
    pub git: Url,
}

/// Reads the token or the App, and adds the lines of an App's key to `secrets`.
pub fn credentials(
    environment: &Environment,
    use_fork: bool,
    secrets: &mut Vec<String>,
) -> Result<Option<Credentials>> {
    let app_id = environment.text("AIRLOCK_GITHUB_APP_ID");
    let app_key_file = environment.path("AIRLOCK_GITHUB_APP_KEY_FILE");
    match (app_id, app_key_file) {
        (None, None) => {
            let token = environment.text(TOKEN_SETTING);
            Ok(token.map(|token| Credentials::Token(token.into())))
        }
        (Some(_), Some(_)) if use_fork => bail!(
            "an App's token cannot span a repository and its fork; \
             use {TOKEN_SETTING} with REMEDIATION_USE_FORK"
        ),
        (Some(id), Some(file)) => {
            let pem = read_key(&file, secrets).context("AIRLOCK_GITHUB_APP_KEY_FILE")?;
            let unreadable = "AIRLOCK_GITHUB_APP_KEY_FILE is not an RSA private key in PEM";
            Ok(Some(Credentials::app(id, &pem).context(unreadable)?))
        }
        _ => bail!("set both AIRLOCK_GITHUB_APP_ID and AIRLOCK_GITHUB_APP_KEY_FILE, or neither"),
    }
}

/// Reads a private key, and adds its lines to `secrets`.
pub fn read_key(file: &Path, secrets: &mut Vec<String>) -> Result<String> {
    let pem = files::read_text(file, MAX_PEM_BYTES)?;
    let key_lines = pem.lines().filter(|line| line.len() >= PEM_LINE_LENGTH);
    secrets.extend(key_lines.map(str::to_owned));
    Ok(pem)
}

/// Works out where the API and git are. Whichever is not set follows from the other.
pub fn urls(environment: &Environment) -> Result<Urls> {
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
pub fn usual_api(git: &Url) -> Result<Url, url::ParseError> {
    let host = git.host_str().unwrap_or_default();
    if host == "github.com" || host.ends_with(".ghe.com") {
        Url::parse(&format!("https://api.{host}"))
    } else {
        git.join("api/v3")
    }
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
