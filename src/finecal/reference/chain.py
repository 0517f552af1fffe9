"""Chain files, which carry positions from one genome build to another."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, IntArray
from finecal.errors import InputError, require
from finecal.io.files import Input, PathLike, truncated
from finecal.regions import HUMAN, Region, Species, merge, rows_by_chromosome

_LONGEST = 2**40


@dataclass(frozen=True, slots=True, eq=False)
class Blocks:
    """The stretches of one chromosome that both builds have, counted from 1."""

    chrom: str
    """The chromosome that they go to."""
    starts: IntArray
    targets: IntArray
    """The lowest position of each, in the other build."""
    sizes: IntArray
    reversed: BoolArray

    def lift(self, positions: IntArray) -> tuple[IntArray, BoolArray]:
        """New positions, and which change strand. 0 is for one in no block, or in several."""
        count, number = np.zeros((2, len(positions)), dtype=np.int64)
        # Blocks that have begun, less those that have ended, are those that hold a position.
        for edges, sign in ((self.starts, 1), (self.starts + self.sizes, -1)):
            order = edges.argsort(kind="stable")
            passed = edges[order].searchsorted(positions, side="right")
            count += sign * passed
            number += sign * np.append(0, order.cumsum())[passed]
        block = np.where(count == 1, number, 0)
        lifted = self._moved(block, positions)
        return lifted * (count == 1), self.reversed[block] & (count == 1)

    def stretches(self, start: int, end: int) -> tuple[IntArray, IntArray]:
        """Where the parts of one stretch go."""
        lasts = self.starts + self.sizes - 1
        block = np.flatnonzero((self.starts <= end) & (lasts >= start))
        one = self._moved(block, self.starts[block].clip(start))
        other = self._moved(block, lasts[block].clip(max=end))
        return np.minimum(one, other), np.maximum(one, other)

    def _moved(self, block: IntArray, positions: IntArray) -> IntArray:
        offsets = positions - self.starts[block]
        from_end = self.sizes[block] - 1 - offsets
        return self.targets[block] + np.where(self.reversed[block], from_end, offsets)


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    """Each chromosome goes to one other, since LD across chromosomes would be of no use."""

    name: str
    blocks: Mapping[str, Blocks]

    def inverse(self) -> "Chain":
        back = {
            own.chrom: Blocks(chrom, own.targets, own.starts, own.sizes, own.reversed)
            for chrom, own in self.blocks.items()
        }
        return Chain(self.name, back)

    def lift(self, variants: pl.DataFrame) -> pl.DataFrame:
        """The same rows with their new `chrom` and `pos`, or nulls, and alleles on the new strand.

        An indel that changes strand does not lift: it is written from the base before it, and
        only the genome's sequence could tell what that base now is.
        """
        old = variants["pos"].fill_null(0).to_numpy().astype(np.int64)
        new, turned = np.zeros_like(old), np.zeros(len(old), dtype=np.bool_)
        for chrom, rows in rows_by_chromosome(variants["chrom"]).items():
            if chrom in self.blocks:
                new[rows], turned[rows] = self.blocks[chrom].lift(old[rows])
        alleles = [name for name in ("effect_allele", "other_allele") if name in variants]
        if alleles and turned.any():
            text, where = pl.col(alleles).cast(pl.String), pl.Series(turned)
            long = variants.select(pl.any_horizontal(text.str.len_bytes() > 1)).to_series()
            new[turned & long.fill_null(False).to_numpy()] = 0
            complement = text.replace(list("ACGT"), list("TGCA"))
            variants = variants.with_columns(pl.when(where).then(complement).otherwise(text))
        names = {chrom: own.chrom for chrom, own in self.blocks.items()}
        renamed = pl.col("chrom").cast(pl.String).replace_strict(names, default=None)
        lifted = pl.Series(new > 0)
        return variants.with_columns(
            chrom=pl.when(lifted).then(renamed), pos=pl.when(lifted).then(pl.Series(new))
        )

    def lift_region(self, region: Region) -> Region | None:
        """The one stretch that a region becomes. Scraps that move far away are left behind."""
        if region.chrom not in self.blocks:
            return None
        blocks = self.blocks[region.chrom]
        starts, ends = blocks.stretches(region.start, region.end)
        if not len(starts):
            return None
        firsts, _ = merge(starts, ends + region.end - region.start + 1)
        group = firsts.searchsorted(starts, side="right")
        main = group == np.bincount(group, ends - starts + 1).argmax()
        return Region(blocks.chrom, int(starts[main].min()), int(ends[main].max()))

    def lift_regions(self, regions: Iterable[Region]) -> list[Region]:
        return [lifted for lifted in map(self.lift_region, regions) if lifted]


def read_chain(path: PathLike, species: Species = HUMAN) -> Chain:
    """Read UCSC's chain format, which Ensembl uses too."""
    pairs: dict[tuple[str, str], list[tuple[int, int, int, bool]]] = {}
    header: _Header | None = None
    for number, line in enumerate(Input(path).lines(), 1):
        fields = line.split()
        try:
            if header and fields:
                header = header.advanced(*map(int, fields))
            elif fields and fields[0] == "chain":
                header = _Header(fields, pairs, species)
            elif fields and not fields[0].startswith("#"):
                raise ValueError
        except (ValueError, TypeError):
            raise InputError(
                f"{path}: line {number:,} does not fit the chain format, so the file is damaged or "
                f"is no chain file: {line[:60]!r}"
            ) from None
    if header:
        raise truncated(path)
    require(pairs, f"{path}: it holds no chain.")
    bases = Counter({pair: sum(block[2] for block in own) for pair, own in pairs.items()})
    blocks: dict[str, Blocks] = {}
    taken = set()
    # A patch repeats part of its chromosome, so the chromosome has more bases and comes first.
    for (source, target), _ in bases.most_common():
        if source not in blocks and target not in taken:
            # Ensembl lists each chain twice, as 1 and as chr1.
            starts, targets, sizes, turned = np.unique(pairs[source, target], axis=0).T
            blocks[source] = Blocks(target, starts, targets, sizes, turned > 0)
            taken.add(target)
    return Chain(str(path), blocks)


class _Header:
    """One chain while it is read. The format counts from 0, along the strand that it names."""

    def __init__(
        self,
        fields: list[str],
        pairs: dict[tuple[str, str], list[tuple[int, int, int, bool]]],
        species: Species,
    ) -> None:
        source, _, forward, start, end, target, length, strand, other, other_end = fields[2:12]
        self._at, self._end = (int(start), int(other)), (int(end), int(other_end))
        self._length, self._reversed = int(length), strand == "-"
        numbers = (*self._at, *self._end, self._length)
        if forward != "+" or strand not in "+-" or not all(0 <= n < _LONGEST for n in numbers):
            raise ValueError
        names = species.chromosome(source) or source, species.chromosome(target) or target
        self._blocks = pairs.setdefault(names, [])

    def advanced(self, size: int, *gaps: int) -> "_Header | None":
        """Take in a block. The last has no gaps after it, and must end where the header says."""
        start, other = self._at
        target = self._length - other - size if self._reversed else other
        self._blocks.append((start + 1, target + 1, size, self._reversed))
        gap, other_gap = gaps or (0, 0)
        self._at = start + size + gap, other + size + other_gap
        if min(size, gap, other_gap) < 0 or not (gaps or self._at == self._end):
            raise ValueError
        return self if gaps else None
