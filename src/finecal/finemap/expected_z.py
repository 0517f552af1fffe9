"""The expected z of a signal's top variant: its own z, freed of the winner's curse."""

import numpy as np
from scipy.special import softmax

from finecal.arrays import FloatArray
from finecal.effects.discovery import Discovery
from finecal.effects.estimate import Estimate
from finecal.effects.mixture import summarise
from finecal.finemap.locus import Finding, Locus
from finecal.finemap.model.causes import Cause
from finecal.finemap.preparation import Prepared


def sampled_effect(prepared: Prepared, cause: Cause) -> Estimate:
    """The top variant's expected z, on the file's scale: its own z, less the noise found in it."""
    place, z = prepared.core.searchsorted(cause.top), prepared.locus.z[cause.top]
    modelled, scale = prepared.completed.z[place], prepared.scale
    tested = sum(s.tested_weight[cause.top] for s in prepared.observed.studies)
    # The model's z may rest on more samples than the variant's own, and so share less of its noise.
    shared = min(tested / prepared.completed.information[place], 1.0)
    mean, variance = cause.moments.T[:, None]
    noise = (modelled - mean) * np.copysign(np.sqrt(shared), modelled)
    spread = np.sqrt(np.maximum(1 - shared * (1 - variance), 1e-6))
    unit = np.sqrt(scale.inflation * (1 + z * z / scale.curvature.people))
    shares = np.full(mean.shape, 1 / mean.size)
    centre, upper, low, high = summarise(shares, abs(z) - noise * unit, spread * unit)
    return Estimate(centre, upper - centre, low, high).signed(np.array([z]))


def marginal_effect(
    locus: Locus, finding: Finding, se: FloatArray, discovery: Discovery
) -> Estimate:
    """From the whole file's distribution of effects. `se` is the file's own, for each candidate.

    A lead was picked for having the largest z near it. Its effect is no more than its cause's, so
    it is judged by the z that the cause probably has.
    """
    z, top = locus.z, finding.top
    shares = softmax(np.where(np.isfinite(z), np.nan_to_num(finding.conditional.z) ** 2 / 2, 0))
    size = min(shares @ np.abs(np.nan_to_num(z)), abs(z[top]))
    return discovery.posterior(np.copysign([size], z[top]), se[[top]])


def conditional_size(locus: Locus, finding: Finding, effect: Estimate) -> float:
    """The size of z given the other signals, less the curse that `effect` finds in z."""
    curse = abs(locus.z[finding.top]) - abs(effect.mean[0])
    return float(max(abs(finding.conditional.z[finding.top]) - max(curse, 0), 0))
