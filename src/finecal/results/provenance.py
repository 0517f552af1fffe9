"""run.json: what was asked of a run, and what went into it."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from finecal import defaults
from finecal.options.run import RunOptions
from finecal.results.schema import FORMAT_VERSION

Record = dict[str, Any]


def size_of(source: object) -> int | None:
    """None for a pipe or a frame."""
    if isinstance(source, str | os.PathLike) and Path(source).is_file():
        return Path(source).stat().st_size
    return None


def provenance(options: RunOptions, files: Sequence[Path]) -> Record:
    return {
        "program": "finecal",
        "format_version": FORMAT_VERSION,
        "version": defaults.VERSION,
        "options": options.record(),
        "seed": options.model.seed,
        "inputs": [{"file": str(path), "bytes": size_of(path)} for path in files],
    }


def is_human(record: Record) -> bool:
    """A record of format 1 names no species, and is human."""
    return all(file.get("species") != "other" for file in record["sumstats"])


def fingerprint(facts: object, files: Sequence[Path], batches: Iterable[pl.DataFrame]) -> str:
    """Equal only for the same facts, the same rows, and untouched files."""
    stats = [path.stat() for path in files if path.is_file()]
    ages = [(stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in stats]
    rows = sum(int(rows.hash_rows().sum()) for rows in batches) % 2**64
    return hashlib.sha256(json.dumps([facts, ages, rows]).encode()).hexdigest()[:32]
