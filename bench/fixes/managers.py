"""How each package manager declares, locks and installs a project."""

import json
import os
from abc import ABC, abstractmethod
from pathlib import Path

from ..rig import TOOLS
from .recipes import Recipe
from .shell import Shell

BERRY = TOOLS.parent / "berry/node_modules/.bin"
PYTHON = ">=3.10,<4"
# Its old releases have no wheel for a new Python. All other packages must install from wheels, which runs no code.
BUILT_FROM_SOURCE = "markupsafe"


class Manager(ABC):
    # Figures are given for each family, in which Yarn 1 and 4 are one.
    family: str
    lock_file: str
    any_version = "*"

    def shell(self, folder: Path) -> Shell:
        return Shell(folder)

    @abstractmethod
    def declare(self, shell: Shell, dependencies: dict[str, str]) -> None: ...

    @abstractmethod
    def lock(self, shell: Shell) -> None:
        """Keeps the versions of a lock that is there, and otherwise takes the newest."""

    @abstractmethod
    def lock_old(self, shell: Shell, recipe: Recipe) -> None:
        """Leaves the recipe's manifest and an old lock, with no sign of how the lock came to be old."""

    @abstractmethod
    def install(self, shell: Shell) -> None:
        """Raises unless the lock agrees with the manifest and all its packages can be had."""


class Npm(Manager):
    family, lock_file = "npm", "package-lock.json"
    # A user's own settings could leave the addresses out, which an ordinary lock has.
    LOCK = ("npm", "install", "--package-lock-only", "--no-audit", "--omit-lockfile-registry-resolved=false")

    def more_fields(self, shell: Shell) -> dict[str, str]:
        return {}

    def declare(self, shell: Shell, dependencies: dict[str, str]) -> None:
        manifest = {"name": "project", "version": "1.0.0", "private": True, "dependencies": dependencies}
        shell.write("package.json", json.dumps(manifest | self.more_fields(shell), indent=2) + "\n")

    def lock(self, shell: Shell) -> None:
        shell.run(*self.LOCK, "--ignore-scripts")

    def lock_old(self, shell: Shell, recipe: Recipe) -> None:
        self.declare(shell, recipe.dependencies)
        shell.run(*self.LOCK, "--ignore-scripts", "--before", recipe.date)

    def install(self, shell: Shell) -> None:
        shell.run("npm", "ci", "--ignore-scripts", "--no-audit", "--prefer-offline")


class Pnpm(Npm):
    family, lock_file = "pnpm", "pnpm-lock.yaml"

    def lock(self, shell: Shell) -> None:
        shell.run("pnpm", "install", "--lockfile-only", "--ignore-scripts")

    def lock_old(self, shell: Shell, recipe: Recipe) -> None:
        super().lock_old(shell, recipe)
        shell.run("pnpm", "import")
        shell.remove(Npm.lock_file)

    def install(self, shell: Shell) -> None:
        shell.run("pnpm", "install", "--frozen-lockfile", "--ignore-scripts")


class Yarn1(Npm):
    family, lock_file = "yarn", "yarn.lock"
    # Only Yarn 1 refuses a package that asks for another Node.js, and no verdict should depend on the machine's.
    INSTALL = ("yarn", "install", "--ignore-scripts", "--ignore-engines", "--non-interactive")

    def lock(self, shell: Shell) -> None:
        shell.run(*self.INSTALL)

    def lock_old(self, shell: Shell, recipe: Recipe) -> None:
        # npm fills in a `yarn.lock` that it finds, and Yarn then rewrites that in its own way.
        shell.write(self.lock_file, "# yarn lockfile v1\n")
        super().lock_old(shell, recipe)
        shell.remove(Npm.lock_file)
        self.lock(shell)

    def install(self, shell: Shell) -> None:
        shell.run(*self.INSTALL, "--frozen-lockfile")


class Yarn4(Yarn1):
    def shell(self, folder: Path) -> Shell:
        shell = Shell(folder)
        return shell.having(PATH=f"{BERRY}{os.pathsep}{shell.environment['PATH']}", YARN_ENABLE_TELEMETRY="0")

    def more_fields(self, shell: Shell) -> dict[str, str]:
        return {"packageManager": f"yarn@{shell.run('yarn', '--version').strip()}"}

    def lock(self, shell: Shell) -> None:
        shell.run("yarn", "install", "--mode=update-lockfile")
        # In place of the settings that Yarn writes to keep a migrated project's old behaviour.
        shell.write(".yarnrc.yml", "nodeLinker: node-modules\n")

    def install(self, shell: Shell) -> None:
        shell.run("yarn", "install", "--immutable", "--mode=skip-build")


class Uv(Manager):
    family, lock_file, any_version = "uv", "uv.lock", ""

    def declare(self, shell: Shell, dependencies: dict[str, str]) -> None:
        lines = "".join(f'    "{name}{wanted}",\n' for name, wanted in dependencies.items())
        head = f'[project]\nname = "project"\nversion = "1.0.0"\nrequires-python = "{PYTHON}"\n'
        shell.write("pyproject.toml", f"{head}dependencies = [\n{lines}]\n")

    def lock(self, shell: Shell) -> None:
        shell.run("uv", "lock")

    def requirement(self, name: str, wanted: str) -> str:
        return name + wanted

    def lock_old(self, shell: Shell, recipe: Recipe) -> None:
        """Pins every package as of the day, locks, and loosens the manifest again."""
        shell.write("old.in", "\n".join(self.requirement(*entry) for entry in recipe.dependencies.items()))
        options = ["--exclude-newer", recipe.date, "--python-version", "3.10", "--no-header", "--no-annotate"]
        pins = [line.partition("==") for line in shell.run("uv", "pip", "compile", "old.in", *options).split()]
        shell.remove("old.in")
        for dependencies in ({name: f"=={version}" for name, _, version in pins}, recipe.dependencies):
            self.declare(shell, dependencies)
            self.lock(shell)

    def install(self, shell: Shell) -> None:
        shell.run("uv", "sync", "--locked", "--no-build", "--no-binary-package", BUILT_FROM_SOURCE)


class Poetry(Uv):
    family, lock_file, any_version = "poetry", "poetry.lock", "*"

    def shell(self, folder: Path) -> Shell:
        return Shell(folder).having(POETRY_VIRTUALENVS_IN_PROJECT="true", POETRY_KEYRING_ENABLED="false")

    def declare(self, shell: Shell, dependencies: dict[str, str]) -> None:
        lines = "".join(f'{name} = "{wanted}"\n' for name, wanted in {"python": PYTHON, **dependencies}.items())
        shell.write("pyproject.toml", f"[tool.poetry]\npackage-mode = false\n\n[tool.poetry.dependencies]\n{lines}")

    def lock(self, shell: Shell) -> None:
        shell.run("poetry", "lock")

    def requirement(self, name: str, wanted: str) -> str:
        """Poetry's `^`, `~` and bare versions in the standard notation."""
        if wanted[0] not in "^~":
            return f"{name}=={wanted}"
        major, minor, *_ = wanted[1:].split(".")
        series = major if wanted[0] == "^" and major != "0" else f"{major}.{minor}"
        return f"{name}>={wanted[1:]},=={series}.*"

    def install(self, shell: Shell) -> None:
        shell.run("poetry", "check", "--lock")
        wheels = shell.having(POETRY_INSTALLER_ONLY_BINARY=":all:", POETRY_INSTALLER_NO_BINARY=BUILT_FROM_SOURCE)
        wheels.run("poetry", "install", "--no-root")


class Cargo(Manager):
    family, lock_file = "cargo", "Cargo.lock"

    def declare(self, shell: Shell, dependencies: dict[str, str]) -> None:
        lines = "".join(f'{name} = "{wanted}"\n' for name, wanted in dependencies.items())
        head = '[package]\nname = "project"\nversion = "1.0.0"\nedition = "2021"\n'
        shell.write("Cargo.toml", f"{head}\n[dependencies]\n{lines}")
        (shell.folder / "src").mkdir(exist_ok=True)
        shell.write("src/main.rs", "fn main() {}\n")

    def lock(self, shell: Shell) -> None:
        shell.run("cargo", "update", "--workspace")

    def lock_old(self, shell: Shell, recipe: Recipe) -> None:
        self.declare(shell, recipe.dependencies)
        self.lock(shell)
        for name, version in recipe.held.items():
            shell.run("cargo", "update", name, "--precise", version)

    def install(self, shell: Shell) -> None:
        shell.run("cargo", "fetch", "--locked")


MANAGERS: dict[str, Manager] = {
    "npm": Npm(),
    "pnpm": Pnpm(),
    "yarn1": Yarn1(),
    "yarn4": Yarn4(),
    "uv": Uv(),
    "poetry": Poetry(),
    "cargo": Cargo(),
}
