//! Turns SIGINT and SIGTERM into requests to stop.

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Is longer than the worker's own grace for activities, so it is reached only if Temporal is gone.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// The two ways in which a host is told to stop.
#[derive(Clone, Default)]
pub struct Signals {
    /// Fires on the first signal, and asks for a graceful end.
    pub shutdown: CancellationToken,
    /// Fires on a second signal, or when the graceful end takes too long.
    pub abort: CancellationToken,
}

impl Signals {
    /// Takes over both signals for the rest of the process's life.
    pub fn listen() -> Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let signals = Self::default();
        let Self { shutdown, abort } = signals.clone();
        tokio::spawn(async move {
            let mut next_signal = async || {
                tokio::select! {
                    _ = interrupt.recv() => (),
                    _ = terminate.recv() => (),
                }
            };
            next_signal().await;
            tracing::info!("stopping; open runs go on at the next start");
            shutdown.cancel();
            tokio::time::timeout(SHUTDOWN_TIMEOUT, next_signal())
                .await
                .ok();
            abort.cancel();
        });
        Ok(signals)
    }
}
