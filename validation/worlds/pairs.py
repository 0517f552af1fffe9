"""Two traits on one genome, whose causes are shared in some blocks and distinct in others."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from validation.worlds.cache import cached, root
from validation.worlds.genotypes import Split, minor
from validation.worlds.panels import IDS_IN_BLOCK, placed
from validation.worlds.summaries import EUROPEANS
from validation.worlds.traits import Sample, long

N = 20_000
KINDS = {"shared": 0.3, "distinct": 0.3, "several": 0.3, "none": 0.1}
"""Each kind of block, and how often it is drawn. In the last, only the first trait has a cause."""
MOST_R2 = 0.9
LACKS = 0.15
"""In half of the blocks, each file lacks this share of variants."""
Z = (6, 15), (3, 20)
"""For each trait, the range of a cause's own z. Its log is uniform."""
CORRELATION = 0.8
"""Of the two traits' noise, when they are measured in the same people."""
FILES = "first", "second", "same_people"
"""The last is the second trait again, with the same causes and noise that follows the first's."""
_RAREST_CAUSE = 0.01


@dataclass(frozen=True, slots=True)
class Pairs:
    """One genome of blocks, on disk."""

    split: Split
    number: int
    folder: Path

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def blocks(self) -> pl.DataFrame:
        """Each `block`'s `kind`, whether its files are `complete`, and each trait's causes."""
        return pl.read_parquet(self.file("blocks"))


def pairs(split: Split, number: int) -> Pairs:
    """From the cache, or simulated now."""
    recipe = repr((N, KINDS, MOST_R2, LACKS, Z, CORRELATION, split))
    folder = root() / split.name / f"pairs-{zlib.crc32(recipe.encode()):08x}" / str(number)
    return Pairs(split, number, cached(folder, lambda draft: _write(split, number, draft)))


def _causes(sample: Sample, kind: str, rng: Generator) -> tuple[list[int], list[int]]:
    open_ = np.flatnonzero(minor(sample.frequency) >= _RAREST_CAUSE)
    drawn = rng.choice(open_, 6, replace=False).tolist()
    if kind == "several":  # Two or three each, and one of them in common half of the time.
        first, second = drawn[: rng.integers(2, 4)], drawn[3 : rng.integers(5, 7)]
        return first, [first[0], *second[1:]] if rng.random() < 0.5 else second
    if kind == "distinct":
        r2 = (sample.unit @ sample.unit[drawn[0]])[open_] ** 2
        miss = np.where(r2 <= MOST_R2, np.abs(r2 - rng.uniform(0, MOST_R2)), np.inf)
        return drawn[:1], [int(open_[miss.argmin()])]
    return drawn[:1], drawn[:1] if kind == "shared" else []


def _draws(sample: Sample, count: int, rng: Generator) -> Iterator[pl.DataFrame]:
    """The truth of so many blocks, and then each file's rows for them."""
    kinds = rng.choice(list(KINDS), count, p=list(KINDS.values()))
    causes = [_causes(sample, kind, rng) for kind in kinds]
    effects = np.zeros((2, count, len(sample.variants)), np.float32)
    for draw, both in enumerate(causes):
        for trait, own in enumerate(both):
            sizes = np.exp(rng.uniform(*np.log(Z[trait]), len(own)))
            effects[trait, draw, own] = sizes * rng.choice([-1, 1], len(own))
    complete = rng.random(count) < 0.5
    truth = {"kind": kinds, "complete": complete}
    for trait in (0, 1):
        own = [both[trait] for both in causes]
        truth[f"causes_{trait + 1}"] = [sample.variants[each].tolist() for each in own]
        truth[f"z_{trait + 1}"] = [effects[trait, d, each].tolist() for d, each in enumerate(own)]
    lists = {"causes_2": pl.List(pl.Int64), "z_2": pl.List(pl.Float64)}
    yield pl.DataFrame(truth, schema_overrides=lists).with_row_index("draw")

    noise = [sample.noise(count, rng), sample.noise(count, rng)]
    noise.append(CORRELATION * noise[0] + (1 - CORRELATION**2) ** 0.5 * noise[1])
    lacking = (rng.random(effects.shape) < LACKS) & ~complete[:, None]
    se = 1 / (sample.sd * N**0.5)
    for trait, own in zip((0, 1, 1), noise, strict=True):
        z = np.where(lacking[trait], np.nan, sample.expected_z(effects[trait]) + own)
        yield long(sample.variants, eaf=sample.frequency, beta=z * se, se=se, n=N).drop_nulls()


def _write(split: Split, number: int, folder: Path) -> None:
    parts = {name: [] for name in ("blocks", *FILES)}
    for first in range(split.regions):
        region = split.region(first)
        blocks = pl.Series("block", range(first, split.genome, split.regions), pl.UInt32)
        rng = np.random.default_rng([region.seed, number, zlib.crc32(b"pairs")])
        tables = _draws(Sample.of(region, EUROPEANS), len(blocks), rng)
        for name, rows in zip(parts, tables, strict=True):
            rows = rows.with_columns(blocks.gather(rows["draw"])).drop("draw")
            parts[name].append(rows if name == "blocks" else placed(rows, region, split))
    alleles = {"derived": "effect_allele", "ancestral": "other_allele"}
    for name, tables in parts.items():
        rows = pl.concat(tables).sort(pl.col("^(block|variant)$")).rename(alleles, strict=False)
        rows = rows if name == "blocks" else rows.drop("block", "variant")
        rows.write_parquet(folder / f"{name}.parquet", compression="lz4")


def variant_of(name: str) -> tuple[pl.Expr, pl.Expr]:
    """The block and the variant that a column of IDs stands for."""
    number = pl.col(name).str.strip_prefix("rs").cast(pl.Int64)
    return (number // IDS_IN_BLOCK - 1).cast(pl.UInt32), number % IDS_IN_BLOCK
