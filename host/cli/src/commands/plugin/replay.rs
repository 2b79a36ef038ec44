use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use airlock_catalog::Components;
use airlock_engine::{Engine, MAX_COMPONENT_BYTES};
use airlock_protocol::PluginStart;
use airlock_runs::Recording;
use airlock_store::Store;
use airlock_types::names::shorten;
use airlock_worker::{RunServices, Step, Trace, TracedCall};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use crate::arguments::Replay;
use crate::client::Client;
use crate::files;
use crate::output::{one_line, report};
use crate::settings::public_settings;
use crate::wiring::Parts;

const MAX_RECORDING_BYTES: u64 = 1 << 30;
/// Other code may wait for something that the history never brings.
const PATIENCE: Duration = Duration::from_secs(120);
const SHOWN_BYTES: usize = 300;

#[derive(Serialize)]
struct Replayed {
    steps: Vec<Step>,
    difference: Option<Difference>,
    events: usize,
    seconds: f64,
}

#[derive(Serialize)]
struct Difference {
    /// Counts from 1.
    call: usize,
    recorded: Option<TracedCall>,
    new: TracedCall,
}

struct Player<'a> {
    recording: &'a Recording,
    cache: Option<PathBuf>,
    parts: Parts,
}

pub async fn run(
    client: &Client,
    arguments: Replay,
    parts: Parts,
    as_json: bool,
) -> Result<ExitCode> {
    let Replay {
        run,
        with,
        export,
        save,
        run_id,
        data,
    } = arguments;
    let recording: Recording = match Path::new(&run) {
        file if file.is_file() => {
            serde_json::from_str(&files::read_text(file, MAX_RECORDING_BYTES)?)
                .with_context(|| format!("{run} is not a file from `--save`"))?
        }
        _ => {
            client
                .get_with(&["runs", &run, "recording"], &[("run_id", run_id)])
                .await?
        }
    };
    if let Some(file) = save {
        files::write(&file, serde_json::to_vec(&recording)?)?;
    }
    let cache = Some(data.join("cache")).filter(|cache| cache.is_dir());
    let (player, original) = (
        Player {
            recording: &recording,
            cache,
            parts,
        },
        Trace::default(),
    );
    let (start, mut replayed) = player.play(recording.component()?, &original).await?;
    if let Some(file) = export {
        files::write(&file, format!("{:#}\n", fixture(start, &original)))?;
    }
    if let Some(file) = &with {
        let trace = Trace::against(&original);
        replayed = player
            .play(files::read_bytes(file, MAX_COMPONENT_BYTES)?, &trace)
            .await
            .with_context(|| file.display().to_string())?
            .1;
        replayed.difference = trace.difference().map(|position| Difference {
            call: position + 1,
            recorded: original.calls().into_iter().nth(position),
            new: trace.calls().swap_remove(position),
        });
    }
    report(as_json, &replayed, |replayed| {
        render(replayed, with.is_some())
    })?;
    Ok(if replayed.difference.is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

impl Player<'_> {
    /// The component goes into a store of its own, under the digest that the run is pinned to.
    async fn play(&self, component: Vec<u8>, trace: &Trace) -> Result<(PluginStart, Replayed)> {
        let folder = tempfile::tempdir()?;
        let store = Store::open(&folder.path().join("replay.db")).await?;
        let (history, start) = self.recording.unpack(&store).await?;
        // An engine of its own too, as one keeps what it has loaded by digest.
        let engine = Engine::new(
            self.parts.capabilities.clone(),
            public_settings(),
            self.cache.clone(),
        )?;
        store
            .add_component(
                &start.scope.digest,
                &engine.inspect(component.as_slice().into()).await?,
                &component,
            )
            .await?;
        let services = RunServices {
            components: Components::new(engine, store.clone()),
            built_ins: self.parts.built_ins.clone(),
            store,
            trace: Some(trace.clone()),
        };
        let (events, began) = (history.events.len(), Instant::now());
        let replay = airlock_worker::replay(history, &self.recording.workflow_id, services);
        let Ok(replayed) = tokio::time::timeout(PATIENCE, replay).await else {
            bail!("the replay waits for something that the run never did")
        };
        replayed?;
        Ok((
            start,
            Replayed {
                steps: trace.steps(),
                difference: None,
                events,
                seconds: began.elapsed().as_secs_f64(),
            },
        ))
    }
}

fn fixture(start: PluginStart, trace: &Trace) -> Value {
    let PluginStart {
        scope,
        phase,
        parameters,
        rows,
        state,
        ..
    } = start;
    let mut calls = trace.calls();
    let returned = calls
        .pop_if(|call| call.action == TracedCall::END)
        .map(|end| end.arguments)
        .unwrap_or_default();
    json!({
        "parameters": parameters, "rows": rows, "settings": scope.settings, "phase": phase, "repositories": scope.repositories,
        "state": state.map(|[state]| state), "calls": calls, "output": returned["output"],
    })
}

fn render(replayed: &Replayed, has_new_code: bool) -> String {
    let (mut lines, mut number) = (Vec::new(), 0);
    for step in &replayed.steps {
        match step {
            Step::Log { level, message } => {
                lines.push(format!("     {level}: {}", one_line(message)))
            }
            Step::Call(_)
                if replayed
                    .difference
                    .as_ref()
                    .is_some_and(|difference| difference.call == number + 1) =>
            {
                break;
            }
            Step::Call(call) => {
                number += 1;
                lines.push(format!(
                    "{number:3}  [{}] {}",
                    call.phase,
                    shorten(&spelled(call), SHOWN_BYTES)
                ));
                let result = call.result.as_ref().map(|result| {
                    result
                        .as_ref()
                        .map_or_else(ToString::to_string, Value::to_string)
                });
                lines.extend(result.map(|result| {
                    format!("       = {}", one_line(&shorten(&result, SHOWN_BYTES)))
                }));
            }
        }
    }
    lines.push(match &replayed.difference {
        Some(Difference {
            call,
            recorded,
            new,
        }) => {
            let [recorded, new] = around_the_difference([
                recorded.as_ref().map_or("nothing".into(), spelled),
                spelled(new),
            ]);
            format!(
                "The new code differs at call {call}.\n  recorded: {recorded}\n  new:      {new}"
            )
        }
        None if has_new_code => "The new code makes the same calls, and returns the same.".into(),
        None => "The run replays.".into(),
    });
    lines.join("\n")
}

fn spelled(call: &TracedCall) -> String {
    format!("{} {}", call.action, call.arguments)
}

/// Long arguments are cut so that the place where they part is seen.
fn around_the_difference(texts: [String; 2]) -> [String; 2] {
    let same = texts[0]
        .bytes()
        .zip(texts[1].bytes())
        .take_while(|(one, other)| one == other)
        .count();
    texts.map(
        |text| match text.floor_char_boundary(same.saturating_sub(SHOWN_BYTES)) {
            0 => shorten(&text, 2 * SHOWN_BYTES),
            from => format!(
                "{} …{}",
                text.split(' ').next().unwrap_or_default(),
                shorten(&text[from..], 2 * SHOWN_BYTES)
            ),
        },
    )
}
