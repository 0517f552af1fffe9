"""The released version of finecal, run from its own source in another process."""

import os
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

from validation.worlds.cache import cached, root
from validation.worlds.instances import Instance
from validation.worlds.running import Tables

COMMIT = "7964b50"
_PROJECT = Path(__file__).parents[2]


def released(made: Instance) -> Tables | None:
    """Its tables under default options, or None if its source cannot be had.

    The source is the checkout that `FINECAL_RELEASED` names, or else comes from git.
    """
    folder = made.folder / f"released-{COMMIT}{f'-{made.share:g}' * (made.share < 1)}"
    if not folder.exists():
        if not (source := _source()):
            return None
        command = [sys.executable, "-m", "validation.worlds.running"]
        command += [made.split.name, made.world.name, str(made.share)]
        settings = os.environ | {"PYTHONPATH": str(source / "src")}
        cached(
            folder,
            lambda draft: subprocess.run([*command, draft], cwd=_PROJECT, env=settings, check=True),
        )
    return Tables.load(folder)


def _source() -> Path | None:
    if given := os.environ.get("FINECAL_RELEASED"):
        return Path(given).resolve()
    archive = subprocess.run(["git", "archive", COMMIT, "src"], cwd=_PROJECT, capture_output=True)
    if archive.returncode:
        return None
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        return cached(root() / f"source-{COMMIT}", lambda to: files.extractall(to, filter="data"))
