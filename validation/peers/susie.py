"""susieR on a fixed subset of a world's loci, and finecal beside it on the same ones."""

import shutil
import subprocess
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from validation.worlds.cache import cached
from validation.worlds.instances import Instance
from validation.worlds.scoring import Scored
from validation.worlds.traits import SIGNIFICANT

VERSION = "0.16.5"
BATCH, BATCHES = 10, 1
LOCUS = ["trait", "block"]
_SETS = {"trait": pl.UInt32, "block": pl.UInt32, "setting": pl.String}
_SETS |= {"signal": pl.Int64, "pos": pl.Int64}


@cache
def installed() -> bool:
    """Whether the `Rscript` on the path has this version of susieR."""
    check = ["Rscript", "-e", f'stopifnot(packageVersion("susieR") == "{VERSION}")']
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(check, capture_output=True).returncode
    )


def settings(made: Instance) -> list[str]:
    """The names that susie.R gives them."""
    return ["exact"] if made.world.options.get("in_sample") else ["finite", "eb"]


def susie(made: Instance, batches: int = BATCHES) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The loci, and a row for each variant of each set. None if not cached and R lacks susieR.

    A locus is a whole block with a significant variant. After the first `batches`, which are
    fitted if need be, any further ones in the cache are used too.
    """
    hits = made.truth().filter(pl.col("z").abs() > SIGNIFICANT).select(LOCUS).unique().sort(LOCUS)
    hits = hits.collect()
    shuffled = hits[np.random.default_rng(0).permutation(len(hits))]
    loci, sets = [], []
    for number, batch in enumerate(shuffled.iter_slices(BATCH)):
        folder = made.folder / f"susieR-{VERSION}" / str(number)
        if not folder.exists() and (number >= batches or not installed()):
            break
        cached(folder, partial(_fit, made, batch))
        loci.append(batch)
        sets.append(pl.read_csv(folder / "sets.tsv", separator="\t", schema=_SETS))
    return (pl.concat(loci), pl.concat(sets)) if loci else None


def _fit(made: Instance, loci: pl.DataFrame, folder: Path) -> None:
    tested = made.truth().join(loci.lazy(), on=LOCUS, how="semi").drop_nulls("z").collect()
    with TemporaryDirectory() as name, (folder / "sets.tsv").open("wb") as sets:
        scratch = Path(name)
        for number, (trait, block) in enumerate(loci.rows(), 1):
            rows = tested.filter(trait=trait, block=block)
            genotypes = _genotypes(made, block)[rows["variant"]]
            held = genotypes.any(axis=1)
            rows.filter(held).select("pos", "z").write_csv(
                scratch / f"{number}.tsv", separator="\t"
            )
            genotypes[held].tofile(scratch / f"{number}.bin")
        loci.with_columns(
            people=genotypes.shape[1],
            n=made.world.study.n,
            in_sample=int("exact" in settings(made)),
        ).write_csv(scratch / "loci.tsv", separator="\t")
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, scratch], stdout=sets, check=True)


def _genotypes(made: Instance, block: int) -> np.ndarray:
    """Variants by people, centred; 0 where the panel lacks the variant.

    Several panels are weighted by their studies' sizes, which gives the LD of the pooled z.
    """
    region, study, parts = made.split.region(block), made.world.study, []
    for panel, n in zip(made.world.panels, getattr(study, "sizes", [study.n]), strict=True):
        held, genotypes = panel.genotypes(region)
        part = np.zeros((len(region.variants), len(panel.people)), np.float32)
        part[held] = genotypes - genotypes.mean(axis=1, keepdims=True)
        parts.append(part * (n / study.n) ** 0.5)
    return np.hstack(parts)


def by_locus(scored: Scored, loci: pl.DataFrame, sets: pl.DataFrame) -> pl.DataFrame:
    """Each locus's `sets`, those that `held` a cause, and causes `found`; susieR's end `_susie`."""
    causes = scored.causes.select(*LOCUS, "pos", "causal")
    causal = pl.col("causal").fill_null(False)
    theirs = sets.join(causes, on=[*LOCUS, "pos"], how="left").group_by(LOCUS)
    counts = [
        scored.signals.group_by(LOCUS).agg(sets=pl.len(), held=pl.col("holds").sum()),
        scored.causes.group_by(LOCUS).agg(pl.col("found").sum()),
        theirs.agg(
            sets_susie=pl.col("signal").n_unique(),
            held_susie=pl.col("signal").filter(causal).n_unique(),
            found_susie=pl.col("pos").filter(causal).n_unique(),
        ),
    ]
    for frame in counts:
        loci = loci.join(frame, on=LOCUS, how="left", maintain_order="left")
    return loci.fill_null(0).cast({pl.UInt32: pl.Int64})


def differences(counts: pl.DataFrame) -> dict[str, float]:
    """finecal less susieR, in coverage and causes found, with errors paired by locus."""
    shares, influence = [], []
    for ending in ("", "_susie"):
        held, sets = counts[f"held{ending}"], counts[f"sets{ending}"]
        shares.append(held.sum() / max(sets.sum(), 1))
        influence.append((held - shares[-1] * sets) / max(sets.sum(), 1))
    gained, loci = counts["found"] - counts["found_susie"], len(counts)
    return {
        "held": shares[0],
        "held_susie": shares[1],
        "held_se": (influence[0] - influence[1]).std() * loci**0.5,
        "found": counts["found"].sum(),
        "found_susie": counts["found_susie"].sum(),
        "found_se": gained.std() * loci**0.5,
    }
