//! Reads `NEO4J_URI`.

use url::Url;

const DEFAULT_PORT: u16 = 7687;
const WRONG_FORM: &str = "NEO4J_URI must look like `bolt://host:7687`, with the scheme bolt, \
    bolt+s, neo4j or neo4j+s";
const HOLDS_CREDENTIALS: &str =
    "NEO4J_URI may not hold credentials; use NEO4J_USER and NEO4J_PASSWORD";
const SKIPS_CERTIFICATES: &str = "NEO4J_URI: certificates are always checked; use `+s`, and \
    export SSL_CERT_FILE with the server's CA";

#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// Whether the scheme is `neo4j`, with which the server may pass a query on to another member
    /// of its cluster.
    pub routed: bool,
}

impl Address {
    /// Reads a URI. No error repeats it, in case it holds a password.
    pub fn parse(uri: &str) -> Result<Self, String> {
        let url = Url::parse(uri).map_err(|_| WRONG_FORM)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(HOLDS_CREDENTIALS.into());
        }
        let scheme = url.scheme();
        match scheme {
            "bolt" | "bolt+s" | "neo4j" | "neo4j+s" => {}
            "bolt+ssc" | "neo4j+ssc" => return Err(SKIPS_CERTIFICATES.into()),
            _ => return Err(WRONG_FORM.into()),
        }
        let host = url.host_str().ok_or(WRONG_FORM)?;
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(DEFAULT_PORT),
            tls: scheme.ends_with("+s"),
            routed: scheme.starts_with("neo4j"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_part_of_a_uri() {
        let expected = Address {
            host: "::1".into(),
            port: 7687,
            tls: true,
            routed: true,
        };
        assert_eq!(Address::parse("NEO4J+S://[::1]"), Ok(expected));
    }

    #[test]
    fn certificates_cannot_be_skipped() {
        assert_eq!(
            Address::parse("bolt+ssc://db"),
            Err(SKIPS_CERTIFICATES.into())
        );
    }

    #[test]
    fn never_repeats_a_password() {
        for uri in [
            "bolt://root:hunter2@db:7687",
            "root:hunter2@db",
            "bolt://root:hunter2/x@db",
        ] {
            assert!(!Address::parse(uri).unwrap_err().contains("hunter2"));
        }
    }
}
