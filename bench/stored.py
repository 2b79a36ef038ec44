"""Stored workflows: one run's latency, and how the host copes with many."""

import json
import time
from functools import partial
from statistics import median
from typing import Any

from .console import time_pages
from .rig import Airlock, Figures, Rig, wait_until

QUERY = {
    "type": "query",
    "output": "found",
    "parameters": {"cypher": "UNWIND range(1, 50) AS n RETURN {n: n} AS details"},
}
LOG = {"type": "log", "input": "found", "output": "logged", "parameters": {"log_attrs": ["n"]}}
STAGES = [{"activities": [QUERY]}, {"activities": [LOG]}]


def query_and_log(rig: Rig, figures: Figures) -> None:
    airlock = Airlock(rig)
    airlock.drop("severity_digest")
    workflow = airlock.call("workflows", {"name": "latency", "stages": STAGES})["workflow_id"]
    for number in range(60):
        began = time.monotonic()
        run = airlock.call(f"workflows/{workflow}/run", {})["temporal_workflow_id"]
        ended = airlock.call(f"runs/{run}?wait_ms=15000")
        if ended["output"]["logged"] != {"rows_logged": 50}:
            raise AssertionError(f"wrong answer: {ended}")
        if number >= 10:
            figures["query_log_ms"].append((time.monotonic() - began) * 1000)
    time.sleep(2)
    memory = airlock.process.memory_info()
    figures["idle_mb"].append(memory.rss / 1e6)
    figures["idle_mapped_files_mb"].append(getattr(memory, "shared", 0) / 1e6)
    airlock.process.kill()


def growth(rig: Rig, figures: Figures) -> None:
    """Lists are timed between two passes of the reconciler, so that neither slows the other."""
    airlock = Airlock(rig, WORKFLOW_RECONCILE_SECONDS="3")
    for count in (100, 1000):
        seed(airlock, count)
        for _ in range(9):
            figures[f"reconcile_{count}_ms"].append(next_pass(airlock) * 1000)
            for _ in range(3):
                began = time.monotonic()
                airlock.call("workflows")
                figures[f"list_{count}_ms"].append((time.monotonic() - began) * 1000)
    workflow = "/workflows/" + airlock.call("workflows")["workflows"][0]["workflow_id"]
    for _ in range(5):
        next_pass(airlock)
        time_pages(airlock, figures, {"workflows": "/", "workflow": workflow, "editor": f"{workflow}/edit"})
    for name in ("list", "reconcile"):
        figures[f"{name}_growth_10x"].append(median(figures[f"{name}_1000_ms"]) / median(figures[f"{name}_100_ms"]))
    airlock.process.kill()


def next_pass(airlock: Airlock) -> float:
    """Waits for the reconciler to finish a pass, and gives its seconds."""
    seconds = partial(airlock.metric, "airlock_reconcile_seconds")
    last = seconds()
    wait_until("a pass has ended", lambda: seconds() != last)
    return seconds()


def seed(airlock: Airlock, count: int) -> None:
    """Returns once every schedule exists, and the servers have settled."""
    yearly = {"type": "cron", "cron": "@yearly"}
    workflows = [{"name": f"workflow {number}", "schedule": yearly, "stages": STAGES} for number in range(count)]
    airlock.call("seed", {"yaml": json.dumps({"workflows": workflows})})

    def is_synced() -> bool:
        listed: list[Any] = airlock.call("workflows")["workflows"]
        return len(listed) == count and all(item["schedule_sync_status"] == "synced" for item in listed)

    wait_until("every schedule is made", is_synced, pause=1)
    time.sleep(count / 50)
