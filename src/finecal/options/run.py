"""Everything that was asked of one run, as one frozen value."""

from collections.abc import Mapping
from dataclasses import dataclass

from finecal.errors import require
from finecal.options.declare import recorded, require_known
from finecal.options.genome import GenomeOptions
from finecal.options.model import ModelOptions
from finecal.options.panel import PanelOptions
from finecal.options.pooling import PoolOptions
from finecal.options.reading import ReadOptions

RUN_GROUPS = (PanelOptions, ModelOptions, GenomeOptions, PoolOptions, ReadOptions)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """`panels` and `reading` have one entry for each study."""

    panels: tuple[PanelOptions, ...]
    model: ModelOptions
    genome: GenomeOptions
    pooling: PoolOptions
    reading: tuple[ReadOptions, ...]

    @classmethod
    def of(cls, studies: int, given: Mapping[str, object]) -> "RunOptions":
        require(studies, "Give at least one file of summary statistics.")
        require_known(given, RUN_GROUPS)
        return cls(
            panels=PanelOptions.for_each(studies, given),
            model=ModelOptions.of(given),
            genome=GenomeOptions.of(given),
            pooling=PoolOptions.of(given),
            reading=ReadOptions.for_each(studies, given),
        )

    def record(self) -> dict[str, object]:
        record = recorded(self.panels) | recorded([self.model]) | recorded([self.genome])
        return record | recorded([self.pooling]) | recorded(self.reading)
