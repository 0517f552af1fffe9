import itertools

import numpy as np
import pytest

from finecal.coloc.hypotheses import SharingPrior, Sums, p12_needed, probabilities, sums_of
from finecal.coloc.learning import FEWEST_PAIRS, estimate_prior


def unknown(*lbf):
    return [np.full(own.shape, np.nan) for own in lbf]


def enumerated(first, second, p12, fold=lambda j, k: 1):
    """Every placing of at most one cause for each trait, one by one."""
    weights = np.array([1, 0, 0, 0, 0.0])
    weights[1], weights[2] = 1e-4 * np.exp(first).sum(), 1e-4 * np.exp(second).sum()
    for j, k in itertools.product(range(len(first)), repeat=2):
        weights[3 + (j == k)] += (p12 if j == k else 1e-8 * fold(j, k)) * np.exp(
            first[j] + second[k]
        )
    return weights / weights.sum()


def band(r2):
    return 5 if r2 >= 0.95 else int(r2 * 5)


@pytest.fixture
def lbf():
    rng = np.random.default_rng(0)
    return rng.normal(3, 3, (2, 30)), rng.normal(3, 3, (3, 30))


def test_the_probabilities_are_those_of_every_placing_added_up(lbf):
    found = probabilities(sums_of(lbf, unknown(*lbf)), SharingPrior(2e-6))
    plain = [enumerated(one, other, 2e-6) for one, other in itertools.product(*lbf)]
    np.testing.assert_allclose(found, plain, rtol=1e-9)


def test_a_fold_weighs_distinct_causes_by_their_ld_to_the_top_variant(lbf):
    r = np.tile(np.linspace(-1, 1, 30), (2, 1))
    folds = np.array([1, 2, 3, 5, 8, 13.0])
    found = probabilities(sums_of(lbf, [r, *unknown(lbf[1])]), SharingPrior(folds=folds))
    plain = enumerated(lbf[0][1], lbf[1][2], 5e-6, lambda j, k: folds[band(r[0, k] ** 2)])
    np.testing.assert_allclose(found[-1], plain, rtol=1e-9)


def test_the_order_of_the_traits_does_not_matter(lbf):
    r = [np.random.default_rng(1).uniform(-1, 1, own.shape) for own in lbf]
    prior = SharingPrior(folds=np.array([1, 2, 3, 5, 8, 13.0]))
    forward = probabilities(sums_of(lbf, r), prior).reshape(2, 3, 5)
    backward = probabilities(sums_of(lbf[::-1], r[::-1]), prior).reshape(3, 2, 5)
    np.testing.assert_allclose(forward, backward.swapaxes(0, 1)[..., [0, 2, 1, 3, 4]], rtol=1e-9)


@pytest.mark.parametrize(("second", "hypothesis"), [([5e4, 0, 0], 4), ([0, 5e4, 0], 3)])
def test_huge_bayes_factors_do_not_overflow(second, hypothesis):
    lbf = np.array([[5e4, 0, 0]]), np.array([second])
    sums = sums_of(lbf, unknown(*lbf))
    assert probabilities(sums, SharingPrior())[0, hypothesis] == pytest.approx(1)
    assert np.isnan(p12_needed(sums, SharingPrior())[0]) == (hypothesis == 3)


def test_at_the_p12_that_is_needed_h4_is_at_the_threshold(lbf):
    sums = sums_of(lbf, unknown(*lbf))
    needed = p12_needed(sums, SharingPrior())[0]
    assert enumerated(lbf[0][0], lbf[1][0], needed)[4] == pytest.approx(0.8)


def drawn(count, p12, fold, seed=0):
    """Pairs of strong signals among 1,000 variants. The first's cause has ten proxies at r² 0.5."""
    rng, parts = np.random.default_rng(seed), []
    odds = np.concatenate([[p12 / 1e-8], np.full(10, fold), np.ones(989)])
    r = np.concatenate([[1], np.full(10, 0.5**0.5), np.zeros(989)])[None]
    for place in rng.choice(1000, count, p=odds / odds.sum()):
        lbf = np.zeros((2, 1, 1000))
        lbf[0, 0, 0] = lbf[1, 0, place] = 40
        parts.append(sums_of(lbf, [r, r * np.nan]))
    return Sums.stack(parts)


@pytest.mark.parametrize(("p12", "fold"), [(1e-6, 1), (3e-5, 40)])
def test_the_prior_that_made_the_pairs_is_found(p12, fold):
    prior = estimate_prior(drawn(1000, p12, fold))
    assert prior.interval[0] < p12 < prior.interval[1] < 1.7 * prior.interval[0]
    assert prior.folds == pytest.approx([1, 1, fold, 1, 1, 1], rel=0.4)


def test_few_pairs_leave_the_prior_as_coloc_has_it():
    prior = estimate_prior(drawn(FEWEST_PAIRS - 1, 1e-4, 1))
    assert (prior.p12, prior.interval, set(prior.folds)) == (5e-6, None, {1})


def test_partners_with_no_signal_lower_p2_and_leave_the_rest():
    """One partner in twenty has a cause, and with that prior a weak one is trusted less."""
    lbf = np.eye(1, 1000) * 40, np.full((1900, 1000), -5.0)
    clear = drawn(100, 3e-5, 1)
    alone = estimate_prior(clear)
    prior = estimate_prior(Sums.stack([clear, sums_of(lbf, unknown(*lbf))]))
    assert (prior.p12, prior.pairs, alone.causal) == (alone.p12, 100, (1e-4, 1e-4))
    assert prior.causal[1] * (999 + prior.p12 / 1e-8) == pytest.approx(1 / 19, rel=0.05)
    weak = np.eye(1, 1000) * 40, np.eye(1, 1000) * 8 - 5
    h4 = [probabilities(sums_of(weak, unknown(*weak)), each)[0, 4] for each in (alone, prior)]
    assert h4[0] > 0.8 > 0.5 > h4[1]
