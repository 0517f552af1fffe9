import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests import plain

PUBLISHED = {"model": "published", "prior_sd": 0.2}


@pytest.mark.parametrize("name", [f"locus_{number:02}" for number in range(1, 11)])
def test_agrees_with_corrcoverage(data, name):
    folder = data / "peers" / "corrcoverage"
    peer = np.load(folder / f"{name}.npz")
    ld = fc.LD.from_genotypes(peer["dosages"])
    expected = pl.read_csv(folder / "expected.tsv", separator="\t", null_values="NA")
    for row in expected.filter(locus=name).rows(named=True):
        ours = fc.adjust(
            peer["z"],
            peer["se"],
            ld,
            level=row["level"],
            replicates=20_000,
            given_size=True,
            **PUBLISHED,
        )
        assert np.abs(ours.pip - peer["pip"]).max() < 1e-6
        assert set(ours.standard.indices) == set(np.argsort(-peer["pip"])[: row["standard_size"]])
        assert ours.mean_z == pytest.approx(row["mu"])
        assert ours.standard.coverage == pytest.approx(row["coverage"], abs=0.005)
        if row["adjusted_size_min"]:
            assert row["adjusted_size_min"] <= len(ours.adjusted) <= row["adjusted_size_max"]
            assert ours.standard.coverage_given_size == pytest.approx(
                row["coverage_given_size"], abs=0.01
            )


@pytest.mark.parametrize("size", [4.5, 6.0, 12.0])
def test_kernel_agrees_with_its_plain_twin(locus, size):
    z, weights = locus.z((size,)), np.where(np.arange(400) % 7, 1.0, 10.0)
    options = {"prior_sd": 0.05, "weights": weights, "level": 0.9, "replicates": 6000}
    expected = plain.coverage(z, locus.se, np.corrcoef(locus.genotypes), **options)
    ours = fc.adjust(z, locus.se, locus.ld, model="published", given_size=True, **options).standard
    assert ours.coverage == pytest.approx(expected[0], abs=0.008)
    if size > 5:
        assert ours.coverage_given_size == pytest.approx(expected[1], abs=0.02)


def test_the_interval_holds_the_true_coverage(locus):
    arguments = locus.z(), locus.se, locus.ld
    truth = fc.adjust(*arguments, replicates=100_000, **PUBLISHED).standard.coverage
    low, high = np.transpose(
        [fc.adjust(*arguments, seed=s, **PUBLISHED).standard.coverage_interval for s in range(100)]
    )
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9
    assert (high - low).mean() < 0.03


def test_the_adjusted_threshold_is_the_least_that_reaches_the_level(locus):
    ours = fc.adjust(locus.z(), locus.se, locus.ld, **PUBLISHED)
    threshold = ours.adjusted.threshold
    assert ours.coverage_at(threshold - 1e-6) < 0.95 <= ours.coverage_at(threshold)
    assert ours.adjusted.coverage == pytest.approx(ours.coverage_at(threshold))


@pytest.mark.parametrize("model", ["published", "selection"])
def test_one_variant_and_perfect_proxies_are_always_covered(model):
    for count in (1, 5):
        ld = fc.LD.from_matrix(np.ones((count, count)))
        ours = fc.adjust(np.full(count, 200.0), 0.01, ld, model=model)
        assert (len(ours.adjusted), ours.adjusted.coverage) == (count, 1)


@pytest.mark.parametrize("model", ["published", "selection"])
def test_neither_allele_coding_nor_threads_change_coverage(locus, model):
    z, signs = locus.z((6.0,)), np.random.default_rng(0).choice([-1, 1], 400)
    recoded = fc.LD.from_genotypes(1 + signs[:, None] * (locus.genotypes - 1))
    options = {"model": model, "replicates": 20_000}
    first = fc.adjust(z, locus.se, locus.ld, threads=1, **options).standard.coverage
    assert fc.adjust(z, locus.se, locus.ld, threads=3, **options).standard.coverage == first
    assert fc.adjust(z * signs, locus.se, recoded, **options).standard.coverage == pytest.approx(
        first, abs=1e-4
    )


def test_published_coverage_is_unknown_when_most_mass_has_no_ld(locus):
    z = locus.z()
    lost = fc.credible_set(fc.posterior(z, locus.se)).indices
    genotypes = locus.genotypes.copy()
    genotypes[lost] = 0
    ours = fc.adjust(z, locus.se, fc.LD.from_genotypes(genotypes), model="published")
    assert ours.mass_without_ld > 0.95
    assert ours.standard.coverage is None
    assert ours.standard.indices.tolist() == lost.tolist()


def test_genotypes_the_wrong_way_round_are_named(locus):
    with pytest.raises(fc.InputError, match="variants × samples"):
        fc.adjust(locus.z(), locus.se, fc.LD.from_genotypes(locus.genotypes.T))


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_locus_of_20000_variants_takes_under_500_mb():
    script = """
import re, numpy as np, finecal as fc
rng = np.random.default_rng(0)
ld = fc.LD.from_genotypes(rng.integers(3, size=(20_000, 500), dtype=np.int8))
z = 4 * ld.correlations(0) + ld.factor @ rng.standard_normal(500)
assert fc.adjust(z, 0.02, ld, model="published").standard.coverage > 0.9
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    peak = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert int(peak) < 500_000
