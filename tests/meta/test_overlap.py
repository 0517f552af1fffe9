"""Studies that share people."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.errors import Notes
from finecal.meta.pooling import decoupled_weights
from finecal.options.pooling import PoolOptions
from finecal.options.reading import ReadOptions
from finecal.sumstats.studies import read_studies
from tests.meta.people import study, trait


def pooled_with_parts(studies, **options):
    reading = ReadOptions.for_each(len(studies), options)
    found = read_studies(
        studies, reading, Notes(), pooling=PoolOptions.of(options), keep_studies=True
    )
    return found.store.frame(), found.pooling.overlap


@pytest.mark.parametrize("pool", ["beta", "z"])
@pytest.mark.parametrize("shared", [0, 0.1, 0.3, 0.5])
def test_pooled_null_z_have_unit_variance_however_many_people_are_shared(shared, pool):
    values, start = trait(1), round(700 * (1 - shared))
    rows, (found,) = pooled_with_parts(
        [study(values, 0, 700), study(values, start, start + 700)], pool=pool
    )
    assert rows["z"].var() == pytest.approx(1, abs=0.03)
    assert found["allowed_for"] == (shared > 0)
    assert found["correlation"] == pytest.approx(shared, abs=0.05)
    assert (rows["het_p"] < 0.05).mean() == pytest.approx(0.05, abs=0.01)


def test_shared_polygenic_effects_are_not_taken_for_shared_people():
    values = trait(2, causes=2000, heritability=0.9)
    first, second = (study(values, *ends)[:20_000:10] for ends in ((0, 750), (750, 1500)))
    assert np.corrcoef(*(s["beta"] / s["se"] for s in (first, second)))[0, 1] > 0.15
    assert not pooled_with_parts([first, second])[1][0]["allowed_for"]


def test_conservative_tests_are_not_taken_for_shared_people():
    studies = [
        study(trait(3), *ends).with_columns(pl.col("se") * 1.1) for ends in ((0, 750), (750, 1500))
    ]
    assert not pooled_with_parts(studies)[1][0]["allowed_for"]


def test_a_study_inside_another_adds_nothing(caplog):
    values = trait(4, causes=10, heritability=0.3)
    whole, part = study(values, 0, 1500), study(values, 0, 600)
    pooled = fc.meta_analyse([part, whole])
    assert "seem to share people" in caplog.text
    assert np.allclose(pooled["se"], whole["se"], rtol=0.01)
    assert (pooled["z"] - whole["beta"] / whole["se"]).std() < 0.05
    assert pooled["n"].median() == pytest.approx(1500, rel=0.02)
    assert np.allclose(fc.meta_analyse([part, whole], trust="overlap")["n"], 2100)


def test_each_studys_part_adds_up_to_the_pooled_z_with_no_negative_weight():
    values = trait(5)
    studies = [study(values, 0, 1000)[::2], study(values, 0, 300), study(values, 800, 1500)[5000:]]
    rows, overlap = pooled_with_parts(studies)
    assert [pair["allowed_for"] for pair in overlap] == [True, True, False]
    z, weights = (rows.select(f"^{name}_\\d$").to_numpy() for name in ("z", "weight"))
    assert weights.min() == 0
    assert np.allclose((weights**0.5 * z).sum(axis=1) / weights.sum(axis=1) ** 0.5, rows["z"])
    assert rows["z"].var() == pytest.approx(1, abs=0.03)


def test_weights_give_the_variance_they_claim_and_nearly_the_least_there_is():
    correlation = np.array([[1, 0.6, 0.2], [0.6, 1, 0.1], [0.2, 0.1, 1]])
    precision = np.random.default_rng(0).uniform(0.2, 3, (3, 50))
    for own, weights in zip(precision.T, decoupled_weights(precision, correlation).T, strict=True):
        covariance, shares = correlation / np.outer(own, own), weights / weights.sum()
        assert shares @ covariance @ shares == pytest.approx(1 / weights.sum())
        subsets = (list(s) for size in (1, 2, 3) for s in combinations(range(3), size))
        sums = (np.linalg.inv(covariance[np.ix_(s, s)]).sum(axis=1) for s in subsets)
        assert weights.sum() == pytest.approx(max(s.sum() for s in sums if s.min() >= 0), rel=0.01)


def test_one_region_is_said_to_be_too_little_to_measure_overlap(locus, caplog):
    fc.meta_analyse([locus.gwas(seed=1), locus.gwas(seed=2)])
    assert "too little of the genome" in caplog.text
    caplog.clear()
    fc.meta_analyse([study(trait(1), 0, 750), study(trait(1), 750, 1500)])
    assert not caplog.text
