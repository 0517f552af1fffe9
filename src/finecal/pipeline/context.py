"""How a run is carried out, as against what it is asked: none of this changes its tables."""

from collections.abc import Callable
from dataclasses import dataclass

from finecal.errors import Notes

Progress = Callable[[str, int, int | None], None]


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Context:
    notes: Notes
    threads: int
    progress: Progress = no_progress
