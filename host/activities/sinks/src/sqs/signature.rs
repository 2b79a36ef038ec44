//! AWS's Signature Version 4, for a POST to SQS with no query.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use reqwest::Url;
use ring::{digest, hmac};
use secrecy::ExposeSecret;

use super::AwsCredentials;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// A request's headers, in the order of their names, as the signature wants them.
type Headers = BTreeMap<&'static str, String>;

pub struct Signer<'a> {
    pub endpoint: &'a Url,
    pub region: &'a str,
    pub credentials: &'a AwsCredentials,
    pub now: DateTime<Utc>,
}

impl Signer<'_> {
    /// Gives all the headers of a request for `action`, with its signature.
    pub fn headers(&self, action: &str, body: &str) -> Headers {
        let mut headers = Headers::from([
            ("content-type", "application/x-amz-json-1.0".to_owned()),
            ("host", self.endpoint.authority().to_owned()),
            ("x-amz-date", self.time()),
            ("x-amz-target", format!("AmazonSQS.{action}")),
        ]);
        if let Some(token) = &self.credentials.session_token {
            headers.insert("x-amz-security-token", token.expose_secret().to_owned());
        }
        let authorization = self.authorization(&headers, body);
        headers.insert("authorization", authorization);
        headers
    }

    fn authorization(&self, headers: &Headers, body: &str) -> String {
        let names: Vec<_> = headers.keys().copied().collect();
        let names = names.join(";");
        let mut lines = String::new();
        for (name, value) in headers {
            lines += &format!("{name}:{value}\n");
        }
        let path = self.endpoint.path();
        let request = format!("POST\n{path}\n\n{lines}\n{names}\n{}", sha256(body));

        let day = self.now.format("%Y%m%d");
        let scope = format!("{day}/{}/sqs/aws4_request", self.region);
        let time = self.time();
        let text_to_sign = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(&request));
        let signature = hex::encode(sign(&self.key_for(&scope), &text_to_sign));

        let credential = format!("{}/{scope}", self.credentials.key_id);
        format!("{ALGORITHM} Credential={credential}, SignedHeaders={names}, Signature={signature}")
    }

    /// Derives the signing key, by signing each part of the scope in turn.
    fn key_for(&self, scope: &str) -> Vec<u8> {
        let mut key = format!("AWS4{}", self.credentials.secret.expose_secret()).into_bytes();
        for part in scope.split('/') {
            key = sign(&key, part);
        }
        key
    }

    fn time(&self) -> String {
        self.now.format("%Y%m%dT%H%M%SZ").to_string()
    }
}

fn sha256(text: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

fn sign(key: &[u8], text: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected signature is the one that botocore makes of the same request.
    #[test]
    fn a_request_is_signed_with_its_session_token() {
        let signer = Signer {
            endpoint: &"https://sqs.example:8443/".parse().unwrap(),
            region: "eu-west-1",
            credentials: &AwsCredentials {
                key_id: "AKID".into(),
                secret: "secret".into(),
                session_token: Some("token".into()),
            },
            now: "2026-01-02T03:04:05Z".parse().unwrap(),
        };
        let expected = "AWS4-HMAC-SHA256 Credential=AKID/20260102/eu-west-1/sqs/aws4_request, \
            SignedHeaders=content-type;host;x-amz-date;x-amz-security-token;x-amz-target, \
            Signature=692efb992f7ea914482fc21b3313f8f762a8bd9cb6931dfe160db82f5bc866a7";
        assert_eq!(
            signer.headers("SendMessage", "{}")["authorization"],
            expected
        );
    }
}
