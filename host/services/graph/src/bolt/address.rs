use url::Url;

const DEFAULT_PORT: u16 = 7687;

#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// A `neo4j://` address, whose server may pass a query on to another member of its cluster.
    pub routed: bool,
}

impl Address {
    /// No error repeats `uri`, in case it holds a password.
    pub fn parse(uri: &str) -> Result<Self, String> {
        let expected = || {
            "NEO4J_URI must look like `bolt://host:7687`, with the scheme bolt, bolt+s, neo4j or neo4j+s".to_owned()
        };
        let url = Url::parse(uri).map_err(|_| expected())?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "NEO4J_URI may not hold credentials; use NEO4J_USER and NEO4J_PASSWORD".into(),
            );
        }
        let (routed, tls) = match url.scheme() {
            "bolt" => (false, false),
            "bolt+s" => (false, true),
            "neo4j" => (true, false),
            "neo4j+s" => (true, true),
            "bolt+ssc" | "neo4j+ssc" => {
                return Err(
                    "NEO4J_URI: certificates are always checked; use `+s`, and export SSL_CERT_FILE with the server's CA"
                        .into(),
                );
            }
            _ => return Err(expected()),
        };
        let host = url
            .host_str()
            .ok_or_else(expected)?
            .trim_matches(['[', ']'])
            .to_owned();
        Ok(Self {
            host,
            port: url.port().unwrap_or(DEFAULT_PORT),
            tls,
            routed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_scheme_host_and_port() {
        let expected = Address {
            host: "::1".into(),
            port: 7687,
            tls: true,
            routed: true,
        };
        assert_eq!(Address::parse("NEO4J+S://[::1]"), Ok(expected));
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
