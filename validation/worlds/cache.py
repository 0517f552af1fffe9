"""Where simulated genotypes, worlds and peers' results are kept, so that each is made once."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

# Raise this when a change to the simulator's code makes the cached worlds stale.
RECIPE = 1


def root() -> Path:
    folder = os.environ.get("FINECAL_WORLDS") or user_cache_path("finecal-validation")
    return Path(folder) / f"recipe-{RECIPE}"


def cached(folder: Path, fill: Callable[[Path], object]) -> Path:
    """The folder, filled now if it is not there yet. It is whole or absent."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".wip-", dir=folder.parent) as aside:
            (draft := Path(aside) / folder.name).mkdir()
            fill(draft)
            if not folder.exists():  # another process may have been quicker
                draft.rename(folder)
    return folder
