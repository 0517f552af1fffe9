"""Power to detect a variant, and the sample that gives it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, ndtr

from finecal import defaults
from finecal.arguments import checked
from finecal.errors import require, require_fraction
from finecal.normal import critical_z, log_chance_significant
from finecal.simulate.design import Cause, Study, intercept, require_one_kind

_GENOTYPES = np.arange(3.0)


@checked
def power(
    studies: Study | Sequence[Study], cause: Cause, *, alpha: float = defaults.ALPHA
) -> float:
    """The chance that the causal variant itself is significant, under Hardy–Weinberg equilibrium.

    Parameters
    ----------
    studies
        A cohort, or several to meta-analyse.
    cause
        The variant's effect. It must have a `frequency`.
    alpha
        The p-value under which a variant is significant.

    Returns
    -------
    float
        The power, from 0 to 1.

    Examples
    --------
    >>> study = fc.Study(cases=5000, controls=5000)
    >>> round(fc.power(study, fc.Cause(odds_ratio=1.2, frequency=0.3)), 2)
    0.71
    """
    require_fraction("alpha", alpha)
    require(cause.frequency, "Power needs the risk allele's frequency.")
    f = cause.frequency or 0.0
    shares, information = np.array([(1 - f) ** 2, 2 * f * (1 - f), f**2]), 0.0
    studies = [studies] if isinstance(studies, Study) else studies
    require(studies, "Power needs at least one study.")
    require_one_kind(studies, cause)
    for study in studies:
        if study.n:
            information += (
                study.n * 2 * f * (1 - f) / max(1 - 2 * f * (1 - f) * cause.effect**2, 1e-9)
            )
            continue
        scores = cause.effect * _GENOTYPES
        risk = expit(scores + intercept(scores, cause.prevalence, shares))
        cases = study.cases * shares * risk / (shares @ risk)
        controls = study.controls * shares * (1 - risk) / (shares @ (1 - risk))
        weights = cases * controls / (cases + controls)
        information += weights @ (_GENOTYPES - np.average(_GENOTYPES, weights=weights)) ** 2
    return float(
        np.exp(log_chance_significant(cause.effect * np.sqrt(information), critical_z(alpha)))
    )


def least_ratio(reaches: Callable[[float], bool], most: float, steps: int) -> float | None:
    """The smallest multiple of a sample that `reaches` a goal, by bisection, or None."""
    if not reaches(most):
        return None
    low, high = 1 / most, most
    for _ in range(steps):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high


def replication_power(mean_z: float, sd_z: float, ratio: float, alpha: float) -> float:
    """The chance of p < alpha with the same sign, averaged over the effect's posterior."""
    return float(
        ndtr((abs(mean_z) * ratio**0.5 - critical_z(alpha)) / (1 + ratio * sd_z**2) ** 0.5)
    )
