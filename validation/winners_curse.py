"""Corrections of the winner's curse: on simulated truth, real pairs, and the vignette's data."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import softmax

import finecal as fc
from validation.data import DATA
from validation.pages import mean_and_error, rate, table

CONDITIONAL = ["conditional_mle", "conditional_mean", "conditional_compromise"]
PUBLISHED_METHODS = [
    *CONDITIONAL,
    *("spline_aic", "spline_fixed", "shape_constrained", "gam_poisson", "gam_negative_binomial"),
    *("fiqt", "bootstrap"),
]
SHARES, SIZES = (0.001, 0.01), (50_000, 150_000, 500_000)
HERITABILITY, FIRST_SEED = 0.4, 40_000
# A cell takes studies until it has this many significant variants, or this many studies.
HITS, MOST_STUDIES = 3000, 40
_GRID = np.sinh(np.linspace(-5.5, 5.5, 3001))
_DENSITIES = {
    "normal": stats.norm.pdf(_GRID),
    "heavy": stats.t.pdf(_GRID, 4),
    "bimodal": stats.norm.pdf(_GRID, 2.5) + stats.norm.pdf(_GRID, -2.5),
}


def _under_true_prior(hits: pl.DataFrame, study: pl.DataFrame, shape: str) -> np.ndarray:
    """Posterior means under the distribution that the effects were drawn from."""
    causal = study["true_beta"].to_numpy()[study["true_beta"].to_numpy() != 0]
    mass = _DENSITIES[shape] * np.gradient(_GRID)
    mass *= len(causal) / len(study) / mass.sum()
    effects = _GRID * np.abs(causal).mean() / np.average(np.abs(_GRID), weights=mass)
    mass[len(mass) // 2] += 1 - mass.sum()
    beta, se = (hits[name].to_numpy()[:, None] for name in ("beta", "se"))
    evidence = np.log(np.maximum(mass, 1e-300)) - ((beta - effects) / se) ** 2 / 2
    return softmax(evidence, axis=1) @ effects


def _cell(shape: str, share: float, n: int, seed: int, quick: bool) -> pl.DataFrame:
    """Significant variants of many studies, with every estimate of their effects."""
    parts: list[pl.DataFrame] = []
    while len(parts) < (1 if quick else MOST_STUDIES) and sum(map(len, parts)) < HITS:
        scale = 10 if quick else 1
        study = fc.simulate_variants(
            10**6 // scale, heritability=HERITABILITY, causal_share=share, n=n, shape=shape,
            seed=seed + len(parts),
        )  # fmt: skip
        hits = fc.correct_effects(study, method=["default", *PUBLISHED_METHODS], every_row=False)
        alone = fc.correct_effects(hits.select("beta", "se"))["beta_corrected"]
        parts.append(
            hits.with_columns(
                best=_under_true_prior(hits, study, shape),
                top_hits=alone if len(hits) >= 100 else pl.lit(None, pl.Float64),
            )
        )
    return pl.concat(parts)


def _rmse(hits: pl.DataFrame, column: str) -> float:
    return (((hits[column] - hits["true_beta"]) / hits["se"]) ** 2).mean() ** 0.5


def _excess(hits: pl.DataFrame, column: str) -> str:
    return f"{_rmse(hits, column) / _rmse(hits, 'best') - 1:+.1%}" if len(hits) else ""


def simulated(options: Any) -> Iterator[tuple[str, str]]:
    rows, scores = [], []
    cells = list(product(_DENSITIES, SHARES, SIZES[-1:] if options.quick else SIZES))
    inside = pl.col("true_beta").is_between("beta_corrected_low", "beta_corrected_high")
    for number, (shape, share, n) in enumerate(cells):
        hits = _cell(shape, share, n, FIRST_SEED + 100 * number, options.quick)
        many = hits.drop_nulls("top_hits")
        scores.append(fc.score_effects(hits))
        best = min((f"beta_{name}" for name in PUBLISHED_METHODS), key=partial(_rmse, hits))
        rows.append(
            {
                "effects": shape,
                "causal": f"{share:.1%}",
                "N": n,
                "significant": len(hits),
                "RMSE, true prior": f"{_rmse(hits, 'best'):.3f}",
                "**default**": _excess(hits, "beta_corrected"),
                "given only the hits": _excess(many, "top_hits"),
                "best published": _excess(hits, best),
                "intervals that cover": rate(hits.select(inside).to_series()),
            }
        )
    yield "effects-cells", table(rows)
    means = pl.concat(scores).group_by("method").agg(pl.col("rmse_z", "bias_z").mean().round(3))
    yield (
        "effects-methods",
        table(means.sort("rmse_z").rename({"rmse_z": "RMSE", "bias_z": "bias"})),
    )


def _real_pairs() -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table has a discovery's `beta` and `se`, and another sample's `again` and `again_se`."""

    def read(name: str) -> pl.DataFrame:
        path = DATA / "replication" / f"{name}.tsv.gz"
        return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)

    def pair(rows: pl.DataFrame, first: str, second: str) -> pl.DataFrame:
        names = {"beta": f"beta.{first}", "se": f"se.{first}"}
        return rows.select(**names, again=f"beta.{second}", again_se=f"se.{second}").drop_nulls()

    bmi = read("bmi.bmi")
    yield "BMI, first half", pair(bmi, "exposure", "outcome")
    yield "BMI, second half", pair(bmi, "outcome", "exposure")
    # The file repeats each lipid's variants for several outcomes and subsets.
    lipids = read("lipid.cad").unique(["lipid", "SNP"], keep="first", maintain_order=True)
    for (lipid,), rows in lipids.group_by("lipid", maintain_order=True):
        # Its two samples' signs are for different alleles, so both are taken to agree.
        yield lipid.upper(), pair(rows, "selection", "exposure").select(pl.all().abs())


def real(options: Any) -> Iterator[tuple[str, str]]:
    """A method that a file does not suit is refused, and its cell stays empty."""
    errors = []
    for (name, pair), method in product(_real_pairs(), ["default", *PUBLISHED_METHODS]):
        try:
            corrected = fc.correct_effects(pair, method=method)
        except fc.InputError:
            continue
        scores = fc.score_effects(corrected, replication=("again", "again_se"))
        errors.append(scores[method != "default" :].with_columns(data=pl.lit(name)))
    label = pl.format("{} ({})", "data", pl.col("variants").max().over("data"))
    cells = pl.concat(errors).select("method", pl.col("mse_z").round(2), data=label)
    yield "effects-real", table(cells.pivot("data", index="method"))


def vignette(options: Any) -> Iterator[tuple[str, str]]:
    """winnerscurse's own toy data, and then fresh data with the same settings."""
    methods, folder = ["default", *PUBLISHED_METHODS], DATA / "peers" / "winnerscurse"
    toy = pl.read_csv(folder / "toy.tsv.gz", separator="\t")
    ours = fc.correct_effects(toy, method=methods, every_row=False)
    fc.plots.errors_by_method(ours).save(options.figures / "vignette-errors.svg")
    fc.plots.effect_densities(ours, method="bootstrap").save(options.figures / "vignette.svg")
    theirs = pl.read_csv(folder / "toy_expected.tsv", separator="\t", null_values="NA")
    theirs = fc.score_effects(theirs.rename({name: f"beta_{name}" for name in PUBLISHED_METHODS}))
    again = pl.concat(
        fc.score_effects(
            fc.correct_effects(
                fc.simulate_variants(seed=seed), method=methods, seed=seed, every_row=False
            )
        ).with_columns(lowest=pl.col("rmse") == pl.col("rmse").slice(2).min())
        for seed in range(2 if options.quick else 100)
    )
    rows = []
    for own in fc.score_effects(ours).rows(named=True):
        peer, seeds = (scores.filter(method=own["method"]) for scores in (theirs, again))
        rows.append(
            {
                "method": own["method"],
                "RMSE in winnerscurse": f"{1000 * peer['rmse'][0]:.2f}" if len(peer) else "",
                "RMSE here": f"{1000 * own['rmse']:.2f}",
                "bias, positive": f"{1000 * own['bias_positive']:+.2f}",
                "bias, negative": f"{1000 * own['bias_negative']:+.2f}",
                "RMSE over the seeds": mean_and_error(1000 * seeds["rmse"], 2),
                "seeds on which it is the best published": seeds["lowest"].sum() or None,
            }
        )
    yield "vignette", table(rows)
