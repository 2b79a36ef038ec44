//! The interfaces that need no grant, passed on to the driver.

use std::time::Duration;

use airlock_types::{LogLevel, json};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::bindings::retry;
use crate::bindings::workflow::{self, Level};
use crate::types::{self, Call, Error};
use crate::{Guest, Kind, Launch, Operation, Outcome, Report, Stop};

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    retry::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    workflow::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl Guest {
    fn read_launch(&self, launch: workflow::Launch) -> Result<Launch, Stop> {
        let bytes = launch
            .rows
            .iter()
            .chain([&launch.parameters, &launch.state])
            .map(String::len)
            .sum();
        self.check_arguments(bytes)?;
        let parse = |what, text: &str| {
            json::parse(text).map_err(|reason| Stop::Breach(format!("{what} of a launch {reason}")))
        };
        Ok(Launch {
            bytes,
            parameters: parse("the parameter object", &launch.parameters)?,
            rows: launch
                .rows
                .iter()
                .map(|row| parse("a row", row))
                .collect::<Result<_, _>>()?,
            state: parse("the state", &launch.state)?,
            phase: launch.phase,
            repositories: launch.repositories,
            handles: launch.handles,
        })
    }
}

impl retry::Host for Guest {
    async fn only_rows(&mut self, positions: Vec<u32>) -> Result<()> {
        self.check_arguments(size_of_val(positions.as_slice()))?;
        self.driver()?.retry_only(positions);
        Ok(())
    }
}

impl workflow::Host for Guest {
    async fn enter_phase(&mut self, name: String) -> Result<Result<(), Error>> {
        Ok(self.driver()?.enter_phase(name).await?.map_err(Into::into))
    }

    async fn wait_any(&mut self, calls: Vec<Call>) -> Result<u32> {
        Ok(self.driver()?.wait_any(&calls).await?.try_into()?)
    }

    async fn cancel(&mut self, call: Call) -> Result<()> {
        Ok(self.driver()?.cancel(call)?)
    }

    async fn discard(&mut self, call: Call) -> Result<()> {
        Ok(self.driver()?.discard(call).await?)
    }

    async fn start_timer(&mut self, milliseconds: u64) -> Result<Call> {
        Ok(self
            .driver()?
            .start(Operation::Timer(Duration::from_millis(milliseconds)))
            .await?)
    }

    async fn finish_timer(&mut self, call: Call) -> Result<Result<(), Error>> {
        Ok(self.finish(call, Kind::Timer).await?.map(drop))
    }

    async fn start_child(&mut self, launch: workflow::Launch) -> Result<Call> {
        Ok(self
            .driver()?
            .start(Operation::Child(self.read_launch(launch)?))
            .await?)
    }

    async fn finish_child(&mut self, call: Call) -> Result<Result<types::Outcome, Error>> {
        Ok(match self.finish(call, Kind::Child).await? {
            Ok(finished) => {
                let Outcome { output, problems } = serde_json::from_value(finished.value)?;
                Ok(types::Outcome {
                    output: output.to_string(),
                    problems,
                })
            }
            Err(error) => Err(error),
        })
    }

    async fn continue_as_new(&mut self, launch: workflow::Launch) -> Result<Error> {
        Ok(self
            .driver()?
            .continue_as_new(self.read_launch(launch)?)
            .await?
            .into())
    }

    async fn continue_suggested(&mut self) -> Result<bool> {
        Ok(self.driver()?.continue_suggested())
    }

    async fn start_acquire(&mut self, name: String, permits: u32) -> Result<Call> {
        Ok(self
            .driver()?
            .start(Operation::Acquire { name, permits })
            .await?)
    }

    async fn finish_acquire(&mut self, call: Call) -> Result<Result<(), Error>> {
        Ok(self.finish(call, Kind::Acquire).await?.map(drop))
    }

    async fn release(&mut self, call: Call) -> Result<()> {
        Ok(self.driver()?.release(call).await?)
    }

    async fn cancel_requested(&mut self) -> Result<bool> {
        Ok(self.driver()?.cancel_requested())
    }

    async fn begin_cleanup(&mut self) -> Result<()> {
        self.driver()?.begin_cleanup();
        Ok(())
    }

    async fn log(&mut self, level: Level, message: String) -> Result<()> {
        let level = match level {
            Level::Debug => LogLevel::Debug,
            Level::Info => LogLevel::Info,
            Level::Warning => LogLevel::Warning,
            Level::Error => LogLevel::Error,
        };
        self.driver()?.report(Report::Log { level, message });
        Ok(())
    }

    async fn progress(&mut self, done: u64, total: Option<u64>, message: String) -> Result<()> {
        self.driver()?.report(Report::Progress {
            done,
            total,
            message,
        });
        Ok(())
    }
}
