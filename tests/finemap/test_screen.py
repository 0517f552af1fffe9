"""Which of many traits have a cause, against plain sums and known truth."""

import numpy as np
import pytest
from scipy.stats import norm

from finecal.finemap.model.screen import SIZES, SPREAD, evidence, q_values, screen


def test_evidence_is_the_mean_ratio_of_normal_densities():
    z, distance = np.array([2.0, -5.0, 3.0]), np.array([100.0, -300.0, np.nan])
    said = evidence(z, np.array([1.0, 1.0, 2.0]), distance)
    sides = [norm.pdf(z[:, None], sign * SIZES, np.hypot(1, SPREAD * SIZES)) for sign in (1, -1)]
    ratios = np.mean(sides, axis=0) / norm.pdf(z[:, None])
    assert said[[0, -1], 0] == pytest.approx([0.5, 0.5])
    assert np.exp(said[0, 1:]) == pytest.approx(ratios[:2].sum(axis=0) / 4, rel=0.01)
    assert np.exp(said[-1, 1:]) == pytest.approx(ratios[2] / 2, rel=0.05)


EFFECTS = {
    "mostly small": lambda rng, count: rng.exponential(5, count),
    "all middling": lambda rng, count: np.full(count, 4.5),
    "all large": lambda rng, count: rng.uniform(7, 12, count),
}


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize("share", [0.0, 0.5])
def test_the_false_discovery_rate_holds_whatever_the_effects(share, effects):
    rng, distance = np.random.default_rng(0), np.linspace(0, 900_000, 100)
    real, z = rng.random(2000) < share, rng.standard_normal((2000, 100))
    places, sizes = rng.integers(5, size=real.sum()), EFFECTS[effects](rng, real.sum())
    z[real, places] += sizes
    fitted = screen(np.array([evidence(own, np.ones(100), distance) for own in z]))
    reported = q_values(fitted.probabilities) <= 0.1
    expected = 0.1 * reported.sum()
    assert (reported & ~real).sum() <= expected + 2 * expected**0.5
    assert reported[np.abs(z[:, :5]).max(axis=1) > 4.5].all()  # Bonferroni would find these.
    assert fitted.share < share + 0.04
    assert fitted.causes[:5].sum() > 0.9 or not share


def test_q_values_are_running_means_and_ties_share_one():
    expected = [0.175, 0, 0.2 / 3, 0.2 / 3, 0.6]
    assert q_values(np.array([0.5, 1.0, 0.9, 0.9, 0.4])) == pytest.approx(expected)
