import numpy as np
import pytest

from finecal.finemap.model import sampler_kernel as kernel
from finecal.finemap.model.chain import draw, started
from tests import plain

NONE = np.empty(0, dtype=np.int64)


def target_of(locus, variants, z, error=0.0, per_person=0.0, least_left=0.0):
    rng, count = np.random.default_rng(0), len(variants)
    noise = kernel.Noise(error, rng.uniform(0.05, 0.5, count), per_person, least_left)
    return kernel.Target(
        z[variants], locus.ld.between(variants, variants), noise, rng.dirichlet(np.full(count, 5)),
        rng.uniform(0.5, 1.5, count), np.array([6.0, 96.0]), np.array([0.7, 0.3]), -1.0,
    )  # fmt: skip


@pytest.mark.parametrize(("error", "per_person"), [(0.0, 0.0), (1 / 300, 0.0), (0.0, 1 / 1000)])
@pytest.mark.parametrize("held", [[], [0], [0, 1, 250]])
def test_a_move_agrees_with_its_plain_twin(locus, error, per_person, held):
    target = target_of(locus, np.arange(400), locus.z((12.0, -6.0)), error, per_person, 0.1)
    variants = np.array([locus.causal[j] if j < 2 else j for j in held], dtype=np.int64)
    parts = np.arange(len(held)) % 2
    # One more effect is put in and taken out again, which must leave no trace.
    state = started(target, 6, np.append(variants, 77), np.append(parts, 1))
    kernel._empty(target, state, len(held))
    odds = np.empty(400, dtype=np.float32)
    total = kernel._evidence(target, state, np.empty((3, 400), dtype=np.float32), odds)
    expected = plain.move(target, variants, parts)
    assert total == pytest.approx(np.log(expected.sum()), abs=1e-3)
    assert odds == pytest.approx(expected / expected.sum(), abs=2e-4)


@pytest.mark.parametrize("sizes", [(2.0,), (6.0,), (5.0, -4.0)])
def test_the_chain_reaches_the_posterior_that_a_full_listing_gives(locus, sizes):
    r = np.abs(locus.ld.correlations(locus.causal[0]))
    near = [int(np.argmin(np.abs(r - wanted))) for wanted in (0.95, 0.8, 0.5, 0.3)]
    target = target_of(locus, np.array([*locus.causal, *near]), locus.z(sizes))
    draws = draw(target, started(target, 2, NONE, NONE), 20_000, np.random.default_rng(0))
    assert draws.chances == pytest.approx(plain.chances(target, 2), abs=0.02)
