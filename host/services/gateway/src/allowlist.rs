//! The hosts that a sandbox may reach, and the addresses to which their names may lead.

use std::net::IpAddr;

use url::{Host, Url};
use wildmatch::WildMatch;

use crate::addresses::{is_metadata, is_public, without_brackets};

/// The hosts for which the entry `registries` stands.
pub const PUBLIC_REGISTRIES: [&str; 18] = [
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "index.crates.io",
    "static.crates.io",
    "proxy.golang.org",
    "sum.golang.org",
    "rubygems.org",
    "index.rubygems.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "api.nuget.org",
    "repo.packagist.org",
    "pub.dev",
    "repo.hex.pm",
];
/// The ports of an entry that names none.
const WEB_PORTS: [u16; 2] = [80, 443];

/// The addresses to which a listed host may lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    PublicOnly,
    /// The operator named this very host, so it may be inside their network.
    MayBePrivate,
}

#[derive(Debug, Clone)]
struct Entry {
    /// A name, an address or a glob, as a URL spells it.
    host: String,
    port: Option<u16>,
    reach: Reach,
}

impl Entry {
    fn parse(text: &str) -> Result<Self, String> {
        let mut host = text;
        let mut port = None;
        if let Some((before, after)) = text.rsplit_once(':')
            && let Ok(number) = after.parse()
        {
            host = before;
            port = Some(number);
        }
        let Ok(host) = Host::parse(host) else {
            return Err(format!(
                "{text:?} must look like host, host:port or *.example.com, with no scheme or path"
            ));
        };
        let host = host.to_string();
        let reach = if host.contains('*') {
            Reach::PublicOnly
        } else {
            Reach::MayBePrivate
        };
        Ok(Self { host, port, reach })
    }

    fn public_registry(host: &str) -> Self {
        Self {
            host: host.into(),
            port: None,
            reach: Reach::PublicOnly,
        }
    }

    fn of(url: &Url, reach: Reach) -> Self {
        Self {
            host: url.host_str().unwrap_or_default().into(),
            port: url.port_or_known_default(),
            reach,
        }
    }

    fn matches(&self, host: &str, port: u16) -> bool {
        let has_port = match self.port {
            Some(listed) => listed == port,
            None => WEB_PORTS.contains(&port),
        };
        has_port && WildMatch::new(&self.host).matches(host)
    }
}

/// The hosts and ports that the operator lets a sandbox reach.
#[derive(Debug, Clone)]
pub struct Allowlist(Vec<Entry>);

impl Allowlist {
    /// Reads the operator's list. Each entry is `host`, `host:port`, a glob such as
    /// `*.example.com`, `registries` or `none`.
    pub fn new(entries: &[String]) -> Result<Self, String> {
        let mut list = Vec::new();
        for entry in entries {
            match entry.to_ascii_lowercase().as_str() {
                "none" => {}
                "registries" => list.extend(PUBLIC_REGISTRIES.map(Entry::public_registry)),
                text => list.push(Entry::parse(text)?),
            }
        }
        Ok(Self(list))
    }

    /// Lists nothing but the host and port of `url`.
    pub(crate) fn of(url: &Url, reach: Reach) -> Self {
        Self(vec![Entry::of(url, reach)])
    }

    /// Adds the host and port of a URL that the operator gave. It may be inside their network.
    pub fn add(&mut self, url: &Url) {
        self.0.push(Entry::of(url, Reach::MayBePrivate));
    }

    /// Gives the listed hosts, without their ports.
    pub fn hosts(&self) -> Vec<String> {
        self.0.iter().map(|entry| entry.host.clone()).collect()
    }

    /// Finds the first name, not address, that is listed with a port other than 80 or 443.
    pub fn name_with_other_port(&self) -> Option<String> {
        for entry in &self.0 {
            if let Some(port) = entry.port
                && !WEB_PORTS.contains(&port)
                && matches!(Host::parse(&entry.host), Ok(Host::Domain(_)))
            {
                return Some(format!("{}:{port}", entry.host));
            }
        }
        None
    }

    /// Tells whether a host, as a URL spells it, is listed with this port.
    pub fn lists(&self, host: &str, port: u16) -> bool {
        self.0.iter().any(|entry| entry.matches(host, port))
    }

    /// Tells whether a listed host may lead to this address.
    pub fn admits(&self, host: &str, address: IpAddr) -> bool {
        if is_public(address) || self.may_be_private(&address.to_string()) {
            return true;
        }
        self.may_be_private(host) && !is_metadata(address)
    }

    fn may_be_private(&self, host: &str) -> bool {
        self.0.iter().any(|entry| {
            entry.reach == Reach::MayBePrivate
                && without_brackets(&entry.host) == without_brackets(host)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITH_PORTS: &str = "*.Example.com npm.corp:4873 [::1]:9";

    fn list(entries: &str) -> Result<Allowlist, String> {
        let entries: Vec<_> = entries.split(' ').map(String::from).collect();
        Allowlist::new(&entries)
    }

    fn lists(host: &str, port: u16) -> bool {
        list(WITH_PORTS).unwrap().lists(host, port)
    }

    fn admits(host: &str, address: &str) -> bool {
        let list = list("registries *.example.com npm.corp 10.9.9.9").unwrap();
        list.admits(host, address.parse().unwrap())
    }

    #[test]
    fn a_host_is_listed_by_glob_name_or_address() {
        assert!(lists("a.example.com", 443));
        assert!(lists("npm.corp", 4873));
        assert!(lists("[::1]", 9));
    }

    #[test]
    fn a_host_is_listed_only_with_its_port() {
        assert!(!lists("a.example.com", 22));
        assert!(!lists("npm.corp", 443));
    }

    #[test]
    fn a_host_is_listed_only_whole() {
        assert!(!lists("badexample.com", 443));
        assert!(!lists("a.example.com.evil", 443));
    }

    #[test]
    fn none_lists_nothing() {
        assert_eq!(list("None").unwrap().hosts(), [""; 0]);
    }

    #[test]
    fn an_entry_may_not_be_a_url() {
        let refusal = list("https://npm.corp/").unwrap_err();
        assert!(refusal.contains("no scheme or path"), "{refusal}");
    }

    #[test]
    fn only_a_name_with_an_unusual_port_is_reported() {
        let reported = |entries| list(entries).unwrap().name_with_other_port();
        assert_eq!(reported(WITH_PORTS).as_deref(), Some("npm.corp:4873"));
        assert_eq!(reported("[::1]:9 a.corp:443"), None);
    }

    #[test]
    fn any_host_may_lead_to_a_public_address() {
        assert!(admits(PUBLIC_REGISTRIES[0], "8.8.8.8"));
    }

    #[test]
    fn any_host_may_lead_to_a_listed_address() {
        assert!(admits("a.example.com", "10.9.9.9"));
    }

    #[test]
    fn only_a_host_that_is_named_in_full_may_be_private() {
        assert!(admits("npm.corp", "10.0.0.1"));
        assert!(!admits("a.example.com", "10.0.0.1"));
        assert!(!admits(PUBLIC_REGISTRIES[0], "127.0.0.1"));
    }

    #[test]
    fn no_name_may_lead_to_a_metadata_service() {
        assert!(!admits("npm.corp", "169.254.169.254"));
    }
}
