//! A plugin's workflow: run the guest, then make sure that it leaves nothing behind.

use std::sync::Arc;

use airlock_engine::{Outcome, Stop};
use airlock_protocol::labels::GUEST_STOPPED;
use airlock_protocol::{PluginStart, RunResult, Start};
use anyhow::anyhow;
use serde_json::json;

use super::commands::Ending;
use super::context::Context;
use super::driver::PluginDriver;
use super::run::check_driver_version;
use super::trace::TracedCall;

pub async fn run(context: Arc<Context>, start: PluginStart, seed: u64) -> Result<Ending, Stop> {
    check_driver_version(start.scope.driver_version)?;
    let (root, limits) = (start.scope.root.clone(), start.scope.limits);
    let components = &context.services.components;
    let (contract, plugin) = (
        components.contract(&start.scope.digest).await?,
        components.plugin(&start.scope.digest).await?,
    );
    context.state().root = root.clone();
    context.state().enforce(limits);

    let (driver, input) = PluginDriver::new(context.clone(), contract, start);
    let ended = plugin.run(driver.clone(), input, seed, limits).await;
    driver.trace(|trace, phase| {
        let returned = match &ended {
            Ok(Ok(outcome)) => json!(outcome),
            Ok(Err(error)) => json!({ "error": error.to_string() }),
            // Less its backtrace, which differs with any change.
            Err(stop) => json!({ "stopped": stop.to_string().split("\nguest backtrace").next() }),
        };
        trace.call(None, phase, TracedCall::END, returned);
    });
    if let Err(Stop::Breach(cause) | Stop::Overrun(cause)) = &ended
        && !context.state().patched(GUEST_STOPPED)
    {
        return Err(anyhow!("on replay, and not at first, {cause}").into());
    }
    let ended = match ended {
        // An overrun might not recur, so the run has to end in this very step. Temporal then cancels
        // its children and activities.
        Err(stop @ (Stop::Fault(_) | Stop::Overrun(_))) => return Err(stop),
        ended => ended,
    };

    let failed_rows = driver.held.lock().failed_rows.take();
    let (dropped, continuation) = driver.wind_down().await?;
    let is_cancelled = context.state().cancel_requested;
    Ok(match (ended, continuation) {
        (Err(Stop::Breach(cause)), _) => Ending::Failed(cause),
        _ if is_cancelled => Ending::Cancelled,
        (Ok(Ok(Outcome { output, problems })), _) => {
            context
                .complete(&RunResult {
                    output,
                    problems,
                    dropped,
                    failed_rows,
                })
                .await?
        }
        (Ok(Err(error)), _) => Ending::Failed(error.to_string()),
        (Err(_), Some(next)) => {
            let next = Start::Plugin(Box::new(PluginStart { dropped, ..next }));
            Ending::Continued {
                input: context.pack(&next).await?,
                root,
            }
        }
        (Err(stop), None) => Ending::Failed(stop.to_string()),
    })
}
