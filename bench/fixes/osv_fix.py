"""`osv-scanner fix`, which changes npm's projects only."""

from .judge import Case, Outcome

FIX = ("osv-scanner", "fix", "--offline-vulnerabilities", "--data-source", "native")
STRATEGIES = {
    "in-place": ("--lockfile", "package-lock.json"),
    "relax": ("--manifest", "package.json", "--lockfile", "package-lock.json"),
}


def fix_by(strategy: str, case: Case) -> Outcome:
    with case.project.checkout() as shell:
        ended = shell.having(**case.scanner.settings).attempt(*FIX, "--strategy", strategy, *STRATEGIES[strategy])
        return Outcome(ended.seconds, [case.judge(shell)], error=ended.last_words if ended.code else "")


def fix(case: Case) -> Outcome:
    """Tries both strategies, and keeps the better one for this project."""
    if case.project.recipe.manager != "npm":
        return Outcome(0, [])
    return max((fix_by(strategy, case) for strategy in STRATEGIES), key=lambda outcome: len(outcome.fixed))
