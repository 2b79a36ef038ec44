"""What OSV-Scanner reports, which is the judge of every tool."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .advisories import ADVISORIES
from .shell import Shell

SCAN = ("osv-scanner", "scan", "source", "--offline", "--all-vulns", "--format", "json")


def normal_name(ecosystem: str, name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower() if ecosystem == "PyPI" else name


@dataclass(frozen=True)
class Finding:
    package: str
    # The advisory's id and all its aliases.
    ids: frozenset[str]

    def is_among(self, findings: Iterable["Finding"]) -> bool:
        return any(self.package == other.package and self.ids & other.ids for other in findings)

    def __str__(self) -> str:
        return f"{self.package} {min(self.ids)}"


def without(findings: Iterable[Finding], others: set[Finding]) -> set[Finding]:
    return {finding for finding in findings if not finding.is_among(others)}


def merged(findings: Iterable[Finding]) -> set[Finding]:
    """One finding for an advisory, however many copies of the package it affects."""
    distinct: set[Finding] = set()
    for finding in findings:
        same = {other for other in distinct if other.is_among([finding])}
        distinct = distinct - same | {Finding(finding.package, finding.ids.union(*(other.ids for other in same)))}
    return distinct


@dataclass(frozen=True)
class Match:
    ecosystem: str
    package: str
    version: str
    ids: frozenset[str]


def matches_in(report: str) -> list[Match]:
    matches = []
    for result in json.loads(report)["results"] or []:
        for entry in result["packages"]:
            ecosystem, name, version = (entry["package"][key] for key in ("ecosystem", "name", "version"))
            for group in entry.get("groups", []):
                ids = frozenset(group["ids"] + (group["aliases"] or []))
                matches.append(Match(ecosystem, normal_name(ecosystem, name), version, ids))
    return matches


class Scanner:
    def __init__(self, folder: Path) -> None:
        (folder / "osv-scanner").symlink_to(ADVISORIES)
        self.settings = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(folder)}

    def findings(self, lock: Path) -> set[Finding]:
        ended = Shell(lock.parent).having(**self.settings).attempt(*SCAN, "--lockfile", lock)
        # 1 means that it has findings.
        if ended.code not in (0, 1):
            raise RuntimeError(f"OSV-Scanner cannot read {lock.name}: {ended.last_words}")
        return merged(Finding(match.package, match.ids) for match in matches_in(ended.stdout))
