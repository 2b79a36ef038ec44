"""`airlock scan` and OSV-Scanner, in turn, on the same 5,000 packages."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..rig import AIRLOCK, Figures, Rig
from . import airlock, inventory
from .findings import SCAN, Finding, Match, Scanner, matches_in, normal_name, without
from .shell import Shell, say

ROUNDS = 5
PEAK = (sys.executable, "-I", Path(__file__).with_name("peak.py"))


@dataclass(frozen=True)
class Reading:
    report: str
    seconds: float
    peak_mb: float


def read(shell: Shell, *command: str | Path, code_for_findings: int) -> Reading:
    if (ended := shell.attempt(*PEAK, *command)).code != code_for_findings:
        raise AssertionError(f"{command[0]} ended with {ended.code}: {ended.last_words}")
    seconds, peak_mb = map(float, ended.stderr.splitlines()[-1].split())
    return Reading(ended.stdout, seconds, peak_mb)


def airlock_matches(report: str) -> list[Match]:
    answer = json.loads(report)
    if answer["unreadable"] or answer["packages"] != sum(inventory.COUNTS.values()):
        raise AssertionError(f"wrong answer: {answer['packages']} packages, and unreadable {answer['unreadable']}")
    return [
        Match(
            found["ecosystem"],
            normal_name(found["ecosystem"], found["package"]),
            found["version"],
            frozenset([found["advisory"], *found["aliases"]]),
        )
        for found in answer["findings"]
    ]


def as_findings(matches: list[Match]) -> set[Finding]:
    return {Finding(f"{match.ecosystem} {match.package} {match.version}", match.ids) for match in matches}


def compare_findings(figures: Figures, our_report: str, their_report: str) -> None:
    ours, theirs = as_findings(airlock_matches(our_report)), as_findings(matches_in(their_report))
    differences = [
        *(f"only Airlock reports {finding}" for finding in without(ours, theirs)),
        *(f"only OSV-Scanner reports {finding}" for finding in without(theirs, ours)),
    ]
    for difference in sorted(differences):
        say(difference)
    figures["scan_findings"].append(len(theirs))
    figures["scan_differences"].append(len(differences))


def measure(rig: Rig, figures: Figures) -> None:
    folder, database = (Path(rig.enter_context(TemporaryDirectory())) for _ in range(2))
    inventory.write(folder)
    shell = Shell(folder).having(**airlock.SETTINGS, **Scanner(database).settings)
    for _ in range(ROUNDS):
        with TemporaryDirectory() as state:
            command: list[str | Path] = [AIRLOCK, "scan", folder, "--json", "--data", state]
            # The first call builds the index that the second uses.
            cold, warm = (read(shell, *command, code_for_findings=2) for _ in range(2))
        theirs = read(shell, *SCAN, folder, code_for_findings=1)
        for side, reading in {"cold": cold, "warm": warm, "osv": theirs}.items():
            figures[f"scan_{side}_ms"].append(reading.seconds * 1000)
            figures[f"scan_{side}_peak_mb"].append(reading.peak_mb)
        figures["scan_cold_speed_vs_osv"].append(theirs.seconds / cold.seconds)
        figures["scan_speed_vs_osv"].append(theirs.seconds / warm.seconds)
    say("scan_speed_vs_osv is with the index built; scan_cold_speed_vs_osv includes building it")
    compare_findings(figures, warm.report, theirs.report)
