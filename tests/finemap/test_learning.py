import numpy as np
import pytest

from finecal.finemap.locus import Locus
from finecal.finemap.model.learning import Example, learn
from finecal.finemap.model.prior import Prior
from finecal.finemap.preparation import prepare
from tests.finemap.test_candidates import study_of


def learned(locus, causes, sd, inflation):
    """From 100 windows that each count as 1 Mb."""
    rng, ld, examples, ones = np.random.default_rng(0), locus.ld, [], np.ones(400)
    r = ld.matrix()
    for _ in range(100):
        effects = rng.normal(0, sd, 400) * (rng.random(400) < causes / 400)
        z = r @ effects + inflation**0.5 * ld.factor @ rng.standard_normal(300)
        window = Locus(
            z=z, se=ones, weights=ones, heterozygosity=0.4 * ones, positions=np.arange(400),
            megabases=1, studies=[study_of(z, ld)],
        )  # fmt: skip
        examples.append(Example.of(prepare(window, Prior(), "impute"), None, selected=False))
    return learn(examples, np.full(100, 10.0), Prior(), threads=1)


@pytest.mark.parametrize(("causes", "sd", "inflation"), [(0.5, 7, 1), (4, 3, 1), (1, 5, 1.5)])
def test_the_causes_variance_and_the_inflation_are_told_apart(locus, causes, sd, inflation):
    prior = learned(locus, causes, sd, inflation)
    assert abs(prior.inflation - inflation) < 0.25  # nearer the truth than the other case
    explained = prior.inflation * prior.rates[:4] @ prior.variances[:4]
    assert explained == pytest.approx(causes * sd**2, rel=0.4)
