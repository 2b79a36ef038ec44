//! WASI with nothing behind it: time and randomness come from the run, and there are no files,
//! sockets or variables.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use tokio::io::AsyncWrite;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx};

use crate::{Driver, Guest, Stop};

/// Must be the version that `wasmtime_wasi` links, or the traps below would not replace its timers.
const MONOTONIC_CLOCK: &str = "wasi:clocks/monotonic-clock@0.2.12";
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const TAIL_BYTES: usize = 2048;

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    let mut clock = linker.allow_shadowing(true).instance(MONOTONIC_CLOCK)?;
    clock.func_wrap("now", |store, ()| {
        let clock = RunClock(store.data().driver().ok());
        Ok((HostMonotonicClock::now(&clock),))
    })?;
    clock.func_wrap("resolution", |_, ()| Ok((1_u64,)))?;
    for timer in ["subscribe-duration", "subscribe-instant"] {
        clock.func_wrap(timer, |_, (_,): (u64,)| refuse_to_sleep())?;
    }
    linker.allow_shadowing(false);
    Ok(())
}

fn refuse_to_sleep() -> wasmtime::Result<(Resource<DynPollable>,)> {
    let cause = "a plugin cannot sleep on the system clock; use the SDK's `workflow::sleep`";
    Err(Stop::Breach(cause.into()).into())
}

/// Makes a guest's WASI, with all its randomness drawn from `seed`.
pub(crate) fn context(driver: Option<Arc<dyn Driver>>, seed: u64, printed: &Tail) -> WasiCtx {
    let mut seeds = ChaCha20Rng::seed_from_u64(seed);
    WasiCtx::builder()
        .wall_clock(RunClock(driver.clone()))
        .monotonic_clock(RunClock(driver))
        .secure_random(ChaCha20Rng::from_rng(&mut seeds))
        .insecure_random(ChaCha20Rng::from_rng(&mut seeds))
        .insecure_random_seed(u128::from(seeds.next_u64()) << 64 | u128::from(seeds.next_u64()))
        .max_random_size(MAX_RANDOM_BYTES)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .stdout(printed.clone())
        .stderr(printed.clone())
        .build()
}

struct RunClock(Option<Arc<dyn Driver>>);

impl HostWallClock for RunClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.0
            .as_ref()
            .map_or(Duration::ZERO, |driver| driver.now())
    }
}

impl HostMonotonicClock for RunClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        HostWallClock::now(self)
            .as_nanos()
            .try_into()
            .unwrap_or(u64::MAX)
    }
}

/// The last of what the guest printed, which is where a panic leaves its message.
#[derive(Clone, Default)]
pub(crate) struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Tail {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.lock().make_contiguous()).into_owned()
    }
}

impl IsTerminal for Tail {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Tail {
    /// Only WASI 0.3 writes here, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl Pollable for Tail {
    async fn ready(&mut self) {}
}

impl OutputStream for Tail {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut tail = self.0.lock();
        tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}
