//! Keeps a plugin's addresses to approved hosts, and its paths inside the operator's folder.

use std::path::{Component, Path, PathBuf};

/// Checks that an address leads to the same host as one of the approved addresses.
pub fn check_address<'a>(
    address: &str,
    approved: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    if let Some(host) = host_of(address)
        && approved
            .filter_map(host_of)
            .any(|approved| approved == host)
    {
        return Ok(());
    }
    Err(format!(
        "would send the module's credentials to {address:?}; list that under `hosts` in the file \
         of AIRLOCK_CARTOGRAPHY_MODULES"
    ))
}

/// Gives the host of an address, with its port, and with its scheme if that is `http`.
///
/// It gives nothing for an address that two parsers might disagree on.
fn host_of(address: &str) -> Option<String> {
    let address = address.to_ascii_lowercase();
    let scheme = if address.starts_with("http://") {
        "http://"
    } else {
        ""
    };
    let rest = address
        .strip_prefix("http://")
        .or(address.strip_prefix("https://"))
        .unwrap_or(&address);
    if rest.contains(['@', '\\']) || rest.contains("//") {
        return None;
    }
    let host = rest.split('/').next()?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-:".contains(&byte);
    if host.is_empty() || !host.bytes().all(is_plain) {
        return None;
    }
    Some(format!("{scheme}{host}"))
}

/// Resolves a path, links included, and checks that it stays inside the folder.
pub fn resolve_within(folder: &Path, path: &str) -> Result<PathBuf, String> {
    let outside = || {
        format!(
            "is {path:?}, which leaves the allowed folder {}",
            folder.display()
        )
    };
    let joined = folder.join(path);
    let goes_up = Path::new(path)
        .components()
        .any(|part| part == Component::ParentDir);
    if goes_up || !joined.starts_with(folder) {
        return Err(outside());
    }
    let unresolved = |error: std::io::Error| format!("names {}: {error}", joined.display());
    let real_path = joined.canonicalize().map_err(unresolved)?;
    let real_folder = folder.canonicalize().map_err(unresolved)?;
    if !real_path.starts_with(real_folder) {
        return Err(outside());
    }
    Ok(real_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_host_has_several_spellings() {
        for address in [
            "git.example",
            "https://Git.Example",
            "https://git.example/api/v4",
        ] {
            assert_eq!(host_of(address).as_deref(), Some("git.example"));
        }
    }

    #[test]
    fn no_spelling_passes_one_host_off_as_another() {
        let others = [
            "http://git.example",
            "https://git.example.evil",
            "https://git.example@evil",
            "https://evil\\@git.example",
            "https://git.example#.evil",
            "https://git.example?.evil",
            "https://git.example:8443",
            "git.example//evil",
            "ftp://git.example",
        ];
        for address in others {
            assert_ne!(
                host_of(address).as_deref(),
                Some("git.example"),
                "{address}"
            );
        }
    }
}
