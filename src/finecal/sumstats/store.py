"""Canonical rows, held in memory while they are few and spilled to disk beyond that."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.io.files import writing_scratch
from finecal.io.frames import only_value, rows_at
from finecal.parallel import in_order
from finecal.regions import RegionSet
from finecal.sumstats.complete import with_effects, z_size
from finecal.sumstats.packing import Packing

# A row takes about 130 bytes, or 70 once it is packed, as those past the first million are.
ROWS_IN_MEMORY, _ROWS_UNPACKED = 6_000_000, 1_000_000
ROWS_PER_PART = 200_000


@dataclass(slots=True, eq=False)
class Part:
    """One batch: what whole-genome steps need of it, and where the rest is."""

    light: pl.DataFrame
    """`chrom`, `pos`, `size` (of z) and `se`, at 16 bytes a row."""
    spans: list[tuple[str, int, int]]
    rows: pl.DataFrame | tuple[IO[bytes], int, int]
    packing: Packing | None = None
    dropped: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def chromosomes(self) -> set[str]:
        if self.light["pos"].has_nulls():
            return set(self.light["chrom"].unique().drop_nulls())
        return {span[0] for span in self.spans}


class Store:
    def __init__(
        self, *, rows_in_memory: float = ROWS_IN_MEMORY, threads: int | None = None
    ) -> None:
        self.parts: list[Part] = []
        self.threads = threads
        self._room = rows_in_memory
        self._packs_from = rows_in_memory - _ROWS_UNPACKED
        self._lock = threading.Lock()
        self._files: dict[int, IO[bytes]] = {}
        self._empty = pl.DataFrame()

    def __len__(self) -> int:
        return sum(len(part.light) for part in self.parts)

    def release(self) -> None:
        """Free the rows. Only `light` and the length remain."""
        for part in self.parts:
            part.rows, part.packing = self._empty, None
        for file in self._files.values():
            file.close()

    __del__ = release

    @property
    def columns(self) -> list[str]:
        return self._empty.columns

    def keep(self, rows: pl.DataFrame) -> Part:
        """Put a batch away, from any thread. The caller adds it to `parts`, in order."""
        only = only_value(rows["chrom"])
        chrom = pl.repeat(only, len(rows), dtype=pl.Categorical) if only else pl.col("chrom")
        light = rows.select(
            chrom=chrom.cast(pl.Categorical),
            pos=pl.col("pos").cast(pl.UInt32, strict=False),
            size=z_size(rows).astype(np.float32),
            se=with_effects(rows)["se"].cast(pl.Float32),
        )
        ends = {"start": pl.col("pos").min(), "end": pl.col("pos").max()}
        spans = light.select(pl.lit(only), **ends) if only else light.group_by("chrom").agg(**ends)
        with self._lock:
            self._empty = rows.clear()
            self._room -= len(rows)
            fits, packs = self._room >= 0, self._room < self._packs_from
        packing, rows = Packing.of(rows) if len(rows) and (packs or not fits) else (None, rows)
        return Part(light, spans.drop_nulls().rows(), rows if fits else self._spill(rows), packing)

    def add(self, rows: pl.DataFrame) -> None:
        if len(rows):
            self.parts.append(self.keep(rows))

    def rows(self, part: Part, chosen: IntArray | None = None) -> pl.DataFrame:
        """A batch's rows, or the chosen ones among them."""
        rows = part.rows
        if not isinstance(rows, pl.DataFrame):
            file, start, size = rows
            rows = pl.read_ipc_stream(os.pread(file.fileno(), size, start))
        rows = _without(rows, part.dropped)
        rows = rows if chosen is None else rows_at(rows, chosen)
        return part.packing.undone(rows) if part.packing else rows

    def batches(self) -> Iterator[pl.DataFrame]:
        return in_order(self.rows, self.parts, self.threads)

    def frame(self) -> pl.DataFrame:
        return pl.concat([self._empty, *self.batches()], rechunk=True)

    def light(self) -> pl.DataFrame:
        return pl.concat(part.light for part in self.parts)

    def spans(self) -> dict[str, tuple[int, int]]:
        """The first and last position on each chromosome."""
        spans: dict[str, tuple[int, int]] = {}
        for chrom, start, end in (span for part in self.parts for span in part.spans):
            first, last = spans.get(chrom, (start, end))
            spans[chrom] = min(first, start), max(last, end)
        return spans

    def rename(self, chromosomes: Mapping[str, str]) -> list[int]:
        """Give some chromosomes other names. Returns the numbers of the parts that changed."""
        changed = [n for n, part in enumerate(self.parts) if part.chromosomes() & set(chromosomes)]
        for number in changed:
            self.amend(number, lambda rows: rows.with_columns(pl.col("chrom").replace(chromosomes)))
        return changed

    def amend(self, number: int, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Replace one part's rows."""
        part = self.parts[number]
        self._room += len(part.light) * isinstance(part.rows, pl.DataFrame)
        self.parts[number] = self.keep(change(self.rows(part)))

    def within(self, regions: RegionSet) -> pl.DataFrame:
        """The rows in these regions. Batches that lie elsewhere are not read."""
        near = self._near(regions)
        inside = in_order(
            partial(self._inside, regions), near, self.threads if len(near) > 3 else 1
        )
        return pl.concat([self._empty, *inside], rechunk=True)

    def is_sorted(self) -> bool:
        """Whether batches lie apart, so that a region is in few of them."""
        spans = sorted(span for part in self.parts for span in part.spans)
        return all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(spans))

    def count(self, regions: RegionSet) -> int:
        return sum(int(regions.holds(part.light).sum()) for part in self._near(regions))

    def narrowed(self, regions: RegionSet) -> "Store":
        narrow = Store(threads=self.threads)
        pending = []
        for rows in in_order(partial(self._inside, regions), self._near(regions), self.threads):
            pending.append(rows)
            if sum(map(len, pending)) >= ROWS_PER_PART:
                narrow.add(pl.concat(pending, rechunk=True))
                pending.clear()
        narrow.add(pl.concat([self._empty, *pending], rechunk=True))
        return narrow

    def _near(self, regions: RegionSet) -> list[Part]:
        return [part for part in self.parts if any(regions.overlaps(*span) for span in part.spans)]

    def _inside(self, regions: RegionSet, part: Part) -> pl.DataFrame:
        wanted = np.flatnonzero(regions.holds(part.light))
        return self.rows(part, wanted) if len(wanted) else self._empty

    def drop(self, part: Part, rows: IntArray) -> None:
        part.dropped, part.light = rows, _without(part.light, rows)

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Store":
        changed = Store(threads=self.threads)
        keep = in_order(
            lambda part: changed.keep(change(self.rows(part))), self.parts, self.threads
        )
        changed.parts.extend(keep)
        return changed

    def _spill(self, rows: pl.DataFrame) -> tuple[IO[bytes], int, int]:
        # Each thread has a nameless file, which the system frees even if the run is killed.
        with writing_scratch():
            thread = threading.get_ident()
            if thread not in self._files:
                self._files[thread] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            file = self._files[thread]
            start = file.seek(0, os.SEEK_END)
            rows.write_ipc_stream(file)
            return file, start, file.seek(0, os.SEEK_END) - start


def _without(frame: pl.DataFrame, rows: IntArray) -> pl.DataFrame:
    if not len(rows):
        return frame
    keep = np.ones(len(frame), dtype=np.bool_)
    keep[rows] = False
    return frame.filter(keep)
