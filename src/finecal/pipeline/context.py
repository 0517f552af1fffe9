"""How a run is carried out, as against what it is asked: none of this changes its tables."""

from dataclasses import dataclass

from finecal.errors import Notes
from finecal.progress import Progress, no_progress


@dataclass(frozen=True, slots=True, eq=False)
class Context:
    notes: Notes
    threads: int
    progress: Progress = no_progress
