//! What an agent has spent.

use std::sync::Arc;

use airlock_models::{Price, Tokens};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// The budget can be passed by what this many replies cost.
const MAX_OPEN_REQUESTS: usize = 4;
const MAX_EVENT_BYTES: usize = 8 << 20;

pub struct Meter {
    budget_usd: f64,
    /// With the estimates for open requests.
    spent_usd: Mutex<f64>,
    places: Arc<Semaphore>,
    /// Fires when a request is refused.
    pub exhausted: CancellationToken,
}

impl Meter {
    pub(crate) fn new(budget_usd: f64) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(MAX_OPEN_REQUESTS));
        Arc::new(Self {
            budget_usd,
            spent_usd: Mutex::new(0.0),
            places,
            exhausted: CancellationToken::new(),
        })
    }

    /// Waits for open requests to end.
    pub async fn total_usd(&self) -> f64 {
        let _all = self.places.acquire_many(MAX_OPEN_REQUESTS as u32).await;
        (*self.spent_usd.lock() * 1e6).round().abs() / 1e6
    }

    pub(crate) async fn begin(
        self: &Arc<Self>,
        price: Price,
        sent_bytes: usize,
    ) -> Option<Reading> {
        let _place = self.places.clone().acquire_owned().await.ok()?;
        let mut spent = self.spent_usd.lock();
        if *spent >= self.budget_usd {
            self.exhausted.cancel();
            return None;
        }
        let reserved_usd = price.of(Tokens::estimate(sent_bytes, 0));
        *spent += reserved_usd;
        let usage = Usage {
            sent_bytes,
            ..Usage::default()
        };
        Some(Reading {
            meter: self.clone(),
            price: Some(price),
            reserved_usd,
            usage,
            line: Vec::new(),
            _place,
        })
    }
}

/// One request. It is charged when dropped, so hanging up on a reply does not make it free.
pub(crate) struct Reading {
    meter: Arc<Meter>,
    price: Option<Price>,
    reserved_usd: f64,
    usage: Usage,
    line: Vec<u8>,
    _place: OwnedSemaphorePermit,
}

impl Reading {
    pub fn waive(&mut self) {
        self.price = None;
    }

    pub fn see_whole(&mut self, body: &[u8]) {
        self.usage.see(body);
    }

    pub fn see_events(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() > MAX_EVENT_BYTES {
                self.line
                    .strip_prefix(b"data:")
                    .into_iter()
                    .for_each(|event| self.usage.see(event));
                self.line.clear();
            }
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        *self.meter.spent_usd.lock() += self
            .price
            .map_or(0.0, |price| price.of(self.usage.tokens()))
            - self.reserved_usd;
    }
}

#[derive(Default)]
struct Usage {
    sent_bytes: usize,
    /// Received since the provider last reported its count.
    uncounted_bytes: usize,
    reported: Tokens,
    is_final: bool,
}

impl Usage {
    fn see(&mut self, json: &[u8]) {
        self.uncounted_bytes += json.len();
        let parse = |_| serde_json::from_slice::<Value>(json).ok();
        let Some(event) = memchr::memmem::find(json, b"\"usage\"").and_then(parse) else {
            return;
        };
        let places = [
            &event["usage"],
            &event["response"]["usage"],
            &event["message"]["usage"],
        ];
        let Some(usage) = places.into_iter().find(|usage| usage.is_object()) else {
            return;
        };
        // A proxy may give one count under the names of several providers.
        let count = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| usage.pointer(name)?.as_u64())
                .max()
                .unwrap_or(0)
        };
        // Anthropic counts cached tokens apart, and OpenAI among the rest.
        let apart = [
            "/input_tokens",
            "/cache_read_input_tokens",
            "/cache_creation_input_tokens",
        ];
        let summed = apart
            .iter()
            .map(|name| count(&[name]))
            .fold(0, u64::saturating_add);
        let Tokens {
            input,
            cache_read,
            cache_written,
            cache_written_long,
            output,
        } = self.reported;
        self.reported = Tokens {
            input: input.max(summed).max(count(&["/prompt_tokens"])),
            cache_read: cache_read.max(count(&[
                "/cache_read_input_tokens",
                "/prompt_tokens_details/cached_tokens",
                "/input_tokens_details/cached_tokens",
            ])),
            cache_written: cache_written.max(count(&["/cache_creation_input_tokens"])),
            cache_written_long: cache_written_long
                .max(count(&["/cache_creation/ephemeral_1h_input_tokens"])),
            output: output.max(count(&["/output_tokens", "/completion_tokens"])),
        };
        (self.uncounted_bytes, self.is_final) = (0, event["type"] != "message_start");
    }

    fn tokens(&self) -> Tokens {
        let estimate = Tokens::estimate(
            self.sent_bytes,
            if self.is_final {
                0
            } else {
                self.uncounted_bytes
            },
        );
        let input = if self.reported.input == 0 {
            estimate.input
        } else {
            self.reported.input
        };
        Tokens {
            input,
            output: self.reported.output.saturating_add(estimate.output),
            ..self.reported
        }
    }
}

#[cfg(test)]
mod tests {
    use airlock_models::Prices;

    use super::*;

    /// At a dollar a token, and nothing for cached ones, in chunks of seven bytes.
    async fn cost_of(stream: &str) -> f64 {
        let meter = Meter::new(1e9);
        let mut reading = meter
            .begin(Prices::new("m=1e6/1e6/0").unwrap().of("m").unwrap(), 400)
            .await
            .unwrap();
        stream
            .as_bytes()
            .chunks(7)
            .for_each(|chunk| reading.see_events(chunk));
        drop(reading);
        meter.total_usd().await
    }

    #[tokio::test]
    async fn each_format_is_read_and_a_reply_that_was_cut_short_is_estimated() {
        let start = "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":10,\"cache_read_input_tokens\":90,\"output_tokens\":1}}}\n\n";
        assert_eq!(
            cost_of(&format!(
                "{start}data: {{\"usage\":{{\"output_tokens\":5}}}}\r\n\r\n"
            ))
            .await,
            15.0
        );
        assert_eq!(
            cost_of(&format!("{start}data:{}\n", "x".repeat(79))).await,
            31.0
        );
        let completion = "data: {\"usage\":{\"prompt_tokens\":100,\"prompt_tokens_details\":{\"cached_tokens\":90},\"completion_tokens\":5}}\n\ndata: [DONE]\n\n";
        assert_eq!(cost_of(completion).await, 15.0);
        let in_both_forms = completion.replace(
            "\"completion_",
            "\"cache_read_input_tokens\":90,\"completion_",
        );
        assert_eq!(cost_of(&in_both_forms).await, 15.0);
        assert_eq!(
            cost_of("data: {\"response\":{\"usage\":{\"input_tokens\":10,\"output_tokens\":5}}}\n")
                .await,
            15.0
        );
        let for_an_hour = "data: {\"usage\":{\"cache_creation_input_tokens\":12,\"cache_creation\":{\"ephemeral_1h_input_tokens\":8}}}\n";
        assert_eq!(cost_of(for_an_hour).await, 21.0);
        assert_eq!(cost_of("").await, 100.0);
    }
}
