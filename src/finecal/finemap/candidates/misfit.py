"""How well a panel fits a study: its own people, others like them, or another population."""

import math

import numpy as np

from finecal.arrays import FloatArray
from finecal.finemap.candidates.proxies import predict
from finecal.finemap.candidates.study import Study

_FEWEST_VARIANTS = 20
_COMMON = 0.05
_MEDIAN_CHI2 = 0.455
# Enough probes to measure the error to within about a third.
_PROBES = 48
# Errors in LD are a few large ones among many small. Student's t with 4 degrees allows for that.
_DEGREES = 4
_ERRORS = np.geomspace(1e-4, 1, 41)
# The panel's own size stands unless it is rejected at 1%: half of that χ².
_REJECTED = 3.32
# Continents differ by 0.2 or more, and a study that is half of each differs from either by 0.08.
_OTHER_CONTINENT = 0.1
# With fewer, a correlation of 0.6 cannot be told from none.
_FEWEST_PEOPLE = 10


def frequency_gap(maf: FloatArray, panel_frequency: FloatArray) -> float | None:
    """The typical squared gap between the two frequencies, over p(1 − p).

    Sampling n people gives 1/2n. Drift adds twice Fst: under 0.02 within Europe, and 0.2 or more
    between continents.
    """
    panel = np.minimum(panel_frequency, 1 - panel_frequency)
    both = np.isfinite(maf + panel) & (np.fmax(maf, panel) >= _COMMON)
    if both.sum() < _FEWEST_VARIANTS:
        return None
    mean = (maf[both] + panel[both]) / 2
    return float(np.median((maf[both] - panel[both]) ** 2 / (mean * (1 - mean))) / _MEDIAN_CHI2)


def is_in_sample(gap: float | None, people: float, panel_people: float) -> bool:
    """Whether the sizes agree, and the frequencies ten times as closely as two samples' would."""
    return gap is not None and 0.9 <= people / panel_people <= 1 and gap < 0.1 / panel_people


def other_population(gap: float | None, panel_people: float) -> str | None:
    """Why a panel cannot serve, if its frequencies are another continent's."""
    if gap is None or gap - 2 / panel_people < _OTHER_CONTINENT:
        return None
    return "its allele frequencies are as far from the study's as another continent's would be"


def too_erratic(error: float) -> str | None:
    """Why a panel cannot serve, if its LD errs too much."""
    if error <= 1 / _FEWEST_PEOPLE:
        return None
    return f"its LD predicts the z-scores no better than a panel of {_FEWEST_PEOPLE} people would"


def fitted_error(study: Study) -> float:
    """The error in the LD, as 1/n + λ, from how far variants lie from what their proxies predict.

    Causes hardly move that distance, so further signals are not mistaken for misfit.
    """
    common = np.flatnonzero(study.usable & (study.heterozygosity >= 2 * _COMMON * (1 - _COMMON)))
    if len(common) < _FEWEST_VARIANTS:
        return study.error
    # Half are spread along the locus, and half over its strongest tenth.
    strongest = common[np.argsort(-np.abs(study.z[common]), kind="stable")[: len(common) // 10 + 1]]
    probes = np.union1d(*(x[:: math.ceil(2 * len(x) / _PROBES)] for x in (common, strongest)))
    prediction = predict(study, probes, own=False)
    z, expected = study.whole_z[probes], prediction.z(study)
    errors = np.append(study.error, _ERRORS[study.error < _ERRORS])[:, None]
    unseen, strength = errors / study.heterozygosity[probes], study.z[strongest[0]] ** 2
    spread = 1 + errors * strength + unseen * np.maximum(z**2, expected**2)
    variance = (1 - prediction.explained + unseen) * spread + study.noise[probes]
    scale = variance * (_DEGREES - 2)
    fit = -(np.log(scale) + (_DEGREES + 1) * np.log1p((z - expected) ** 2 / scale)).sum(axis=1) / 2
    return float(errors[fit.argmax(), 0]) if fit.max() > fit[0] + _REJECTED else study.error
