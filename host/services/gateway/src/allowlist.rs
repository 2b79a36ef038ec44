use std::net::IpAddr;

use url::{Host, Url};
use wildmatch::WildMatch;

use crate::addresses::{is_metadata, is_public};

/// The word that stands for [`PUBLIC_REGISTRIES`].
const REGISTRIES: &str = "registries";
const PUBLIC_REGISTRIES: &str = "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com pypi.org \
    files.pythonhosted.org index.crates.io static.crates.io proxy.golang.org sum.golang.org rubygems.org \
    index.rubygems.org repo.maven.apache.org repo1.maven.org plugins.gradle.org api.nuget.org repo.packagist.org \
    pub.dev repo.hex.pm";

#[derive(Debug, Clone)]
struct Entry {
    host: String,
    /// None stands for 80 and 443.
    port: Option<u16>,
    /// The operator named this very host, so it may be inside their network.
    is_named: bool,
}

#[derive(Debug, Clone)]
pub struct Allowlist(Vec<Entry>);

impl Allowlist {
    /// Each entry is `host`, `host:port`, a glob such as `*.example.com`, `registries` or `none`.
    pub fn new(entries: &[String]) -> Result<Self, String> {
        let mut list = Vec::new();
        for entry in entries
            .iter()
            .map(|entry| entry.to_ascii_lowercase())
            .filter(|entry| entry != "none")
        {
            if entry == REGISTRIES {
                list.extend(PUBLIC_REGISTRIES.split(' ').map(|host| Entry {
                    host: host.into(),
                    port: None,
                    is_named: false,
                }));
                continue;
            }
            let (host, port) = match entry
                .rsplit_once(':')
                .and_then(|(host, port)| Some((host, port.parse().ok()?)))
            {
                Some((host, port)) => (host, Some(port)),
                None => (entry.as_str(), None),
            };
            let wrong = |_| {
                format!(
                    "{entry:?} must look like host, host:port or *.example.com, with no scheme or path"
                )
            };
            let host = Host::parse(host).map_err(wrong)?.to_string();
            list.push(Entry {
                is_named: !host.contains('*'),
                host,
                port,
            });
        }
        Ok(Self(list))
    }

    pub(crate) fn of(url: &Url, is_named: bool) -> Self {
        Self(vec![Entry {
            host: url.host_str().unwrap_or_default().into(),
            port: url.port_or_known_default(),
            is_named,
        }])
    }

    pub fn add(&mut self, url: &Url) {
        self.0.extend(Self::of(url, true).0);
    }

    /// Without their ports.
    pub fn hosts(&self) -> Vec<String> {
        self.0.iter().map(|entry| entry.host.clone()).collect()
    }

    /// The first name, not address, that is listed with a port other than 80 or 443.
    pub fn name_with_other_port(&self) -> Option<String> {
        self.0.iter().find_map(|Entry { host, port, .. }| {
            let port = port.filter(|port| !matches!(port, 80 | 443))?;
            matches!(Host::parse(host), Ok(Host::Domain(_))).then(|| format!("{host}:{port}"))
        })
    }

    /// `host` is as a URL spells it.
    pub fn lists(&self, host: &str, port: u16) -> bool {
        let has_port = |entry: &&Entry| {
            entry
                .port
                .map_or(matches!(port, 80 | 443), |listed| listed == port)
        };
        self.0
            .iter()
            .filter(has_port)
            .any(|entry| WildMatch::new(&entry.host).matches(host))
    }

    /// Whether a listed host may lead to this address.
    pub fn admits(&self, host: &str, address: IpAddr) -> bool {
        let is_named = |name: &str| {
            self.0.iter().any(|entry| {
                entry.is_named
                    && entry.host.trim_matches(['[', ']']) == name.trim_matches(['[', ']'])
            })
        };
        is_public(address)
            || is_named(&address.to_string())
            || is_named(host) && !is_metadata(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(entries: &str) -> Result<Allowlist, String> {
        Allowlist::new(&Vec::from_iter(entries.split(' ').map(String::from)))
    }

    #[test]
    fn a_host_is_listed_only_whole_and_with_its_port() {
        let list = list("*.Example.com npm.corp:4873 [::1]:9").unwrap();
        let asked = [("a.example.com", 443), ("npm.corp", 4873), ("[::1]", 9)];
        assert!(asked.iter().all(|(host, port)| list.lists(host, *port)));
        let asked = [
            ("a.example.com", 22),
            ("badexample.com", 443),
            ("a.example.com.evil", 443),
            ("npm.corp", 443),
        ];
        assert!(!asked.iter().any(|(host, port)| list.lists(host, *port)));
        assert_eq!(
            list.name_with_other_port().as_deref(),
            Some("npm.corp:4873")
        );
        assert_eq!(
            self::list("[::1]:9 a.corp:443")
                .unwrap()
                .name_with_other_port(),
            None
        );
        assert!(
            self::list("https://npm.corp/")
                .unwrap_err()
                .contains("no scheme or path")
        );
    }

    #[test]
    fn only_a_host_that_is_named_in_full_may_be_private() {
        let list = list("registries *.example.com npm.corp 10.9.9.9").unwrap();
        let admits = |host, address: &str| list.admits(host, address.parse().unwrap());
        let registry = &list.0[0].host;
        assert!(
            admits("npm.corp", "10.0.0.1")
                && admits("a.example.com", "10.9.9.9")
                && admits(registry, "8.8.8.8")
        );
        assert!(
            !admits("a.example.com", "10.0.0.1")
                && !admits(registry, "127.0.0.1")
                && !admits("npm.corp", "169.254.169.254")
        );
    }
}
