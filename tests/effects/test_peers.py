"""Against winnerscurse's own results, in units of se."""

import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad
from scipy.stats import norm

import finecal as fc
from finecal.effects.counts import fit_counts
from finecal.effects.splines import natural_basis
from finecal.normal import critical_z

CRITICAL = critical_z(5e-8)
EXACT = [
    "conditional_mle",
    "conditional_mean",
    "conditional_compromise",
    "fiqt",
    "spline_aic",
    "spline_fixed",
]
SMOOTHERS = ["shape_constrained", "gam_poisson", "gam_negative_binomial"]


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.fixture(scope="module", params=["toy", "breast_cancer"])
def case(data, request):
    folder = data / "peers" / "winnerscurse"
    if request.param == "toy":
        gwas = read(folder / "toy.tsv.gz")
    else:
        gwas = read(data / "gwas" / "breast_cancer_100k.tsv.gz").select(
            rsid="SNPID", beta="BETA", se="SE"
        )
    expected = read(folder / f"{request.param}_expected.tsv").drop("beta", "se")
    return gwas, expected


def gaps(table, ours, theirs):
    return ((table[ours] - table[theirs]) / table["se"]).abs().drop_nulls().to_numpy()


def significant(table):
    return table.filter((pl.col("beta") / pl.col("se")).abs() > CRITICAL)


def test_methods_agree(case):
    gwas, expected = case
    both = fc.correct_effects(gwas, method=EXACT + SMOOTHERS).join(expected, on="rsid")
    for name in EXACT:
        assert gaps(both, f"beta_{name}", name).max() < 0.01, name
    for end in ("low", "high"):
        assert gaps(both, f"beta_conditional_mean_{end}", f"conditional_{end}").max() < 0.01
    for name in SMOOTHERS:
        assert gaps(significant(both), f"beta_{name}", name).mean() < 0.15, name


def test_the_bootstraps_mean_is_within_the_peers_spread(case):
    gwas, expected = case
    runs = pl.concat(
        fc.correct_effects(gwas, method="bootstrap", seed=s, every_row=False) for s in range(12)
    )
    both = runs.group_by("rsid").mean().join(expected, on="rsid")
    assert (
        gaps(both, "beta_bootstrap", "bootstrap").mean()
        < (both["bootstrap_sd"] / both["se"]).mean()
    )


@pytest.fixture(scope="module")
def replicated(data):
    folder = data / "peers" / "winnerscurse"
    replication = read(folder / "replication.tsv.gz")
    methods = [
        "combined",
        "replication_mle",
        "replication_mse",
        "umvcue",
        "mse_minimizer",
        "mse_minimizer_raw",
    ]
    ours = fc.correct_effects(
        read(folder / "discovery.tsv.gz"), method=methods, replication=replication
    )
    ours = ours.join(replication, on="rsid", suffix="_again")
    both = ours.join(read(folder / "replication_expected.tsv").drop("beta", "se"), on="rsid")
    return both.sort((pl.col("beta") / pl.col("se")).abs())


def test_replication_methods_agree(replicated):
    for name in ("combined", "replication_mse", "mse_minimizer_raw"):
        assert gaps(replicated, f"beta_{name}", name).max() < 0.01, name
    assert gaps(replicated[1:], "beta_umvcue", "umvcue").max() < 0.01
    assert gaps(replicated, "beta_mse_minimizer", "mse_minimizer").mean() < 0.15


def test_the_conditional_maximum_is_at_least_as_high_as_the_peers(replicated):
    """R's optimize stops within 1.2e-4 of it, which is up to 0.02 se here."""
    assert gaps(replicated, "beta_replication_mle", "replication_mle").max() < 0.02
    se, again = replicated["se"].to_numpy(), replicated["se_again"].to_numpy()

    def likelihood(column):
        mean = replicated[column].to_numpy()
        passing = norm.cdf(mean / se - CRITICAL) + norm.cdf(-mean / se - CRITICAL)
        return (
            norm.pdf(replicated["beta"], mean, se)
            * norm.pdf(replicated["beta_again"], mean, again)
            / passing
        )

    assert (likelihood("beta_replication_mle") >= likelihood("replication_mle") * (1 - 1e-9)).all()


def test_the_last_rank_of_the_umvcue_is_bounded_by_the_threshold(replicated):
    """The peer lets the last rank's z run to infinity. The exact integral says which is right."""
    last, above = replicated.rows(named=True)[:2]
    first, second = last["se"] ** 2, last["se_again"] ** 2
    pooled, ends = (
        last["beta_combined"],
        (CRITICAL * last["se"], abs(above["beta"]) / above["se"] * last["se"]),
    )

    def moment(power):
        def weighted(x):
            return x**power * norm.pdf(x, pooled, first / np.sqrt(first + second))

        return quad(weighted, *ends)[0] + quad(weighted, -ends[1], -ends[0])[0]

    exact = pooled - second / first * (moment(1) / moment(0) - pooled)
    assert last["beta_umvcue"] == pytest.approx(exact, abs=1e-6)
    assert abs(last["umvcue"] - exact) > 0.5 * last["se"]


def test_the_published_spline_is_one_step_short_of_the_poisson_maximum(case):
    """At the maximum the score is zero. The peer's fit, which spline_fixed matches, is not there."""
    counts, edges = np.histogram(case[0]["beta"] / case[0]["se"], 119)
    basis = natural_basis(edges[1:], np.linspace(-6, 6, 8))
    scores = [
        np.abs(
            basis.T
            @ (counts - np.exp(fit_counts(counts, basis, np.zeros((8, 8)), converge=c).log_mean))
        ).max()
        for c in (True, False)
    ]
    assert scores[0] < 0.01
    assert scores[1] > 3
