"""What a variant's proxies say of it: a short regression on them, chosen by forward selection."""

from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.finemap.candidates.proxy_kernel import (
    RIDGE,
    Selection,
    best_proxies,
    choose,
    regress_out,
)
from finecal.finemap.candidates.study import Study

# More proxies than this, or from a wider pool, add nothing that a panel of hundreds can measure.
MOST_PROXIES, _POOL = 8, 60
# In n people, the best of 60 unlinked variants explains up to about this much, over n, by chance.
_CHANCE = 12.0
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
    r, size = study.ld.correlations(targets), min(_POOL, len(study.z))
    precision = (1 / (1 + study.noise)).astype(np.float32)
    pool = best_proxies(r, precision, targets, own & study.usable[targets], size)
    is_own = pool == targets[:, None]
    r = (
        np.take_along_axis(r, pool, axis=1).astype(np.float64)
        * study.usable[pool]
        * (own | ~is_own)
    )

    variance = 1 + RIDGE + study.usable_noise[pool]
    chance = _CHANCE * max(study.error, 1 / study.ld.samples)
    selection = Selection.of(r, variance, chance * ~is_own, most)
    going, uneven = np.arange(len(targets)), (study.share[pool] < 1).any()
    for step in range(most):
        going = going[choose(selection, going, step)]
        if not len(going):
            break
        best = pool[going, selection.chosen[going, step]]
        columns = study.ld.form.paired(best, pool[going]).astype(np.float64)
        if uneven:
            columns *= 1 + study.shared_noise(best[:, None], pool[going])
        regress_out(selection, going, step, columns)
    triangle, sizes, chosen = selection.triangle, selection.sizes, selection.chosen
    weights = np.linalg.solve(triangle, sizes[..., None])[..., 0]
    return np.take_along_axis(pool, chosen, 1), weights, np.take_along_axis(r, chosen, 1)
