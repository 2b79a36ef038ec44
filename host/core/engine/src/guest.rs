//! The host's side of one running instance, and what a capability's host functions call.

use std::sync::Arc;

use airlock_policy::Action;
use airlock_types::{Limits, json};
use serde::de::DeserializeOwned;
use wasmtime::Store;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::meter::{self, Meter};
use crate::wasi::{self, Tail};
use crate::{CallEnd, CallId, CallKind, CallRequest, Driver, Finished, Operation, Stop, types};

const MAX_WASI_RESOURCES: usize = 1024;

/// What a host function gives, in the shape that Wasmtime's bindings ask for.
///
/// The outer error stops the guest. The inner one is handed to it.
pub type ForGuest<T> = wasmtime::Result<Result<T, types::Error>>;

/// The host's side of one running instance.
pub struct Guest {
    wasi: WasiCtx,
    resources: ResourceTable,
    pub(crate) printed: Tail,
    pub(crate) meter: Meter,
}

impl Guest {
    /// Makes the Wasmtime store for one instance, with its limits in force.
    pub(crate) fn store(
        engine: &wasmtime::Engine,
        driver: Option<Arc<dyn Driver>>,
        seed: u64,
        limits: Limits,
    ) -> wasmtime::Result<Store<Self>> {
        let printed = Tail::default();
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(MAX_WASI_RESOURCES);
        let wasi = wasi::context(driver.clone(), seed, &printed);
        let meter = Meter::new(limits, driver);
        let guest = Self {
            wasi,
            resources,
            printed,
            meter,
        };
        let mut store = Store::new(engine, guest);
        meter::attach(&mut store)?;
        Ok(store)
    }

    /// Gives the run's driver. There is none while a plugin describes itself.
    pub(crate) fn driver(&self) -> Result<Arc<dyn Driver>, Stop> {
        let driver = self.meter.driver.clone();
        driver.ok_or_else(|| Stop::Breach("`describe` may not call the host".into()))
    }

    pub(crate) fn check_arguments(&self, bytes: usize) -> Result<(), Stop> {
        let limit = self.meter.limits.argument_bytes();
        if bytes > limit {
            return Err(Stop::Breach(format!(
                "the plugin passed {bytes} bytes in one call; the limit is {limit}"
            )));
        }
        Ok(())
    }

    /// Starts a capability call. The driver gates it.
    pub async fn start(&mut self, request: CallRequest) -> wasmtime::Result<CallId> {
        self.check_arguments(json::size(&request.arguments))?;
        Ok(self.driver()?.start(Operation::Call(request)).await?)
    }

    /// Waits for a call of this kind, and collects it.
    pub async fn finish(&mut self, call: CallId, kind: CallKind) -> ForGuest<Finished> {
        Ok(match self.driver()?.finish(call, kind).await? {
            CallEnd::Finished(finished) => Ok(finished),
            CallEnd::Failed(error) => Err(error.into()),
        })
    }

    /// Waits for a call of this action, and reads its value.
    pub async fn finish_as<T: DeserializeOwned>(
        &mut self,
        call: CallId,
        action: &Action,
    ) -> ForGuest<T> {
        let finished = self.finish_with_handle(call, action).await?;
        Ok(finished.map(|(value, _)| value))
    }

    /// Waits for a call of this action, and gives its value with the handle that it made, if any.
    pub async fn finish_with_handle<T: DeserializeOwned>(
        &mut self,
        call: CallId,
        action: &Action,
    ) -> ForGuest<(T, Option<u32>)> {
        let finished = match self
            .finish(call, CallKind::Capability(action.capability))
            .await?
        {
            Ok(finished) => finished,
            Err(error) => return Ok(Err(error)),
        };
        let value = serde_json::from_value(finished.value).map_err(|_| misread(call, action))?;
        Ok(Ok((value, finished.handles.first().copied())))
    }

    /// Waits for a call of an action that gives only a handle.
    pub async fn finish_as_handle(&mut self, call: CallId, action: &Action) -> ForGuest<u32> {
        match self.finish_with_handle(call, action).await? {
            Ok(((), Some(handle))) => Ok(Ok(handle)),
            Ok(((), None)) => Err(misread(call, action).into()),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Destroys the thing behind one of the guest's handles.
    pub async fn release_handle(&mut self, number: u32) -> wasmtime::Result<()> {
        Ok(self.driver()?.release_handle(number).await?)
    }
}

fn misread(call: CallId, action: &Action) -> Stop {
    Stop::Breach(format!(
        "the plugin finished call {call} as {}, which it is not",
        action.id()
    ))
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.resources,
        }
    }
}

impl types::Host for Guest {}
