//! Bounds a guest's fuel, memory and host calls, and makes it share its core.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use airlock_types::Limits;
use async_trait::async_trait;
use wasmtime::{CallHook, CallHookHandler, ResourceLimiter, Store, StoreContextMut};

use crate::{Driver, Guest, Stop};

/// About a millisecond of work, after which other guests get a turn.
const FUEL_PER_TURN: u64 = 2_000_000;
const TIME_PER_TURN: Duration = Duration::from_millis(2);

/// A replay has to fit in one workflow task, so a whole history gets only this many steps' fuel.
const STEPS_OF_FUEL_PER_RUN: u64 = 8;
const HOST_CALLS_PER_STEP: u32 = 100_000;
const MAX_TABLE_ELEMENTS: usize = 200_000;

/// What a guest may hand over in one call. It is well above an output's limit, so that an output
/// that is too large is refused with its size.
const MIN_PAYLOAD_BYTES: usize = 32 << 20;

/// Catches work that costs little fuel but much time, such as copying or missing the cache.
const TIME_PER_RUN: Duration = Duration::from_secs(10);

/// What one guest has used of its limits.
pub(crate) struct Meter {
    pub limits: Limits,
    pub driver: Option<Arc<dyn Driver>>,
    step: u64,
    step_fuel: u64,
    run_fuel_left: u64,
    host_calls: u32,
    turn_began: Instant,
    memory_bytes: usize,
    table_elements: usize,
}

impl Meter {
    pub fn new(limits: Limits, driver: Option<Arc<dyn Driver>>) -> Self {
        Self {
            limits,
            step: driver.as_ref().map_or(0, |driver| driver.step()),
            driver,
            step_fuel: limits.step_fuel,
            run_fuel_left: limits.step_fuel.saturating_mul(STEPS_OF_FUEL_PER_RUN),
            host_calls: 0,
            turn_began: Instant::now(),
            memory_bytes: 0,
            table_elements: 0,
        }
    }

    /// Gives the fuel for the new step, given what the last one left.
    fn begin_step(&mut self, step: u64, unused_fuel: u64) -> u64 {
        self.run_fuel_left -= self.step_fuel.saturating_sub(unused_fuel);
        self.step_fuel = self.limits.step_fuel.min(self.run_fuel_left);
        self.step = step;
        self.host_calls = 0;
        self.turn_began = Instant::now();
        self.step_fuel
    }

    /// Says which limit on fuel the guest has met, and what to do about it.
    pub fn out_of_fuel(&self) -> String {
        if self.step_fuel < self.limits.step_fuel {
            format!(
                "the plugin used up the fuel of a whole run ({STEPS_OF_FUEL_PER_RUN} times \
                 AIRLOCK_STEP_FUEL); split the work over child runs"
            )
        } else {
            format!(
                "the plugin used up its fuel ({} per step, AIRLOCK_STEP_FUEL) \
                 without waiting; look for an endless loop",
                self.step_fuel
            )
        }
    }
}

pub(crate) fn attach(store: &mut Store<Guest>) -> wasmtime::Result<()> {
    let limits = store.data().meter.limits;
    store.set_fuel(limits.step_fuel)?;
    store.fuel_async_yield_interval(Some(FUEL_PER_TURN))?;
    store.set_hostcall_fuel(MIN_PAYLOAD_BYTES.max(limits.result_bytes.saturating_mul(2)));
    store.limiter(|guest| &mut guest.meter);
    store.call_hook_async(HostCalls);
    Ok(())
}

struct HostCalls;

#[async_trait]
impl CallHookHandler<Guest> for HostCalls {
    async fn handle_call_event(
        &self,
        mut store: StoreContextMut<'_, Guest>,
        event: CallHook,
    ) -> wasmtime::Result<()> {
        if !matches!(event, CallHook::ReturningFromHost) {
            return Ok(());
        }
        let unused_fuel = store.get_fuel()?;
        let meter = &mut store.data_mut().meter;
        let step = meter.driver.as_ref().map_or(0, |driver| driver.step());
        if step != meter.step {
            let fuel = meter.begin_step(step, unused_fuel);
            return store.set_fuel(fuel);
        }
        meter.host_calls += 1;
        if meter.host_calls > HOST_CALLS_PER_STEP {
            return Err(Stop::Breach(format!(
                "the plugin called the host more than {HOST_CALLS_PER_STEP} times without waiting"
            ))
            .into());
        }
        // Time in the host burns no fuel, so it needs a yield of its own.
        if meter.turn_began.elapsed() > TIME_PER_TURN {
            tokio::task::yield_now().await;
            meter.turn_began = Instant::now();
        }
        Ok(())
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory_bytes = self
            .memory_bytes
            .saturating_add(desired.saturating_sub(current));
        if self.memory_bytes > self.limits.memory_bytes {
            let limit = self.limits.memory_bytes >> 20;
            return Err(Stop::Breach(format!(
                "the plugin asked for more than {limit} MB of memory (AIRLOCK_MEMORY_MB)"
            ))
            .into());
        }
        if let Some(driver) = &self.driver {
            driver.note_memory(self.memory_bytes);
        }
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.table_elements = self
            .table_elements
            .saturating_add(desired.saturating_sub(current));
        if self.table_elements > MAX_TABLE_ELEMENTS {
            return Err(Stop::Breach(format!(
                "the plugin asked for more than {MAX_TABLE_ELEMENTS} table elements"
            ))
            .into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        128
    }

    fn tables(&self) -> usize {
        32
    }

    fn memories(&self) -> usize {
        4
    }
}

/// Reads the thread's own clock, so that a worker that is paused or starved does not blame its
/// guest.
fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// Gives up on `work` once it has kept a core busy for too long. Time spent on replay does not
/// count, as that work did fit at first.
pub(crate) async fn within_time<T>(
    driver: Option<&dyn Driver>,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    within(
        TIME_PER_RUN,
        || driver.is_some_and(Driver::is_replaying),
        work,
    )
    .await
}

async fn within<T>(
    limit: Duration,
    is_replaying: impl Fn() -> bool,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    let mut work = pin!(work);
    let mut busy = Duration::ZERO;
    let spent = metrics::counter!("airlock_guest_cpu_microseconds_total");
    poll_fn(|context| {
        let began = thread_time();
        let polled = work.as_mut().poll(context);
        let used = thread_time().saturating_sub(began);
        spent.increment(used.as_micros() as u64);
        if let Poll::Ready(result) = polled {
            return Poll::Ready(Ok(result));
        }
        if !is_replaying() {
            busy += used;
        }
        if busy > limit {
            let seconds = limit.as_secs();
            let cause = format!(
                "the plugin computed for more than {seconds} s; split the work over child runs"
            );
            return Poll::Ready(Err(Stop::Overrun(cause)));
        }
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(20);

    async fn compute_past_the_limit() {
        let began = thread_time();
        while thread_time() - began <= LIMIT {}
        tokio::task::yield_now().await;
    }

    #[tokio::test]
    async fn live_work_past_the_limit_is_an_overrun() {
        let ended = within(LIMIT, || false, compute_past_the_limit()).await;
        assert!(matches!(ended, Err(Stop::Overrun(_))));
    }

    #[tokio::test]
    async fn time_spent_on_replay_does_not_count() {
        let is_replaying = Cell::new(true);
        let work = async {
            compute_past_the_limit().await;
            is_replaying.set(false);
            tokio::task::yield_now().await;
        };
        assert!(within(LIMIT, || is_replaying.get(), work).await.is_ok());
    }
}
