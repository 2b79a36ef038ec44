"""`airlock fix` with no model, and a check of what it claims."""

import json
from tempfile import TemporaryDirectory
from typing import Any

from ..rig import AIRLOCK
from .advisories import ADVISORIES
from .findings import Finding, normal_name
from .judge import Case, Outcome, Verdict

SETTINGS = {"AIRLOCK_ADVISORIES": str(ADVISORIES)}
# As for a user, the first run leaves the compiled plugin and the index of advisories here. No package is kept.
STATE = TemporaryDirectory()


def package_of(entry: Any) -> str:
    return normal_name(entry["ecosystem"], entry["package"])


def false_claims(entries: list[Any], verdict: Verdict) -> list[str]:
    proved = [entry for entry in entries if entry.get("proof") and entry["proof"]["verdict"] == "proved"]
    if verdict.broken:
        return [f"{package_of(entry)} is proved, but the project does not install" for entry in proved]
    cleared = [Finding(package_of(entry), frozenset([name])) for entry in proved for name in entry["proof"]["cleared"]]
    still_there = [f"{claim} is still reported" for claim in cleared if claim.is_among(verdict.remaining)]
    return still_there + [f"{finding} came in new" for finding in verdict.introduced if proved]


def reason_for(finding: Finding, entries: list[Any]) -> str:
    own = [entry for entry in entries if package_of(entry) == finding.package]
    reasons = [f"{entry['status']}: {entry.get('error') or entry.get('reason') or 'no reason'}" for entry in own]
    return "; ".join(reasons) or "not in its report"


def entries_in(report: str) -> list[Any]:
    try:
        return list(json.loads(report)["output"]["per_dependency"])
    except (ValueError, KeyError, TypeError):
        return []


def fix(case: Case) -> Outcome:
    with case.project.checkout() as shell:
        ended = shell.having(**SETTINGS).attempt(AIRLOCK, "fix", shell.folder, "--json", "--data", STATE.name)
        verdict = case.judge(shell)
    entries = entries_in(ended.stdout)
    return Outcome(
        ended.seconds,
        [verdict],
        error="" if ended.code in (0, 2) and entries else ended.last_words,
        false_claims=false_claims(entries, verdict),
        reasons={finding: reason_for(finding, entries) for finding in case.findings - verdict.fixed},
    )
