"""What the rest of a run adds to a finding: its flags, and its effect if the model gave none."""

from collections.abc import Sequence
from dataclasses import dataclass

from finecal.effects.discovery import Discovery
from finecal.effects.estimate import Estimate
from finecal.finemap.expected_z import marginal_effect
from finecal.finemap.fit import Fit
from finecal.finemap.flags import FLAGS, is_sparse, model_flags
from finecal.finemap.locus import Finding
from finecal.meta.agreement import truly_differ
from finecal.pipeline.candidates import Candidates

_HETEROGENEOUS = 1e-3
_FEWEST_VARIANTS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Verdict:
    """A finding, with what the rest of the run adds to it."""

    finding: Finding
    effect: Estimate
    flags: Sequence[str]
    has_coverage: bool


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
    effect = finding.effect or marginal_effect(
        candidates.locus, finding, table["se"].to_numpy(), discovery
    )
    return Verdict(finding, effect, flags, has_coverage=not raised["sparse"])
