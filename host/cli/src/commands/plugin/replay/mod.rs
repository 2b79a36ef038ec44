//! Runs a recorded run again, with no effects, and can hold other code against it.

#[cfg(target_os = "linux")]
mod one_core;
mod render;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use airlock_catalog::Components;
use airlock_engine::{Engine, MAX_COMPONENT_BYTES};
use airlock_protocol::PluginStart;
use airlock_runs::{Recording, Replayable};
use airlock_store::Store;
use airlock_worker::{RunServices, Step, Trace, TracedCall};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use crate::arguments::Replay;
use crate::client::Client;
use crate::files;
use crate::output::Format;
use crate::settings::public_settings;
use crate::wiring::Parts;

const MAX_RECORDING_BYTES: u64 = 1 << 30;
/// Ends the replay of other code that waits for something which the history never brings.
const REPLAY_TIMEOUT: Duration = Duration::from_secs(120);

/// What one replay did.
#[derive(Serialize)]
struct Replayed {
    /// What the run was started with.
    #[serde(skip)]
    start: PluginStart,
    steps: Vec<Step>,
    difference: Option<Difference>,
    /// How many events the history has.
    events: usize,
    seconds: f64,
}

/// The first call in which new code departs from the recorded run.
#[derive(Serialize)]
struct Difference {
    /// The call's number. The first is 1.
    call: usize,
    recorded: Option<TracedCall>,
    new: TracedCall,
}

/// Replays a run, and exits with 1 if the component that `--with` names would behave differently.
pub async fn run(
    client: &Client,
    arguments: Replay,
    parts: Parts,
    format: Format,
) -> Result<ExitCode> {
    let recording = load_recording(client, &arguments).await?;
    if let Some(file) = &arguments.save {
        files::write(file, serde_json::to_vec(&recording)?)?;
    }
    let cache = arguments.data.join("cache");
    let player = Player {
        recording: &recording,
        cache: cache.is_dir().then_some(cache),
        parts,
    };
    let original = Trace::default();
    let replayed = player.play(recording.component()?, &original).await?;
    if let Some(file) = &arguments.export {
        files::write(file, format!("{:#}\n", fixture(&replayed.start, &original)))?;
    }
    let Some(new_code) = &arguments.with else {
        format.print(&replayed, render::replay)?;
        return Ok(ExitCode::SUCCESS);
    };
    let compared = player.compare(new_code, &original).await?;
    format.print(&compared, render::comparison)?;
    if compared.difference.is_some() {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads the recording from a file if the argument names one, and else from the server.
async fn load_recording(client: &Client, arguments: &Replay) -> Result<Recording> {
    let run = &arguments.run;
    let file = Path::new(run);
    if file.is_file() {
        let text = files::read_text(file, MAX_RECORDING_BYTES)?;
        return serde_json::from_str(&text)
            .with_context(|| format!("{run} is not a file from `--save`"));
    }
    let query = [("run_id", &arguments.run_id)];
    client.get_with(&["runs", run, "recording"], &query).await
}

/// Plays one recording with any component.
struct Player<'a> {
    recording: &'a Recording,
    /// A host's folder of compiled code.
    cache: Option<PathBuf>,
    parts: Parts,
}

impl Player<'_> {
    /// Plays the recording with `component`, and notes in `trace` what that does.
    async fn play(&self, component: Vec<u8>, trace: &Trace) -> Result<Replayed> {
        // The component goes into a store of its own, under the digest that the run is pinned to.
        // It needs an engine of its own too, as an engine keeps what it has loaded by digest.
        let folder = tempfile::tempdir()?;
        let store = Store::open(&folder.path().join("replay.db")).await?;
        let Replayable { history, start } = self.recording.unpack(&store).await?;
        let capabilities = self.parts.capabilities.clone();
        let engine = Engine::new(capabilities, public_settings(), self.cache.clone())?;
        let manifest = engine.inspect(component.as_slice().into()).await?;
        store
            .add_component(&start.scope.digest, &manifest, &component)
            .await?;
        let services = RunServices {
            tracer: Default::default(),
            components: Components::new(engine, store.clone()),
            built_ins: self.parts.built_ins.clone(),
            store,
            trace: Some(trace.clone()),
        };

        let events = history.events.len();
        #[cfg(target_os = "linux")]
        let _one_core = one_core::OneCore::hold();
        let began = Instant::now();
        let replay = airlock_worker::replay(history, &self.recording.workflow_id, services);
        let Ok(outcome) = tokio::time::timeout(REPLAY_TIMEOUT, replay).await else {
            bail!("the replay waits for something that the run never did");
        };
        outcome?;
        Ok(Replayed {
            start,
            steps: trace.steps(),
            difference: None,
            events,
            seconds: began.elapsed().as_secs_f64(),
        })
    }

    /// Plays the recording with the component in `file`, and finds where it leaves `original`.
    async fn compare(&self, file: &Path, original: &Trace) -> Result<Replayed> {
        let component = files::read_bytes(file, MAX_COMPONENT_BYTES)?;
        let trace = Trace::against(original);
        let mut replayed = self
            .play(component, &trace)
            .await
            .with_context(|| file.display().to_string())?;
        replayed.difference = trace.difference().map(|position| Difference {
            call: position + 1,
            recorded: original.calls().into_iter().nth(position),
            new: trace.calls().swap_remove(position),
        });
        Ok(replayed)
    }
}

/// Describes a run in the form that the SDK's `Harness::fixture` reads.
fn fixture(start: &PluginStart, trace: &Trace) -> Value {
    let mut calls = trace.calls();
    let end = calls.pop_if(|call| call.action == TracedCall::END);
    let returned = end.map(|end| end.arguments).unwrap_or_default();
    json!({
        "parameters": start.parameters,
        "rows": start.rows,
        "settings": start.scope.settings,
        "phase": start.phase,
        "repositories": start.scope.repositories,
        "state": start.state.as_ref().map(|[state]| state),
        "calls": calls,
        "output": returned["output"],
    })
}
