import subprocess

import numpy as np
import polars as pl
import pytest
from scipy.stats import kstest, norm

import finecal as fc
from finecal.simulate import imputation
from finecal.simulate.mosaics import Mosaics, switch_rate
from finecal.simulate.population import POOL
from tests import builders, plain

DISEASE = fc.Study(cases=1500, controls=2500)
TRAIT = fc.Study(n=3000)


@pytest.fixture(scope="module")
def region(haplotypes):
    return haplotypes.take(np.arange(3000, 3240))


@pytest.fixture(scope="module")
def people(region):
    return fc.Design(region, DISEASE).people(fc.Cause(odds_ratio=1.5, frequency=0.3))


def test_logistic_regression_agrees_with_plink_2(region, people, program, tmp_path):
    genotypes, trait = people[0].astype(np.uint8), people[1]
    variants = region.variants.with_columns(id=pl.format("v{}", pl.int_range(pl.len())))
    builders.write_bed(tmp_path / "g", variants, genotypes.T)
    (tmp_path / "g.fam").write_text(
        "".join(f"f s{n} 0 0 0 {y + 1:.0f}\n" for n, y in enumerate(trait))
    )
    glm = ["--glm", "allow-no-covars", "omit-ref", "no-firth", "--silent"]
    subprocess.run([program("plink2"), "--bfile", "g", *glm], cwd=tmp_path, check=True)
    plink = pl.read_csv(tmp_path / "plink2.PHENO1.glm.logistic", separator="\t")
    beta, se = fc.logistic_regression(genotypes, trait > 0)
    assert np.abs((beta - np.log(plink["OR"].to_numpy())) / se).max() < 0.01
    assert np.allclose(se, plink["LOG(OR)_SE"], rtol=1e-3)


def test_regression_on_dosages_agrees_with_the_plain_fits():
    rng = np.random.default_rng(0)
    dosages = rng.integers(201, size=(500, 3), dtype=np.uint8)
    dosages[:, 2] = 7
    trait = dosages[:, 0] / 100 + rng.standard_normal(500)
    beta, se = fc.logistic_regression(dosages, trait > 1, steps=100)
    assert (beta[0], se[0]) == pytest.approx(plain.logistic(dosages[:, 0] / 100, trait > 1))
    assert np.isnan(beta[2])
    line, covariance = np.polyfit(dosages[:, 0] / 100, trait, 1, cov=True)
    beta, se = fc.linear_regression(dosages, trait, steps=100)
    assert (beta[0], se[0]) == pytest.approx((line[0], covariance[0, 0] ** 0.5))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_regression_keeps_fractional_dosages_and_leaves_out_the_missing(kind):
    rng = np.random.default_rng(0)
    dosages = rng.uniform(0, 2, (500, 2)).astype(kind)
    trait = dosages[:, 0] + rng.standard_normal(500)
    dosages[:50, 0], dosages[:, 1], trait[50:60] = np.nan, 0.7, np.nan
    x, y = dosages[60:, 0].astype(float), trait[60:]
    beta, se = fc.logistic_regression(dosages, np.where(np.isnan(trait), np.nan, trait > 1))
    assert (beta[0], se[0]) == pytest.approx(plain.logistic(x, y > 1))
    assert np.isnan(beta[1])
    line, covariance = np.polyfit(x, y, 1, cov=True)
    beta, se = fc.linear_regression(dosages, trait)
    assert (beta[0], se[0]) == pytest.approx((line[0], covariance[0, 0] ** 0.5))
    assert np.isnan(beta[1])


def test_plinks_coding_of_cases_gives_the_same_odds(people):
    genotypes, trait = people
    np.testing.assert_array_equal(*(fc.logistic_regression(genotypes, trait + k) for k in (0, 1)))


@pytest.mark.parametrize(
    ("genotypes", "status", "message"),
    [
        ([[0], [1], [2], [1]], [0, 1, 1], "people × variants"),
        ([0, 1, 2, 1], [0, 1, 1, 0], "2 dimensions"),
        ([[0], [1], [-9], [1]], [0, 1, 1, 0], "holds -9"),
        ([[0], [1], [2], [1]], [0, 1, 2, 2], "holds 0, 1, 2"),
        ([[0], [1], [2], [1]], [1, 1, 1, 1], "both controls and cases"),
    ],
)
def test_logistic_regression_refuses_what_it_would_misread(genotypes, status, message):
    with pytest.raises(fc.InputError, match=message):
        fc.logistic_regression(genotypes, status)


def test_mosaics_copy_founders_and_recombine_at_the_models_rate(region):
    rng, morgans = np.random.default_rng(1), np.linspace(0, 0.01, 240)
    mosaics = Mosaics.draw(3000, 600, morgans, rng)
    assert np.array_equal(
        mosaics.genotypes(region.alleles), mosaics.at(region.alleles, np.arange(240))
    )
    assert (mosaics.ends < 240).sum(axis=2).mean() == pytest.approx(
        0.01 * switch_rate(600), rel=0.05
    )


@pytest.mark.parametrize(
    ("study", "effect"), [(DISEASE, {"odds_ratio": 1.4}), (TRAIT, {"beta": 0.15})]
)
def test_the_two_simulators_agree_in_the_mean_and_covariance_of_z(region, study, effect):
    among = np.arange(240) == np.argmin(np.abs(region.alleles.mean(axis=0) - 0.3))
    cause, design = (
        fc.Cause(**effect, frequency=0.3, among=among, prevalence=0.1),
        fc.Design(region, study),
    )
    direct, slow = (
        design.simulate(cause, replicates=r, individuals=r < 1000).pooled()[0] for r in (4000, 600)
    )
    assert np.abs(direct.mean(axis=0)).max() > 5
    assert direct[:, among].mean() == pytest.approx(slow[:, among].mean(), rel=0.04)
    # Summary-level LD is that of a finite pool of people, so each r is off by 1/√POOL.
    expected_gap = np.sqrt(direct[:, among].mean() ** 2 / POOL + 1 / 600)
    assert np.sqrt(np.mean((direct.mean(axis=0) - slow.mean(axis=0)) ** 2)) < 1.5 * expected_gap
    assert np.sqrt(np.mean((np.cov(direct.T) - np.cov(slow.T)) ** 2)) < 0.06


@pytest.mark.parametrize("individuals", [False, True])
def test_p_values_are_uniform_under_no_effect(region, individuals):
    draws = fc.Design(region, [DISEASE] * 2).simulate(
        fc.Cause(odds_ratio=1), replicates=300, individuals=individuals
    )
    z = draws.pooled()[0][np.arange(300), np.arange(300) % 240]
    assert kstest(2 * norm.sf(np.abs(z)), "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    ("study", "effect"),
    [
        (DISEASE, {"odds_ratio": 1.3, "prevalence": 0.005}),
        (DISEASE, {"odds_ratio": 1.35, "prevalence": 0.3}),
        (TRAIT, {"beta": 0.16}),
    ],
)
def test_analytic_power_agrees_with_simulated_people(region, study, effect):
    cause = fc.Cause(**effect, frequency=0.3)
    draws = fc.Design(region, study).simulate(cause, replicates=500, individuals=True)
    z = draws.pooled()[0][np.arange(500), draws.causal[:, 0]]
    assert 0.2 < fc.power(study, cause) < 0.9
    assert (np.abs(z) > norm.isf(2.5e-8)).mean() == pytest.approx(fc.power(study, cause), abs=0.07)


def test_imputation_agrees_with_its_plain_twin(region):
    alleles, typed, morgans = region.alleles[:40], np.arange(5, 240, 12), np.linspace(0, 1e-3, 240)
    switches = -np.expm1(-8 * switch_rate(40) * np.diff(morgans[typed], prepend=0))
    places = np.interp(np.arange(240), typed, range(len(typed)))
    expected = plain.impute(
        alleles[2:].astype(float), alleles[1], typed, switches * 38 / 40, 1e-3, places
    )
    ours = imputation.impute_left_out(alleles, np.array([1]), typed, morgans)[0]
    assert np.allclose(np.delete(ours, typed), np.delete(expected, typed), atol=0.01)


def test_info_tracks_the_true_r2(haplotypes):
    part = haplotypes.take(np.arange(2000, 3500))
    (people,) = fc.Design(part, DISEASE, array=fc.Array(density=100)).populations
    imputed = np.setdiff1d(np.flatnonzero(people.info > 0.01), people.typed)
    r2 = np.array(
        [np.corrcoef(people.observed[:, v], people.founders[:, v])[0, 1] ** 2 for v in imputed]
    )
    assert np.corrcoef(people.info[imputed], r2)[0, 1] > 0.9
    assert abs(people.info[imputed].mean() - r2.mean()) < 0.05
    assert (people.info[people.analysed] > 0.4).all()
    assert not people.analysed.all()


def test_failures_and_several_causes(region):
    design = fc.Design(region, [DISEASE] * 3, array=fc.Array(density=900, failure=0.2))
    draws = design.simulate(fc.Cause(odds_ratio=1.2, count=2, r2=(0.3, 0.7)), replicates=50)
    assert np.isnan(draws.beta[..., design.populations[0].analysed]).mean() == pytest.approx(
        0.2, abs=0.02
    )
    r2 = np.corrcoef(region.alleles.T)[tuple(draws.causal.T)] ** 2
    assert ((r2 > 0.299) & (r2 < 0.701)).all()


def test_a_genome_has_its_heritability_and_unit_noise(genome):
    gwas = genome[0]
    explained = (gwas["causal_beta"] / gwas["se"]) ** 2 / gwas["n"]
    assert (explained.sum(), (explained > 0).sum()) == (pytest.approx(0.03), 60)
    assert ((gwas["beta"] - gwas["true_beta"]) / gwas["se"]).std() == pytest.approx(1, abs=0.03)


def test_messages_say_what_is_available(region, locus, tmp_path):
    with pytest.raises(fc.InputError, match=r"Frequencies run from 0\.02"):
        fc.Design(region, DISEASE).simulate(fc.Cause(odds_ratio=1.2, frequency=0.001))
    unphased = fc.read_haplotypes(
        builders.write_bed(tmp_path / "p", locus.variants, locus.genotypes)
    )
    design = fc.Design(unphased, DISEASE)
    assert np.isfinite(design.simulate(fc.Cause(odds_ratio=1.2)).beta).all()
    with pytest.raises(fc.InputError, match=r"0 phased samples of 300.*summary level"):
        design.simulate(fc.Cause(odds_ratio=1.2), individuals=True)
    with pytest.raises(fc.InputError, match="It covers 20:"):
        fc.read_haplotypes(builders.PANEL, region="3:1-100")


def test_populations_have_their_own_ld(data):
    panel = data / "haplotypes" / "samples.panel"
    region = fc.read_haplotypes(
        data / "haplotypes" / "IL2RA.vcf.gz", region="10:6030194-6219451", panel=panel
    )
    cause = fc.Cause(odds_ratio=1.4, frequency=0.3)
    sizes = [
        fc.try_strategies(
            fc.Design(region, fc.Study(population=name, n=None, cases=5000, controls=5000)),
            cause,
            strategies=["r2>0.8"],
            replicates=200,
        )["size"].mean()
        for name in ("YRI", "CEU")
    ]
    assert sizes[0] < 0.7 * sizes[1]
    with pytest.raises(fc.InputError, match=r"no population XYZ.*CEU.*YRI"):
        fc.Design(region, fc.Study(population="XYZ", n=10))


def test_another_study_shares_the_truth_and_not_the_noise(haplotypes):
    simulated = fc.simulate_genome(haplotypes, blocks=600, causal=50, heritability=0.05, seed=1)
    studies = simulated.sumstats, simulated.another_study(25_000, seed=1)
    first, second = ((s["beta"] - s["true_beta"]) / s["se"] for s in studies)
    assert np.allclose(studies[1]["se"], 2 * studies[0]["se"])
    assert second.std() == pytest.approx(1, abs=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
