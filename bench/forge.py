"""A hundred repositories with three findings each, on a real Gitea: Airlock against Renovate."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from .fixes import renovate
from .fixes.advisories import ADVISORIES
from .fixes.gitea import Gitea
from .fixes.projects import Project, made
from .fixes.recipes import Recipe
from .fixes.shell import Shell, inherited, say
from .rig import Airlock, Figures, Rig

PLUGIN = "cve_dependency_remediation"
FULL_COUNT = 100
COUNT = int(os.environ.get("BENCH_REPOSITORIES", FULL_COUNT))
# Each is a direct dependency with none of its own, so that Renovate can fix all three.
RECIPE = Recipe("npm", "trio", {"jquery": "3.3.1", "moment": "2.19.1", "mustache": "2.1.3"}, "2018-06-01")
PATIENCE_SECONDS = 4 * 3600


def fill(gitea: Gitea, project: Project) -> list[str]:
    repositories = []
    for number in range(COUNT):
        with project.checkout() as shell:
            repositories.append(gitea.publish(f"shop-{number}", shell))
    return repositories


def registry_of(project: Project) -> str:
    lock = json.loads((project.repository / "package-lock.json").read_text())
    return str(urlsplit(lock["packages"]["node_modules/moment"]["resolved"]).netloc)


def check_pulls(tool: str, gitea: Gitea, repositories: list[str]) -> None:
    count = sum(len(gitea.call(f"repos/{repository}/pulls")) for repository in repositories)
    if count != len(repositories) * len(RECIPE.dependencies):
        raise AssertionError(f"wrong answer: {tool} opened {count} pull requests")


def remediate(airlock: Airlock, rows: list[Any], expected: str) -> float:
    began = time.monotonic()
    summary = airlock.completed(airlock.start(PLUGIN, rows=rows))["summary"]
    if summary != f"{len(rows)} {expected}":
        raise AssertionError(f"wrong answer: {summary}")
    return time.monotonic() - began


def measure_airlock(rig: Rig, project: Project) -> dict[str, float]:
    with ExitStack() as stack:
        gitea = Gitea(stack)
        repositories = fill(gitea, project)
        settings = {
            **inherited(),
            "AIRLOCK_ADVISORIES": str(ADVISORIES),
            "AIRLOCK_SANDBOX_ALLOWED_HOSTS": registry_of(project),
            "AIRLOCK_FORGE_BENCH_KIND": "gitea",
            "AIRLOCK_FORGE_BENCH_URL": f"http://{gitea.address}",
            "AIRLOCK_FORGE_BENCH_TOKEN": gitea.token,
            # Renovate does not wait for CI either.
            "REMEDIATION_CI_MAX_WAIT_SECONDS": "0",
            "TEMPORAL_WORKFLOW_MAX_RESULT_ROWS": "1000",
        }
        airlock = Airlock(rig, **settings)
        stack.callback(airlock.process.kill)
        airlock.drop(PLUGIN)
        # A row with no version stands for all that the advisories have on its package.
        rows = [
            {"repo": f"{gitea.address}/{repository}", "ecosystem": "npm", "package": package}
            for repository in repositories
            for package in RECIPE.dependencies
        ]
        first = remediate(airlock, rows, "fixed by the resolver")
        check_pulls("Airlock", gitea, repositories)
        requests_before = gitea.count_requests()
        second = remediate(airlock, rows, "with an earlier pull request")
        requests = gitea.count_requests() - requests_before
    return {"airlock_s": first, "second_run_s": second, "second_run_requests": requests / COUNT}


def measure_renovate(project: Project) -> float:
    with ExitStack() as stack:
        gitea = Gitea(stack)
        repositories = fill(gitea, project)
        # One pull request for each package, at the lowest version that is fixed, as Airlock makes them.
        configuration = {**renovate.CONFIGURATION, "vulnerabilityAlerts": {"enabled": True}}
        shell = Shell(Path(stack.enter_context(TemporaryDirectory())))
        shell = shell.having(**renovate.prepare(shell.folder, gitea, configuration))
        ended = shell.attempt(*renovate.COMMAND, *repositories, patience=PATIENCE_SECONDS)
        if ended.code != 0:
            raise AssertionError(f"Renovate failed: {ended.last_words}")
        check_pulls("Renovate", gitea, repositories)
    return ended.seconds


def measure(rig: Rig, figures: Figures) -> None:
    rig.servers["graph"].kill()
    project = made(RECIPE)
    readings = measure_airlock(rig, project)
    say(json.dumps(readings))
    readings["renovate_s"] = measure_renovate(project)
    readings["speed_vs_renovate"] = readings["renovate_s"] / readings["airlock_s"]
    # A run of fewer repositories must not pass for the benchmark in `dist/bench.json`.
    prefix = "forge" if COUNT == FULL_COUNT else "trial"
    for name, value in readings.items():
        figures[f"{prefix}_{name}"].append(value)
