"""What `--uneven` and `--annotation` buy, in rough worlds."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import polars as pl

import finecal as fc
from validation.calibration import PART
from validation.pages import rate, table
from validation.worlds import running
from validation.worlds.catalogue import SOME, WORLDS, World
from validation.worlds.genotypes import SPLITS
from validation.worlds.instances import instance
from validation.worlds.scoring import score
from validation.worlds.summaries import Cohorts

FOLD, ANNOTATED = 10, 0.05
COHORTS = World("cohorts", "the cohorts of `uneven_n`, each as its own file", Cohorts(SOME), 320)


def _sets(signals: pl.DataFrame) -> dict[str, object]:
    sizes = signals["adjusted_size"]
    return {
        "signals": len(signals),
        "held a cause": rate(signals["holds"]),
        "median and mean size": f"{sizes.median():g}, {sizes.mean():.0f}",
    }


def uneven(options: Namespace) -> Iterator[tuple[str, str]]:
    made, rows = instance(COHORTS, SPLITS["quick" if options.quick else "report"]), []
    for rule in ("none", "rescale", "impute"):
        signals = score(running.run(made, uneven=rule), made.truth()).signals
        rows.append({"rule": f"`{rule}`"} | _sets(signals))
    yield "uneven", table(rows)


def annotation_of(variants: pl.DataFrame, seed: int) -> pl.DataFrame:
    """BED rows for variants chosen so that they are FOLD times as likely to be `causal`."""
    share = FOLD * ANNOTATED / (FOLD * ANNOTATED + 1 - ANNOTATED)
    chance = np.where(variants["causal"], share, ANNOTATED)
    rows = variants.filter(np.random.default_rng(seed).random(len(variants)) < chance)
    return rows.select("chrom", start=pl.col("pos") - 1, end="pos")


def enrichment(options: Namespace) -> Iterator[tuple[str, str]]:
    rows, bed = [], options.work / "annotation.bed"
    for name in ("some",) if options.quick else ("few", "many"):
        made = instance(WORLDS[name], SPLITS["quick" if options.quick else "report"]).part(PART)
        results, folds = {}, []
        for trait, arguments in made.traits():
            annotation = annotation_of(made.truth().filter(trait=trait).collect(), seed=trait)
            annotation.write_csv(bed, separator="\t", include_header=False)
            results[trait] = fc.run(**arguments, annotation=bed)
            folds += results[trait].record["estimates"]["annotations"]
        inside = sum(fold["low"] <= FOLD <= fold["high"] for fold in folds)
        median = np.median([fold["fold"] for fold in folds])
        estimate = f"{median:.1f}; {inside} of {len(folds)} intervals hold {FOLD}"
        runs = {
            "no annotation": running.kept(made.part(1)).of(made),
            estimate: running.Tables.stack(results.items()),
        }
        for fold, tables in runs.items():
            signals = score(tables, made.truth()).signals
            rows.append(
                {"world": f"`{name}`", "median estimate of the fold": fold} | _sets(signals)
            )
    yield "enrichment", table(rows)
