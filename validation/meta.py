"""Meta-analyses of studies that share people, and how often sound ones are stopped or adjusted.

Each study is a regression on simulated people with coalescent genotypes. A person who is in two
studies brings the same genotypes and the same phenotype to both.
"""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

import finecal as fc
from validation.pages import mean_and_error, percent, rate, table
from validation.worlds.genotypes import PEOPLE, SPLITS, Region, Split, minor
from validation.worlds.panels import Panel, placed
from validation.worlds.traits import Architecture

SIZE = 2000
EVERYONE = range(5000)
NULL, FEW, MANY = Architecture(0, 1), Architecture(1, 30), Architecture(12, 3)
_RAREST = 0.01


@dataclass(frozen=True, slots=True)
class Cohort:
    people: range
    cases: float | None = None
    """The share with the highest values, if the study is of a disease."""
    heritable: bool = True
    lacks: tuple[str, ...] = ()


def simulate(
    split: Split, cohorts: Sequence[Cohort], traits: Architecture, blocks: int, rng: Generator
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Each cohort's file, and every variant's `block`, and whether it is `causal`."""
    parts = [
        _region(split, np.arange(number, blocks, split.regions), cohorts, traits, rng)
        for number in range(min(split.regions, blocks))
    ]
    *studies, truth = (
        pl.concat(frames).sort("block", "pos") for frames in zip(*parts, strict=True)
    )
    return studies, truth


def _region(
    split: Split,
    blocks: np.ndarray,
    cohorts: Sequence[Cohort],
    traits: Architecture,
    rng: Generator,
) -> list[pl.DataFrame]:
    """Each block that this region fills has a phenotype of its own, so that signals are many."""
    region: Region = split.region(int(blocks[0]))
    genotypes = region.genotypes(EVERYONE)
    common = np.flatnonzero(minor(genotypes.mean(axis=1) / 2) >= _RAREST)
    genotypes = genotypes[common].astype(np.float32)
    variance = genotypes.var(axis=1)
    effects = traits.effects(variance, len(blocks), rng) / np.sqrt(SIZE * variance)
    noise = rng.standard_normal((len(blocks), len(EVERYONE)), np.float32)
    values = noise + effects @ genotypes
    keys = {"block": blocks.repeat(len(common)), "variant": np.tile(common, len(blocks))}
    sites = placed(pl.DataFrame(keys).cast(pl.UInt32), region, split).drop("variant")
    sites = sites.rename({"derived": "effect_allele", "ancestral": "other_allele"})
    files = []
    for cohort in cohorts:
        own = slice(cohort.people.start, cohort.people.stop)
        found = _regress(
            genotypes[:, own], (values if cohort.heritable else noise)[:, own], cohort.cases
        )
        files.append(
            sites.with_columns(**found).filter(pl.col("se").is_finite()).drop(cohort.lacks)
        )
    return [*files, sites.with_columns(causal=effects.ravel() != 0)]


def _regress(x: np.ndarray, y: np.ndarray, cases: float | None) -> dict[str, object]:
    """Least squares; or for a disease, the score test's log odds."""
    n, mean = x.shape[1], x.mean(axis=1)
    if cases:
        y = (y > np.quantile(y, 1 - cases, axis=1, keepdims=True)).astype(np.float32)
    y = y - y.mean(axis=1, keepdims=True)
    spread, total = np.einsum("ij,ij->i", x, x) - n * mean**2, (y**2).sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        beta = y @ x.T / spread
        se = np.sqrt((total / spread - beta**2) / (n - 2))
    scale = n / total if cases else 1
    columns = {"beta": beta * scale, "se": se * scale, "eaf": np.tile(mean / 2, len(y))}
    return {name: values.ravel().astype(float) for name, values in columns.items()} | {"n": n}


def _sharing(share: float) -> list[Cohort]:
    start = round(SIZE * (1 - share))
    return [Cohort(range(SIZE)), Cohort(range(start, start + SIZE))]


SHARED = {f"{share:.0%}": _sharing(share) for share in (0, 0.1, 0.3, 0.5)}
SHARED["One is half of the other"] = [Cohort(range(SIZE)), Cohort(range(2 * SIZE))]


def _null_chi2(pooled: pl.DataFrame, truth: pl.DataFrame) -> pl.Series:
    """The mean χ² in each block that has no cause."""
    null = truth.filter(~pl.col("causal").any().over("block")).select("id", "block")
    return pooled.join(null, on="id").group_by("block").agg((pl.col("z") ** 2).mean())["z"]


def shared_trial(name: str, repeat: int, quick: bool) -> dict[str, pl.Series]:
    """One pair of genomes, fine-mapped together."""
    split = SPLITS["quick" if quick else "report"]
    rng = np.random.default_rng([1, list(SHARED).index(name), repeat])
    studies, truth = simulate(split, SHARED[name], FEW, 25 if quick else split.genome, rng)
    result = fc.run(studies, ld=Panel(PEOPLE["european panel"]).file(split))
    causal = pl.col("id").is_in(truth.filter("causal")["id"].implode())
    held = result.variants.group_by("signal").agg(held=(causal & pl.col("in_adjusted")).any())
    sets = result.signals.join(held, on="signal")
    return {
        "correlation": pl.Series([result.record["pooling"]["overlap"][0]["correlation"]]),
        "ignored": _null_chi2(fc.meta_analyse(studies, trust="overlap"), truth),
        "allowed": _null_chi2(fc.meta_analyse(studies), truth),
        "held": sets["held"],
        "claimed": sets["adjusted_coverage"],
    }


def shared_row(name: str, trials: Sequence[dict[str, pl.Series]]) -> dict[str, object]:
    found = {key: pl.concat(trial[key] for trial in trials) for key in trials[0]}
    return {
        "People shared": name,
        "Correlation measured": f"{found['correlation'].mean():.3f}",
        "Variance of null z, overlap ignored": mean_and_error(found["ignored"], 3),
        "Overlap allowed for": mean_and_error(found["allowed"], 3),
        "Signals": len(found["held"]),
        "Sets that held a cause, %": rate(found["held"]),
        "Claimed, %": percent(found["claimed"].mean()),
    }


def overlap(options: Namespace) -> Iterator[tuple[str, str]]:
    names, repeats = (["50%"], 1) if options.quick else (SHARED, 2)
    trials = {n: [shared_trial(n, k, options.quick) for k in range(repeats)] for n in names}
    yield "overlap", table(shared_row(name, own) for name, own in trials.items())


_FIRST, _SECOND = range(SIZE), range(SIZE, 2 * SIZE)
SOUND = {
    "No causes": (NULL, [Cohort(_FIRST), Cohort(_SECOND)]),
    "A few causes": (FEW, [Cohort(_FIRST), Cohort(_SECOND)]),
    "Polygenic": (MANY, [Cohort(_FIRST), Cohort(_SECOND)]),
    "Polygenic, sizes of 9 to 1": (MANY, [Cohort(range(4500)), Cohort(range(4500, 5000))]),
    "One study is null": (FEW, [Cohort(_FIRST), Cohort(_SECOND, heritable=False)]),
    "One gives no N or frequency": (FEW, [Cohort(_FIRST), Cohort(_SECOND, lacks=("n", "eaf"))]),
    "A disease, with 50% and 5% cases": (FEW, [Cohort(_FIRST, 0.5), Cohort(_SECOND, 0.05)]),
}


def outcome(studies: Sequence[pl.DataFrame]) -> str:
    """Whether studies were `stopped`, `adjusted` for overlap, or `pooled` as they are."""
    try:
        pooled = fc.meta_analyse(studies)
    except fc.InputError:
        return "stopped"
    both = studies[0].join(studies[1], on="id").join(pooled.select("id", pooled="se"), on="id")
    plain = (both["se"] ** -2 + both["se_right"] ** -2) ** -0.5
    return "pooled" if np.allclose(both["pooled"], plain) else "adjusted"


def sound_row(name: str, quick: bool) -> dict[str, object]:
    """Files of one region, and of 25."""
    split, (traits, cohorts) = SPLITS["quick" if quick else "report"], SOUND[name]
    rng = np.random.default_rng([2, list(SOUND).index(name)])
    row, counts = {"Independent studies": name}, {1: Counter(), 25: Counter()}
    for _ in range(3 if traits is MANY and not quick else 1):
        studies, _ = simulate(split, cohorts, traits, 25 if quick else split.genome, rng)
        for size, count in counts.items():
            files = (
                s.with_columns(file=pl.col("block") // size).partition_by("file", include_key=False)
                for s in studies
            )
            count.update(map(outcome, list(zip(*files, strict=True))[:100]))
    for size, count in counts.items():
        row[f"Pairs of {size} Mb"] = count.total()
        row |= {f"{kind.title()}, {size} Mb": count[kind] for kind in ("stopped", "adjusted")}
    return row


def sound(options: Namespace) -> Iterator[tuple[str, str]]:
    names = ["Polygenic"] if options.quick else SOUND
    yield "sound_pairs", table(sound_row(name, options.quick) for name in names)
