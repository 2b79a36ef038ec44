"""Makes each recipe into a git repository, once: making it is not what is measured."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from .managers import MANAGERS, Manager
from .recipes import Recipe
from .shell import Shell, say

CACHE = Path(os.environ["TARGET"], "bench-fixes").resolve()
IGNORED = "node_modules/\n.yarn/\n.venv/\ntarget/\n"


@dataclass(frozen=True)
class Project:
    recipe: Recipe

    @property
    def manager(self) -> Manager:
        return MANAGERS[self.recipe.manager]

    @property
    def folder(self) -> Path:
        return CACHE / f"{self.recipe.name}-{hashlib.sha256(repr(self.recipe).encode()).hexdigest()[:8]}"

    @property
    def repository(self) -> Path:
        return self.folder / "project"

    @property
    def opened_lock(self) -> Path:
        """What the resolver gives when any version of each direct dependency will do."""
        return self.folder / "opened" / self.manager.lock_file

    @contextmanager
    def scratch(self) -> Iterator[Shell]:
        # Not under the cache, where Cargo and git would take Airlock's own repository for the project's parent.
        with TemporaryDirectory() as folder:
            yield self.manager.shell(Path(folder))

    @contextmanager
    def checkout(self) -> Iterator[Shell]:
        with self.scratch() as shell:
            shell.git("clone", "--quiet", self.repository, ".")
            shell.git("remote", "remove", "origin")
            yield shell


def make_repository(project: Project) -> None:
    with project.scratch() as shell:
        project.manager.lock_old(shell, project.recipe)
        shell.write(".gitignore", IGNORED)
        shell.git("init", "--quiet", "--initial-branch", "main")
        shell.git("add", ".")
        shell.git("commit", "--quiet", "--message", "Start the project")
        shell.git("clone", "--quiet", ".", project.repository)
    Shell(project.repository).git("remote", "remove", "origin")
    with project.checkout() as shell:
        project.manager.install(shell)


def make_opened_lock(project: Project) -> None:
    manager = project.manager
    with project.scratch() as shell:
        manager.declare(shell, dict.fromkeys(project.recipe.dependencies, manager.any_version))
        manager.lock(shell)
        project.opened_lock.parent.mkdir()
        shutil.copy(shell.folder / manager.lock_file, project.opened_lock)


def made(recipe: Recipe) -> Project:
    project = Project(recipe)
    # The opened lock is written last, so a project that was left half made is made again.
    if not project.opened_lock.exists():
        say(f"making {recipe.name}")
        shutil.rmtree(project.folder, ignore_errors=True)
        make_repository(project)
        make_opened_lock(project)
    return project
