import numpy as np
import pytest

import finecal as fc
from finecal.finemap.enrichment import Tally, estimate_folds


def outside_panel(locus, rng, people=500):
    return fc.LD.from_genotypes(locus.genotypes[:, rng.integers(300, size=people)])


def test_one_signal_is_the_plain_posterior(locus):
    (signal,) = fc.find_signals(locus.z(), locus.se, locus.ld)
    assert signal.pip == pytest.approx(fc.posterior(locus.z(), locus.se), rel=1e-9)


def test_sets_hold_their_causes_with_an_outside_panel(locus):
    rng, held, found = np.random.default_rng(1), [], []
    for seed in range(150):
        causal = rng.choice(400, 1 + seed % 3, replace=False).tolist()
        sizes = rng.uniform(8, 25, len(causal)) * rng.choice([-1, 1], len(causal))
        signals = fc.find_signals(locus.z(sizes, seed, causal), locus.se, outside_panel(locus, rng))
        sets = [set(fc.credible_set(signal.pip).indices) for signal in signals]
        held += [bool(members & set(causal)) for members in sets]
        found += [any(cause in members for members in sets) for cause in causal]
    assert np.mean(held) > 0.91
    assert np.mean(found) > 0.85


def test_a_small_panel_invents_no_signal_beside_a_strong_one(locus):
    rng = np.random.default_rng(2)
    counts = [
        len(fc.find_signals(locus.z((60.0,), seed), locus.se, outside_panel(locus, rng, 200)))
        for seed in range(40)
    ]
    assert np.mean(counts) < 1.15


def test_opposite_effects_that_partly_mask_each_other_are_mostly_both_found(locus):
    r, rng, both = locus.ld.matrix(), np.random.default_rng(5), []
    for seed, pair in enumerate(rng.permutation(np.argwhere((r > 0.3) & (r < 0.6)))[:100]):
        signals = fc.find_signals(locus.z((14.0, -14.0), seed, pair.tolist()), locus.se, locus.ld)
        members = np.concatenate([fc.credible_set(signal.pip).indices for signal in signals])
        both.append(np.isin(pair, members).all())
    assert np.mean(both) > 0.75


def test_max_signals(locus):
    z = locus.z((12.0, 9.0))
    assert [len(fc.find_signals(z, locus.se, locus.ld, max_signals=n)) for n in (1, 5)] == [1, 2]


def test_enrichment_is_recovered_and_shrunk_when_signals_are_few():
    rng, annotated = np.random.default_rng(4), np.arange(200)[:, None] < 10
    prior = np.where(annotated[:, 0], 10.0, 1.0)

    def tally():
        pip = np.eye(200)[rng.choice(200, p=prior / prior.sum())]
        return Tally.of(annotated, pip, np.ones(200))

    fold, low, high = np.vstack(
        [estimate_folds([tally() for _ in range(100)], 1) for _ in range(60)]
    ).T
    assert np.median(fold) == pytest.approx(10, rel=0.1)
    assert ((low < 10) & (high > 10)).mean() > 0.87
    certain = Tally.of(annotated, np.eye(200)[0], np.ones(200))
    assert 1 < estimate_folds([certain], 1)[0, 0] < 10
    assert estimate_folds([], 1)[0, 0] == 1
