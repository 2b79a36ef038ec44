"""The servers and hosts that a benchmark runs against."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

TOOLS = Path(".tools/bin").resolve()
AIRLOCK = Path(os.environ.get("BENCH_AIRLOCK", "dist/airlock/bin/airlock")).resolve()
PLUGINS = Path(os.environ["TARGET"], "wasm32-wasip2/plugin").resolve()
STAND_INS = Path(os.environ["TARGET"], "debug/examples").resolve()
Figures = defaultdict[str, list[float]]
PASSWORD = "bench-password"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(what: str, holds: Callable[[], object], pause: float = 0.1, patience: float = 300) -> None:
    deadline = time.monotonic() + patience
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(pause)


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def metric(origin: str, name: str) -> float:
    with DIRECT.open(f"{origin}/metrics") as response:
        lines = response.read().decode().splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0.0)


class Worker:
    """`airlock worker`, for a host whose own worker is off."""

    def __init__(self, rig: "Rig", host: "Airlock") -> None:
        port = free_port()
        command: list[str | Path] = [AIRLOCK, "worker", "--data", host.folder / ".airlock", "--port", str(port)]
        settings = {**host.settings, "TEMPORAL_WORKER_ENABLED": "true", "HOST": "127.0.0.1"}
        self.origin, (self.process, _) = f"http://127.0.0.1:{port}", rig.spawn(command, "Airlock is at", settings)


class Rig(ExitStack):
    """Temporal and a Bolt server. Leaving the context ends all that was started through it."""

    def start_servers(self) -> None:
        port, bolt_port = free_port(), free_port()
        self.temporal, self.bolt = f"127.0.0.1:{port}", f"bolt://127.0.0.1:{bolt_port}"
        # By default a timer fires up to a second late, and a history of many would take a quarter of an hour to make.
        prompt_timers = [
            *("--dynamic-config-value", 'history.timerProcessorMaxTimeShift="10ms"'),
            *("--dynamic-config-value", "history.timerProcessorMaxPollRPS=200"),
        ]
        self.servers = {
            "temporal": self.spawn(
                [TOOLS / "temporal", "server", "start-dev", "--headless", "--port", str(port), *prompt_timers],
                "Server:",
            )[0],
            "graph": self.spawn(
                [TOOLS / "bolt-server", str(bolt_port), str(free_port()), PASSWORD], "ArcadeDB Server started"
            )[0],
        }

    def spawn(
        self, command: list[str | Path], ready: str = "", settings: dict[str, str] | None = None, holding: str = "."
    ) -> tuple[psutil.Process, Path]:
        """Gives the process and its folder, once it has printed `ready`."""
        folder = Path(self.enter_context(TemporaryDirectory()))
        (folder / holding).mkdir(parents=True, exist_ok=True)
        log = folder / "output.txt"
        environment = {"PATH": os.environ["PATH"], **(settings or {})}
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        self.callback(process.wait)
        self.callback(process.kill)
        wait_until(f"{command[0]} is up", lambda: ready in log.read_text())
        return psutil.Process(process.pid), folder


class Airlock:
    """`airlock dev`, on a task queue of its own."""

    def __init__(self, rig: Rig, **more_settings: str) -> None:
        port = free_port()
        self.origin, self.task_queue = f"http://127.0.0.1:{port}", f"airlock-{port}"
        self.settings = settings = {
            "TEMPORAL_ADDRESS": rig.temporal,
            "TEMPORAL_TASK_QUEUE": self.task_queue,
            "NEO4J_URI": rig.bolt,
            "NEO4J_USER": "root",
            "NEO4J_PASSWORD": PASSWORD,
            **more_settings,
        }
        # A plugin folder that exists gets no bundled plugins.
        command: list[str | Path] = [AIRLOCK, "dev", "--port", str(port)]
        self.process, self.folder = rig.spawn(command, "Airlock is at", settings, holding=".airlock/plugins")

    @classmethod
    def with_workload(cls, rig: Rig, **more_settings: str) -> "Airlock":
        airlock = cls(rig, **more_settings)
        airlock.drop("workload")
        airlock.approve("workload")
        return airlock

    def start_job(self, job: object) -> str:
        return self.start("workload", parameters={"job": job})

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.origin}/api/v1/{path}", data, {"Content-Type": "application/json"})
        with DIRECT.open(request) as response:
            return json.load(response)

    def metric(self, name: str) -> float:
        return metric(self.origin, name)

    def drop(self, name: str) -> None:
        """Copies a plugin into the folder, and returns once the host lists it."""
        shutil.copy(PLUGINS / f"{name}.wasm", self.folder / ".airlock/plugins")
        wait_until(f"{name} is listed", lambda: self.entries(name), pause=0.01)

    def entries(self, name: str) -> list[Any]:
        return [entry for entry in self.call("plugins") if entry["name"] == name and entry["state"] != "invalid"]

    def approve(self, name: str) -> None:
        self.call(f"plugins/{name}/approve", {"digest": self.entries(name)[0]["digest"]})

    def start(self, name: str, **request: object) -> str:
        return str(self.call("runs", {"type": name, **request})["workflow_id"])

    def result(self, workflow_id: str) -> Any:
        while (run := self.call(f"runs/{workflow_id}?wait_ms=15000"))["status"] == "running":
            pass
        return run

    def completed(self, workflow_id: str) -> Any:
        if (run := self.result(workflow_id))["status"] != "completed":
            raise AssertionError(f"wrong answer: {run}")
        return run["output"]

    def growth_mb(self, start: Callable[[], str]) -> float:
        """How far the resident size rises while a run lasts."""
        before = peak = self.process.memory_info().rss
        workflow_id = start()
        while self.call(f"runs/{workflow_id}?wait_ms=50")["status"] == "running":
            peak = max(peak, self.process.memory_info().rss)
        self.completed(workflow_id)
        return (peak - before) / 1e6

    def events(self, workflow_id: str) -> Any:
        return self.call(f"runs/{workflow_id}/events")["events"]
