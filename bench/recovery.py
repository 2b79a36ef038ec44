"""How soon a run goes on after its worker was killed."""

import asyncio
import time

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from .rig import Airlock, Figures, Rig, Worker, cpu_seconds, wait_until

ROUNDS = 3


async def last_step_began(rig: Rig, workflow_id: str) -> float:
    client = await Client.connect(rig.temporal)
    events = (await client.get_workflow_handle(workflow_id).fetch_history()).events
    steps = [event for event in events if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED]
    return steps[-1].event_time.ToMilliseconds() / 1000


def lose_a_worker(rig: Rig, figures: Figures, airlock: Airlock) -> None:
    """The doomed worker is the only one, so it holds both runs."""
    doomed, wake_at = Worker(rig, airlock).process, int(time.time()) + 6
    airlock.completed(airlock.start("workload"))
    sleeper = airlock.start_job({"sleep_until": wake_at})
    time.sleep(1)
    before, burner = cpu_seconds(doomed), airlock.start_job("burn_fuel")
    wait_until("the step has begun", lambda: cpu_seconds(doomed) > before + 0.05, pause=0.01)
    doomed.kill()
    killed_at, heir = time.time(), Worker(rig, airlock).process
    if time.time() > wake_at:
        raise AssertionError("the sleeper woke before the second worker was up")

    airlock.completed(sleeper)
    if "fuel" not in airlock.result(burner)["error"]:
        raise AssertionError("the step was not done again")
    figures["idle_run_resumes_s"].append(asyncio.run(last_step_began(rig, sleeper)) - wake_at)
    figures["step_resumes_s"].append(asyncio.run(last_step_began(rig, burner)) - killed_at)
    heir.kill()


def measure(rig: Rig, figures: Figures) -> None:
    for _ in range(ROUNDS):
        lose_a_worker(rig, figures, Airlock.with_workload(rig, TEMPORAL_WORKER_ENABLED="false"))
