"""Several signals in one locus: a sum of single effects (Wang 2020; Zou 2022).

Each signal is fitted to what is left when the others are regressed out. Their sizes are
estimated again for every variant that is tried, so signals in LD do not hide each other.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.arrays import BoolArray, FloatArray
from finecal.errors import require
from finecal.finemap.posterior import as_locus, check_ld, log_evidence, normalised
from finecal.ld import LD
from finecal.parallel import one_blas_thread

# Log Bayes factors, over the whole locus, for an effect to stay, to be added and to be reported.
_TO_STAY, _TO_ADD, TO_REPORT = 0.0, 1.0, 2.0
# With less of its variance left than this, a variant is the same signal again. If it still has
# strong evidence, the LD is wrong.
_COLLINEAR, _CONTRADICTION = 0.1, 10.0
# Even a perfect proxy in the panel differs from its variant in the study: by this much variance,
# and by this share of the fitted z.
_PROXY_VARIANCE, _PROXY_SHARE = 0.02, 0.01
# Other starts are tried among so many variants past this z, and taken for this much more χ².
_STARTS, _LEAST_START_Z, _BETTER_PAIR = 16, 3.5, 4.0
_SWEEPS, _SETTLED = 10, 0.02
_NEGLIGIBLE_PIP = 1e-4


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Signal:
    """One signal, with the statistics of every variant given the locus's other signals."""

    pip: FloatArray
    z: FloatArray
    se: FloatArray
    log_weights: FloatArray
    prior_sd: float
    log_bayes_factor: float
    ld: LD | None = None

    @property
    def top(self) -> int:
        return int(self.pip.argmax())

    @property
    def weights(self) -> FloatArray:
        return np.exp(self.log_weights)

    def __repr__(self) -> str:
        top = self.top
        return f"Signal(top variant {top}, pip {self.pip[top]:.3f}, z {self.z[top]:.2f})"


@dataclass(frozen=True, slots=True, eq=False)
class _Effect:
    signal: Signal
    direction: FloatArray
    """Its expected genotype, as a row of the LD factor."""
    column: FloatArray
    score: float
    left: float
    """The share of its top variant's variance that the other effects leave."""


def dispersed(signal: Signal, dispersion: float) -> Signal:
    """The signal if its z-scores vary this many times as much as sampling alone makes them."""
    root = math.sqrt(dispersion)
    flatter = single_signal(signal.z / root, signal.se * root, signal.log_weights, signal.prior_sd)
    return replace(signal, pip=flatter.pip, log_bayes_factor=flatter.log_bayes_factor)


def single_signal(
    z: FloatArray,
    se: FloatArray,
    log_weights: FloatArray,
    prior_sd: float | None,
    ld: LD | None = None,
) -> Signal:
    evidence, prior_sd = log_evidence(z, se, log_weights, prior_sd)
    pip, total = normalised(evidence)
    return Signal(pip, z, se, log_weights, prior_sd, total - math.log(len(z)), ld)


def find_signals(
    z: ArrayLike,
    se: ArrayLike,
    ld: LD,
    *,
    max_signals: int = defaults.MAX_SIGNALS,
    prior_sd: float | None = None,
    weights: ArrayLike | None = None,
) -> list[Signal]:
    """The signals of a locus, strongest first. There is always at least one.

    z must be signed for the alleles that the LD counts. The panel's size, `ld.samples`, sets
    how much of what is left may be error in the LD.
    """
    z, se, log_weights = as_locus(z, se, weights)
    check_ld(ld, len(z))
    require(max_signals >= 1, "`max_signals` must be 1 or more.")
    with one_blas_thread():
        return separate(z, se, log_weights, ld, ld.known, max_signals, prior_sd)[0]


def separate(
    z: FloatArray,
    se: FloatArray,
    log_weights: FloatArray,
    ld: LD,
    usable: BoolArray,
    most: int,
    prior_sd: float | None,
) -> tuple[list[Signal], bool]:
    """The signals among `usable` variants, and whether what is left contradicts the LD."""
    alone = single_signal(z, se, log_weights, prior_sd, ld)
    if most == 1 or alone.pip[usable].sum() < 0.5:
        return [alone], False
    fit = _Fit(z, se, np.where(usable, log_weights, -np.inf), ld, prior_sd)
    effects, contradicted = fit.grown([fit.effect([])], most)
    if (start := fit.better_start(effects)) is not None:
        others, _ = fit.grown([start], most)
        if fit.improves(others, effects):
            effects = others
    if len(effects) == 1:
        return [alone], contradicted
    effects.sort(key=lambda effect: -effect.signal.log_bayes_factor)
    signals = [
        replace(
            effect.signal, ld=ld.given(np.array([e.direction for e in effects if e is not effect]))
        )
        for place, effect in enumerate(effects)
        if place == 0 or effect.signal.log_bayes_factor > TO_REPORT
    ]
    if not usable.all():
        owner = int(np.argmax([np.abs(signal.z * alone.pip).sum() for signal in signals]))
        signals[owner] = _with_unusable(signals[owner], alone, usable, prior_sd)
    return signals, contradicted


def _with_unusable(
    signal: Signal, alone: Signal, usable: BoolArray, prior_sd: float | None
) -> Signal:
    """Let variants that could not be conditioned compete for the signal that leads the locus.

    Each stays as far behind the best usable variant, in χ², as it was before conditioning.
    """
    best = np.flatnonzero(usable)[alone.pip[usable].argmax()]
    squares = signal.z[signal.top] ** 2 - (alone.z[best] ** 2 - alone.z**2)
    z = np.where(usable, signal.z, np.copysign(np.sqrt(np.maximum(squares, 0)), alone.z))
    se = np.where(usable, signal.se, alone.se * signal.se[signal.top] / alone.se[signal.top])
    return single_signal(z, se, alone.log_weights, prior_sd, signal.ld)


@dataclass(frozen=True, slots=True, eq=False)
class _Fit:
    z: FloatArray
    se: FloatArray
    log_weights: FloatArray
    ld: LD
    prior_sd: float | None

    def effect(self, others: list[_Effect], among: FloatArray | float = 0.0) -> _Effect:
        """The best single effect on z, once the others' expected genotypes are regressed out."""
        z, se, left = self.z, self.se, np.ones(len(self.z))
        if others:
            directions = np.array([other.direction for other in others], dtype=np.float64)
            columns = np.array([other.column for other in others], dtype=np.float64)
            scores = np.array([other.score for other in others])
            gram = directions @ directions.T
            np.fill_diagonal(gram, 1 + 1e-6)  # Whichever variant an effect is, its length is 1.
            inverse = np.linalg.inv(gram)
            sizes = inverse @ scores
            left = np.maximum(1 - np.einsum("ij,ij->j", inverse @ columns, columns), 1e-6)
            spread = self._spread(left, sizes @ scores)
            z, se = (z - sizes @ columns) / spread, se * spread / left
        signal = single_signal(z, se, self.log_weights + among, self.prior_sd)
        support = np.flatnonzero(signal.pip > _NEGLIGIBLE_PIP * signal.pip.max())
        mix = np.copysign(signal.pip[support], z[support]) / signal.pip[support].sum()
        direction = self.ld.mixed(support, mix)
        return _Effect(
            signal, direction, self.ld.factor @ direction, mix @ self.z[support], left[signal.top]
        )

    def grown(self, effects: list[_Effect], most: int) -> tuple[list[_Effect], bool]:
        """Add effects while what is left supports one. Also says if it contradicts the LD."""
        while len(effects) < most:
            new, count = self.effect(effects), len(effects)
            if new.signal.log_bayes_factor < _TO_ADD:
                break
            if new.left < _COLLINEAR:
                return effects, new.signal.log_bayes_factor > _CONTRADICTION
            effects = self.refitted([*effects, new])
            if len(effects) <= count:
                break
        return effects, False

    def better_start(self, effects: list[_Effect]) -> _Effect | None:
        """A variant that makes a better pair than any fitted one does.

        Two causes with opposite effects can hide behind variants that tag their difference, and
        adding one effect at a time never leaves those.
        """
        usable = np.isfinite(self.log_weights)
        strong = np.flatnonzero(usable & (np.abs(self.z) > _LEAST_START_Z))
        strong = strong[np.argsort(-np.abs(self.z[strong]), kind="stable")]
        tops = [effect.signal.top for effect in effects]
        starts = np.append(tops, strong[:: len(strong) // _STARTS + 1])
        r, own = self.ld.correlations(starts), self.z[starts, None].astype(np.float32)
        left = np.maximum(1 - r * r, 0)
        partners = (self.z.astype(np.float32) - r * own) / self._spread(left, own**2)
        pairs = own[:, 0] ** 2 + (partners**2 * (usable & (left > _COLLINEAR))).max(axis=1)
        if pairs.max() < pairs[: len(tops)].max() + _BETTER_PAIR:
            return None
        return self.effect(
            [], np.where(np.arange(len(self.z)) == starts[pairs.argmax()], 0, -np.inf)
        )

    def improves(self, new: list[_Effect], old: list[_Effect]) -> bool:
        """Whether `new` explains more χ² than its further effects would by chance."""

        def explained(effects: list[_Effect]) -> float:
            tops = np.array([effect.signal.top for effect in effects])
            rows = self.ld.rows(tops)
            return float(
                self.z[tops]
                @ np.linalg.solve(rows @ rows.T + 1e-3 * np.eye(len(tops)), self.z[tops])
            )

        gain = (explained(new) - explained(old)) / self._spread(np.ones(1), explained(old))[0] ** 2
        return len(new) > 1 and gain > (len(new) - len(old)) * 2 * (
            math.log(len(self.z)) + TO_REPORT
        )

    def _spread(self, left: FloatArray, fitted: Any) -> FloatArray:
        """The SD of a residual z. A panel of n people errs by 1/√n, times the effects fitted."""
        proxies = _PROXY_VARIANCE + _PROXY_SHARE**2 * fitted
        return np.sqrt(left * (1 + fitted / self.ld.samples) + proxies)

    def refitted(self, effects: list[_Effect]) -> list[_Effect]:
        """Refit each effect given the others until none moves, dropping any that loses support."""
        unmoved, turn = 1, 0
        for _ in range(_SWEEPS * len(effects)):
            turn %= len(effects)
            old, new = effects[turn], self.effect(effects[:turn] + effects[turn + 1 :])
            if len(effects) > 1 and (
                new.signal.log_bayes_factor < _TO_STAY or new.left < _COLLINEAR
            ):
                del effects[turn]
                unmoved = 0
                continue
            effects[turn] = new
            moved = np.abs(new.signal.pip - old.signal.pip).sum() > _SETTLED
            unmoved, turn = 1 if moved else unmoved + 1, turn + 1
            if unmoved >= len(effects):
                break
        return effects
