"""What finecal does with a flipped allele, a foreign panel, uneven samples and annotations."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

import finecal as fc
from validation.data import HELD_OUT_REGIONS, held_out, region
from validation.genomes import flagged, genome, with_truth
from validation.pages import rate, table

FIRST_SEED = 70_000
STRONG_LD, FOLD, ANNOTATED = 0.8, 10, 0.05
MISSING, ALSO_MISSING = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4), 0.1


def _sparse(options: Any, seed: int, haplotypes: Any, **more: Any) -> tuple[Any, Any]:
    simulated = genome(haplotypes, "sparse", 120 if options.quick else 2000, seed, **more)
    return simulated, simulated.write_panel(options.work / "panel", seed=seed)


def _flipped(gwas: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    sign = 1 - 2 * pl.col("id").is_in(ids.implode()).cast(pl.Int8)
    return gwas.with_columns(pl.col("beta", "z") * sign)


def wrong_ld(options: Any) -> Iterator[tuple[str, str]]:
    parts = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + (1 if options.quick else 3)):
        simulated, panel = _sparse(options, seed, [*map(region, HELD_OUT_REGIONS)])
        african = simulated.write_panel(options.work / "african", population="AFR")
        gwas = simulated.sumstats
        clean = fc.run(gwas, ld=panel)
        first = clean.signals.unique("locus", keep="first").select("signal", "locus", lead="id")
        proxies = (
            clean.plots["points"]
            .join(first, on="signal")
            .filter(pl.col("r2") >= STRONG_LD, pl.col("id") != pl.col("lead"))
            .sort("signal", "pos")
            .sample(fraction=1, shuffle=True, seed=seed)
            .unique("signal", keep="first")
        )
        faults = {
            "nothing": (gwas, panel, first),
            "a proxy of the lead is flipped": (_flipped(gwas, proxies["id"]), panel, proxies),
            "the lead is flipped": (_flipped(gwas, proxies["lead"]), panel, proxies),
            "the panel is African": (gwas, african, first),
            "the same, and the file has no frequencies": (gwas.drop("eaf"), african, first),
        }
        known = pl.col("id").is_in(clean.variants.filter("in_adjusted")["id"].implode())
        for fault, (rows, ld, loci) in faults.items():
            signals = with_truth(fc.run(rows, ld=ld), gwas)[0]
            signals = signals.join(loci, on="locus", how="semi")
            parts[fault].append(signals.with_columns(new=~known))
    rows = []
    for fault, frames in parts.items():
        signals = pl.concat(frames)
        loci = signals.filter(~pl.col("secondary"))
        false = signals.filter("new", ~pl.col("adjusted_holds"), pl.col("flags").is_null())
        rows.append(
            {
                "what is wrong": fault,
                "loci": len(loci),
                "flagged `ld_mismatch`": rate(loci.select(flagged("ld_mismatch")).to_series()),
                "sets that hold a causal variant": rate(signals["adjusted_holds"]),
                "new false signals with no flag": len(false),
            }
        )
    yield "faults-ld", table(rows)


def uneven(options: Any) -> Iterator[tuple[str, str]]:
    """Two studies. The second lacks every causal variant, and some others at random."""
    simulated, panel = _sparse(
        options, FIRST_SEED + 10, held_out(), causal=12 if options.quick else 700
    )
    truth, rows = simulated.sumstats, []
    lucky = np.random.default_rng(0).random(len(truth)) > ALSO_MISSING
    kept = lucky & (truth["causal_beta"].to_numpy() == 0)
    for share in MISSING[3:4] if options.quick else MISSING:
        first = simulated.another_study(truth["n"][0] * (1 - share), seed=1)
        studies = [first, simulated.another_study(truth["n"][0] * share, seed=2).filter(kept)]
        row: dict[str, Any] = {"missing from": f"{share:.0%}"}
        pooled = fc.meta_analyse(studies)
        for name, files, rule in (
            ("`none`", studies, "none"),
            ("`rescale`", studies, "rescale"),
            ("**`impute`**", studies, "impute"),
            ("**`impute`**, from the pooled file", pooled, "impute"),
        ):
            signals = with_truth(fc.run(files, ld=panel, uneven=rule), truth)[0]
            row[name] = rate(signals["adjusted_holds"])
        warned = pl.col("adjusted_holds") | flagged("uneven_n")
        rows.append(row | {"there, held or flagged": rate(signals.select(warned).to_series())})
    yield "faults-uneven", table(rows)


def annotation_of(gwas: pl.DataFrame, seed: int) -> pl.DataFrame:
    """BED rows for variants chosen so that they are FOLD times as likely to be causal."""
    share = FOLD * ANNOTATED / (FOLD * ANNOTATED + 1 - ANNOTATED)
    chance = np.where(gwas["causal_beta"] != 0, share, ANNOTATED)
    rows = gwas.filter(np.random.default_rng(seed).random(len(gwas)) < chance)
    return rows.select("chrom", start=pl.col("pos") - 1, end="pos")


def enrichment(options: Any) -> Iterator[tuple[str, str]]:
    rows, bed = [], options.work / "annotation.bed"
    for architecture, blocks in (("sparse", 2000), ("10,000 causal", 4000)):
        folds, runs = [], defaultdict(list)
        for seed in range(FIRST_SEED + 20, FIRST_SEED + (21 if options.quick else 30)):
            simulated = genome(held_out(), architecture, 300 if options.quick else blocks, seed)
            gwas, panel = simulated.sumstats, simulated.write_panel(options.work / "panel")
            annotation_of(gwas, seed).write_csv(bed, separator="\t", include_header=False)
            for name, annotation in (("without", None), ("with", bed)):
                result = fc.run(gwas, ld=panel, annotation=annotation)
                runs[name].append(with_truth(result, gwas)[0])
            folds += result.record["estimates"]["annotations"]
        inside = sum(fold["low"] <= FOLD <= fold["high"] for fold in folds)
        row = {
            "architecture": architecture,
            "median estimate": np.median([fold["fold"] for fold in folds]),
            f"intervals that hold {FOLD}": f"{inside} of {len(folds)}",
        }
        for name, signals in ((name, pl.concat(frames)) for name, frames in runs.items()):
            sizes = signals["adjusted_size"]
            row[f"held, {name}"] = rate(signals["adjusted_holds"])
            row[f"median and mean size, {name}"] = f"{sizes.median():g}, {sizes.mean():.1f}"
        rows.append(row)
    yield "enrichment", table(rows)
