"""Many runs, greedy neighbours and many rows."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles
from urllib.error import HTTPError

import psutil

from .rig import Airlock, Figures, Rig, Worker, cpu_seconds, metric, wait_until

SLEEPERS = 10_000
TIMED_RUNS = 1000
CORES = psutil.cpu_count() or 1


def sleeping(rig: Rig, figures: Figures) -> None:
    airlock = Airlock.with_workload(rig, TEMPORAL_WORKER_ENABLED="false")
    worker, peak = Worker(rig, airlock), 0

    def start_one(wake_at: int) -> None:
        try:
            airlock.start_job({"sleep_until": wake_at})
        except HTTPError as refusal:
            print(f"a start is tried once more after {refusal.read().decode()}", file=sys.stderr)
            time.sleep(5)
            airlock.start_job({"sleep_until": wake_at})

    def start(count: int, wake_at: float) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(start_one, [int(wake_at)] * count))

    def have_finished() -> bool:
        nonlocal peak
        peak = max(peak, worker.process.memory_info().rss)
        return metric(worker.origin, 'airlock_runs_total{type="workload",status="completed"}') >= SLEEPERS

    # A few that never wake show how long it takes to start them all. Temporal slows down as it fills.
    began = time.monotonic()
    start(300, time.time() + 86_400)
    wake_at = time.time() + (time.monotonic() - began) * SLEEPERS / 300 * 2
    with ThreadPoolExecutor(1) as background:
        starting = background.submit(start, SLEEPERS, wake_at)
        wait_until("all have been started", lambda: have_finished() or starting.done(), pause=0.5, patience=1800)
        starting.result()
    if time.time() > wake_at:
        raise AssertionError("some woke before the last had started")
    wait_until("all have finished", have_finished, pause=0.5, patience=1800)
    figures["sleeping_10k_mb"].append(peak / 1e6)
    figures["sleeping_10k_wake_s"].append(time.time() - wake_at)


def noisy_neighbour(rig: Rig, figures: Figures) -> None:
    airlock, is_over = Airlock.with_workload(rig), threading.Event()

    def latency(_: int) -> float:
        began = time.monotonic()
        airlock.completed(airlock.start("workload"))
        return (time.monotonic() - began) * 1000

    def p99(count: int) -> float:
        with ThreadPoolExecutor(CORES) as pool:
            return quantiles(pool.map(latency, range(count)), n=100)[-1]

    def burn() -> None:
        while not is_over.is_set():
            if "fuel" not in airlock.result(airlock.start_job("burn_fuel"))["error"]:
                raise AssertionError("a burner did not use up its fuel")

    p99(50)
    quiet = p99(TIMED_RUNS)
    with ThreadPoolExecutor(2 * CORES) as pool:
        burners = [pool.submit(burn) for _ in range(2 * CORES)]
        try:
            noisy = p99(TIMED_RUNS)
        finally:
            is_over.set()
        for burner in burners:
            burner.result()
    figures.update(quiet_p99_ms=[quiet], noisy_p99_ms=[noisy], noisy_neighbour=[noisy / quiet])


def rows(rig: Rig, figures: Figures) -> None:
    caps = {"WORKFLOW_QUERY_MAX_ROWS": "20000", "TEMPORAL_WORKFLOW_MAX_RESULT_ROWS": "20000"}
    airlock = Airlock.with_workload(rig, WORKFLOW_RESULT_MAX_BYTES="10000000", **caps)

    def cpu_ms(count: int, repeats: int) -> float:
        cypher = f"UNWIND range(1, {count}) AS n RETURN {{n: n, repo: 'acme/shop', severity: 'HIGH'}} AS details"
        activities = [
            {"type": "query", "output": "found", "parameters": {"cypher": cypher}},
            {"type": "workload", "input": "found", "output": "passed", "parameters": {"job": "pass_rows"}},
            {"type": "log", "input": "passed", "output": "logged", "parameters": {"log_attrs": ["n"]}},
        ]
        definition = {"stages": [{"activities": [activity]} for activity in activities]}
        before = cpu_seconds(airlock.process)
        for _ in range(repeats):
            run = airlock.result(airlock.call("runs", {"definition": definition})["workflow_id"])
            if run["status"] != "success" or run["output"]["logged"] != {"rows_logged": count}:
                raise AssertionError(f"wrong answer: {run['error']}")
        return (cpu_seconds(airlock.process) - before) * 1000 / repeats

    cpu_ms(2000, 3)
    for _ in range(3):
        empty = cpu_ms(0, 10)
        few, many = ((cpu_ms(count, repeats) - empty) / count for count, repeats in ((2000, 10), (20_000, 2)))
        figures["row_cpu_us"].append(many * 1000)
        figures["growth_10x"].append(many / few)
