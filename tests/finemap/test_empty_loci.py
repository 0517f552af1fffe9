"""A prior that gives a locus its own chance of having no cause."""

import numpy as np
import pytest

from finecal.finemap.model.chain import Likelihood, draw, started
from finecal.finemap.model.learning import Example, learn
from finecal.finemap.model.prior import Prior
from finecal.finemap.model.sampler_kernel import Noise


def unlinked(z, scale):
    count = len(z)
    noise, r = Noise(0.0, np.full(count, 0.5), 0.0, 0.01), np.eye(count, dtype=np.float32)
    tops = np.flatnonzero(np.abs(z) > 4).tolist()
    return Likelihood(z, r, noise, np.full(count, 1 / count), np.full(count, scale), 1.0, tops)


@pytest.mark.parametrize("empty", [0.1, 0.8])
def test_data_that_say_nothing_leave_the_chance_as_it_was(empty):
    likelihood, prior = unlinked(np.zeros(30), 1e-12), Prior(empty=empty)
    target = likelihood.target(prior, 20)
    state = started(target, 20, *likelihood.start(prior))
    draws = draw(target, state, 30_000, np.random.default_rng(0))
    assert (draws.variants < 0).all(axis=1).mean() == pytest.approx(empty, abs=0.02)


def test_the_rate_is_learned_from_loci_that_all_have_a_cause():
    rng, examples = np.random.default_rng(0), []
    counts = [count for count in rng.poisson(0.5, 500) if count]
    for count in counts:
        z = rng.standard_normal(100) + 20 * rng.standard_normal(100) * (np.arange(100) < count)
        examples.append(Example(unlinked(z, 1.0), np.zeros(100), np.empty(0)))
    start = Prior(np.array([0.8]), np.array([400.0]), empty=1e-9)
    learned = learn(examples, np.ones(len(examples)), start, threads=1)
    assert np.mean(counts) > 1.2
    assert learned.rates[0] == pytest.approx(0.5, abs=0.15)
