"""How a test's z bends away from proportion to the effect, once that effect is large.

LD carries effects from a cause to its proxies in proportion, so the model needs a z that is linear
in them, as a score test's is. The standard errors show which test a file's z is from.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from finecal.arrays import FloatArray

# A variant with a larger χ² would explain over 90% of its trait, so N must be wrong.
_MOST_CHI2_PER_PERSON = 9
# While no se moves by this share, the tests cannot be told apart, and nothing depends on it.
_NEGLIGIBLE = 0.01
_NEWTON_STEPS, _LARGEST_LOG_ODDS = 8, 10


@dataclass(frozen=True, slots=True, eq=False)
class Curvature:
    people: float = math.inf
    """N, if z is a t statistic."""
    stretch: FloatArray | float = 1.0
    """What each z is multiplied by, if it is the Wald statistic of a logistic regression."""
    widening: FloatArray | float = 1.0
    """Each se, over what it would be if its variant had no effect."""
    cases: float = math.inf
    """About how many there are, for a Wald statistic: N times their share times the controls'."""


def curvature_of(z: FloatArray, se: FloatArray, eaf: FloatArray, n: FloatArray) -> Curvature:
    """That of the test which best explains the standard errors of the strongest variants."""
    people, chi2 = float(np.fmax.reduce(n)), np.nan_to_num(z * z)
    tests = [Curvature()]
    if chi2.max() < _MOST_CHI2_PER_PERSON * people:
        tests.insert(0, Curvature(people, widening=(1 + chi2 / people) ** -0.5))
    variances = se**2 * 2 * eaf * (1 - eaf)
    known = variances > 0
    strong = known & (chi2 > chi2.max() / 4)
    if not (strong.any() and (known & ~strong).any()):
        return tests[0]
    # The precise variants are compared, since the others may lack samples.
    usual = float(np.quantile(variances[known & ~strong], 0.25))
    if people * usual > 3:  # It is 4 with as many cases as controls, and more with fewer.
        share = (1 - math.sqrt(max(1 - 4 / (people * usual), 0))) / 2
        tests.append(replace(_wald(z * se, eaf, share), cases=1 / usual))

    def misfit(test: Curvature) -> float:
        gaps = np.log((variances / test.widening**2)[strong] / usual)
        # A trait in large units can pass for a disease by chance, so that needs twice the fit.
        return max(float(np.abs(gaps).mean()), _NEGLIGIBLE) * (1 + math.isfinite(test.cases))

    return min(tests, key=misfit)


def _wald(log_odds: FloatArray, eaf: FloatArray, cases: float) -> Curvature:
    """From the allele's frequency in cases and in controls. `cases` is their share."""
    sound = (
        (np.abs(log_odds) < _LARGEST_LOG_ODDS) & (np.abs(log_odds) > 1e-3) & (eaf * (1 - eaf) > 0)
    )
    log_odds, eaf = np.where(sound, log_odds, 1e-3), np.where(sound, eaf, 0.5)
    base = logit(eaf) - cases * log_odds
    for _ in range(_NEWTON_STEPS):
        ill, well = expit(base + log_odds), expit(base)
        slope = cases * ill * (1 - ill) + (1 - cases) * well * (1 - well)
        base -= np.clip((cases * ill + (1 - cases) * well - eaf) / slope, -1, 1)
    variance = eaf * (1 - eaf)
    widening = np.sqrt(variance * slope / (ill * (1 - ill) * well * (1 - well)))
    return Curvature(stretch=(ill - well) / (variance * log_odds) * widening, widening=widening)
