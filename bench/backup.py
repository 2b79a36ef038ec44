"""The memory of a backup and a restore, as the store grows."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from .rig import AIRLOCK, Figures, Rig


def peak_mb(*arguments: str | Path) -> float:
    """Sampled, as the kernel's own peak for a child includes its parent's."""
    process = psutil.Popen([AIRLOCK, *arguments], env={}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise AssertionError(f"{arguments} failed")
    return peak / 1e6


def measure(_: Rig, figures: Figures) -> None:
    for megabytes in (100, 1000):
        with TemporaryDirectory() as name:
            data, file = Path(name, "data"), Path(name, "backup.gz")
            peak_mb("token", "list", "--data", data)
            with closing(sqlite3.connect(data / "airlock.db")) as store, store:
                values = ((str(number), os.urandom(125_000).hex().encode()) for number in range(4 * megabytes))
                insert = "INSERT INTO blobs (root, digest, stored_at, body) VALUES ('bench', ?, 0, ?)"
                store.executemany(insert, values)
            figures[f"backup_{megabytes}mb_peak_mb"].append(peak_mb("backup", file, "--data", data))
            figures[f"restore_{megabytes}mb_peak_mb"].append(peak_mb("restore", file, "--data", Path(name, "new")))
