"""Chromosomes, and stretches of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, IntArray
from finecal.errors import InputError
from finecal.io.frames import MISSING, by_distinct

_NAMED = ("X", "Y", "MT")
_ALIASES = {"XY": "X", "PAR1": "X", "PAR2": "X", "M": "MT"}
# PLINK's 25 is the ends of X, which Y shares.
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "X", "26": "MT"}
_HUMAN_ACCESSIONS = {"NC_012920": "MT", "NC_001807": "MT", "J01415": "MT"} | {
    accession: name
    for number, name in enumerate([*map(str, range(1, 23)), "X", "Y"], 1)
    for accession in (f"NC_{number:06}", f"CM{number + 662:06}")  # RefSeq's and GenBank's
}
_MOST_RUNS = 100  # With more, grouping the rows is quicker than following them.
_CAPITALS = re.compile(r"\d+[A-Z]{0,2}|[A-Z]|MT|[IVX]+|LG\d+|N[CTW]_[\d.]+")


@lru_cache(maxsize=4096)
def _tidy(name: str) -> str | None:
    """A chromosome's name in any species: `chr1` and `01` are `1`, and `2l` is `2L`."""
    name = re.sub(r"^(chrom(osome)?|chr)[ _]?|\.0+$", "", name.strip(), flags=re.IGNORECASE)
    upper = name.upper().lstrip("0")
    if upper in MISSING:
        return None
    known = _ALIASES.get(upper) or _HUMAN_ACCESSIONS.get(upper.partition(".")[0])
    return known or (upper if _CAPITALS.fullmatch(upper) else name)


@dataclass(frozen=True)
class Species:
    """What chromosomes are called. A run's files, panels and regions all follow one of these."""

    human: bool
    """Only then is 23 X, and has chromosome 6 an MHC."""
    spellings: tuple[str, ...] = ()
    """The GWAS's own names, which other files may write in another letter case."""

    @property
    def name(self) -> str:
        """As the option `species` spells it."""
        return "human" if self.human else "other"

    def chromosome(self, name: str) -> str | None:
        if (tidy := _tidy(name)) is None:
            return None
        return _HUMAN_NUMBERS.get(tidy, tidy) if self.human else self._spelt.get(tidy.upper(), tidy)

    def chromosomes(self, names: pl.Series) -> pl.Series:
        return by_distinct(names, self.chromosome)

    @cached_property
    def _spelt(self) -> dict[str, str]:
        return {name.upper(): name for name in self.spellings}


HUMAN, ANY_SPECIES = Species(human=True), Species(human=False)
chromosome = HUMAN.chromosome


def chromosome_order(name: str) -> tuple[int, int, str]:
    if name.isdecimal():
        return 0, len(name), name
    return 1, _NAMED.index(name) if name in _NAMED else len(_NAMED), name


@dataclass(frozen=True, slots=True)
class Region:
    """Positions count from 1, and both ends are included."""

    chrom: str
    start: int
    end: int

    @classmethod
    def parse(cls, text: str, species: Species = HUMAN) -> "Region":
        found = re.fullmatch(r"(.+):(\d+)(?:-|–|\.\.)(\d+)", re.sub(r"(?<=\d),|\s", "", text))
        chrom = found and species.chromosome(found[1])
        if not (found and chrom and int(found[2]) <= int(found[3]) < 2**53):
            raise InputError(f"{text!r} is not a region. Write CHR:START-END, as in 6:1000-2000.")
        return cls(chrom, int(found[2]), int(found[3]))

    @classmethod
    def spanning(cls, rows: pl.DataFrame) -> "Region":
        """From the first of these variants to the last. They are in order, on one chromosome."""
        return cls(rows["chrom"][0], rows["pos"][0], rows["pos"][-1])

    def __str__(self) -> str:
        return f"{self.chrom}:{self.start}-{self.end}"

    def shared(self, start: int, end: int) -> int:
        """How far it and a stretch of its chromosome run together. Negative if they are apart."""
        return min(end, self.end) - max(start, self.start)

    def order(self) -> tuple[tuple[int, int, str], int, int]:
        return chromosome_order(self.chrom), self.start, self.end


class RegionSet:
    """The positions that any of some regions cover."""

    def __init__(self, regions: Iterable[Region] | pl.DataFrame) -> None:
        if isinstance(regions, pl.DataFrame):
            ends = np.array([regions["start"].to_numpy(), regions["end"].to_numpy()])
            spans = {c: ends[:, rows] for c, rows in chromosome_groups(regions["chrom"]).items()}
        else:
            pairs = defaultdict(list)
            for region in regions:
                pairs[region.chrom].append((region.start, region.end))
            spans = {chrom: np.array(own, dtype=np.int64).T for chrom, own in pairs.items()}
        self._spans = {chrom: merge(*own) for chrom, own in spans.items()}

    def __iter__(self) -> Iterator[Region]:
        for chrom in sorted(self._spans, key=chromosome_order):
            for start, end in zip(*self._spans[chrom], strict=True):
                yield Region(chrom, int(start), int(end))

    def overlaps(self, chrom: str, start: IntArray | int, end: IntArray | int) -> BoolArray:
        if chrom not in self._spans:
            return np.zeros(np.shape(start), dtype=np.bool_)
        starts, ends = self._spans[chrom]
        return starts.searchsorted(end, side="right") > ends.searchsorted(start)

    def near(self, region: Region) -> "RegionSet":
        """Those of the regions that reach into this one."""
        near = RegionSet(())
        if region.chrom in self._spans:
            starts, ends = self._spans[region.chrom]
            own = slice(ends.searchsorted(region.start), starts.searchsorted(region.end, "right"))
            near._spans[region.chrom] = starts[own], ends[own]
        return near

    def holds(self, variants: pl.DataFrame) -> BoolArray:
        """Which rows of a frame with `chrom` and `pos` lie inside."""
        column = variants["pos"]
        positions = (column.fill_null(0) if column.has_nulls() else column).to_numpy()
        return self._reaches(variants["chrom"], self._holds, positions) & (positions > 0)

    def overlapping(self, stretches: pl.DataFrame) -> pl.DataFrame:
        """The rows of a frame with `chrom`, `start` and `end` that reach inside."""
        starts, ends = stretches["start"].to_numpy(), stretches["end"].to_numpy()
        return stretches.filter(self._reaches(stretches["chrom"], self.overlaps, starts, ends))

    def _holds(self, chrom: str, positions: IntArray) -> BoolArray:
        if (positions[1:] < positions[:-1]).any():
            return self.overlaps(chrom, positions, positions)
        starts, ends = self._spans[chrom]
        edges = np.column_stack([starts, ends + 1]).ravel()
        runs = np.diff(positions.searchsorted(edges), prepend=0, append=len(positions))
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs)

    def _reaches(
        self, chrom: pl.Series, test: Callable[..., BoolArray], *places: IntArray
    ) -> BoolArray:
        inside = np.zeros(len(chrom), dtype=np.bool_)
        for name, rows in chromosome_groups(chrom).items():
            if name in self._spans:
                inside[rows] = test(name, *(own[rows] for own in places))
        return inside


def rows_by_chromosome(chrom: pl.Series) -> dict[str, IntArray]:
    numbers = np.arange(len(chrom))
    return {name: numbers[rows] for name, rows in chromosome_groups(chrom).items()}


def chromosome_groups(chrom: pl.Series) -> Mapping[str, slice | IntArray]:
    """Each chromosome's rows: as slices if they all stand together, as in a sorted file."""
    if len(chrom) and not chrom.has_nulls():
        starts = np.append(0, np.flatnonzero((chrom[1:] != chrom[:-1]).to_numpy()) + 1)
        if len(starts) <= _MOST_RUNS:
            edges = pairwise([*starts.tolist(), len(chrom)])
            runs = {chrom[start]: slice(start, end) for start, end in edges}
            if len(runs) == len(starts):
                return runs
    groups = chrom.to_frame("chrom").with_row_index().group_by("chrom").agg("index").drop_nulls()
    return {name: rows.to_numpy() for name, rows in zip(*groups.get_columns(), strict=True)}


def merge(starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
    """Join stretches that overlap."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    gaps = starts[1:] > ends[:-1]
    return starts[np.append(True, gaps)], ends[np.append(gaps, True)]


MHC = RegionSet([Region("6", 25_000_000, 34_000_000)])  # wide enough for GRCh37 and GRCh38
