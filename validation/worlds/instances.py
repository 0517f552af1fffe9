"""A world on disk: the files that a user would have, and beside them the truth."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from validation.worlds.cache import cached, root
from validation.worlds.catalogue import World
from validation.worlds.genotypes import Split
from validation.worlds.panels import placed
from validation.worlds.traits import SIGNIFICANT

_PLACE = ("trait", "block", "variant")


@dataclass(frozen=True, slots=True)
class Instance:
    """One world in one split. Each of its traits is one call of `finecal.run`."""

    world: World
    split: Split
    folder: Path
    share: float = 1
    """Only this share of its traits, the first ones, are run."""

    def traits(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each trait's number, and its arguments for `finecal.run`."""
        for trait, files in self._listed():
            block = trait % self.split.regions if self.world.alone else None
            paths = {
                "sumstats": [self.folder / name for name in files],
                "ld": [panel.file(self.split, block) for panel in self.world.panels],
            }
            paths = {name: value if len(value) > 1 else value[0] for name, value in paths.items()}
            yield trait, paths | dict(self.world.options)

    def truth(self) -> pl.LazyFrame:
        """A row for each `trait` and variant that could be causal, tested or not.

        `effect`, `true_beta`, `true_z` and the observed `z` are for the allele `derived`.
        """
        last, _ = self._listed()[-1]
        return pl.scan_parquet(self.folder / "truth.parquet").filter(pl.col("trait") <= last)

    def part(self, share: float) -> "Instance":
        return replace(self, share=share)

    def _listed(self) -> list[tuple[int, list[str]]]:
        traits = json.loads((self.folder / "traits.json").read_text())
        return traits[: ceil(self.share * len(traits))]


def instance(world: World, split: Split) -> Instance:
    """From the cache, or simulated now."""
    recipe = repr((world.study, world.blocks, world.alone, split))
    folder = root() / split.name / f"{world.name}-{zlib.crc32(recipe.encode()):08x}"
    return Instance(world, split, cached(folder, lambda draft: _write(world, split, draft)))


def _slots(world: World, split: Split) -> pl.DataFrame:
    """The `trait` and `block` of every draw. Traits have equal numbers of blocks."""
    count, draw = round(world.blocks * split.scale), pl.col("draw")
    draws = pl.select(draw=pl.int_range(count, dtype=pl.UInt32))
    if world.alone:
        return draws.select(trait=draw, block=draw % split.regions)
    traits = -(-count // split.genome)
    return draws.select(trait=draw % traits, block=draw // traits)


def _write(world: World, split: Split, folder: Path) -> None:
    truths, studies = [], defaultdict(list)
    for number in range(split.regions):
        slots = _slots(world, split).filter(pl.col("block") % split.regions == number)
        region = split.region(number)
        rng = np.random.default_rng([region.seed, zlib.crc32(world.name.encode())])
        draws = world.study(region, len(slots), rng)
        truth, *files = (
            placed(rows.hstack(slots[rows["draw"]]).drop("draw"), region, split)
            for rows in (draws.truth, *draws.files)
        )
        truths.append(_truth(truth))
        for study, rows in enumerate(files, 1):
            studies[study].append(rows)
    truth = pl.concat(truths).sort(_PLACE)
    if world.alone:
        truth = truth.filter(pl.col("z").abs().max().over("trait") > SIGNIFICANT)
    truth.write_parquet(folder / "truth.parquet", compression="lz4")
    names = {trait: [] for trait in truth["trait"].unique().sort()}
    for study, frames in studies.items():
        for (trait,), rows in pl.concat(frames).partition_by("trait", as_dict=True).items():
            if trait in names:
                names[trait].append(_write_gwas(rows, folder / f"trait{trait}_study{study}").name)
    (folder / "traits.json").write_text(json.dumps(list(names.items())))


def _truth(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        *_PLACE,
        *("chrom", "pos", "derived", "effect", "true_beta"),
        true_z=pl.col("true_beta") / pl.col("se"),
        z=pl.col("beta") / pl.col("se"),
        causal=pl.col("effect") != 0,
        corrupted=rows.get_column("corrupted", default=pl.lit(None, pl.String)),
    )


def _write_gwas(rows: pl.DataFrame, stem: Path) -> Path:
    """PLINK's results stay its own text. The others are Parquet, which is quicker to read."""
    rows, where = rows.sort(_PLACE).drop(_PLACE), ["chrom", "pos", "id"]
    rows = rows.select(*where, pl.exclude(where))
    if "A1" in rows.columns:
        rows = rows.drop("derived", "ancestral").rename(
            {"chrom": "#CHROM", "pos": "POS", "id": "ID"}
        )
        rows.write_csv(path := stem.with_suffix(".glm"), separator="\t")
    else:
        rows = rows.rename({"derived": "effect_allele", "ancestral": "other_allele"})
        rows.write_parquet(path := stem.with_suffix(".parquet"), compression="lz4")
    return path
