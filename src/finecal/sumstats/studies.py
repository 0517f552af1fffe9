"""One study's file, or several studies' as their meta-analysis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arguments import checked
from finecal.errors import InputError, Notes, require
from finecal.options.checks import stop_unless_trusted
from finecal.options.declare import as_list, require_known, takes
from finecal.options.pooling import PoolOptions
from finecal.options.reading import ReadOptions
from finecal.sumstats.complete import effective_n
from finecal.sumstats.pooled import Pooling, pool_readings
from finecal.sumstats.reader import Reading, read
from finecal.sumstats.store import ROWS_IN_MEMORY, Store


@dataclass(frozen=True, slots=True, eq=False)
class Studies:
    readings: list[Reading]
    store: Store
    """The one study's rows, or the pooled ones."""
    pooling: Pooling | None = None

    @property
    def name(self) -> str:
        return self.readings[0].name if len(self.readings) == 1 else "The meta-analysis"


@takes(PoolOptions, ReadOptions)
@checked
def meta_analyse(sumstats: object, **options: object) -> pl.DataFrame:
    """Meta-analyse studies with fixed effects.

    People whom the studies share are detected and allowed for. A near copy, reversed signs or
    other units raise an `InputError`. An option that describes a file is given once for all
    studies, or as a list with one value for each.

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
    >>> pooled = fc.meta_analyse([pl.DataFrame(site | {"beta": [beta]}) for beta in (0.2, 0.4)])
    >>> pooled.select(pl.col("beta", "se").round(3), "direction").rows()
    [(0.3, 0.071, '++')]
    """
    sources = as_list(sumstats)
    require_known(options, [PoolOptions, ReadOptions])
    require(len(sources) > 1, "A meta-analysis needs two studies or more.")
    reading = ReadOptions.for_each(len(sources), options)
    return read_studies(sources, reading, Notes(), pooling=PoolOptions.of(options)).store.frame()


def read_studies(
    sources: Sequence[object],
    options: Sequence[ReadOptions],
    notes: Notes,
    *,
    pooling: PoolOptions,
    keep_studies: bool = False,
    needs_effect_allele: bool = True,
    threads: int | None = None,
    progress: Callable[[int], None] = lambda bytes_read: None,
) -> Studies:
    trust = {check for own in options for check in own.trust}
    files = [
        (str(source), own.select, str(own.columns))
        for source, own in zip(sources, options, strict=True)
        if not hasattr(source, "columns")
    ]
    for file in {file for file in files if files.count(file) > 1}:
        message = f"{file[0]} is given twice, which would count its samples twice."
        stop_unless_trusted("copy", trust, message)
    readings = [
        read(
            source, own, notes, needs_effect_allele=needs_effect_allele or len(sources) > 1,
            rows_in_memory=ROWS_IN_MEMORY / len(sources), threads=threads, progress=progress,
        )
        for source, own in zip(sources, options, strict=True)
    ]  # fmt: skip
    if len(readings) == 1:
        return Studies(readings, readings[0].store)
    by_effects = _pools_effects(readings, pooling.pool, notes)
    store, how = pool_readings(
        readings, trust, notes, by_effects=by_effects, keep_studies=keep_studies, threads=threads
    )
    return Studies(readings, store, how)


def _pools_effects(readings: Sequence[Reading], asked: str | None, notes: Notes) -> bool:
    """Whether effects are pooled, rather than z-scores. Studies that allow neither are refused."""
    lacking = [reading.name for reading in readings if not _has_effects(reading)]
    for name in lacking if asked == "beta" else ():
        raise InputError(f'{name}: it has no effects to pool. Pass `pool="z"` to pool z-scores.')
    if asked != "z" and not lacking:
        return True
    why = "Not every study has effects, so z-scores" if asked is None else "Z-scores"
    notes.add(
        f"{why} were pooled by sample size. An effect derived from them is in trait SDs, or in "
        "log odds if cases and controls are known."
    )
    for reading in readings:
        sizes = map(effective_n, reading.store.batches())
        require(
            not any(np.isnan(n).sum() > len(n) / 2 for n in sizes),
            f"{reading.name}: pooling z-scores needs its sample size. Pass `n`, or `cases` "
            "and `controls`, once for each file.",
        )
    return False


def _has_effects(reading: Reading) -> bool:
    """Whether a study has effects. One that cannot be pooled at all is refused."""
    counts, enough = dict.fromkeys(("z", "beta", "effect_allele"), 0), len(reading.store) / 2
    for rows in map(reading.store.rows, reading.store.parts):
        counts = {name: count + rows[name].count() for name, count in counts.items()}
        if min(counts.values()) > enough:
            break
    require(
        min(counts["z"], counts["effect_allele"]) > enough,
        f"{reading.name}: a meta-analysis needs signed effects and their alleles.",
    )
    return counts["beta"] > enough
