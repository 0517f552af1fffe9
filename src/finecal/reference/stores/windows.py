"""Overlapping windows of LD along the genome, as PolyFun keeps them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from finecal.alleles import align
from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes, listed, require
from finecal.ld import LD, from_sound_block
from finecal.reference.source import Source, VariantIndex, nothing
from finecal.reference.stores.cells import MOST_VARIANTS, Reader
from finecal.reference.stores.lists import read_list
from finecal.reference.stores.numpy_files import open_numpy
from finecal.regions import HUMAN, Region, Species

# The public files' names, and those of the files that PolyFun caches for a user's own genotypes.
_NAME = re.compile(r"(?:chr|.*\.)([^_.]+)[_.](\d+)[_.](\d+)\.npz")
# Windows are joined where they share the first length, and chosen to share the second.
_LEAST_OVERLAP, _OVERLAP = 500_000, 1_000_000
# LD between two windows is predicted through so many of the variants that they share.
_BRIDGE, _RIDGE = 500, 0.01


class WindowFiles(Protocol):
    """Where the windows are."""

    def chroms(self) -> Iterable[str]: ...

    def windows(self, chrom: str) -> Sequence[Region]:
        """Those that have a matrix."""

    def variants(self, window: Region) -> Path: ...

    def matrix(self, window: Region) -> Path: ...


class Folder:
    def __init__(self, files: Iterable[Path], species: Species) -> None:
        self._paths = {w: file for file in sorted(files) if (w := window_of(file, species))}
        self.files = [file for w in self._paths for file in (self.matrix(w), self.variants(w))]
        for file in self.files[1::2]:
            require(file.exists(), f"{file}: there is no such file to list its window's variants.")

    def chroms(self) -> Iterable[str]:
        return dict.fromkeys(window.chrom for window in self._paths)

    def windows(self, chrom: str) -> Sequence[Region]:
        return [window for window in self._paths if window.chrom == chrom]

    def variants(self, window: Region) -> Path:
        return self._paths[window].with_suffix(".gz")

    def matrix(self, window: Region) -> Path:
        return self._paths[window]


def window_of(file: Path, species: Species) -> Region | None:
    found = _NAME.fullmatch(file.name)
    chrom = found and species.chromosome(found[1])
    return Region(chrom, int(found[2]), int(found[3])) if found and chrom else None


def windows_for(region: Region, available: Iterable[Region]) -> list[Region]:
    """The few windows that a region is read from, in order.

    LD across a break in the windows is unknown, so only the side with the middle is taken.
    """
    runs: list[list[Region]] = []
    for window in sorted(available, key=Region.order):
        if window.chrom == region.chrom and region.shared(window.start, window.end) >= 0:
            if not runs or runs[-1][-1].end - window.start < _LEAST_OVERLAP:
                runs.append([window])
            elif window.end > runs[-1][-1].end:
                runs[-1].append(window)
    if not runs:
        return []
    middle = (region.start + region.end) // 2
    run = max(
        runs,
        key=lambda r: (r[0].start <= middle <= r[-1].end, region.shared(r[0].start, r[-1].end)),
    )
    start, end = max(region.start, run[0].start), min(region.end, run[-1].end)
    if whole := [window for window in run if window.start <= start and end <= window.end]:
        return [min(whole, key=lambda window: abs(window.start + window.end - 2 * middle))]
    chosen = [[window for window in run if window.start <= start][-1]]
    while chosen[-1].end < end:
        later = run[run.index(chosen[-1]) + 1 :]
        near = [window for window in later if chosen[-1].end - window.start >= _OVERLAP]
        near = near or later[:1]
        chosen.append(next((window for window in near if window.end >= end), near[-1]))
    return chosen


class Windows(Source):
    # Each window of the prior would cost a pass over a gigabyte.
    teaches_prior = False

    def __init__(
        self,
        name: str,
        stored: WindowFiles,
        samples: float,
        notes: Notes,
        species: Species = HUMAN,
        files: Sequence[Path] = (),
    ) -> None:
        self.name, self.files, self.samples = name, files, samples
        self._stored, self._notes = stored, notes
        self._index = lru_cache(maxsize=8)(
            lambda w: VariantIndex(read_list(stored.variants(w), species))
        )
        self._reader = lru_cache(maxsize=1)(self._open)  # It holds the last block that it read.

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        for chrom in self._stored.chroms():
            windows, done = sorted(self._stored.windows(chrom), key=Region.order), 0
            for window, after in zip(windows, [*windows[1:], None], strict=False):
                needed = not after or after.start > done + 1 or after.end < window.end
                if needed and (chroms is None or chrom in chroms):
                    yield self._index(window).within(Region(chrom, done + 1, window.end))
                    done = max(done, window.end)

    def informed(self, loci: Iterable[pl.DataFrame]) -> "Windows":
        lacking = []
        for rows in filter(len, loci):
            span = Region.spanning(rows)
            windows = windows_for(span, self._stored.windows(span.chrom))
            if not windows or windows[0].start > span.start or windows[-1].end < span.end:
                lacking.append(span)
        if lacking:
            self._notes.add(
                f"{self.name} lacks windows for all or part of {listed(lacking)}, so some "
                "variants there have no LD."
            )
        return self

    def listed(self, region: Region) -> pl.DataFrame:
        parts = [own for _, _, own in self._parts(region, None)]
        return pl.concat(parts) if parts else nothing(self.samples)[0]

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        parts = self._parts(region, positions)
        if not any(len(own) for _, _, own in parts):
            return nothing(self.samples)
        if len(parts) == 1:
            window, _, variants = parts[0]
            return variants, self._reader(window).ld(variants["row"].to_numpy())
        variants = pl.concat(own for _, _, own in parts)
        require(
            len(variants) <= MOST_VARIANTS,
            f"{self.name}: {region} has {len(variants):,} variants, and the limit for one locus "
            f"is {MOST_VARIANTS:,}. Use shorter regions.",
        )
        matrix, done = np.zeros((len(variants), len(variants)), np.float32), 0
        for window, shared, own in parts:
            ld = self._open(window).ld(pl.concat([shared, own])["row"].to_numpy())
            _extend(matrix, variants[:done], shared, ld)
            done += len(own)
        return variants, from_sound_block(matrix, self.samples)

    def _parts(
        self, region: Region, positions: IntArray | None
    ) -> list[tuple[Region, pl.DataFrame, pl.DataFrame]]:
        """Each window, with the variants that it shares with the one before, and the others."""
        parts, done = [], region.start - 1
        for window in windows_for(region, self._stored.windows(region.chrom)):
            variants = self._index(window).within(region, positions)
            shared = int((variants["pos"] <= done).sum())
            parts.append((window, variants[:shared], variants[shared:]))
            done = max(window.end, *variants["pos"][-1:], 0)
        return parts

    def _open(self, window: Region) -> Reader:
        path = self._stored.matrix(window)
        cells, count = open_numpy(path), len(self._index(window))
        require(
            len(cells) == count,
            f"{path}: it has {len(cells):,} rows, but {self._stored.variants(window)} lists "
            f"{count:,} variants.",
        )
        return Reader(str(path), cells, self.samples, self._notes)


def _extend(matrix: FloatArray, before: pl.DataFrame, shared: pl.DataFrame, ld: LD) -> None:
    """Add a window's own variants to the matrix. Its LD is of the `shared` ones, and then those.

    A pair that no window holds is taken to be independent given the shared variants.
    """
    pairs, done = align(shared, before, ["pos"]), len(before)
    bridge = np.flatnonzero(ld.known[pairs.rows] & (matrix.diagonal()[pairs.targets] > 0))
    bridge = bridge[:: len(bridge) // _BRIDGE + 1]
    through = pairs.targets[bridge]
    ridged = matrix[np.ix_(through, through)] + _RIDGE * np.eye(len(through))
    weights = np.linalg.solve(ridged, matrix[through, :done]).astype(np.float32)
    for start in range(len(shared), len(ld), _BRIDGE):
        rows = ld.correlations(slice(start, start + _BRIDGE))
        known = rows[:, pairs.rows] * pairs.signs.astype(np.float32)
        across = np.clip(known[:, bridge] @ weights, -1, 1)
        across[:, pairs.targets] = known
        own = slice(first := done + start - len(shared), first + len(rows))
        matrix[own, :done], matrix[:done, own] = across, across.T
        matrix[own, done : done + len(ld) - len(shared)] = rows[:, len(shared) :]
