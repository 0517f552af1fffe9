"""Variants that only some of the samples have. Untreated, they lose to complete proxies."""

from collections.abc import Sequence

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.finemap.proxies import predict_z
from finecal.ld import LD
from finecal.meta.pooling import inverse_variance

# A variant counts as complete if it is in the top quarter by sample size, within these shares.
# At high power, lacking even 2% of the samples loses a causal variant to its proxies.
_COMPLETE, _COMPLETE_QUANTILE = (0.95, 0.995), 0.75
_LEAST_TO_RESCALE = 0.7
# Only variants that could be near the top once completed are worth completing.
_MOST_TARGETS, _LEAST_TARGET_Z = 200, 2.0


def sample_shares(n: FloatArray) -> FloatArray:
    """Each variant's share of the largest sample; 1 where it is unknown."""
    known = np.isfinite(n)
    return np.where(known, n / n[known].max(), 1.0) if known.any() else np.ones(len(n))


def rescale(z: FloatArray, se: FloatArray, shares: FloatArray) -> tuple[FloatArray, FloatArray]:
    """van de Bunt (2015): within 30% of the largest sample, take a variant to have all of it."""
    root = np.sqrt(np.where(shares >= _LEAST_TO_RESCALE, shares, 1.0))
    return z / root, se * root


def complete_from_proxies(
    z: FloatArray, se: FloatArray, shares: FloatArray, ld: LD, signed: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Add what complete proxies say about the samples that a variant lacks.

    This is the best linear estimate from the variant's own z and its proxies' prediction, which
    overlap in the samples that it has.
    """
    complete = shares >= np.clip(np.quantile(shares, _COMPLETE_QUANTILE), *_COMPLETE)
    targets = _targets(z / np.sqrt(shares), signed & ~complete)
    if not len(targets):
        return z, se
    predicted, explained = predict_z(z, ld, targets, signed & complete)
    share, overlap = shares[targets], 1 - explained * shares[targets]
    score = (np.sqrt(share) * (1 - explained) * z[targets] + (1 - share) * predicted) / overlap
    information = (share * (1 - explained) + explained * (1 - share)) / overlap
    z, se = z.copy(), se.copy()
    z[targets] = score / np.sqrt(information)
    se[targets] *= np.sqrt(share / information)
    return z, se


def full_weights(weights: FloatArray, lds: Sequence[LD], variances: FloatArray) -> FloatArray:
    """The weights, studies × variants, that variants would have if no study lacked them.

    A study's weight for a variant goes as the variant's genotype variance in its population.
    """
    present = weights > 0
    variances = np.where([ld.known for ld in lds], np.nan_to_num(variances, nan=0.5), 0)
    usable = present & (variances > 0)
    sizes = [
        np.median(w[u] / v[u]) if u.any() else 0.0
        for w, v, u in zip(weights, variances, usable, strict=True)
    ]
    expected = np.array(sizes)[:, None] * variances
    # A variant that is poorly imputed where it is present would be so elsewhere too.
    quality = (weights * usable).sum(axis=0) / np.maximum((expected * present).sum(axis=0), 1e-300)
    return np.where(present, weights, expected * quality)


def complete_studies(
    z: FloatArray, weights: FloatArray, full: FloatArray, lds: Sequence[LD], signed: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give each study, from its own proxies, the variants it lacks. Arrays are studies × variants.

    Returns the pooled z and se, and the studies' new weights.
    """
    pooled = (
        (z * np.sqrt(weights)).sum(axis=0)
        * np.sqrt(full.sum(axis=0))
        / np.maximum(weights.sum(axis=0), 1e-300)
    )
    wanted = np.zeros(z.shape[1], dtype=np.bool_)
    wanted[_targets(pooled, full.sum(axis=0) > weights.sum(axis=0))] = True
    z, weights = z.copy(), weights.copy()
    for study, ld in enumerate(lds):
        present = weights[study] > 0
        targets = np.flatnonzero(wanted & ~present & signed[study])
        if len(targets):
            predicted, explained = predict_z(z[study], ld, targets, present & signed[study])
            z[study, targets] = predicted / np.sqrt(np.maximum(explained, 1e-12))
            weights[study, targets] = full[study, targets] * explained
    beta, se = inverse_variance(z / np.sqrt(np.where(weights > 0, weights, 1)), weights)
    return beta / se, se, weights


def _targets(completed_z: FloatArray, lacking: BoolArray) -> IntArray:
    size = np.abs(completed_z)
    targets = np.flatnonzero(lacking & (size > _LEAST_TARGET_Z))
    return targets[np.argsort(-size[targets], kind="stable")[:_MOST_TARGETS]]
