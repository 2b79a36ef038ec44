"""What the host adds to a remediation. A script stands in for the agent, so that its time is known."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .rig import STAND_INS, TOOLS, Airlock, Figures, Rig

PLUGIN = "cve_dependency_remediation"
# It prints the seconds that each of 50 requests of 100 KB takes, on one connection. The reply is short and comes at
# once. For a POST, curl's own time to the first byte ends when the upload begins.
TIMER = r"""
printf '{"model":"m","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"%s"}]}' \
    "$(head -c 100000 /dev/zero | tr '\0' x)" >"$HOME/request.json"
curl -sf -H "x-api-key: $ANTHROPIC_API_KEY" -H 'anthropic-version: 2023-06-01' --json "@$HOME/request.json" \
    -o /dev/null -w '%{time_total} ' "$ANTHROPIC_BASE_URL/v1/messages?n=[1-50]"
"""
AGENT = f"""#!/bin/sh
case $(cat) in
    *timer-*) {TIMER} ;;
    *flood*) yes A line of output | head -c 100000000 ;;
esac
sed -i "s/3.1.0/3.1.$(date +1%N)/" package.json && git commit -qam change
"""


def reply_ms(printed: str) -> float:
    return median(float(seconds) for seconds in printed.split()) * 1000


def start(airlock: Airlock, package: str) -> str:
    rows = [{"repo": "acme/shop", "ecosystem": "npm", "package": package, "patched_version": "3.1.12"}]
    return airlock.start(PLUGIN, rows=rows, parameters={"max_open_prs": 100})


def measure(rig: Rig, figures: Figures) -> None:
    programs = Path(rig.enter_context(TemporaryDirectory()))
    (programs / "bin").mkdir()
    (programs / "bin/claude").write_text(AGENT)
    (programs / "bin/claude").chmod(0o755)
    _, folder = rig.spawn([STAND_INS / "stand_ins", programs], "# ready")
    settings = dict(line.split("=", 1) for line in (folder / "output.txt").read_text().splitlines() if "=" in line)
    settings |= {"PATH": f"{programs}/bin:{TOOLS}:{os.environ['PATH']}", "REMEDIATION_CI_MAX_WAIT_SECONDS": "0"}
    airlock = Airlock(rig, AIRLOCK_SANDBOX_BACKEND="local", **settings)
    airlock.drop(PLUGIN)

    def remediate(package: str) -> str:
        [result] = airlock.completed(start(airlock, package))["per_dependency"]
        if result["status"] != "completed":
            raise AssertionError(f"wrong answer: {result}")
        return str(result["output_tail"])

    remediate("warm-up")
    for number in range(5):
        began = time.monotonic()
        remediate(f"package-{number}")
        figures["remediation_s"].append(time.monotonic() - began)
        figures["sandbox_start_ms"].append(airlock.metric("airlock_sandbox_start_seconds") * 1000)

    model = {
        "ANTHROPIC_BASE_URL": settings["SANDBOX_AGENT_BASE_URL"],
        "ANTHROPIC_API_KEY": settings["SANDBOX_AGENT_API_KEY"],
    }
    for number in range(3):
        direct = subprocess.check_output(["sh", "-c", TIMER], env={"HOME": str(programs), **model}, text=True)
        figures["gateway_added_ms"].append(reply_ms(remediate(f"timer-{number}")) - reply_ms(direct))
    airlock.process.kill()

    airlock = Airlock(rig, **settings)
    airlock.drop(PLUGIN)
    remediate("remote")
    figures["e2b_100mb_growth_mb"].append(airlock.growth_mb(lambda: start(airlock, "flood")))
    airlock.process.kill()
