"""Runs the programs that make, fix and judge a project."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from ..rig import TOOLS

PATIENCE_SECONDS = 900
# Of the caller's environment only what package managers need is passed on, so no tool sees a model key or a token.
KEPT = ("HOME", "LANG", "TMPDIR", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN")
KEPT_ENDINGS = ("_PROXY", "_CA_CERTS", "_CA_BUNDLE", "_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR")
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def inherited() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in KEPT or name.upper().endswith(KEPT_ENDINGS)}
    return {**kept, "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}


@dataclass(frozen=True)
class Ended:
    code: int
    stdout: str
    stderr: str
    seconds: float

    @property
    def last_words(self) -> str:
        return " ".join(f"{self.stdout} {self.stderr}".split())[-600:]


@dataclass(frozen=True)
class Shell:
    folder: Path
    environment: dict[str, str] = field(default_factory=inherited)

    def having(self, **settings: str) -> "Shell":
        return Shell(self.folder, {**self.environment, **settings})

    def attempt(self, *command: str | Path, patience: int = PATIENCE_SECONDS) -> Ended:
        began = time.monotonic()
        try:
            ended = subprocess.run(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=patience,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Ended(-1, "", f"no end after {patience} s", time.monotonic() - began)
        return Ended(ended.returncode, ended.stdout, ended.stderr, time.monotonic() - began)

    def run(self, *command: str | Path) -> str:
        if (ended := self.attempt(*command)).code != 0:
            raise RuntimeError(f"`{' '.join(map(str, command))}` failed: {ended.last_words}")
        return ended.stdout

    def git(self, *arguments: str | Path) -> str:
        return self.run(*GIT, *arguments)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink()
