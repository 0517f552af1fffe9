"""The deterministic fit: a few variants that explain a locus, by stepwise selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.finemap.model.sampler_kernel import Noise, noise_level

ENTRY = 16.0
"""The χ² that lets a variant in. A megabase with no cause reaches it about one time in twenty."""
_MOST_PASSES = 8
# Pairs are tried from so many of the strongest variants.
_PAIR_STARTS = 64


@dataclass(frozen=True, slots=True, eq=False)
class Residuals:
    """What is left of each variant when some are regressed out."""

    z: FloatArray
    left: FloatArray
    fitted: float


@dataclass(frozen=True, eq=False)
class Regression:
    z: FloatArray
    correlations: Callable[[IntArray], FloatArray]
    """Gives rows of R."""
    noise: Noise
    allowed: BoolArray
    _rows: dict[int, FloatArray] = field(default_factory=dict)

    def given(self, tops: Sequence[int]) -> Residuals:
        if not len(tops):
            return Residuals(self.z, np.ones(len(self.z)), 0.0)
        if new := [top for top in tops if top not in self._rows]:
            self._rows.update(zip(new, self.correlations(np.array(new)), strict=True))
        rows, z = np.array([self._rows[top] for top in tops], dtype=np.float64), self.z[[*tops]]
        inverse = np.linalg.inv(rows[:, tops] + 1e-6 * np.eye(len(tops)))
        left = 1 - np.einsum("ij,ij->j", inverse @ rows, rows)
        return Residuals(self.z - z @ inverse @ rows, left, float(z @ inverse @ z))

    def chi2(self, tops: Sequence[int]) -> FloatArray:
        """Each variant's, given these. 0 for one that cannot be a further effect."""
        rest = self.given(tops)
        left = rest.left * self.allowed
        level = noise_level(self.z, rest.z, left, rest.fitted, self.noise)
        open_ = left > self.noise.least_left
        return np.divide(rest.z**2, left * level, out=np.zeros(len(left)), where=open_)

    def stepwise(self, most: int, start: Sequence[int] = ()) -> list[int]:
        """Add the best variant while one passes, moving or dropping each given the others."""
        tops = self._settled(list(start))
        for _ in range(2 * most):
            chi2 = self.chi2(tops)
            if len(tops) >= most or chi2.max(initial=0) < ENTRY:
                break
            before, tops = tops, self._settled([*tops, _best(chi2)])
            if sorted(tops) == sorted(before):
                break
        return tops

    def best(self, most: int) -> list[int]:
        """The stepwise fit, or a better one that starts from the best pair.

        Two causes can hide behind a variant that tags both, and single steps never leave that.
        """
        tops = self.stepwise(most)
        if most < 2 or not tops:
            return tops
        strong = np.flatnonzero(self.allowed & (self.z**2 > ENTRY / 2))
        strong = strong[np.argsort(-np.abs(self.z[strong]), kind="stable")]
        starts = np.append(tops, strong[:: len(strong) // _PAIR_STARTS + 1])
        r, own = self.correlations(starts), self.z[starts, None]
        left, least = 1 - r * r, self.noise.least_left
        gains = (self.z - r * own) ** 2 / np.maximum(left, least) * (self.allowed & (left > least))
        first = int((own[:, 0] ** 2 + gains.max(axis=1)).argmax())
        if first < len(tops):
            return tops
        others = self.stepwise(most, [int(starts[first]), _best(gains[first])])
        before, after = self.given(tops).fitted, self.given(others).fitted
        # A panel's error can make a pair seem to explain more than the one cause that it mimics.
        # What the first fit leaves unexplained at the pair has no such bias.
        gain = min(after - before, self._unexplained(tops, others)) / (
            1 + before * self.noise.error
        )
        return others if gain > ENTRY * (len(others) - len(tops)) else tops

    def rival(self, tops: Sequence[int]) -> list[int]:
        """The fit that only ever adds the best variant, unless it is clearly worse than this."""
        greedy: list[int] = []
        while len(greedy) < len(tops) and (chi2 := self.chi2(greedy)).max() >= ENTRY:
            greedy.append(_best(chi2))
        ours, theirs = self.given(tops).fitted, self.given(greedy).fitted
        lost = (ours - theirs) / (1 + theirs * self.noise.error)
        return greedy if lost < ENTRY * (1 + len(tops) - len(greedy)) else [*tops]

    def _unexplained(self, tops: list[int], others: list[int]) -> float:
        """The joint χ² of the others, given these."""
        both, count = np.array([*tops, *others]), len(tops)
        r = self.correlations(both)[:, both].astype(np.float64)
        fitted = r[count:, :count] @ np.linalg.pinv(r[:count, :count]) @ r[:count, count:]
        values, vectors = np.linalg.eigh(r[count:, count:] - fitted)
        parts = (self.given(tops).z[others] @ vectors) ** 2
        return float((parts / np.maximum(values, self.noise.least_left)).sum())

    def _settled(self, tops: list[int]) -> list[int]:
        unmoved, turn = 0, 0
        for _ in range(_MOST_PASSES * len(tops)):
            if len(tops) < 2 or unmoved >= len(tops):
                break
            turn %= len(tops)
            chi2 = self.chi2(tops[:turn] + tops[turn + 1 :])
            if chi2.max() < ENTRY:
                del tops[turn]
                unmoved = 0
                continue
            moves = chi2[tops[turn]] < chi2.max() * (1 - 1e-5)
            tops[turn] = _best(chi2) if moves else tops[turn]
            unmoved, turn = 1 if moves else unmoved + 1, turn + 1
        return tops


def _best(chi2: FloatArray) -> int:
    """The first of those that tie, whatever rounding has done to them."""
    return int((chi2 >= chi2.max() * (1 - 1e-5)).argmax())
