use std::sync::Arc;

use airlock_policy::Action;
use airlock_types::{Limits, json};
use serde::de::DeserializeOwned;
use wasmtime::Store;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::meter::{self, Meter};
use crate::wasi::{self, Tail};
use crate::{CallId, CallRequest, Driver, Finished, Kind, Operation, Stop, types};

const MAX_WASI_RESOURCES: usize = 1024;

/// The host's side of one running instance.
pub struct Guest {
    wasi: WasiCtx,
    resources: ResourceTable,
    pub(crate) printed: Tail,
    pub(crate) meter: Meter,
}

impl Guest {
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
        let mut store = Store::new(
            engine,
            Self {
                wasi,
                resources,
                printed,
                meter,
            },
        );
        meter::attach(&mut store)?;
        Ok(store)
    }

    /// There is none while a plugin describes itself.
    pub(crate) fn driver(&self) -> Result<Arc<dyn Driver>, Stop> {
        self.meter
            .driver
            .clone()
            .ok_or_else(|| Stop::Breach("`describe` may not call the host".into()))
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
    pub async fn finish(
        &mut self,
        call: CallId,
        kind: Kind,
    ) -> wasmtime::Result<Result<Finished, types::Error>> {
        Ok(self.driver()?.finish(call, kind).await?.map_err(Into::into))
    }

    /// Waits for a call of this action, and reads its value.
    pub async fn finish_as<T: DeserializeOwned>(
        &mut self,
        call: CallId,
        action: &Action,
    ) -> wasmtime::Result<Result<T, types::Error>> {
        Ok(self
            .finish_with_handle(call, action)
            .await?
            .map(|(value, _)| value))
    }

    /// The same, with the handle that it made.
    pub async fn finish_with_handle<T: DeserializeOwned>(
        &mut self,
        call: CallId,
        action: &Action,
    ) -> wasmtime::Result<Result<(T, Option<u32>), types::Error>> {
        Ok(
            match self
                .finish(call, Kind::Capability(action.capability))
                .await?
            {
                Ok(Finished { value, handles }) => Ok((
                    serde_json::from_value(value).map_err(|_| misread(call, action))?,
                    handles.first().copied(),
                )),
                Err(error) => Err(error),
            },
        )
    }

    /// For an action that gives only a handle.
    pub async fn finish_as_handle(
        &mut self,
        call: CallId,
        action: &Action,
    ) -> wasmtime::Result<Result<u32, types::Error>> {
        Ok(match self.finish_with_handle(call, action).await? {
            Ok(((), handle)) => Ok(handle.ok_or_else(|| misread(call, action))?),
            Err(error) => Err(error),
        })
    }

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
