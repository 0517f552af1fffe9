"""Rows whose z cannot be right, given their proxies': flipped signs and wild values."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.finemap.candidates.proxies import Prediction, predict
from finecal.finemap.candidates.proxy_kernel import RIDGE
from finecal.finemap.candidates.study import Study, largest_r

# A χ² of 30 is genome-wide significance, so no sound row of a GWAS should reach it.
_CONTRADICTED = 30.0
# An explanation fits unless it is rejected at 1%. A partner's is at 0.1%, to spare real causes.
_FLIP_FITS, _PARTNER_FITS = 6.63, 10.83
# Two causes are no explanation if they must be this many times the largest z that they leave.
_MOST_CANCELLED = 3.0
# A haplotype that a panel of n lacks can be this many times 1/2n in frequency (98% are under it).
_UNSEEN = 4.0
# A proxy denies a row if it has under this share of its due. Poor imputation costs far less.
_DENIED = 0.5
_SHARES_OF_R2 = np.linspace(0.05, 1, 20) ** 2


@dataclass(frozen=True, slots=True, eq=False)
class Contradicted:
    variants: IntArray
    expected: FloatArray
    """The z that their proxies predict, in the samples that they have."""
    flipped: BoolArray
    """Whether each would fit with the opposite sign."""


def find_contradicted(study: Study, suspects: IntArray) -> Contradicted:
    """Those of the suspects, and of their proxies, that are contradicted.

    A bad row makes its neighbours look wrong too. So the worst goes first and the rest are judged
    again, and at the end those that went are judged against the rows that remain.
    """
    checked = suspects = suspects[study.usable[suspects]]
    gone, clean = np.empty(0, dtype=np.intp), study
    while len(suspects):
        prediction = predict(clean, suspects, own=False)
        scores = _judge(study, suspects, prediction)[0]
        failing = np.flatnonzero(scores)
        used = np.where(prediction.weights != 0, prediction.proxies, -1)[failing]
        if len(unchecked := np.setdiff1d(used[used >= 0], checked)):
            checked, suspects = (
                np.union1d(checked, unchecked),
                np.append(suspects[failing], unchecked),
            )
            continue
        # A row goes now unless it leans on one that looks worse.
        severity = np.zeros(len(study.z) + 1)
        severity[suspects[failing[np.argsort(scores[failing], kind="stable")]]] = 1 + np.arange(
            len(failing)
        )
        worst = severity[used].max(axis=1, initial=0) < severity[suspects[failing]]
        gone = np.append(gone, suspects[failing[worst]])
        clean, suspects = study.without(gone), suspects[failing[~worst]]
    if not len(gone):
        return Contradicted(gone, np.empty(0), np.empty(0, dtype=np.bool_))
    prediction = predict(clean, gone, own=False)
    scores, flipped = _judge(study, gone, prediction)
    expected = prediction.z(study) * np.sqrt(study.share[gone])
    return Contradicted(gone[scores > 0], expected[scores > 0], flipped[scores > 0])


def _judge(study: Study, rows: IntArray, prediction: Prediction) -> tuple[FloatArray, BoolArray]:
    """Each row's χ² against its proxies, or 0 if something explains it; and whether a flip fits.

    A row is explained as a proxy of some cause, as a cause, or as one of two causes.
    """
    z, expected, explained = study.whole_z[rows], prediction.z(study), prediction.explained
    unseen = study.error / study.heterozygosity[rows]
    # Which samples each row lacks is unknown. At worst they are those that its proxies have.
    lacking = np.sqrt(np.nan_to_num(study.noise[prediction.proxies], posinf=0))
    noise = (np.sqrt(study.noise[rows]) + (np.abs(prediction.weights) * lacking).sum(axis=1)) ** 2
    # A poorly imputed variant's z can be too large for its share, by up to 1/share.
    excess = np.where(study.maybe_imputed & study.usable, study.noise, 0)
    terms = np.abs(prediction.weights * study.whole_z[prediction.proxies])
    noise += (
        excess[rows] * np.abs(expected) + (terms * excess[prediction.proxies]).sum(axis=1)
    ) ** 2
    # The second largest χ² stands for the locus's strength, since the largest may be the bad row.
    strength = np.sort(np.nan_to_num(study.z) ** 2)[-2:][0]
    chance = max(study.error, 1 / study.ld.samples)
    spread = 1 + _UNSEEN * chance * strength + unseen * np.maximum(z**2, expected**2)
    floor = _UNSEEN * unseen
    variance = (1 - explained + floor) * spread + noise
    as_proxy = (z - expected) ** 2 / variance
    as_cause = (expected - explained * z) ** 2 / np.maximum(explained, 1e-6) / variance

    # With each proxy in turn as a second cause, what the other proxies say must fit the row.
    r, partner = prediction.r, study.whole_z[prediction.proxies]
    apart = np.maximum(1 - r**2, 1e-6)
    rest = np.clip((explained[:, None] - r**2) / apart, 1e-3, 1)
    gap = expected[:, None] - r * partner - rest * (z[:, None] - r * partner)
    fits = gap**2 / rest < _PARTNER_FITS * variance[:, None]
    size = np.maximum(np.abs(z[:, None] - r * partner), np.abs(partner - r * z[:, None])) / apart
    fits &= size < _MOST_CANCELLED * np.maximum(np.abs(z[:, None]), np.abs(partner))
    # That a partner should be cancelled to nothing, or to just what a flip gives, is coincidence.
    fits &= (prediction.weights != 0) & (partner**2 > _FLIP_FITS)
    flipped = (z + expected) ** 2 < _FLIP_FITS * variance
    as_pair = fits.any(axis=1) & ~flipped
    best = r[:, 0] * (prediction.weights[:, 0] != 0)
    alone = _as_lone_cause(study, rows, best, partner[:, 0], 1 + _UNSEEN * chance * strength)
    # In a file with many wild rows, one that nothing bears out needs less against it.
    needed = (
        _CONTRADICTED if study.wild is None else np.minimum(-2 * study.wild[rows], _CONTRADICTED)
    )
    failed = (np.minimum(as_proxy, as_cause) > _CONTRADICTED) | (alone > needed)
    return np.maximum(as_proxy, alone) * (failed & ~as_pair), flipped


def _as_lone_cause(
    study: Study, rows: IntArray, r: FloatArray, proxy: FloatArray, spread: float
) -> FloatArray:
    """The χ² against being a cause, for a row that nothing else could cause and its proxy denies.

    It is −∞ for any other row.
    With few copies in the panel, the error in r is far from normal. It is rather that of r² as a
    binomial share of those copies, and the true r² is taken to be whichever suits the row best.
    """
    z, size = study.whole_z[rows, None], np.abs(study.whole_z)
    reach = size * largest_r(study.heterozygosity, study.heterozygosity[rows, None])
    reach[np.arange(len(rows)), rows] = 0
    judged = (size[rows] > reach.max(axis=1)) & (
        proxy * r * z[:, 0] <= _DENIED * (r * z[:, 0]) ** 2
    )
    seen = np.clip(r * r, 1e-9, 1 - 1e-6)[:, None]
    true = seen * _SHARES_OF_R2
    copies = study.heterozygosity[rows, None] / max(study.error, 1e-9)
    panel = 2 * copies * (rel_entr(seen, true) + rel_entr(1 - seen, 1 - true))
    miss = (proxy * np.sign(r))[:, None] - np.sqrt(true) * z
    variance = (1 - true + RIDGE) * spread + study.noise[rows, None]
    return np.where(judged, (panel + miss**2 / variance).min(axis=1) * (r != 0), -np.inf)
