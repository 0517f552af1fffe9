"""One study's file, or several studies' as their meta-analysis."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.errors import Notes, require
from finecal.meta.pooling import pool
from finecal.options.declare import as_list, require_known, takes
from finecal.options.reading import ReadOptions
from finecal.regions import Region, RegionSet, chromosome_order
from finecal.sumstats.complete import effective_n, with_errors
from finecal.sumstats.reader import Reading, read
from finecal.sumstats.store import ROWS_IN_MEMORY, ROWS_PER_PART, Store

_LAST_POSITION = 2**32


@dataclass(frozen=True, slots=True, eq=False)
class Studies:
    readings: list[Reading]
    store: Store
    """The one study's rows, or the pooled ones."""

    @property
    def name(self) -> str:
        return self.readings[0].name if len(self.readings) == 1 else "The meta-analysis"


@takes(ReadOptions)
def meta_analyse(sumstats: Sequence[object], **options: object) -> pl.DataFrame:
    """Meta-analyse studies with fixed effects.

    Each option is given once for all studies, or as a list with one value for each.

    Parameters
    ----------
    sumstats
        Two or more paths or frames.
    {options}

    Returns
    -------
    polars.DataFrame
        The canonical table, with `direction`, `het_p`, Cochran's `het_q`, `het_i2` in percent,
        and the number of `studies`.

    Examples
    --------
    >>> site = {"id": ["rs1"], "effect_allele": ["A"], "other_allele": ["G"], "se": [0.1]}
    >>> pooled = meta_analyse([pl.DataFrame(site | {"beta": [beta]}) for beta in (0.2, 0.4)])
    >>> pooled.select(pl.col("beta", "se").round(3), "direction").rows()
    [(0.3, 0.071, '++')]
    """
    sources = as_list(sumstats)
    require_known(options, [ReadOptions])
    require(len(sources) > 1, "A meta-analysis needs two studies or more.")
    reading = ReadOptions.for_each(len(sources), options)
    return read_studies(sources, reading, Notes()).store.frame()


def read_studies(
    sources: Sequence[object],
    options: Sequence[ReadOptions],
    notes: Notes,
    *,
    keep_studies: bool = False,
    needs_effect_allele: bool = True,
    threads: int | None = None,
    progress: Callable[[int], None] = lambda bytes_read: None,
) -> Studies:
    require(sources, "Give at least one file of summary statistics.")
    paths = [str(source) for source in sources if not hasattr(source, "columns")]
    require(
        len(set(paths)) == len(paths), "A file is given twice, which would count its samples twice."
    )
    readings = [
        read(
            source, own, notes, needs_effect_allele=needs_effect_allele or len(sources) > 1,
            rows_in_memory=ROWS_IN_MEMORY / len(sources), threads=threads, progress=progress,
        )
        for source, own in zip(sources, options, strict=True)
    ]  # fmt: skip
    if len(readings) == 1:
        return Studies(readings, readings[0].store)
    by_effects = all(_has_effects(reading) for reading in readings)
    if not by_effects:
        notes.add(
            "Not every study has effects, so z-scores were pooled by sample size. An effect "
            "derived from them is in trait SDs, or in log odds if cases and controls are known."
        )
        for reading in readings:
            sizes = map(effective_n, reading.store.batches())
            require(
                not any(np.isnan(n).sum() > len(n) / 2 for n in sizes),
                f"{reading.name}: pooling z-scores needs its sample size. Pass `n`, or `cases` "
                "and `controls`, once for each file.",
            )
    store, names, shared = Store(threads=threads), [reading.name for reading in readings], 0
    for studies in _by_chromosome([reading.store for reading in readings]):
        studies = list(map(with_errors, studies)) if by_effects else studies
        pooled = pool(studies, names, notes, by_effects=by_effects, keep_studies=keep_studies)
        shared += int((pooled["studies"] > 1).sum())
        for part in pooled.iter_slices(ROWS_PER_PART):
            store.add(part)
    smallest = sorted(len(reading.store) for reading in readings)[-2]
    require(
        shared > 0.05 * smallest,
        f"The studies share only {shared:,} variants. They may be on different genome builds, "
        "with no rsIDs to match them by, or cover different chromosomes.",
    )
    return Studies(readings, store)


def _has_effects(reading: Reading) -> bool:
    """Whether a study has effects. One that cannot be pooled at all is refused."""
    counts = pl.concat(
        rows.select(pl.col("z", "beta", "effect_allele").count())
        for rows in reading.store.batches()
    )
    has = {
        name: count > len(reading.store) / 2
        for name, count in counts.sum().row(0, named=True).items()
    }
    require(
        has["z"] and has["effect_allele"],
        f"{reading.name}: a meta-analysis needs signed effects and their alleles.",
    )
    return has["beta"]


def _by_chromosome(stores: Sequence[Store]) -> Iterator[list[pl.DataFrame]]:
    """The studies a chromosome at a time, if every row has one, so that few rows are in memory."""
    parts = [part for store in stores for part in store.parts]
    if any(part.light["chrom"].has_nulls() or part.light["pos"].has_nulls() for part in parts):
        yield [store.frame() for store in stores]
        return
    for chrom in sorted({span[0] for part in parts for span in part.spans}, key=chromosome_order):
        yield [store.within(RegionSet([Region(chrom, 0, _LAST_POSITION)])) for store in stores]
