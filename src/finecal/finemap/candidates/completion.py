"""One z and one row of LD for each candidate, whichever studies and samples lack it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.finemap.candidates.proxies import MOST_PROXIES, predict
from finecal.finemap.candidates.study import Study


@dataclass(frozen=True, slots=True, eq=False)
class Completed:
    """Each candidate's best predicted genotype, scaled to length 1."""

    z: FloatArray
    information: FloatArray
    """What is known of it, in the studies' weights. 0 if nothing is."""
    r: FloatArray


def complete(
    studies: Sequence[Study], variants: IntArray, as_tested: BoolArray, most: int = MOST_PROXIES
) -> Completed:
    """Complete these variants from at most so many proxies, but for those left `as_tested`."""
    scores, information = np.zeros((2, len(variants)))
    r = np.zeros((len(variants), len(variants)), dtype=np.float32)
    for study in studies:
        score, covariance = _predicted(
            _as_subsamples(study, variants, as_tested, most), variants, as_tested, most
        )
        root = np.sqrt(study.weight[variants])
        scores += root * score
        information += root**2 * covariance.diagonal().astype(np.float64)
        scale = (root / max(s.weight.max() for s in studies) ** 0.5).astype(np.float32)
        covariance *= scale
        covariance *= scale[:, None]
        r += covariance
    lengths = np.sqrt(np.maximum(r.diagonal(), 1e-30))
    r /= lengths
    r /= lengths[:, None]
    np.fill_diagonal(r, 1)
    return Completed(scores / np.sqrt(np.maximum(information, 1e-300)), information, r)


def _as_subsamples(study: Study, variants: IntArray, as_tested: BoolArray, most: int) -> Study:
    """The study with each z that may be imputed as a part of the sample would have given it.

    A dosage keeps all that well-typed proxies explain of its variant, and loses only from the
    rest. A part of the sample loses from both alike. The locus's rows show which is nearer the
    truth. Since imputed rows may lack samples too, half the gap between the two counts as noise.
    """
    doubtful = study.maybe_imputed & study.usable
    doubtful[variants[as_tested]] = False
    if not doubtful.any():
        return study
    sound, rows = study.without(doubtful), variants[doubtful[variants]]
    prediction, share = predict(sound, rows, own=False, most=most), study.share[rows]
    expected, rest = prediction.z(sound), np.maximum(1 - prediction.explained, 1e-6)
    score, gap = study.z[rows] * np.sqrt(share), (1 - share) * expected / 2
    if ((score - (expected - gap)) * gap).sum() <= 0:
        return study
    kept = np.maximum(1 - (1 - share) / rest, 1e-6)
    whole_z = expected + (score - expected) / kept
    noise = rest * (1 / kept - 1) + (gap / kept) ** 2
    z, shares = sound.z.copy(), study.share.copy()
    shares[rows] = 1 / (1 + noise)
    z[rows] = whole_z * np.sqrt(shares[rows])
    return replace(study, z=z, share=shares)


def _predicted(
    study: Study, variants: IntArray, as_tested: BoolArray, most: int
) -> tuple[FloatArray, FloatArray]:
    """The expectation of each variant's whole-sample z, and the covariance of those."""
    proxies = np.repeat(variants[:, None], most, axis=1)
    weights = np.zeros(proxies.shape)
    weights[:, 0] = study.share[variants] * study.usable[variants]
    lacking = (weights[:, 0] < 1) & study.ld.known[variants] & ~as_tested
    if lacking.any():
        prediction = predict(study, variants[lacking], own=True, most=most)
        proxies[lacking], weights[lacking] = prediction.proxies, prediction.weights
    score = (weights * study.whole_z[proxies]).sum(axis=1)
    if (weights[:, 0] == 1).all():
        return score, _among(study, variants)
    from scipy.sparse import csr_array  # Slow to import, and a whole file does without it.

    rows, places = np.nonzero(weights)
    used, columns = np.unique(proxies[rows, places], return_inverse=True)
    values = weights[rows, places].astype(np.float32)
    mix = csr_array((values, (rows, columns)), shape=(len(variants), len(used)))
    return score, mix @ np.ascontiguousarray((mix @ _among(study, used)).T)


def _among(study: Study, tested: IntArray) -> FloatArray:
    covariance = study.ld.between(tested, tested)
    partial = np.flatnonzero(study.share[tested] < 1)
    covariance[np.ix_(partial, partial)] *= 1 + study.shared_noise(
        tested[partial, None], tested[partial]
    )
    np.fill_diagonal(covariance, 1 + study.noise[tested])
    return covariance
