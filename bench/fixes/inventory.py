"""Writes a folder whose lock files hold 5,000 packages. They are only ever read, so they need not exist."""

import json
import random
import re
from collections import defaultdict
from pathlib import Path

from . import advisories
from .findings import normal_name
from .managers import MANAGERS
from .projects import made
from .recipes import RECIPES
from .shell import Shell

COUNTS = {"npm": 2500, "PyPI": 1250, "crates.io": 1250}
PLAIN_VERSION = re.compile(r"\d+\.\d+\.\d+")


def versions_in_advisories(ecosystem: str) -> dict[str, list[str]]:
    """The listed versions and the ends of ranges, where a mistake in matching would show."""
    known: defaultdict[str, set[str]] = defaultdict(set)
    for affected in (affected for record in advisories.read(ecosystem) for affected in record.get("affected", [])):
        ends = [end for span in affected.get("ranges", []) for event in span["events"] for end in event.values()]
        versions = filter(PLAIN_VERSION.fullmatch, ["0.1.0", *ends, *affected.get("versions", [])])
        known[normal_name(ecosystem, affected["package"]["name"])].update(versions)
    return {name: sorted(versions) for name, versions in sorted(known.items())}


def packages_of(ecosystem: str) -> dict[str, str]:
    """Up to a quarter have names from the advisories."""
    chance, count, known = random.Random(ecosystem), COUNTS[ecosystem], versions_in_advisories(ecosystem)
    named = {name: chance.choice(known[name]) for name in chance.sample(list(known), min(len(known), count // 4))}
    return named | {f"filler-{number}": f"1.{number % 20}.0" for number in range(count - len(named))}


def write_npm(shell: Shell, packages: dict[str, str]) -> None:
    entries = {f"node_modules/{name}": {"version": version} for name, version in packages.items()}
    lock = {"name": "project", "lockfileVersion": 3, "packages": {"": {"dependencies": packages}, **entries}}
    shell.write("package-lock.json", json.dumps(lock, indent=2))


def tables(packages: dict[str, str], rest: str) -> str:
    return "".join(f'[[package]]\nname = "{name}"\nversion = "{at}"\n{rest}\n\n' for name, at in packages.items())


def write_poetry(shell: Shell, packages: dict[str, str]) -> None:
    entries = tables(packages, 'optional = false\npython-versions = "*"\ngroups = ["main"]\nfiles = []')
    shell.write("poetry.lock", f'{entries}[metadata]\nlock-version = "2.1"\npython-versions = "*"\ncontent-hash = ""\n')


def write_cargo(shell: Shell, packages: dict[str, str]) -> None:
    # A crate with no source is a local one, so the public registry's line is taken from a real lock.
    real = made(next(recipe for recipe in RECIPES if recipe.manager == "cargo")).repository / "Cargo.lock"
    source = next(line for line in real.read_text().splitlines() if line.startswith("source = "))
    shell.write("Cargo.lock", f"version = 4\n\n{tables(packages, source)}")


def write(folder: Path) -> None:
    shell = Shell(folder)
    for ecosystem, manager, write_lock in (
        ("npm", "npm", write_npm),
        ("PyPI", "poetry", write_poetry),
        ("crates.io", "cargo", write_cargo),
    ):
        packages = packages_of(ecosystem)
        MANAGERS[manager].declare(shell, packages)
        write_lock(shell, packages)
