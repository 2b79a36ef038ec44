"""Airlock, Renovate and `osv-scanner fix` on the same projects and advisories, one at a time.

`BENCH_TOOLS` names some of the tools, `BENCH_PROJECTS` the beginnings of some projects' names, and `BENCH_AIRLOCK`
another binary.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..rig import Figures, Rig
from . import airlock, osv_fix, scan
from .findings import Finding, Scanner
from .judge import Case, Outcome, Tool
from .projects import made
from .recipes import RECIPES, Recipe
from .renovate import Renovate
from .shell import say

TOOLS: dict[str, Callable[[ExitStack], Tool]] = {
    "airlock": lambda _: airlock.fix,
    "renovate": lambda stack: Renovate(stack).fix,
    "osv": lambda _: osv_fix.fix,
}


@dataclass(frozen=True)
class Result:
    case: Case
    outcomes: dict[str, Outcome]

    @property
    def fixable(self) -> set[Finding]:
        return self.case.gone_when_opened.union(*(outcome.fixed for outcome in self.outcomes.values()))


def chosen_tools() -> list[str]:
    names = (os.environ.get("BENCH_TOOLS") or ",".join(TOOLS)).split(",")
    if unknown := set(names) - set(TOOLS):
        raise SystemExit(f"there is no tool {unknown.pop()}; there are {', '.join(TOOLS)}")
    return names


def chosen_recipes() -> list[Recipe]:
    beginnings = tuple(os.environ.get("BENCH_PROJECTS", "").split(","))
    if not (recipes := [recipe for recipe in RECIPES if recipe.name.startswith(beginnings)]):
        raise SystemExit("BENCH_PROJECTS names no project")
    return recipes


def troubles(result: Result, outcome: Outcome) -> list[str]:
    missed = [finding for finding in outcome.reasons if finding in result.fixable]
    return [
        *([f"failed: {outcome.error}"] if outcome.error else []),
        *(f"broke the project: {verdict.broken}" for verdict in outcome.verdicts if verdict.broken),
        *(f"claims falsely: {claim}" for claim in outcome.false_claims),
        *sorted(f"missed {finding}: {outcome.reasons[finding]}" for finding in missed),
    ]


def tell(result: Result) -> None:
    case, outcomes = result.case, result.outcomes.items()
    counts = f"{len(case.findings):3} findings, {len(case.transitive):3} transitive, {len(result.fixable):3} fixable"
    tools = "".join(f"; {tool} {len(outcome.fixed):3} in {outcome.seconds:4.1f} s" for tool, outcome in outcomes)
    say(f"{case.project.recipe.name:16}{counts}{tools}")
    for tool, outcome in outcomes:
        for trouble in troubles(result, outcome):
            say(f"    {tool} {trouble}")


def figures_of(tool: str, results: list[Result]) -> dict[str, float]:
    outcomes = [result.outcomes[tool] for result in results]
    totals: dict[str, float] = {
        "fixed": sum(len(outcome.fixed) for outcome in outcomes),
        "introduced": sum(len(outcome.introduced) for outcome in outcomes),
        "seconds": sum(outcome.seconds for outcome in outcomes),
    }
    for result, outcome in zip(results, outcomes, strict=True):
        name = f"fixed_{result.case.project.manager.family}"
        totals[name] = totals.get(name, 0) + len(outcome.fixed)
    return totals


def goals(results: list[Result], totals: dict[str, dict[str, float]]) -> dict[str, float]:
    ours, peers = totals["airlock"], [theirs for tool, theirs in totals.items() if tool != "airlock"]
    reached = {
        "share": ours["fixed"] / sum(len(result.fixable) for result in results),
        "false_claims": sum(len(result.outcomes["airlock"].false_claims) for result in results),
    }
    if peers:
        leads = {name: ours[name] - max(theirs[name] for theirs in peers) for name in ours if name.startswith("fixed")}
        reached["lead_over_peers"] = leads.pop("fixed")
        reached["least_lead_in_an_ecosystem"] = min(leads.values())
    if "renovate" in totals:
        reached["speed_vs_renovate"] = totals["renovate"]["seconds"] / ours["seconds"]
    return reached


def summary(results: list[Result], tools: list[str]) -> dict[str, float]:
    findings = sum(len(result.case.findings) for result in results)
    totals = {tool: figures_of(tool, results) for tool in tools}
    return {
        "projects": len(results),
        "findings": findings,
        "transitive_share": sum(len(result.case.transitive) for result in results) / findings,
        "fixable": sum(len(result.fixable) for result in results),
        **{f"{tool}_{name}": value for tool in tools for name, value in totals[tool].items()},
        **(goals(results, totals) if "airlock" in tools else {}),
    }


def measure(rig: Rig, figures: Figures) -> None:
    names, projects = chosen_tools(), [made(recipe) for recipe in chosen_recipes()]
    scanner = Scanner(Path(rig.enter_context(TemporaryDirectory())))
    results = []
    with ExitStack() as stack:
        tools = {name: TOOLS[name](stack) for name in names}
        for project in projects:
            case = Case(project, scanner)
            results.append(Result(case, {name: fix(case) for name, fix in tools.items()}))
            tell(results[-1])
    # A run of only some projects or tools must not pass for the benchmark in `dist/bench.json`.
    prefix = "fixes" if len(projects) == len(RECIPES) and set(names) == set(TOOLS) else "trial"
    for name, value in summary(results, names).items():
        figures[f"{prefix}_{name}"].append(value)
    if "airlock" in names:
        scan.measure(rig, figures)
