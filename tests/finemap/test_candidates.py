from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import linregress

import finecal as fc
from finecal.finemap.candidates import misfit, shares
from finecal.finemap.candidates.completion import complete
from finecal.finemap.candidates.contradictions import find_contradicted
from finecal.finemap.candidates.curvature import curvature_of
from finecal.finemap.candidates.proxies import predict
from finecal.finemap.candidates.proxy_kernel import RIDGE, best_proxies
from finecal.finemap.candidates.study import Study
from finecal.finemap.model.prior import Prior
from finecal.finemap.preparation import Scale
from tests import plain


def study_of(z, ld, share=1.0, heterozygosity=0.4):
    ones = np.ones(len(z))
    return Study(
        z=np.array(z, dtype=float), share=share * ones, weight=ones, ld=ld,
        heterozygosity=heterozygosity * ones, error=1 / ld.samples,
    )  # fmt: skip


def test_proxies_agree_with_a_plain_forward_selection():
    rng = np.random.default_rng(0)
    genotypes = rng.standard_normal((30, 6)) @ rng.standard_normal((6, 500))
    ld = fc.LD.from_matrix(np.corrcoef(genotypes + rng.standard_normal((30, 500))), samples=500)
    ours = predict(study_of(np.zeros(30), ld), np.arange(30), own=False)
    for target, (proxies, weights) in enumerate(zip(ours.proxies, ours.weights, strict=True)):
        chosen, expected = plain.forward_selection(ld.matrix(), target, RIDGE, 12 / 500, 8)
        assert proxies[weights != 0].tolist() == chosen
        assert weights[weights != 0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("count", "size"), [(5, 5), (61, 60), (900, 60)])
def test_the_pool_is_the_best_proxies_and_the_first_of_any_tie(count, size):
    rng = np.random.default_rng(count)
    r = (rng.uniform(-1, 1, (4, count)) ** 3).round(1).astype(np.float32)
    precision, own = rng.choice(np.float32([0, 0.5, 1]), count), np.array([True, False] * 2)
    scores = r * r * precision
    scores[range(4), range(4)] = np.where(own, 2, -1)
    expected = np.sort(np.argsort(-scores, kind="stable")[:, :size])
    assert (best_proxies(r, precision, np.arange(4), own, size) == expected).all()


def test_untested_variants_get_the_z_that_they_would_have_had(locus):
    z, lacking = locus.z((12.0,)), np.arange(0, 400, 5)
    done = complete([study_of(z, locus.ld).without(lacking)], np.arange(400), np.zeros(400, bool))
    well = lacking[done.information[lacking] > 0.95]
    assert len(well) > 40
    assert np.sqrt(np.mean((done.z - z)[well] ** 2)) < 0.25
    assert np.abs(done.r - locus.ld.matrix())[well][:, well].mean() < 0.02


@pytest.mark.parametrize(("share", "own_z"), [(0.6, 7.0), (0.95, 9.5), (0.98, 9.7)])
def test_a_variant_that_lacks_samples_is_completed_from_a_perfect_proxy(share, own_z):
    study = study_of([10, own_z], fc.LD.from_matrix(np.ones((2, 2))), np.array([1, share]))
    done = complete([study], np.arange(2), np.zeros(2, bool))
    assert done.z == pytest.approx([10, 10], abs=0.1)
    assert done.information == pytest.approx([1, 1], abs=0.01)


def test_rescaling_reaches_only_variants_within_30_percent():
    assert shares.rescaling(np.array([1, 0.81, 0.6])) == pytest.approx([1, 0.9, 1])


@pytest.mark.parametrize("people", [np.inf, 500])
def test_standard_errors_show_which_variants_lack_samples(people):
    rng = np.random.default_rng(0)
    maf, share = rng.uniform(0.1, 0.5, 2000), rng.choice([1, 0.6, 0.2], 2000, p=[0.7, 0.2, 0.1])
    se = (1e5 * share * maf * (1 - maf)) ** -0.5
    known = maf if np.isinf(people) else rng.binomial(2 * people, maf) / (2 * people)
    found = shares.shares_from_errors(se, known, people)
    assert np.abs(found - share).mean() < 0.01
    assert (shares.shares_from_errors(se * share**0.5, known, people) == 1).mean() > 0.99


@pytest.mark.parametrize("rank", [0, 3])
def test_a_flipped_lead_or_proxy_is_named_with_its_expected_z(locus, rank):
    z = locus.z()
    assert not len(find_contradicted(study_of(z, locus.ld), np.arange(400)).variants)
    flipped = np.argsort(-np.abs(z))[rank]
    wrong = np.where(np.arange(400) == flipped, -z, z)
    bad = find_contradicted(study_of(wrong, locus.ld), np.arange(400))
    assert (bad.variants.tolist(), bad.flipped.tolist()) == ([flipped], [True])
    assert bad.expected == pytest.approx(z[flipped], abs=1)


def test_a_flip_at_z_of_5_is_found_by_a_proxy_with_r_of_0_6():
    r = np.eye(6)
    r[0, 1] = r[1, 0] = 0.6
    r[0, 2] = r[2, 0] = 0.9
    r[1, 2] = r[2, 1] = 0.54
    study = study_of([8.3, -5, 7.5, 0, 1, -1], fc.LD.from_matrix(r, samples=500))
    assert find_contradicted(study, np.arange(6)).variants.tolist() == [1]


def test_two_causes_with_opposite_effects_keep_their_rows(locus):
    r, rng, lost = locus.ld.matrix(), np.random.default_rng(0), []
    heterozygosity = locus.genotypes.var(axis=1)
    for seed, pair in enumerate(rng.permutation(np.argwhere((r > 0.3) & (r < 0.8)))[:100]):
        z = locus.z((rng.uniform(8, 20), -rng.uniform(8, 20)), seed, pair.tolist())
        study = study_of(z, locus.ld, heterozygosity=heterozygosity)
        lost.append(len(find_contradicted(study, pair).variants) > 0)
    assert np.mean(lost) < 0.05


def test_a_panel_that_fits_badly_is_given_a_larger_error(locus):
    rng, errors = np.random.default_rng(0), {"sound": [], "blurred": []}
    # Each call of a twentieth is another person's, which loosens the LD of the study.
    shuffled = rng.permuted(locus.genotypes, axis=1)
    blurred = np.where(rng.random(shuffled.shape) < 0.05, shuffled, locus.genotypes)
    for name, people in (("sound", locus.genotypes), ("blurred", blurred)):
        ld = fc.LD.from_genotypes(people)
        for _ in range(9):
            z = 15 * ld.correlations(locus.causal[0]) + ld.factor @ rng.standard_normal(300)
            study = study_of(z, locus.ld, heterozygosity=locus.genotypes.var(axis=1))
            errors[name].append(misfit.fitted_error(study))
    assert np.median(errors["sound"]) == 1 / 300
    assert np.median(errors["blurred"]) > 2 / 300


def test_frequencies_tell_the_studys_own_people_from_others_and_from_another_continent():
    rng = np.random.default_rng(0)
    maf = rng.uniform(0.05, 0.5, 500)
    drifted = rng.beta(maf * 0.85 / 0.15, (1 - maf) * 0.85 / 0.15)
    own, others, far = (
        misfit.frequency_gap(maf, panel)
        for panel in (maf.round(3), rng.binomial(2000, maf) / 2000, drifted)
    )
    assert [misfit.is_in_sample(gap, 1000, 1000) for gap in (own, others)] == [True, False]
    assert not misfit.is_in_sample(own, 50_000, 1000)
    assert misfit.other_population(others, 1000) is None
    assert "continent" in misfit.other_population(far, 1000)


@pytest.mark.parametrize("wild_rows_per_mb", [0.0, 0.2])
def test_a_rare_lone_row_is_doubted_only_in_a_file_with_many_wild_rows(wild_rows_per_mb):
    heterozygosity, z = np.array([0.01, 0.4, 0.4]), np.array([11.0, 1, -1])
    prior = Prior(spikes=np.array([[10, wild_rows_per_mb]]))
    study = study_of(z, fc.LD.from_matrix(np.eye(3), samples=500), heterozygosity=heterozygosity)
    study = replace(study, wild=prior.log_odds_of_wild(z, heterozygosity))
    assert len(find_contradicted(study, np.arange(3)).variants) == (wild_rows_per_mb > 0)


def test_a_rare_spike_is_denied_by_a_perfect_proxy_with_few_copies():
    ld = fc.LD.from_matrix([[1, 1, 0], [1, 1, 0], [0, 0, 1]], samples=500)
    for proxy, lost in ((0.2, [0]), (11.0, [])):
        study = study_of([12.7, proxy, 0], ld, heterozygosity=0.01)
        assert find_contradicted(study, np.array([0])).variants.tolist() == lost


@pytest.mark.parametrize("test", ["linear", "logistic"])
def test_a_large_effect_is_made_as_linear_as_a_score_test(locus, test):
    rng = np.random.default_rng(0)
    people = locus.genotypes[:, rng.integers(300, size=4000)].astype(float)
    cause, noise = people[locus.causal[0]], rng.logistic(size=4000)
    trait = 3 * (cause - cause.mean()) + noise
    if test == "logistic":
        trait = (trait > 4).astype(float)
        beta, se = np.transpose([plain.logistic(row, trait) for row in people[::4]])
    else:
        fits = [linregress(row, trait) for row in people[::4]]
        beta, se = np.transpose([(fit.slope, fit.stderr) for fit in fits])
    score = np.corrcoef(trait, people[::4])[0, 1:] * 4000**0.5
    curvature = curvature_of(beta / se, se, people[::4].mean(axis=1) / 2, np.full(100, 4000.0))
    strong, made = np.abs(score) > np.abs(score).max() / 2, Scale(curvature, 1.0).forward(beta / se)
    assert np.abs(made - score)[strong].mean() < np.abs(beta / se - score)[strong].mean() / 2
