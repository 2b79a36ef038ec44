"""Renovate, limited to vulnerability updates and otherwise set up to do as well as it can."""

import json
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from ..rig import TOOLS
from . import advisories
from .findings import normal_name
from .gitea import Gitea
from .judge import Case, Outcome, Verdict
from .shell import Shell

COMMAND = (TOOLS.parent / "node24/bin/node", TOOLS.parent / "renovate/node_modules/.bin/renovate")
PURL_TYPES = {"npm": "npm", "PyPI": "pypi", "crates.io": "cargo"}
CONFIGURATION = {
    "platform": "gitea",
    "gitAuthor": "Bench <bench@example.com>",
    "onboarding": False,
    "requireConfig": "optional",
    "enabledManagers": ["npm", "pep621", "poetry", "cargo"],
    "binarySource": "global",
    # Its package managers need the same certificates and settings as the other tools' do.
    "exposeAllEnv": True,
    "fetchChangeLogs": "off",
    "githubTokenWarn": False,
    "prHourlyLimit": 0,
    "prConcurrentLimit": 0,
    "osvVulnerabilityAlerts": True,
    "packageRules": [{"matchPackageNames": ["*"], "enabled": False}],
    # One branch takes the least time, and the newest release clears more than the lowest fixed one.
    "separateMajorMinor": False,
    "vulnerabilityAlerts": {"enabled": True, "groupName": "vulnerabilities", "vulnerabilityFixStrategy": "highest"},
}


def write_database(folder: Path) -> None:
    """An advisory on each line. Renovate finds one only by its package's normal name and purl."""
    for ecosystem, kind in PURL_TYPES.items():
        records = advisories.read(ecosystem)
        for package in (affected["package"] for record in records for affected in record.get("affected", [])):
            package["name"] = normal_name(ecosystem, package["name"])
            package["purl"] = f"pkg:{kind}/{quote(package['name'])}"
        (folder / f"{ecosystem.lower()}.nedb").write_text("".join(f"{json.dumps(record)}\n" for record in records))


def judge_branches(case: Case, shell: Shell) -> list[Verdict]:
    shell.git("fetch", "--quiet", "origin")
    verdicts = []
    for branch in shell.git("for-each-ref", "--format=%(refname)", "refs/remotes/origin/renovate").split():
        shell.git("checkout", "--quiet", "--force", branch)
        verdicts.append(case.judge(shell))
    return verdicts


def prepare(folder: Path, gitea: Gitea, configuration: object) -> dict[str, str]:
    """Writes Renovate's files into a folder, and gives its environment."""
    write_database(folder)
    (folder / "config.json").write_text(json.dumps(configuration))
    return {
        "RENOVATE_CONFIG_FILE": str(folder / "config.json"),
        "RENOVATE_ENDPOINT": f"http://{gitea.address}",
        "RENOVATE_TOKEN": gitea.token,
        # It holds the caches, which stay warm from one project to the next.
        "RENOVATE_BASE_DIR": str(folder / "work"),
        "OSV_OFFLINE_ROOT_DIR": str(folder),
        "OSV_OFFLINE_DISABLE_DOWNLOAD": "true",
        "LOG_LEVEL": "warn",
    }


class Renovate:
    def __init__(self, stack: ExitStack) -> None:
        self.gitea = Gitea(stack)
        self.settings = prepare(Path(stack.enter_context(TemporaryDirectory())), self.gitea, CONFIGURATION)

    def fix(self, case: Case) -> Outcome:
        with case.project.checkout() as shell:
            repository = self.gitea.publish(case.project.recipe.name, shell)
            ended = shell.having(**self.settings).attempt(*COMMAND, repository)
            # It only warns of a lookup that fails, which may be the machine's fault and has to be seen.
            failed = ended.code != 0 or "lookup failures" in ended.stdout
            return Outcome(ended.seconds, judge_branches(case, shell), error=ended.last_words if failed else "")
