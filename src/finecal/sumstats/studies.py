"""One study's file, or several studies' as their meta-analysis."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
import polars as pl

from finecal.errors import Notes, require
from finecal.meta import pool
from finecal.regions import Region, RegionSet, chromosome_order
from finecal.sumstats.complete import effective_n, with_errors
from finecal.sumstats.options import ReadOptions
from finecal.sumstats.reader import Reading, read
from finecal.sumstats.store import ROWS_IN_MEMORY, ROWS_PER_PART, Store

Options = TypeVar("Options")
_LAST_POSITION = 2**32


def as_list(value: Any) -> list[Any]:
    return (
        list(value)
        if isinstance(value, list | tuple | range | np.ndarray)
        else []
        if value is None
        else [value]
    )


def per_study(kind: Callable[..., Options], count: int, given: Mapping[str, Any]) -> list[Options]:
    """Options for each study, from values that are given once for all or once for each."""
    values = {name: as_list(value) for name, value in given.items() if as_list(value)}
    for name, listed in values.items():
        require(
            len(listed) in (1, count),
            f"--{name.replace('_', '-')} was given {len(listed)} times for "
            f"{count} file(s) of summary statistics. Give it once, or once for each.",
        )
    return [
        kind(**{name: v[number % len(v)] for name, v in values.items()}) for number in range(count)
    ]


def read_options(count: int, given: Mapping[str, Any]) -> list[ReadOptions]:
    return per_study(ReadOptions, count, {f.name: given.get(f.name) for f in fields(ReadOptions)})


@dataclass(slots=True, eq=False)
class Studies:
    readings: list[Reading]
    store: Store
    """The one study's rows, or the pooled ones."""

    @property
    def name(self) -> str:
        return self.readings[0].name if len(self.readings) == 1 else "The meta-analysis"


def meta_analyse(sumstats: Sequence[Any], **options: Any) -> pl.DataFrame:
    """Fixed-effects meta-analysis of files or frames, as a canonical table.

    It adds `direction`, `het_p`, Cochran's `het_q`, `het_i2` in percent, and `studies`. The options
    are those of `read_sumstats`, each given once for all studies or as a list with one for each.
    """
    sources = as_list(sumstats)
    require(len(sources) > 1, "A meta-analysis needs two studies or more.")
    return read_studies(
        sources, per_study(ReadOptions, len(sources), options), Notes()
    ).store.frame()


def read_studies(
    sources: Sequence[Any],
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
                f"{reading.name}: pooling z-scores needs its sample size. Pass --n, or --cases "
                "and --controls, once for each file.",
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
