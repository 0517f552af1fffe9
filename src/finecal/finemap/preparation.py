"""From a locus as it was read to one that can be sampled: checked, completed and thinned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.finemap.candidates.completion import Completed, complete
from finecal.finemap.candidates.contradictions import find_contradicted
from finecal.finemap.candidates.curvature import Curvature
from finecal.finemap.candidates.misfit import fitted_error
from finecal.finemap.candidates.proxies import MOST_PROXIES, predict
from finecal.finemap.candidates.shares import rescaling
from finecal.finemap.candidates.study import Observed, Study, with_ld
from finecal.finemap.locus import Excluded, Locus
from finecal.finemap.model.prior import Prior
from finecal.finemap.model.sampler_kernel import Noise
from finecal.finemap.model.stepwise import ENTRY, Regression
from finecal.finemap.sampling import systematic_sample

LINKED = 0.1
"""A variant with less r² than this to a signal's top variant is not that signal."""
# An outside panel cannot tell two effects apart once r² passes 0.9. The study's own people can.
_LEAST_LEFT, _LEAST_LEFT_IN_SAMPLE = 0.1, 0.01
_MOST_TOPS = 40
# Beside a weaker z than this, an error in the LD neither shows nor matters.
_SHOWS_MISFIT = 5.0
_MOST_SUSPECTS, _MOST_ROUNDS = 100, 6
# The sampler holds R for its candidates: 144 MB for this many linked ones.
_MOST_LINKED = 6000
# Of the others, it takes each one that passes this χ², and a sample of about so many of the rest.
_NOTABLE, _SAMPLED_PER_MB, _MOST_SAMPLED = 8.0, 250, 1000
# With less of its variance known than this, a candidate is as good as unseen.
_LEAST_KNOWN = 0.01

Screen = tuple[Regression, list[int]]


@dataclass(frozen=True, slots=True)
class Scale:
    """From a file's z to the model's, which is linear in the effects and has noise 1.

    A t statistic grows faster than its effect once that explains much of a trait (Zou 2022).
    """

    curvature: Curvature
    inflation: float

    def forward(self, z: FloatArray) -> FloatArray:
        return (
            z
            * self.curvature.stretch
            / np.sqrt((1 + z * z / self.curvature.people) * self.inflation)
        )

    def back(self, z: FloatArray, variants: IntArray | slice = slice(None)) -> FloatArray:
        stretch, z = self.curvature.stretch, z * math.sqrt(self.inflation)
        z = z / (stretch[variants] if isinstance(stretch, np.ndarray) else stretch)
        return z / np.sqrt(np.maximum(1 - z * z / self.curvature.people, 0.01))


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    locus: Locus
    scale: Scale
    observed: Observed
    """The studies on the model's scale, without the rows that were contradicted."""
    excluded: Excluded
    core: IntArray
    """The candidates that the sampler sees. The arrays below are over these."""
    inclusion: FloatArray
    """The chance that each had of being among them."""
    completed: Completed
    known: FloatArray
    """The share of the information that it would have if it were tested in everyone."""
    regression: Regression
    tops: Sequence[int]
    """The deterministic fit."""

    @property
    def off_panel(self) -> BoolArray:
        """The candidates that were tested, and have no LD."""
        lacking = np.isfinite(self.locus.z) & ~self.observed.usable
        lacking[self.excluded.variants] = False
        return lacking

    @property
    def tested(self) -> BoolArray:
        """The candidates that have a sound z of their own, with or without LD."""
        return self.observed.usable | self.off_panel


def prepare(locus: Locus, prior: Prior, uneven: str) -> Prepared:
    scale = Scale(locus.curvature, prior.inflation)
    studies = [
        replace(s, z=scale.forward(s.z), wild=prior.log_odds_of_wild(s.z, locus.heterozygosity))
        for s in locus.studies
    ]
    if not locus.one_signal:
        unsigned = (
            np.zeros((len(studies), len(locus.z)), bool)
            if locus.unsigned is None
            else locus.unsigned
        )
        studies = [_signed(*pair) for pair in zip(studies, unsigned, strict=True)]
    checked = [_checked(study, locus, scale) for study in studies]
    studies, found = [each.study for each in checked], [each.excluded for each in checked]
    screen = checked[0].screen if len(checked) == 1 else None
    cleared = np.concatenate([each.screen[1] for each in checked])
    prepared = _assembled(locus, scale, studies, found, uneven, screen)
    # The pooled and completed fit may point to rows that no one study's did.
    for _ in range(0 if locus.one_signal else _MOST_ROUNDS):
        named = np.setdiff1d(prepared.core[[*prepared.tops]], cleared)
        checks = [_check(study, named, scale) for study in studies]
        if not any(len(check.variants) for check in checks):
            break
        found += checks
        studies = [s.without(c.variants) for s, c in zip(studies, checks, strict=True)]
        prepared = _assembled(locus, scale, studies, found, uneven, None)
    return prepared


class _Checked(NamedTuple):
    study: Study
    excluded: Excluded
    screen: Screen


def _checked(study: Study, locus: Locus, scale: Scale) -> _Checked:
    """A study with the error of its LD measured, and without the rows that are contradicted.

    A bad row looks like error in the LD, and the reverse. So the rows go first, the error is
    measured in the rest, and if it is more than the panel's size explains they are judged again.
    """
    first = _screened(study, locus, scale)
    if locus.one_signal or np.abs(first.study.whole_z).max() < _SHOWS_MISFIT:
        return first
    error = fitted_error(first.study)
    return first if error == study.error else _screened(replace(study, error=error), locus, scale)


def _screened(study: Study, locus: Locus, scale: Scale) -> _Checked:
    found, screen = [], _screen(Observed([study]), locus)
    for _ in range(0 if locus.one_signal else _MOST_ROUNDS):
        check = _check(study, _suspects(*screen), scale)
        if not len(check.variants):
            break
        found.append(check)
        study = study.without(check.variants)
        screen = _screen(Observed([study]), locus)
    return _Checked(study, Excluded.joined(found), screen)


def _signed(study: Study, unsigned: BoolArray) -> Study:
    """A z whose sign is not known takes that of its proxies."""
    targets = np.flatnonzero(unsigned & study.usable)
    if not len(targets):
        return study
    z, others = study.z.copy(), study.without(targets)
    z[targets] = np.copysign(z[targets], predict(others, targets, own=False).z(others))
    return replace(study, z=z)


def noise_of(observed: Observed, locus: Locus, variants: IntArray | slice = slice(None)) -> Noise:
    least = _LEAST_LEFT if observed.error else _LEAST_LEFT_IN_SAMPLE
    return Noise(
        observed.error, observed.heterozygosity[variants], 1 / locus.curvature.people, least
    )


def _screen(observed: Observed, locus: Locus) -> Screen:
    noise = noise_of(observed, locus)
    regression = Regression(observed.z, observed.correlations, noise, observed.usable)
    return regression, regression.stepwise(1 if locus.one_signal else _MOST_TOPS)


def _suspects(regression: Regression, tops: list[int]) -> IntArray:
    """A bad row either enters the fit or is left far from it."""
    rest, noise = regression.given(tops), regression.noise
    room = np.maximum(rest.left, 0) + _LEAST_LEFT_IN_SAMPLE + noise.error / noise.heterozygosity
    misses = rest.z**2 / room / (1 + rest.fitted * noise.error) * regression.allowed
    far = np.flatnonzero(misses > ENTRY)
    far = far[np.argsort(-misses[far], kind="stable")[:_MOST_SUSPECTS]]
    return np.union1d(far, np.array(tops, dtype=np.intp))


def _check(study: Study, suspects: IntArray, scale: Scale) -> Excluded:
    if not len(suspects):
        return Excluded()
    bad = find_contradicted(study, suspects)
    z = scale.back(study.z[bad.variants], bad.variants)
    return Excluded(bad.variants, z, scale.back(bad.expected, bad.variants), bad.flipped)


def _assembled(
    locus: Locus,
    scale: Scale,
    studies: Sequence[Study],
    found: Sequence[Excluded],
    uneven: str,
    screen: Screen | None,
) -> Prepared:
    observed = Observed(studies)
    core, inclusion = _core(observed, locus, *(screen or _screen(observed, locus)))
    as_tested = observed.usable[core] & (uneven != "impute")
    # Without trusted signs, only a variant's one best proxy can speak for it.
    completed = complete(studies, core, as_tested, 1 if locus.one_signal else MOST_PROXIES)
    whole = np.sum([study.weight[core] for study in studies], axis=0)
    known = completed.information / np.maximum(whole, 1e-300)
    seen = np.flatnonzero((known > _LEAST_KNOWN) | observed.usable[core])
    z, r = completed.z[seen], completed.r
    if len(seen) < len(core):
        core, inclusion, known, r = core[seen], inclusion[seen], known[seen], r[seen][:, seen]
    if uneven == "rescale":
        root = rescaling(np.where(observed.usable[core], known, 1))
        z, known, r = z / root, known / root**2, np.clip(r / root / root[:, None], -1, 1)
    completed = Completed(z, known * whole[seen], np.ascontiguousarray(r, dtype=np.float32))
    allowed = locus.weights[core] > 0
    regression = Regression(z, completed.r.__getitem__, noise_of(observed, locus, core), allowed)
    tops = regression.best(1 if locus.one_signal else _MOST_TOPS)
    excluded = Excluded.joined(found)
    return Prepared(
        locus, scale, observed, excluded, core, inclusion, completed, known, regression, tops
    )


def _core(
    observed: Observed, locus: Locus, regression: Regression, tops: list[int]
) -> tuple[IntArray, FloatArray]:
    """Every candidate that is linked to a signal or has evidence of its own, and some others.

    The others only carry the trait's small effects. Each one taken stands for those passed over.
    """
    tested_with_ld = np.any([study.usable for study in locus.studies], axis=0)
    has_ld = with_ld(observed.studies) & (tested_with_ld | ~np.isfinite(locus.z))
    chi2 = regression.chi2(tops)
    leads = np.array(tops or [int(chi2.argmax())])
    linkage = (observed.linkage(leads) ** 2).max(axis=0)
    least = max(LINKED, np.sort(linkage)[-_MOST_LINKED:][0])
    sampled = min(_SAMPLED_PER_MB * max(locus.megabases, 1), _MOST_SAMPLED)
    # A Bayes factor grows as exp(χ²/2), and so does the chance of being taken, times the weight.
    chances = np.maximum(np.exp(np.minimum(chi2 - _NOTABLE, 100) / 2), sampled / len(chi2))
    chances = np.where(linkage >= least, 1, chances * locus.weights / locus.weights.mean())
    chances = np.minimum(chances, 1) * has_ld
    core = np.flatnonzero((chances == 1) | systematic_sample(np.where(chances < 1, chances, 0)))
    return core, chances[core]
