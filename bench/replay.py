"""How the cost of replaying one event grows with the length of a history."""

import asyncio
import json
import subprocess
from pathlib import Path
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.common import RawValue

from .rig import AIRLOCK, Airlock, Figures, Rig

ROUNDS = 5
EVENTS_IN_A_ROUND = 6
SHORT, LONG = 4000, 40_000


def replay(airlock: Airlock, run: str) -> Any:
    command: list[str | Path] = [AIRLOCK, "plugin", "replay", run, "--json", "--data", airlock.folder / ".airlock"]
    return json.loads(subprocess.check_output(command, env={"AIRLOCK_URL": airlock.origin}))


async def make_history(client: Client, airlock: Airlock, events: int) -> str:
    """No setting allows a plugin 40,000 events, so a short run's input goes straight to Temporal with a higher limit."""
    sample = airlock.start_job({"rounds": 1})
    airlock.completed(sample)
    history = await client.get_workflow_handle(sample).fetch_history()
    started = history.events[0].workflow_execution_started_event_attributes
    run = f"{sample}-{events}"
    changes = {
        sample: run,
        '"rounds":1': f'"rounds":{events // EVENTS_IN_A_ROUND}',
        '"history_events":30000': '"history_events":45000',
    }

    def changed(original: Payload) -> RawValue:
        text = original.data.decode()
        for old, new in changes.items():
            text = text.replace(old, new)
        return RawValue(Payload(metadata=original.metadata, data=text.encode()))

    await client.start_workflow(
        started.workflow_type.name,
        changed(started.input.payloads[0]),
        id=run,
        task_queue=airlock.task_queue,
        memo={name: changed(value) for name, value in started.memo.fields.items()},
    )
    return run


async def make_histories(rig: Rig, airlock: Airlock) -> list[str]:
    client = await Client.connect(rig.temporal)
    return [await make_history(client, airlock, events) for events in (SHORT, LONG)]


def growth(rig: Rig, figures: Figures) -> None:
    airlock = Airlock.with_workload(rig)
    runs = asyncio.run(make_histories(rig, airlock))
    for run in runs:
        airlock.completed(run)

    def microseconds_for_an_event(run: str, events: int) -> float:
        replayed = replay(airlock, run)
        if abs(replayed["events"] - events) > events / 100:
            raise AssertionError(f"the history has {replayed['events']} events, and not {events}")
        return float(replayed["seconds"] * 1e6 / replayed["events"])

    for _ in range(ROUNDS):
        short, long = map(microseconds_for_an_event, runs, (SHORT, LONG))
        figures["replay_4k_event_us"].append(short)
        figures["replay_40k_event_us"].append(long)
        figures["replay_growth_10x"].append(long / short)
