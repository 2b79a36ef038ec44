"""The ledger with 1,000 repositories and 100,000 findings, and with a tenth of both."""

import json
import random
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .console import time_pages
from .rig import AIRLOCK, Airlock, Figures, Rig

REPOSITORIES = 1000
FINDINGS_EACH = 100
SEVERITIES = ["LOW", "MEDIUM", "HIGH", "CRITICAL"]
PAGES = {
    "findings": "/findings",
    "findings_team": "/findings?team=team3&state=open&severity=high",
    "findings_search": "/findings?search=package-77",
}


def findings(repositories: int) -> list[dict[str, str]]:
    """The same each time. They were first seen over the last year, and share 20,000 advisories."""
    chance, now = random.Random(1), datetime.now(UTC)
    return [
        {
            "repo": f"team{repository % 20}/service-{repository}",
            "ecosystem": "npm",
            "package": f"package-{advisory // 4}",
            "version": "1.2.3",
            "patched_version": "1.2.4",
            "cve_id": f"CVE-2026-{advisory}",
            "ghsa_id": f"GHSA-0000-0000-{advisory}",
            "severity": SEVERITIES[advisory % 4],
            "epss": f"{(advisory % 97 / 97) ** 8:.4f}",
            "file": "package-lock.json",
            "summary": "A flaw in how the package reads its input lets an attacker run code",
            "first_seen": (now - timedelta(days=chance.uniform(0, 365))).isoformat(),
        }
        for repository in range(repositories)
        for advisory in chance.sample(range(20_000), FINDINGS_EACH)
    ]


def as_table(rows: list[dict[str, str]]) -> str:
    return "\n".join([",".join(rows[0]), *(",".join(row.values()) for row in rows)])


def as_trivy_report(rows: list[dict[str, str]]) -> str:
    """One report has one repository, so the packages are renamed to stay apart."""
    flaws = [
        {
            "VulnerabilityID": row["cve_id"],
            "PkgName": f"@{row['repo']}-{row['package']}",
            "InstalledVersion": row["version"],
            "FixedVersion": row["patched_version"],
            "Severity": row["severity"],
            "Title": row["summary"],
            "Description": row["summary"] * 4,
        }
        for row in rows
    ]
    return json.dumps(
        {"SchemaVersion": 2, "Results": [{"Target": "yarn.lock", "Type": "yarn", "Vulnerabilities": flaws}]}
    )


def timed_import(airlock: Airlock, text: str, opened: int, *flags: str) -> float:
    file = airlock.folder / "report"
    file.write_text(text)
    command: list[str | Path] = [AIRLOCK, "findings", "import", file, "--json", *flags]
    began = time.monotonic()
    printed = subprocess.check_output(command, env={"AIRLOCK_URL": airlock.origin})
    seconds = time.monotonic() - began
    if json.loads(printed)["changes"] != {"opened": opened, "reopened": 0, "fixed": 0, "updated": 0}:
        raise AssertionError(f"wrong answer: {printed!r}")
    return seconds


def peak_mb(airlock: Airlock) -> float:
    status = Path(f"/proc/{airlock.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def new_host(rig: Rig) -> Airlock:
    return Airlock(rig, AIRLOCK_ADVISORIES="none")


def measure(rig: Rig, figures: Figures) -> None:
    rig.servers["graph"].kill()
    few, many = findings(REPOSITORIES // 10), findings(REPOSITORIES)
    for _ in range(3):
        small, large = new_host(rig), new_host(rig)
        small_seconds = timed_import(small, as_table(few), len(few))
        figures["findings_import_s"].append(timed_import(large, as_table(many), len(many)))
        figures["findings_import_peak_mb"].append(peak_mb(large))
        figures["findings_import_growth_10x"].append(figures["findings_import_s"][-1] / small_seconds)
        figures["findings_import_again_s"].append(timed_import(large, as_table(many), 0))

        of_small = Figures(list)
        time_pages(small, of_small, PAGES)
        time_pages(large, figures, PAGES)
        figures["page_findings_growth_10x"].append(figures["page_findings_ms"][-1] / of_small["page_findings_ms"][0])

        single = new_host(rig)
        seconds = timed_import(single, as_trivy_report(many), len(many), "--repo", "acme/all")
        figures["findings_one_report_s"].append(seconds)
        figures["findings_one_report_peak_mb"].append(peak_mb(single))
        for host in (small, large, single):
            host.process.kill()
