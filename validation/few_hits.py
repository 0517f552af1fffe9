"""The default correction where a file has little to learn from, against known truth.

The studies are drawn here, with no code from finecal. No distribution below is the built-in prior.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

import finecal as fc
from validation.data import REGIONS, region
from validation.pages import percent, table

THRESHOLD, SEED = 5.4513, 41_000
Draw = Callable[[np.random.Generator, int], np.ndarray]
# The expected z of a causal variant, from a trait with barely any hits to a molecular one.
EFFECTS: dict[str, Draw] = {
    "normal, SD 1.5": lambda rng, count: rng.normal(0, 1.5, count),
    "normal, SD 4": lambda rng, count: rng.normal(0, 4, count),
    "2 × t₄": lambda rng, count: 2 * rng.standard_t(4, count),
    "Laplace, scale 8": lambda rng, count: rng.laplace(0, 8, count),
}
# Each estimator that corrects anything loses to none at some fixed effect. These bracket the worst.
FIXED = (3, 5, 6, 7, 8, 10, 15)


@cache
def _factor(name: str) -> tuple[np.ndarray, np.ndarray]:
    """600 variants' positions, and 300 European haplotypes scaled so that their products are r."""
    panel = region(name)
    alleles = panel.alleles[2 * panel.members("EUR")[:300]].T.astype(np.float32)
    common = np.flatnonzero(np.abs(alleles.mean(axis=1) - 0.5) < 0.49)[:600]
    centred = alleles[common] - alleles[common].mean(axis=1, keepdims=True)
    factor = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    return panel.variants["pos"].to_numpy()[common], factor


def _one_region(rng: np.random.Generator, draw: Draw) -> pl.DataFrame:
    """One to three causes in real LD, drawn again until some variant is significant."""
    positions, factor = _factor(rng.choice(REGIONS[-10:]))
    while True:
        causes = rng.choice(len(factor), rng.integers(1, 4), replace=False)
        signal = (draw(rng, len(causes)) @ factor[causes]).astype(np.float32)
        z = factor @ (signal + rng.standard_normal(len(signal), dtype=np.float32))
        if np.abs(z).max() >= THRESHOLD:
            columns = {"chrom": "1", "pos": positions, "beta": z, "truth": factor @ signal}
            return pl.DataFrame(columns)


def _top_hits(count: int, rng: np.random.Generator, draw: Draw) -> pl.DataFrame:
    """The first `count` independent variants to be significant."""
    truth, z = np.empty(0), np.empty(0)
    while len(z) < count:
        means = draw(rng, 5000)
        seen = means + rng.standard_normal(len(means))
        passed = np.abs(seen) >= THRESHOLD
        truth, z = np.append(truth, means[passed]), np.append(z, seen[passed])
    return pl.DataFrame({"beta": z[:count], "truth": truth[:count]})


def _whole_with_few_hits(rng: np.random.Generator, draw: Draw) -> pl.DataFrame:
    """20,000 independent variants, with as many causes as give about three hits."""
    trial = draw(rng, 20_000)
    chance = np.mean(np.abs(trial + rng.standard_normal(len(trial))) >= THRESHOLD)
    truth = trial * (rng.random(len(trial)) < 3 / (chance * len(trial)))
    return pl.DataFrame({"beta": truth + rng.standard_normal(len(truth)), "truth": truth})


# What the file holds, how to draw one, and how many are drawn.
FILES = {
    "one region, its top variant": (_one_region, 400),
    "5 hits": (partial(_top_hits, 5), 200),
    "30 hits": (partial(_top_hits, 30), 60),
    "100 hits": (partial(_top_hits, 100), 20),
    "a whole GWAS with about 3 hits": (_whole_with_few_hits, 100),
}


def _corrected(study: pl.DataFrame) -> pl.DataFrame:
    hits = fc.correct_effects(
        study.with_columns(se=1.0), method=["default", "conditional_mean"], every_row=False
    )
    return hits.top_k(1, by=pl.col("beta").abs()) if "pos" in study else hits


def _scores(hits: pl.DataFrame) -> dict[str, str]:
    columns = {"raw": "beta", "conditional_mean": "beta_conditional_mean"}
    scores = {}
    for name, column in (columns | {"**default**": "beta_corrected"}).items():
        error = (hits[column] - hits["truth"]) * hits["beta"].sign()
        scores[name] = f"{(error**2).mean() ** 0.5:.2f} ({error.mean():+.2f})"
    raw = (hits["beta"] - hits["truth"]).abs() < 1.96
    held = hits["truth"].is_between(hits["beta_corrected_low"], hits["beta_corrected_high"])
    return scores | {"raw covers": percent(raw.mean()), "default covers": percent(held.mean())}


def run(options: Any) -> Iterator[tuple[str, str]]:
    rng, rows = np.random.default_rng(SEED), []
    for holds, (simulate, studies) in FILES.items():
        for effects, draw in EFFECTS.items():
            drawn = [simulate(rng, draw) for _ in range(3 if options.quick else studies)]
            hits = pl.concat(map(_corrected, drawn))
            rows.append({"file": holds, "effects": effects, "variants": len(hits)} | _scores(hits))
    yield "effects-few", table(rows)

    rows = []
    for size in FIXED:
        hits = _top_hits(100 if options.quick else 4000, rng, lambda _, n, z=size: np.full(n, z))
        tables = map(_corrected, hits.iter_slices(20))
        rows.append({"expected z": size} | _scores(pl.concat(tables)))
    yield "effects-fixed", table(rows)
