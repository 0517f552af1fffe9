"""What a variant's proxies say of it: a short regression on them, chosen by forward selection."""

from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.finemap.candidates.study import Study

# More proxies than this, or from a wider pool, add nothing that a panel of hundreds can measure.
MOST_PROXIES, _POOL = 8, 60
RIDGE = 0.003
"""Even a perfect proxy's z differs from its variant's, by rounding and by missing calls."""
# In n people, the best of 60 unlinked variants explains up to about this much, over n, by chance.
_CHANCE = 12.0
_LEAST_GAIN = 1e-4
_ROUNDING = 0.01  # of r², when r has two decimals
_NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    """Targets × proxies. A place that is not needed has a weight of 0."""

    proxies: IntArray
    weights: FloatArray
    """Of the proxies' whole-sample z."""
    r: FloatArray
    """Between each target and its proxies."""

    @property
    def explained(self) -> FloatArray:
        """The share of each target's variance."""
        return np.clip((self.weights * self.r).sum(axis=1), 0, 1)

    def z(self, study: Study) -> FloatArray:
        return (self.weights * study.whole_z[self.proxies]).sum(axis=1)


def predict(study: Study, targets: IntArray, *, own: bool, most: int = MOST_PROXIES) -> Prediction:
    """With `own`, a target that was tested in part of the sample is one of its own proxies."""
    step = _NUMBERS_AT_ONCE // len(study.z) + 1
    parts = [
        _select(study, targets[start : start + step], own, most)
        for start in range(0, max(len(targets), 1), step)
    ]
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def _select(
    study: Study, targets: IntArray, own: bool, most: int
) -> tuple[IntArray, FloatArray, FloatArray]:
    each = np.arange(len(targets))
    r = study.ld.correlations(targets)
    scores = r * r / (1 + study.noise).astype(np.float32)
    scores[each, targets] = np.where(own & study.usable[targets], 2, -1)
    size = min(_POOL, len(study.z))
    pool = np.sort(np.argpartition(scores, -size, axis=1)[:, -size:], axis=1)
    is_own = pool == targets[:, None]
    r = (
        np.take_along_axis(r, pool, axis=1).astype(np.float64)
        * study.usable[pool]
        * (own | ~is_own)
    )

    # Gram-Schmidt on the pool: what is left of each proxy, and of its covariance with the target.
    covariance, variance = r.copy(), 1 + RIDGE + np.nan_to_num(study.noise[pool], posinf=0)
    offered, left = r != 0, np.ones(len(targets))
    chosen = np.zeros((len(targets), most), dtype=np.intp)
    basis, sizes = np.zeros((len(targets), most, size)), np.zeros((len(targets), most))
    triangle = np.tile(np.eye(most), (len(targets), 1, 1))
    chance, going = _CHANCE * max(study.error, 1 / study.ld.samples), each
    uneven = (study.share[pool] < 1).any()
    for step in range(most):
        gains = covariance[going] ** 2 / variance[going]
        needed = np.maximum(chance * left[going, None] * ~is_own[going], _LEAST_GAIN)
        # A stored matrix that was rounded can offer to explain more than there is.
        sound = offered[going] & (gains < left[going, None] + _ROUNDING)
        # Rounding makes perfect proxies tie, so that the first is taken on any machine.
        gains = np.where(sound & (gains > needed), gains.round(5), -1)
        adds = gains.max(axis=1, initial=-1) >= 0
        going, best = going[adds], gains[adds].argmax(axis=1)
        if not len(going):
            break
        earlier, length = basis[going, :step, best], np.sqrt(variance[going, best])
        column = study.ld.form.paired(pool[going, best], pool[going]).astype(np.float64)
        if uneven:
            column *= 1 + study.shared_noise(pool[going, best, None], pool[going])
        column -= np.einsum("ts,tsp->tp", earlier, basis[going, :step])
        basis[going, step] = column = column / length[:, None]
        triangle[going, :step, step], triangle[going, step, step] = earlier, length
        sizes[going, step], chosen[going, step] = covariance[going, best] / length, best
        covariance[going] -= column * sizes[going, step, None]
        variance[going] -= column**2
        offered &= variance > RIDGE / 2  # Only a rounded matrix leaves less than the ridge.
        variance = np.maximum(variance, RIDGE)
        left[going] -= sizes[going, step] ** 2
        offered[going, best] = False
    weights = np.linalg.solve(triangle, sizes[..., None])[..., 0]
    return np.take_along_axis(pool, chosen, 1), weights, np.take_along_axis(r, chosen, 1)
