"""A small study of calibration, on genomes simulated from the example's haplotypes.

Each bound is its target, widened by two standard errors for the few signals here.
"""

import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests.pipeline.genomes import flagged, genome, with_truth
from validation.options import FOLD, annotation_of


def error(share, count):
    return 2 * np.sqrt(share * (1 - share) / count)


@pytest.fixture(scope="module", params=["10,000, heavy tails", "40,000, heavy tails"])
def study(request, haplotypes, tmp_path_factory):
    simulated = genome([haplotypes], request.param, 800, seed=11, population=None)
    return simulated.sumstats, simulated.write_panel(tmp_path_factory.mktemp("study") / "panel")


@pytest.fixture(scope="module")
def found(study):
    return with_truth(fc.run(study[0], ld=study[1]), study[0])


def test_adjusted_sets_hold_a_causal_variant_as_often_as_they_say(found):
    signals = found[0]
    held, slack = signals["adjusted_holds"].mean(), error(0.95, len(signals))
    assert len(signals) > 200
    assert 0.94 - slack < held < 0.975 + slack
    assert signals["adjusted_coverage"].mean() == pytest.approx(held, abs=0.03 + slack)
    assert signals["adjusted_size"].median() <= 1.3 * signals["standard_size"].median()
    assert signals.select(flagged("ld_mismatch").mean()).item() < 0.05


def test_the_published_model_holds_one_less_often(study, found):
    result = fc.run(study[0], ld=study[1], coverage_model="published", replicates=200)
    published = with_truth(result, study[0])[0]
    assert published["adjusted_holds"].mean() < found[0]["adjusted_holds"].mean() - 0.02


def test_confident_variants_are_causal(found):
    confident = found[1].filter(pl.col("pip") > 0.8)
    assert confident["causal"].mean() == pytest.approx(
        confident["pip"].mean(), abs=0.07 + error(0.95, len(confident))
    )


def test_corrected_effects_of_leads_are_unbiased(found):
    signals = found[0]
    raw, corrected = fc.score_effects(signals).rows(named=True)
    assert abs(corrected["bias_z"]) < 0.15 + 2 / np.sqrt(len(signals)) < raw["bias_z"]
    covered = signals["true_beta"].is_between(
        signals["beta_corrected_low"], signals["beta_corrected_high"]
    )
    assert covered.mean() > 0.92 - error(0.95, len(signals))


def test_a_planted_enrichment_is_recovered_and_shrinks_the_sets(study, found, tmp_path):
    gwas, panel = study
    rows = annotation_of(gwas.with_columns(causal=pl.col("causal_beta") != 0), seed=0)
    rows.write_csv(tmp_path / "a.bed", separator="\t", include_header=False)
    result = fc.run(gwas, ld=panel, annotation=tmp_path / "a.bed")
    (fold,) = result.record["estimates"]["annotations"]
    assert 2 < fold["low"] < FOLD < fold["high"]
    signals = with_truth(result, gwas)[0]
    assert signals["adjusted_size"].sum() < found[0]["adjusted_size"].sum()
    assert signals["adjusted_holds"].mean() > 0.94 - error(0.95, len(signals))
