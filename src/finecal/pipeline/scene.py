"""Visiting regions of a run: each one's candidates, over the cores and within the memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import polars as pl

from finecal.options.run import RunOptions
from finecal.parallel import Budget, in_order
from finecal.pipeline.candidates import Candidates, gather
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import Loci, check_size
from finecal.processes import Processes
from finecal.reference.annotations import Annotation
from finecal.reference.held import Held
from finecal.reference.panel import Panel
from finecal.regions import Region

Output = TypeVar("Output")
# Regions are worked on side by side only while their genotypes stay under this many a thread.
_GENOTYPES_PER_THREAD = 10**8
# A process takes about a second to start, which so many regions repay.
_REGIONS_PER_PROCESS = 100
# Reading and sending a region is a fifth of its work, so this process cannot keep more busy.
_MOST_PROCESSES = 5
# More people or genotypes than this are slow to send. Their time goes in kernels, which threads
# do share.
_MOST_PEOPLE_SENT, _MOST_GENOTYPES_SENT = 4000, 3 * 10**7


def processes_for(loci: Loci, panels: Sequence[Panel], threads: int) -> Processes:
    """As many as a run's regions repay. Only genotypes, which have frequencies, can be sent."""
    light = all(p.source.has_frequencies and p.samples <= _MOST_PEOPLE_SENT for p in panels)
    repaid = (len(loci.regions) + len(loci.windows)) // _REGIONS_PER_PROCESS
    count = min(threads - 1, repaid, _MOST_PROCESSES) if panels and light else 0
    return Processes(count, "finecal.pipeline.fitting", threads)


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    """All that the candidates of any region are made from."""

    gwas: Gwas
    panels: Sequence[Panel]
    annotations: Sequence[Annotation]
    options: RunOptions
    processes: Processes

    def visit(
        self, work: Callable[[Candidates], Output], region: Region, rows: pl.DataFrame
    ) -> Output:
        """What `work` makes of a region's candidates. It may be sent to another process."""
        check_size(region, len(rows))
        gathered = partial(gather, region, rows, options=self.options, human=self.gwas.human)
        if not self.processes or self._genotypes(rows) > _MOST_GENOTYPES_SENT:
            ready = partial(gathered, self.panels, self.annotations)
            return self.processes.here(_composed, work, ready)
        held = {panel: Panel(Held(panel.source, region)) for panel in dict.fromkeys(self.panels)}
        near = [replace(own, regions=own.regions.near(region)) for own in self.annotations]
        ready = partial(gathered, [held[panel] for panel in self.panels], near)
        return self.processes.call(_composed, work, ready)

    def each(
        self,
        work: Callable[[Region, pl.DataFrame], Output],
        regions: Sequence[Region],
        threads: int,
    ) -> Iterator[Output]:
        """What `work` makes of each region and the GWAS's rows in it, in order."""
        budget = Budget(_GENOTYPES_PER_THREAD * threads)

        def task(pair: tuple[Region, pl.DataFrame]) -> Output:
            with budget.spend(self._genotypes(pair[1])):
                return work(*pair)

        pairs = zip(regions, self.gwas.rows(regions), strict=True)
        return in_order(task, pairs, self.processes.threads, ahead=8)

    def _genotypes(self, rows: pl.DataFrame) -> float:
        return len(rows) * sum(panel.samples for panel in dict.fromkeys(self.panels))


def _composed(work: Callable[[Candidates], Output], gathered: Callable[[], Candidates]) -> Output:
    return work(gathered())
