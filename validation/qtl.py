"""Molecular QTLs: simulated genes against their truth, and halves of a real study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import finecal as fc
from validation.cis import geuvadis
from validation.cis.simulated import Genome, simulate
from validation.cis.study import Study
from validation.pages import percent, rate, table
from validation.peers import susie_genes
from validation.worlds.genotypes import SPLITS

SEED, GENES = 17_000, 500
VARIANT = ["trait", "id"]
OTHER_HALF = {"first": "second", "second": "first"}


@dataclass(frozen=True, slots=True)
class World:
    share: float
    """Of genes that have a cause."""
    ld: str = "covariates"
    lacking: float = 0.0
    """The share of variants that the file lacks."""
    genes: int = GENES


WORLDS = {
    "half have a cause": World(0.5, genes=2 * GENES),
    "one in ten": World(0.1, genes=4 * GENES),
    "none": World(0.0, genes=2 * GENES),
    "half; covariates not given": World(0.5, "in sample"),
    "half; a panel of 500 others": World(0.5, "outside"),
    "half; the file lacks 15% of variants": World(0.5, lacking=0.15),
}


def simulated(options: Any) -> Iterator[tuple[str, str]]:
    genome = Genome.of(SPLITS["quick" if options.quick else "report"])
    found, sets = [], []
    for number, (name, world) in enumerate(WORLDS.items()):
        rng, genes = np.random.default_rng([SEED, number]), 20 if options.quick else world.genes
        study, truth = simulate(genome, genes, world.share, rng)
        result = fine_mapped(study, world, genome, options.work / "simulated-genes", rng)
        found.append({"genes": name} | discoveries(result.traits, truth))
        sets += [{"genes": name} | coverage(result, truth)] if world.share else []
    yield "qtl-fdr", table(found)
    yield "qtl-coverage", table(sets)


def fine_mapped(
    study: Study, world: World, genome: Genome, folder: Path, rng: np.random.Generator
) -> fc.Result:
    study.write_people(folder)
    if world.ld == "outside":
        others = [f"other{number}" for number in range(genome.panel.shape[1])]
        replace(study, people=others, genotypes=genome.panel).write_panel(folder / "panel")
    lacking = study.ids.filter(rng.random(len(study.ids)) < world.lacking).implode()
    rows = pl.concat(study.nominal(), rechunk=True).filter(~pl.col("variant_id").is_in(lacking))
    covariates = folder / "covariates.tsv" if world.ld == "covariates" else None
    given = {"covariates": covariates, "in_sample": world.ld == "in sample"}
    return fc.run_qtl(rows, ld=folder / "panel.bed", **given)


def discoveries(traits: pl.DataFrame, truth: pl.DataFrame) -> dict[str, object]:
    traits = traits.with_columns(real=pl.col("trait").is_in(truth["trait"].implode()))
    reported = traits.filter("reported")
    return {
        "tested": len(traits),
        "reported": len(reported),
        "false (%)": rate(~reported["real"]),
        "found (%)": rate(traits.filter("real")["reported"]),
    }


def coverage(result: fc.Result, truth: pl.DataFrame) -> dict[str, object]:
    held = result.variants.filter("in_adjusted").join(truth, VARIANT)["signal"]
    signals = result.signals.with_columns(held=pl.col("signal").is_in(held.implode()))
    capped = signals["flags"].str.contains("capped").fill_null(False)
    full, short = signals.filter(~capped), signals.filter(capped)
    sure = result.shortlist.filter(pl.col("pip") > 0.9)
    return {
        "sets": len(full),
        "held a cause (%)": rate(full["held"]),
        "median size": full["adjusted_size"].median(),
        "`capped` sets": len(short),
        "they claimed (%)": percent(short["adjusted_coverage"].mean() or 0),
        "they held (%)": rate(short["held"]),
        "`pip` over 0.9: causal": f"{len(sure.join(truth, VARIANT))} of {len(sure)}",
    }


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    """What a method said of one sample."""

    pips: pl.DataFrame
    """`trait`, `id` and `pip`. A variant that is not listed has next to none."""
    members: pl.DataFrame
    """`trait`, `signal` and `id`, for the sets that reach 95%."""
    tops: pl.DataFrame
    """`trait`, `id` and `beta_corrected`, for each of those sets."""

    @classmethod
    def of_finecal(cls, result: fc.Result) -> "Answer":
        tops = result.signals.filter(~pl.col("flags").str.contains("capped").fill_null(False))
        members = result.variants.filter("in_adjusted").join(tops, "signal", "semi")
        return cls(result.shortlist, members, tops)

    @classmethod
    def of_susie(cls, fits: pl.DataFrame) -> "Answer":
        members = fits.drop_nulls("signal").sort("pip", descending=True, maintain_order=True)
        return cls(fits, members, members.unique(["trait", "signal"], keep="first"))

    def among(self, traits: pl.Series) -> "Answer":
        tables = self.pips, self.members, self.tops
        return Answer(*(rows.filter(pl.col("trait").is_in(traits.implode())) for rows in tables))

    def likeliest(self) -> pl.DataFrame:
        """The likeliest variant, or those that tie for it, of each gene that has a set."""
        best = self.pips.filter(pl.col("pip") >= pl.col("pip").max().over("trait") * 0.999)
        return best.join(self.members, "trait", "semi").select(VARIANT)


def real(options: Any) -> Iterator[tuple[str, str]]:
    if not geuvadis.ARCHIVE.exists():
        print(geuvadis.MISSING)
        return
    ours, theirs, betas = {}, {}, {}
    for name, study in geuvadis.samples().items():
        folder, genes = options.work / f"geuvadis-{name}", 20 if options.quick else None
        study.write_people(folder)
        rows = pl.concat(replace(study, genes=study.genes[:genes]).nominal(), rechunk=True)
        result = fc.run_qtl(rows, ld=folder / "panel.bed", covariates=folder / "covariates.tsv")
        ours[name] = Answer.of_finecal(result)
        betas[name] = rows.select(trait="phenotype_id", id="variant_id", beta="slope")
        theirs[name] = susie_genes.susie(name, study, 0 if options.quick else susie_genes.BATCHES)
    columns = {f"finecal, {len(result.traits)} genes": replication(ours, betas)}
    note = f"\n\n{susie_genes.MISSING}"
    if all(fits is not None for fits in theirs.values()) and not options.quick:
        common = set.intersection(*({*fits["trait"]} for fits in theirs.values()))
        traits, note = pl.Series(sorted(common)), ""
        susie = {name: Answer.of_susie(fits) for name, fits in theirs.items()}
        for method, answers in (("finecal", ours), ("susieR", susie)):
            own = {name: answer.among(traits) for name, answer in answers.items()}
            columns[f"{method}, {len(traits)} of them"] = replication(own, betas)
    measures = next(iter(columns.values()))
    rows = [{"": key} | {name: own[key] for name, own in columns.items()} for key in measures]
    yield "qtl-halves", table(rows) + note


def replication(answers: dict[str, Answer], betas: dict[str, pl.DataFrame]) -> dict[str, object]:
    """Each half in turn, against the other half and the whole sample."""
    whole, sizes, other, everyone, sure, effects = answers["whole"], [], [], [], [], []
    for half, rest in OTHER_HALF.items():
        own = answers[half]
        sizes.append(own.members.group_by("trait", "signal").len()["len"])
        other.append(_holds(own, answers[rest]))
        everyone.append(_holds(own, whole))
        likely = own.pips.filter(pl.col("pip") > 0.9).select(VARIANT)
        sure.append(likely.join(whole.pips, VARIANT, "left")["pip"].fill_null(0) < 0.1)
        tops = own.tops.select(*VARIANT, "beta_corrected").join(betas[half], VARIANT)
        effects.append(tops.join(betas[rest], VARIANT, suffix="_there"))
    sizes, tops = pl.concat(sizes), pl.concat(effects)
    return {
        "95% sets in the two halves": len(sizes),
        "their median size": sizes.median(),
        "a half's sets hold the other half's likeliest variant": _share(pl.concat(other)),
        "a half's sets hold the whole sample's likeliest variant": _share(pl.concat(everyone)),
        "`pip` over 0.9 in a half is under 0.1 in the whole sample": _share(pl.concat(sure)),
        "raw effects' error in the other half (bias)": _error(tops, "beta"),
        "corrected effects' error (bias)": _error(tops, "beta_corrected"),
    }


def _holds(own: Answer, other: Answer) -> pl.Series:
    """For each gene with a set in both samples."""
    held = own.members.select(VARIANT).unique().with_columns(held=True)
    targets = other.likeliest().join(held, "trait", "semi").join(held, VARIANT, "left")
    return targets.group_by("trait").agg(pl.col("held").any())["held"]


def _share(events: pl.Series) -> str:
    return f"{events.sum()} of {len(events)} ({events.mean() or 0:.0%})"


def _error(tops: pl.DataFrame, column: str) -> str:
    """The root mean square, and the mean away from zero, in SDs of expression per allele."""
    errors = (tops[column] - tops["beta_there"]) * tops["beta"].sign()
    return f"{(errors**2).mean() ** 0.5:.3f} ({errors.mean():+.3f})" if len(errors) else ""
