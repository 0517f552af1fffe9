"""Regions laid out as the blocks of a genome, and PLINK panels that cover them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from validation.worlds.cache import cached, root
from validation.worlds.genotypes import LENGTH, Region, Split

# In Mb, each the shorter of GRCh37's and GRCh38's.
_CHROMOSOMES = [248, 242, 198, 190, 180, 170, 159, 145, 138, 133, 135, 133, 114, 107, 101, 90]
_CHROMOSOMES += [81, 78, 58, 63, 46, 50]
_PLACES = [
    (str(chrom), start * LENGTH)
    for chrom, length in enumerate(_CHROMOSOMES, 1)
    for start in range(2, length - 1, 3)
    if not (chrom == 6 and 22 < start < 37)  # the MHC
]
IDS_IN_BLOCK = 100_000


def blocks(split: Split) -> pl.DataFrame:
    """Each `block`'s `chrom` and `start`. They are 2 Mb or more apart, and in order."""
    chosen = np.linspace(0, len(_PLACES) - 1, split.genome).astype(int)
    places = pl.DataFrame([_PLACES[i] for i in chosen], ["chrom", "start"], orient="row")
    return places.with_row_index("block")


def placed(rows: pl.DataFrame, region: Region, split: Split) -> pl.DataFrame:
    """Rows with a `block` and a `variant` gain a place in the genome, an ID and alleles."""
    number = (pl.col("block") + 1) * IDS_IN_BLOCK + pl.col("variant")
    return (
        rows.hstack(region.variants.drop("variant")[rows["variant"]])
        .hstack(blocks(split).drop("block")[rows["block"]])
        .with_columns(pos=pl.col("start") + pl.col("offset"), id="rs" + number.cast(pl.String))
        .drop("start", "offset")
    )


@dataclass(frozen=True, slots=True)
class Panel:
    """These people's genotypes, at the variants where they differ."""

    people: range
    lacks: float = 0

    def genotypes(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the variants that it holds, and their genotypes."""
        genotypes = region.genotypes(self.people)
        lucky = np.random.default_rng([region.seed, 1]).random(len(genotypes)) >= self.lacks
        held = np.flatnonzero(lucky & (genotypes.min(axis=1) < genotypes.max(axis=1)))
        return held, genotypes[held]

    def file(self, split: Split, block: int | None = None) -> Path:
        """Its .bed for the whole genome, or for one block. Worlds share these."""
        name = f"{self.people.start}-{self.people.stop}-lacks-{self.lacks:g}"
        folder = root() / split.name / "panels" / name / ("all" if block is None else str(block))
        numbers = range(split.genome) if block is None else [block]
        return cached(folder, lambda draft: self._write(split, numbers, draft)) / "panel.bed"

    def _write(self, split: Split, numbers: Sequence[int], folder: Path) -> None:
        regions = {n: split.region(n) for n in {number % split.regions for number in numbers}}
        encoded = {number: self._encode(region) for number, region in regions.items()}
        with (folder / "panel.bed").open("wb") as bed, (folder / "panel.bim").open("wb") as bim:
            bed.write(bytes([0x6C, 0x1B, 0x01]))
            for block in numbers:
                rows, codes = encoded[block % split.regions]
                bed.write(codes)
                rows = rows.with_columns(block=pl.lit(block, pl.UInt32))
                placed(rows, regions[block % split.regions], split).select(
                    "chrom",
                    "id",
                    pl.lit(0),
                    "pos",
                    first=pl.when("swapped").then("ancestral").otherwise("derived"),
                    second=pl.when("swapped").then("derived").otherwise("ancestral"),
                ).write_csv(bim, separator="\t", include_header=False)
        (folder / "panel.fam").write_text("".join(f"p{i} p{i} 0 0 0 -9\n" for i in self.people))

    def _encode(self, region: Region) -> tuple[pl.DataFrame, bytes]:
        """Four people to a byte, with the minor allele first, as PLINK 1.9 writes them."""
        held, genotypes = self.genotypes(region)
        swapped = genotypes.mean(axis=1) > 1
        copies = np.where(swapped[:, None], 2 - genotypes, genotypes)
        codes = np.array([0b11, 0b10, 0b00], np.uint8)[copies]
        codes = np.pad(codes, [(0, 0), (0, -len(self.people) % 4)]).reshape(len(held), -1, 4)
        packed = (codes << np.array([0, 2, 4, 6], np.uint8)).sum(axis=2, dtype=np.uint8)
        rows = pl.DataFrame({"variant": held.astype(np.uint32), "swapped": swapped})
        return rows, packed.tobytes()
