//! The interfaces that need no grant, passed on to the driver.

use std::time::Duration;

use airlock_types::{LogLevel, json};
use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::bindings::retry;
use crate::bindings::workflow::{self, Level};
use crate::types::{self, Call, Error};
use crate::{CallKind, ForGuest, Guest, Launch, Operation, Outcome, PhaseChange, Report, Stop};

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    retry::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    workflow::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl Guest {
    fn read_launch(&self, launch: workflow::Launch) -> Result<Launch, Stop> {
        let row_bytes: usize = launch.rows.iter().map(String::len).sum();
        let json_bytes = row_bytes + launch.parameters.len() + launch.state.len();
        self.check_arguments(json_bytes)?;
        let parameters = parse_part("the parameter object", &launch.parameters)?;
        let mut rows = Vec::new();
        for row in &launch.rows {
            rows.push(parse_part("a row", row)?);
        }
        Ok(Launch {
            json_bytes,
            parameters,
            rows,
            state: parse_part("the state", &launch.state)?,
            phase: launch.phase,
            repositories: launch.repositories,
            handles: launch.handles,
        })
    }

    async fn start_operation(&mut self, operation: Operation) -> Result<Call> {
        Ok(self.driver()?.start(operation).await?)
    }
}

fn parse_part(what: &str, text: &str) -> Result<Value, Stop> {
    json::parse(text).map_err(|reason| Stop::Breach(format!("{what} of a launch {reason}")))
}

impl retry::Host for Guest {
    async fn only_rows(&mut self, positions: Vec<u32>) -> Result<()> {
        self.check_arguments(size_of_val(positions.as_slice()))?;
        self.driver()?.retry_only(positions);
        Ok(())
    }
}

impl workflow::Host for Guest {
    async fn enter_phase(&mut self, name: String) -> ForGuest<()> {
        Ok(match self.driver()?.enter_phase(name).await? {
            PhaseChange::Entered => Ok(()),
            PhaseChange::Refused(error) => Err(error.into()),
        })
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
        let duration = Duration::from_millis(milliseconds);
        self.start_operation(Operation::Timer(duration)).await
    }

    async fn finish_timer(&mut self, call: Call) -> ForGuest<()> {
        Ok(self.finish(call, CallKind::Timer).await?.map(drop))
    }

    async fn start_child(&mut self, launch: workflow::Launch) -> Result<Call> {
        let launch = self.read_launch(launch)?;
        self.start_operation(Operation::Child(launch)).await
    }

    async fn finish_child(&mut self, call: Call) -> ForGuest<types::Outcome> {
        Ok(match self.finish(call, CallKind::Child).await? {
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
        let launch = self.read_launch(launch)?;
        let refusal = self.driver()?.continue_as_new(launch).await?;
        Ok(refusal.into())
    }

    async fn continue_suggested(&mut self) -> Result<bool> {
        Ok(self.driver()?.continue_suggested())
    }

    async fn start_acquire(&mut self, name: String, permits: u32) -> Result<Call> {
        self.start_operation(Operation::Acquire { name, permits })
            .await
    }

    async fn finish_acquire(&mut self, call: Call) -> ForGuest<()> {
        Ok(self.finish(call, CallKind::Acquire).await?.map(drop))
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
