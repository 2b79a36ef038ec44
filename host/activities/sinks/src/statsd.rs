//! The `statsd` built-in, which speaks DogStatsD over UDP.

use std::io;
use std::net::SocketAddr;

use airlock_definition::{Delivery, Produced, Sink};
use airlock_types::CallError;
use airlock_types::json::plain;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{UdpSocket, lookup_host};

/// DogStatsD's own limit on a tag.
const MAX_TAG_CHARACTERS: usize = 200;

/// The `statsd` activity, which sends one metric for each row.
pub struct Statsd {
    /// The host of the StatsD agent. Nothing is sent without one.
    pub host: Option<String>,
    /// The agent's port.
    pub port: u16,
    /// The tags that every metric gets.
    pub constant_tags: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Parameters {
    /// The metric's name
    #[schemars(regex(pattern = "^[A-Za-z][A-Za-z0-9_.-]{0,199}$"))]
    metric: String,
    /// The key of each row's number
    value_field: String,
    #[serde(default)]
    metric_type: MetricType,
    /// The keys that become `key:value` tags
    #[serde(default)]
    tag_fields: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum MetricType {
    #[default]
    Gauge,
    Increment,
    Decrement,
}

#[async_trait]
impl Sink for Statsd {
    type Parameters = Parameters;

    const NAME: &str = "statsd";
    const DESCRIPTION: &str = "Sends one DogStatsD metric for each row";

    async fn send(
        &self,
        parameters: Parameters,
        delivery: Delivery,
    ) -> Result<Produced, CallError> {
        let Some(host) = &self.host else {
            let metric = &parameters.metric;
            tracing::warn!("STATSD_HOST is not set, so the metric {metric} is not sent");
            return Ok(Produced {
                output: json!({ "metrics_emitted": 0 }),
                dropped: Vec::new(),
            });
        };

        let field = &parameters.value_field;
        let mut lines = Vec::new();
        let mut skipped = 0;
        // A row with no value has nothing to report, and does not count as left out.
        for row in delivery.rows.iter().filter(|row| !row[field].is_null()) {
            match finite_number(&row[field]) {
                Some(value) => lines.push(self.line(&parameters, value, row)),
                None => skipped += 1,
            }
        }

        let port = self.port;
        transmit(host, port, &lines).await.map_err(|error| {
            CallError::Unavailable(format!("cannot send to StatsD at {host}:{port} ({error})"))
        })?;

        let mut dropped = Vec::new();
        if skipped > 0 {
            dropped.push(format!(
                "{skipped} rows were left out, as their `{field}` is not a number"
            ));
        }
        Ok(Produced {
            output: json!({ "metrics_emitted": lines.len() }),
            dropped,
        })
    }
}

impl Statsd {
    /// Writes one metric, such as `open.findings:3|g|#team:web`.
    fn line(&self, parameters: &Parameters, value: f64, row: &Value) -> String {
        let metric = &parameters.metric;
        let untagged = match parameters.metric_type {
            MetricType::Gauge => format!("{metric}:{value}|g"),
            MetricType::Increment => format!("{metric}:{value}|c"),
            MetricType::Decrement => format!("{metric}:{}|c", -value),
        };
        let tags = self.tags(&parameters.tag_fields, row);
        if tags.is_empty() {
            return untagged;
        }
        format!("{untagged}|#{tags}")
    }

    /// Writes the tags of a row's `fields`, and then the constant ones.
    fn tags(&self, fields: &[String], row: &Value) -> String {
        let mut tags = Vec::new();
        for field in fields {
            if !row[field].is_null() {
                tags.push(inert(&format!("{field}:{}", plain(&row[field]))));
            }
        }
        tags.extend(self.constant_tags.iter().map(|tag| inert(tag)));
        tags.join(",")
    }
}

/// Reads a number, which may be written as text.
fn finite_number(value: &Value) -> Option<f64> {
    let number: f64 = plain(value).trim().parse().ok()?;
    number.is_finite().then_some(number)
}

/// Rewrites a tag so that a row's text cannot end it or start another metric.
fn inert(tag: &str) -> String {
    let is_syntax = |character: char| character.is_control() || "|,#".contains(character);
    let short: String = tag.chars().take(MAX_TAG_CHARACTERS).collect();
    short.replace(is_syntax, "_")
}

/// Sends each line as one datagram.
async fn transmit(host: &str, port: u16, lines: &[String]) -> io::Result<()> {
    // Agents listen on IPv4 far more often, so `localhost` should mean that.
    let address = lookup_host((host, port))
        .await?
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or(io::ErrorKind::NotFound)?;
    let any_local = match address {
        SocketAddr::V4(_) => "0.0.0.0:0",
        SocketAddr::V6(_) => "[::]:0",
    };
    let socket = UdpSocket::bind(any_local).await?;
    for line in lines {
        socket.send_to(line.as_bytes(), address).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::for_tests::deliver;

    struct Sent {
        first_line: String,
        produced: Produced,
    }

    /// Sends rows, of which one at least must be a metric, to an agent on loopback.
    async fn send(metric_type: &str, constant_tags: &[&str], rows: Value) -> Sent {
        let agent = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let statsd = Statsd {
            host: Some("127.0.0.1".into()),
            port: agent.local_addr().unwrap().port(),
            constant_tags: constant_tags.iter().map(|tag| (*tag).into()).collect(),
        };
        let parameters = json!({
            "metric": "open",
            "value_field": "n",
            "metric_type": metric_type,
            "tag_fields": ["team"],
        });
        let produced = deliver(&statsd, parameters, rows).await.unwrap();
        let mut datagram = Vec::with_capacity(1000);
        agent.recv_buf(&mut datagram).await.unwrap();
        Sent {
            first_line: String::from_utf8(datagram).unwrap(),
            produced,
        }
    }

    #[tokio::test]
    async fn each_type_of_metric_has_its_line() {
        let cases = [
            ("gauge", "open:2|g"),
            ("increment", "open:2|c"),
            ("decrement", "open:-2|c"),
        ];
        for (metric_type, expected) in cases {
            let sent = send(metric_type, &[], json!([{ "n": 2 }])).await;
            assert_eq!(sent.first_line, expected);
        }
    }

    #[tokio::test]
    async fn a_rows_tags_come_before_the_constant_ones() {
        let sent = send("gauge", &["env:test"], json!([{ "n": 2, "team": "web" }])).await;
        assert_eq!(sent.first_line, "open:2|g|#team:web,env:test");
    }

    #[tokio::test]
    async fn only_a_value_that_is_no_number_counts_as_left_out() {
        let rows = json!([{ "n": " 1.5 " }, { "n": "many" }, { "n": "inf" }, { "n": null }, {}]);
        let expected = Produced {
            output: json!({ "metrics_emitted": 1 }),
            dropped: vec!["2 rows were left out, as their `n` is not a number".into()],
        };
        assert_eq!(send("gauge", &[], rows).await.produced, expected);
    }

    #[tokio::test]
    async fn nothing_is_sent_without_a_host() {
        let statsd = Statsd {
            host: None,
            port: 0,
            constant_tags: Vec::new(),
        };
        let parameters = json!({ "metric": "open", "value_field": "n" });
        let produced = deliver(&statsd, parameters, json!([{ "n": 1 }]))
            .await
            .unwrap();
        assert_eq!(produced.output, json!({ "metrics_emitted": 0 }));
    }

    #[test]
    fn a_tag_cannot_start_another_tag_or_metric() {
        assert_eq!(inert("a,b\nforged:1|c|#d"), "a_b_forged:1_c__d");
    }

    #[test]
    fn a_tag_is_cut_to_its_limit_in_characters() {
        assert_eq!(inert(&"é".repeat(300)), "é".repeat(MAX_TAG_CHARACTERS));
    }
}
