"""Visiting regions of a run: each one's candidates, on threads and within the memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from finecal.options.run import RunOptions
from finecal.parallel import Budget, in_order
from finecal.pipeline.candidates import Candidates, gather
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import check_size
from finecal.reference.annotations import Annotation
from finecal.reference.panel import Panel
from finecal.regions import Region

Output = TypeVar("Output")
# Regions are worked on side by side only while their genotypes stay under this many a thread.
_GENOTYPES_PER_THREAD = 10**8


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    """All that the candidates of any region are made from."""

    gwas: Gwas
    panels: Sequence[Panel]
    annotations: Sequence[Annotation]
    options: RunOptions

    def candidates(self, region: Region, rows: pl.DataFrame) -> Candidates:
        check_size(region, len(rows))
        return gather(region, rows, self.panels, self.annotations, self.options, self.gwas.human)

    def each(
        self,
        work: Callable[[Region, pl.DataFrame], Output],
        regions: Sequence[Region],
        threads: int,
    ) -> Iterator[Output]:
        """What `work` makes of each region and the GWAS's rows in it, in order."""
        budget = Budget(_GENOTYPES_PER_THREAD * threads)
        samples = sum(panel.samples for panel in dict.fromkeys(self.panels))

        def task(pair: tuple[Region, pl.DataFrame]) -> Output:
            with budget.spend(len(pair[1]) * samples):
                return work(*pair)

        return in_order(task, zip(regions, self.gwas.rows(regions), strict=True), threads, ahead=8)
