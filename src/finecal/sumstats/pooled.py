"""Whole studies compared and pooled, a stretch of the genome at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from finecal.alleles import shared_key
from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes
from finecal.io.frames import only_value
from finecal.meta.checks import allow_for_overlap, compare, stop_if_unfit
from finecal.meta.lineup import line_up
from finecal.meta.pairs import worth_comparing
from finecal.meta.pooling import Statistics, pool
from finecal.options.checks import stop_unless_trusted
from finecal.parallel import in_order, one_blas_thread
from finecal.regions import Region, RegionSet, chromosome_order
from finecal.sumstats.complete import with_errors
from finecal.sumstats.reader import Reading
from finecal.sumstats.store import ROWS_PER_PART, Part, Store

_LAST_POSITION = 2**32
_PLACED = pl.col("chrom").is_not_null() & (pl.col("pos") > 0).fill_null(False)
# Studies that share less of the smaller one's variants than this were not matched at all.
_LEAST_SHARED = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Pooling:
    """How several studies were pooled."""

    names: Sequence[str]
    by_effects: bool
    overlap: Sequence[Mapping[str, object]]
    """What was measured of each pair."""

    def record(self) -> dict[str, object]:
        return {"pooled": "beta" if self.by_effects else "z", "overlap": list(self.overlap)}


def pool_readings(
    readings: Sequence[Reading],
    trust: Collection[str],
    notes: Notes,
    *,
    by_effects: bool,
    keep_studies: bool,
    threads: int | None,
) -> tuple[Store, Pooling]:
    """The pooled rows, and how they were pooled.

    Studies are first pooled as if independent, and compared on the way. Only if they turn out
    to share people are they pooled again.
    """
    names = [reading.name for reading in readings]
    if len(set(names)) < len(names):
        names = [f"{name} (study {number})" for number, name in enumerate(names, 1)]
    stores = [reading.store for reading in readings]
    order = sorted(range(len(stores)), key=lambda study: _rank(stores[study]))
    studies = _Studies(stores, names, order, by_effects, keep_studies, trust, notes, threads)
    store, compared = studies.pooled(None)
    with one_blas_thread():
        found = compare(compared, names, order, by_effects=by_effects)
        stop_if_unfit(found, trust, ', or pass `pool="z"` to pool z-scores by sample size')
        for both, ratio in found.unlike_sd.items():
            notes.add(
                f"{found.named(both)}: their standard errors and sample sizes imply trait SDs "
                f"that differ {max(ratio, 1 / ratio):.1f}-fold, as other shares of cases would. "
                'If it is their units that differ, pass `pool="z"`.'
            )
        correlation, overlap = allow_for_overlap(found, trust, notes)
        if correlation is not None:
            store.release()
            store, _ = studies.pooled(correlation)
    return store, Pooling(names, by_effects, overlap)


def _rank(store: Store) -> tuple[bool, float, int, float]:
    """Studies are matched best first, so that the order they were given in is of no account."""
    light = store.light()
    precision, size = light.select((1 / pl.col("se") ** 2).sum(), pl.col("size").sum()).row(0)
    return light["pos"].count() < len(light) / 2, -precision, -len(light), size


@dataclass(frozen=True, slots=True, eq=False)
class _Studies:
    stores: Sequence[Store]
    names: Sequence[str]
    order: Sequence[int]
    by_effects: bool
    keep_studies: bool
    trust: Collection[str]
    notes: Notes
    threads: int | None

    def pooled(self, correlation: FloatArray | None) -> tuple[Store, pl.DataFrame]:
        """The pooled rows, and those on which to compare the studies."""
        store, compared, unsettled = Store(threads=self.threads), [], set[int]()
        shared = np.zeros(len(self.stores), dtype=np.int64)
        work = partial(self._pool, store, correlation)
        for parts, rows, count, lost in in_order(work, self._stretches(), self.threads):
            store.parts.extend(parts)
            compared.append(rows)
            shared += count
            unsettled.update(lost)
        for study in sorted(unsettled):
            self.notes.add(
                f"{self.names[study]}: A/T and C/G variants whose strand cannot be told were left "
                "out of it."
            )
        sizes = np.array(list(map(len, self.stores)))
        apart = shared <= _LEAST_SHARED * np.minimum(sizes, np.sort(sizes)[-2])
        for study in np.flatnonzero(apart)[-1:]:
            stop_unless_trusted(
                "variants",
                self.trust,
                f"{self.names[study]}: it shares only {shared[study]:,} variants with the other "
                "studies. They may be on different genome builds, with no rsIDs to match them by, "
                "or cover different chromosomes.",
            )
        return store, pl.concat(compared)

    def _pool(
        self, store: Store, correlation: FloatArray | None, studies: Sequence[pl.DataFrame]
    ) -> tuple[list[Part], pl.DataFrame, IntArray, Sequence[int]]:
        lineup = line_up(studies, self.order)
        given = Statistics.of(lineup, by_effects=self.by_effects)
        pooled = pool(lineup, given, correlation, keep_studies=self.keep_studies)
        present = lineup.rows >= 0
        return (
            list(map(store.keep, pooled.iter_slices(ROWS_PER_PART))),
            worth_comparing(lineup.variants, given, list(map(len, self.stores))),
            (present & (present.sum(axis=0) > 1)).sum(axis=1),
            lineup.unsettled,
        )

    def _stretches(self) -> Iterator[list[pl.DataFrame]]:
        """Every study's usable rows, in pieces that can be matched apart."""
        for studies in _by_chromosome(self.stores):
            if self.by_effects:
                studies = [with_errors(study).drop_nulls(["beta", "se"]) for study in studies]
            else:
                studies = [study.drop_nulls("z") for study in studies]
            yield from _by_position(self._on_one_build(studies))

    def _on_one_build(self, studies: list[pl.DataFrame]) -> list[pl.DataFrame]:
        """Drop the positions that are on another build than those of the first study with any."""
        placed = [k for k, study in enumerate(studies) if study["pos"].count() > len(study) / 2]
        for number in placed[1:]:
            if shared_key(studies[number], studies[placed[0]]) == ["id"]:
                studies[number] = studies[number].with_columns(pos=pl.lit(None, pl.Int64))
                self.notes.add(
                    f"{self.names[number]}: it is on another genome build than "
                    f"{self.names[placed[0]]}, so it was matched by rsID. Variants that only it "
                    "has get no position."
                )
        return studies


def _by_chromosome(stores: Sequence[Store]) -> Iterator[list[pl.DataFrame]]:
    """The studies a chromosome at a time, if most rows have one, so that few rows are in memory."""
    placed = [store.light().select(_PLACED.sum()).item() for store in stores]
    if any(count <= len(store) / 2 for count, store in zip(placed, stores, strict=True)):
        yield [store.frame() for store in stores]
        return
    chroms = {span[0] for store in stores for part in store.parts for span in part.spans}
    for chrom in sorted(chroms, key=chromosome_order):
        yield [store.within(RegionSet([Region(chrom, 0, _LAST_POSITION)])) for store in stores]
    if sum(placed) < sum(map(len, stores)):
        yield [pl.concat(rows.remove(_PLACED) for rows in store.batches()) for store in stores]


def _by_position(studies: list[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    """Pieces small enough for the processor's cache, if all rows are placed on one chromosome."""
    sites = pl.concat(study["chrom", "pos"] for study in studies)
    if sites["pos"].has_nulls() or not only_value(sites["chrom"]):
        yield studies
        return
    studies = [s if s["pos"].is_sorted() else s.sort("pos", maintain_order=True) for s in studies]
    every = pl.concat(study["pos"].gather_every(100) for study in studies).sort()
    pieces = max(map(len, studies)) * 2 // ROWS_PER_PART + 1
    cuts = [0, *(every[len(every) * k // pieces] for k in range(1, pieces)), _LAST_POSITION]
    ends = [study["pos"].to_numpy().searchsorted(cuts) for study in studies]
    for k in range(pieces):
        yield [study[at[k] : at[k + 1]] for study, at in zip(studies, ends, strict=True)]
