//! Selects a plugin's rows. A stranger's schema can be slow, so that is done against the clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use airlock_types::raw_json::RawRows;
use airlock_types::rows::{Selected, Selection};
use airlock_types::{Origin, Refusal, json};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Contract;

/// How long the schema may take over all rows. Reading and counting them is not part of that.
const SCHEMA_TIMEOUT: Duration = Duration::from_secs(10);

/// What a plugin's rows are selected from.
pub(super) enum Source {
    /// The output of an earlier activity.
    Output(Value, Origin),
    /// The rows of a request.
    Request(RawRows),
}

/// Adds up the time spent in the schema, a check that is still going on included.
#[derive(Default)]
struct Stopwatch {
    spent: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    fn elapsed(&self) -> Duration {
        let running = self.running_since.map(|since| since.elapsed());
        self.spent + running.unwrap_or_default()
    }

    fn start(&mut self) {
        self.running_since = Some(Instant::now());
    }

    fn stop(&mut self) {
        self.spent = self.elapsed();
        self.running_since = None;
    }

    fn is_over(&self) -> bool {
        self.elapsed() > SCHEMA_TIMEOUT
    }
}

/// Takes the rows that fit the plugin's schema, up to the cap, on a thread of its own.
pub(super) async fn select(
    contract: Arc<Contract>,
    selection: Selection,
    source: Source,
) -> Result<Selected, Refusal> {
    let stopwatch = Arc::new(Mutex::new(Stopwatch::default()));
    let shared = stopwatch.clone();
    let check = move |row: &mut Value| check_row(&contract, row, &shared);
    let mut selecting = tokio::task::spawn_blocking(move || match source {
        Source::Output(value, _) => Ok(selection.apply(value, check)),
        Source::Request(rows) => selection.apply_to_text(&rows, check),
    });
    loop {
        let time_left = SCHEMA_TIMEOUT.saturating_sub(stopwatch.lock().elapsed());
        let joined = tokio::time::timeout(time_left, &mut selecting).await;
        if stopwatch.lock().is_over() {
            return Err(Refusal::Invalid(format!(
                "checking the rows against the plugin's schema took more than {SCHEMA_TIMEOUT:?}"
            )));
        }
        if let Ok(joined) = joined {
            return joined
                .map_err(anyhow::Error::from)?
                .map_err(Refusal::Invalid);
        }
    }
}

fn check_row(
    contract: &Contract,
    row: &mut Value,
    stopwatch: &Mutex<Stopwatch>,
) -> Result<(), String> {
    json::check_nesting(row).map_err(|reason| format!("it {reason}"))?;
    let Some(schema) = &contract.row else {
        return Ok(());
    };
    // The request has been refused by then, so this only lets the thread end.
    if stopwatch.lock().is_over() {
        return Ok(());
    }
    stopwatch.lock().start();
    let checked = schema.check_row(row);
    stopwatch.lock().stop();
    checked
}
