"""Decides what a tool's changes to a project are worth."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .findings import Finding, Scanner, without
from .projects import Project
from .shell import Shell


@dataclass(frozen=True)
class Verdict:
    fixed: set[Finding] = field(default_factory=set)
    remaining: set[Finding] = field(default_factory=set)
    introduced: set[Finding] = field(default_factory=set)
    # Why the project no longer installs.
    broken: str = ""


@dataclass(frozen=True)
class Outcome:
    seconds: float
    # One for each changed copy of the project that the tool offers.
    verdicts: list[Verdict]
    error: str = ""
    false_claims: list[str] = field(default_factory=list)
    # What the tool says of the findings that it left.
    reasons: dict[Finding, str] = field(default_factory=dict)

    @property
    def fixed(self) -> set[Finding]:
        return {finding for verdict in self.verdicts for finding in verdict.fixed}

    @property
    def introduced(self) -> set[Finding]:
        return {finding for verdict in self.verdicts for finding in verdict.introduced}


class Case:
    """A project, with its findings before any tool has touched it."""

    def __init__(self, project: Project, scanner: Scanner) -> None:
        self.project, self.scanner = project, scanner
        self.findings = scanner.findings(project.repository / project.manager.lock_file)
        self.transitive = {finding for finding in self.findings if finding.package not in project.recipe.dependencies}
        self.gone_when_opened = without(self.findings, scanner.findings(project.opened_lock))

    def judge(self, shell: Shell) -> Verdict:
        # What a tool has installed must not help the clean install.
        shell.git("clean", "--quiet", "--force", "-dX")
        remaining = self.findings
        try:
            remaining = self.scanner.findings(shell.folder / self.project.manager.lock_file)
            self.project.manager.install(shell)
        except RuntimeError as error:
            return Verdict(remaining=remaining, broken=str(error))
        return Verdict(without(self.findings, remaining), remaining, without(remaining, self.findings))


Tool = Callable[[Case], Outcome]
