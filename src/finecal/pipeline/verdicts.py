"""What the rest of a run adds to a finding: its flags, and its effect if the model gave none."""

import numpy as np
from scipy.special import softmax

from finecal.effects.discovery import Discovery
from finecal.effects.estimate import Estimate
from finecal.finemap.fit import Fit
from finecal.finemap.flags import FLAGS, is_sparse, model_flags
from finecal.finemap.locus import Finding
from finecal.meta.agreement import truly_differ
from finecal.pipeline.candidates import Candidates
from finecal.pipeline.tabulation import Verdict

_HETEROGENEOUS = 1e-3
_FEWEST_VARIANTS = 10


def judge(
    candidates: Candidates, fit: Fit, finding: Finding, discovery: Discovery, human: bool
) -> Verdict:
    table, extent = candidates.table, discovery.extent
    # A file that was cut at a p-value does not show how dense the study was. Only a panel can.
    shows_density = bool(candidates.locus.studies) or extent.top_hits or not extent.cut
    raised = model_flags(candidates.locus, fit, finding, discovery.critical) | {
        "sparse": human and shows_density and is_sparse(candidates.locus, finding.top),
        "few_variants": (extent.top_hits and not extent.region)
        or table["tested"].sum() < _FEWEST_VARIANTS,
        "heterogeneity": "het_p" in table
        and truly_differ(table.slice(finding.top, 1), _HETEROGENEOUS)[0],
        "no_signs": candidates.unsigned,
        "mhc": candidates.in_mhc,
    }
    flags = [flag for flag in FLAGS if raised.get(flag)]
    effect = finding.effect or _marginal_effect(candidates, finding, discovery)
    return Verdict(finding, effect, flags, has_coverage=not raised["sparse"])


def _marginal_effect(candidates: Candidates, finding: Finding, discovery: Discovery) -> Estimate:
    """From the whole file's distribution of effects.

    A lead was picked for having the largest z near it. Its effect is no more than its cause's, so
    it is judged by the z that the cause probably has.
    """
    z, top = candidates.locus.z, finding.top
    shares = softmax(np.where(np.isfinite(z), np.nan_to_num(finding.conditional.z) ** 2 / 2, 0))
    size = min(shares @ np.abs(np.nan_to_num(z)), abs(z[top]))
    se = candidates.table["se"].to_numpy()[[top]]
    return discovery.posterior(np.copysign([size], z[top]), se)
