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

pub struct Statsd {
    /// Nothing is sent without one.
    pub host: Option<String>,
    pub port: u16,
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
            tracing::warn!(
                "STATSD_HOST is not set, so the metric {} is not sent",
                parameters.metric
            );
            return Ok(Produced {
                output: json!({ "metrics_emitted": 0 }),
                dropped: Vec::new(),
            });
        };
        let valued = Vec::from_iter(
            delivery
                .rows
                .iter()
                .filter(|row| !row[&parameters.value_field].is_null()),
        );
        let lines = Vec::from_iter(valued.iter().filter_map(|row| self.line(&parameters, row)));
        let sent = self.transmit(host, &lines).await;
        sent.map_err(|error| {
            CallError::Unavailable(format!(
                "cannot send to StatsD at {host}:{} ({error})",
                self.port
            ))
        })?;
        let skipped = valued.len() - lines.len();
        let dropped = (skipped > 0).then(|| {
            format!(
                "{skipped} rows were left out, as their `{}` is not a number",
                parameters.value_field
            )
        });
        Ok(Produced {
            output: json!({ "metrics_emitted": lines.len() }),
            dropped: Vec::from_iter(dropped),
        })
    }
}

impl Statsd {
    fn line(&self, parameters: &Parameters, row: &Value) -> Option<String> {
        let value = plain(&row[&parameters.value_field])
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())?;
        let (value, kind) = match parameters.metric_type {
            MetricType::Gauge => (value, "g"),
            MetricType::Increment => (value, "c"),
            MetricType::Decrement => (-value, "c"),
        };
        let of_row = parameters
            .tag_fields
            .iter()
            .filter(|field| !row[field].is_null())
            .map(|field| format!("{field}:{}", plain(&row[field])));
        let tags = Vec::from_iter(
            of_row
                .chain(self.constant_tags.iter().cloned())
                .map(|tag| inert(&tag)),
        )
        .join(",");
        Some(format!(
            "{}:{value}|{kind}{}{tags}",
            parameters.metric,
            if tags.is_empty() { "" } else { "|#" }
        ))
    }

    async fn transmit(&self, host: &str, lines: &[String]) -> std::io::Result<()> {
        // Agents listen on IPv4 far more often, so `localhost` should mean that.
        let address = lookup_host((host, self.port))
            .await?
            .min_by_key(std::net::SocketAddr::is_ipv6)
            .ok_or(std::io::ErrorKind::NotFound)?;
        let socket = UdpSocket::bind(if address.is_ipv4() {
            "0.0.0.0:0"
        } else {
            "[::]:0"
        })
        .await?;
        for line in lines {
            socket.send_to(line.as_bytes(), address).await?;
        }
        Ok(())
    }
}

/// So that a row's text cannot end the tag or start another metric.
fn inert(tag: &str) -> String {
    tag.chars()
        .take(MAX_TAG_CHARACTERS)
        .map(|character| {
            if character.is_control() || "|,#".contains(character) {
                '_'
            } else {
                character
            }
        })
        .collect()
}
