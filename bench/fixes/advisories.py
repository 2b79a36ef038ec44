"""The advisories that every tool gets."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

ADVISORIES = Path(os.environ["REFERENCE_DATA"], "advisories").resolve()


def read(ecosystem: str) -> list[Any]:
    with zipfile.ZipFile(ADVISORIES / ecosystem / "all.zip") as archive:
        return [json.loads(archive.read(name)) for name in sorted(archive.namelist())]
