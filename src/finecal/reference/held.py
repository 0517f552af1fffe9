"""A stretch of a source, in memory: for many windows that overlap in it, or for another process."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.io.frames import rows_at
from finecal.ld import LD
from finecal.reference.source import Source
from finecal.regions import Region


class Held(Source):
    """For genotypes, whose LD takes memory in proportion to the stretch's length."""

    has_frequencies = True

    def __init__(self, source: Source, stretch: Region) -> None:
        self.name, self.files, self.samples = source.name, source.files, source.samples
        self._stretch, (self._variants, self._ld) = stretch, source.read(stretch)
        self._positions = self._variants["pos"].to_numpy()

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self._variants

    def listed(self, region: Region) -> pl.DataFrame:
        return self.read(region)[0]

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        if region == self._stretch and positions is None:
            return self._variants, self._ld
        first, last = self._positions.searchsorted([region.start, region.end + 1]).tolist()
        wanted = np.arange(first, last)
        if positions is not None:
            wanted = wanted[np.isin(self._positions[wanted], positions)]
        return rows_at(self._variants, wanted), self._ld.take(wanted)
