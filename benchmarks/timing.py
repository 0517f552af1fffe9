"""Clocks, and the peers in R."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

FINECAL = [sys.executable, "-m", "finecal"]
_PEERS = Path(__file__).parent / "peers"
_MEASURE = Path(__file__).with_name("measure.py")


def seconds(task: Callable[[], Any], repeats: int = 5, *, warm: bool = True) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


def command(*words: Any, repeats: int = 3, environment: dict[str, str] | None = None) -> float:
    """The median wall time of a command."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    own = os.environ | (environment or {})
    return seconds(
        lambda: subprocess.run([*map(str, words)], check=True, env=own, **quiet),
        repeats,
        warm=False,
    )


def seconds_and_gigabytes(*words: Any) -> tuple[float, float]:
    """One run's wall time and peak memory. A small parent keeps this process's size out of it."""
    done = subprocess.run(
        [sys.executable, "-P", _MEASURE, *map(str, words)], check=True, capture_output=True
    )
    wall, size = map(float, done.stdout.split())
    return wall, size / 1e9


@cache
def has_peer(package: str) -> bool:
    check = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(check, capture_output=True).returncode
    )


def peer(script: str, *arguments: Any) -> list[list[str]]:
    """The words on each line that an R script prints."""
    words = ["Rscript", _PEERS / script, *map(str, arguments)]
    printed = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return [line.split() for line in printed.splitlines()]
