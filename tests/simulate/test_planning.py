import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import finecal as fc
from tests.builders import N, write_bed


def test_larger_studies_have_more_power_and_smaller_sets(haplotypes):
    region = haplotypes.take(np.arange(3000, 3600))
    table = fc.plan_study(region, odds_ratio=1.2, frequency=0.3, n=[10_000, 80_000], replicates=200)
    standard = table.filter(strategy="standard")
    assert standard["power"].is_sorted()
    assert standard["median_size"][1] < standard["median_size"][0]
    assert (standard["coverage"] > 0.95 - 3 * standard["coverage_error"]).all()
    assert (table.filter(strategy="lead")["coverage"] < standard["coverage"] - 0.1).all()
    sizes = table.filter(n=80_000).filter(pl.col("strategy").str.starts_with("r2"))["median_size"]
    assert sizes.is_sorted(descending=True)


def test_monte_carlo_errors_match_the_spread_between_runs(haplotypes):
    design = fc.Design(haplotypes.take(np.arange(3000, 3300)), fc.Study(n=4000))
    runs = pl.concat(
        fc.summarise_strategies(
            fc.try_strategies(
                design, fc.Cause(beta=0.12), strategies=["standard"], replicates=200, seed=seed
            )
        )
        for seed in range(25)
    )
    for name in ("under_ten", "median_size"):
        assert runs[f"{name}_error"].mean() == pytest.approx(runs[name].std(), rel=0.45)


def test_the_replication_size_gives_its_power_on_the_true_effects(genome):
    result = fc.run(genome[0], alpha=1e-6)
    plan = fc.plan_follow_up(result, power=0.7, alpha=1e-3).join(genome[0], on="id")
    mean_z = (plan["true_beta"] / plan["se"]).abs() * plan["replication_ratio"].sqrt()
    assert norm.sf(norm.isf(5e-4) - mean_z).mean() == pytest.approx(0.7, abs=0.08)
    assert np.allclose(plan["replication_n"], plan["replication_ratio"] * plan["n"], atol=1)


def test_the_case_ratio_keeps_the_effective_size(locus):
    result = fc.run(locus.gwas().drop("n"), cases=10_000, controls=30_000)
    (row,) = fc.plan_follow_up(result, controls_per_case=4).rows(named=True)
    cases, controls = row["replication_cases"], row["replication_controls"]
    assert controls / cases == pytest.approx(4, rel=0.01)
    assert 4 / (1 / cases + 1 / controls) == pytest.approx(
        row["replication_ratio"] * 30_000, rel=0.01
    )


def test_a_size_is_taken_from_the_errors_only_for_odds_ratios(locus):
    gwas = locus.gwas().drop("n")
    odds = gwas.with_columns(OR=pl.col("beta").exp()).drop("beta")
    (row,) = fc.plan_follow_up(fc.run(odds)).rows(named=True)
    # A log odds ratio in a balanced study of 4N people has the se of a beta in N.
    assert row["replication_n"] == pytest.approx(row["replication_ratio"] * 4 * N, rel=0.15)
    assert fc.plan_follow_up(fc.run(gwas)).select("replication_ratio", "replication_n").row(0) == (
        pytest.approx(row["replication_ratio"]),
        None,
    )


def test_the_resolution_size_brings_about_half_the_sets_under_the_goal(locus, tmp_path):
    panel, small = write_bed(tmp_path / "p", locus.variants, locus.genotypes), []
    for seed in range(30):
        plan = fc.plan_follow_up(
            fc.run(locus.gwas((7.0,), seed), ld=panel, region="20:1-9000000"), set_size=3
        )
        ratio = plan["resolution_ratio"][0]
        if ratio:
            assert plan["resolution_n"][0] == pytest.approx(ratio * N, abs=1)
            new = (locus.z((7.0 * ratio**0.5,), 100 * (1 + seed) + k) for k in range(10))
            pooled = ((locus.z((7.0,), seed) + ratio**0.5 * z) / (1 + ratio) ** 0.5 for z in new)
            small += [len(fc.credible_set(fc.posterior(z, locus.se))) < 3 for z in pooled]
    assert 0.3 < np.mean(small) < 0.75
