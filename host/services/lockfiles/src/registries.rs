//! The public registries, which a lock file may name or leave unsaid.

use airlock_types::packages::Ecosystem;

use crate::Source;

/// Gives the addresses of an ecosystem's public registry. The first is the one that tools use.
pub fn public_registries(ecosystem: Ecosystem) -> &'static [&'static str] {
    match ecosystem {
        Ecosystem::Npm => &["https://registry.npmjs.org", "https://registry.yarnpkg.com"],
        Ecosystem::PyPi => &["https://pypi.org/simple"],
        Ecosystem::Cargo => &["https://index.crates.io"],
        Ecosystem::Go => &["https://proxy.golang.org"],
        _ => &[],
    }
}

impl Source {
    /// Gives a source that is equal for all spellings of one registry.
    pub fn canonical(&self, ecosystem: Ecosystem) -> Self {
        let Self::Registry(url) = self else {
            return self.clone();
        };
        let url = url.trim_end_matches('/');
        // Old lock files reach the public registry without TLS.
        let secure = url.replacen("http://", "https://", 1);
        if public_registries(ecosystem).contains(&secure.as_str()) {
            return Self::UsualRegistry;
        }
        Self::Registry(url.to_owned())
    }
}
