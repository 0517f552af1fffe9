"""From what a study's file reports of a locus, and its panel, to the study that is modelled."""

from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray
from finecal.finemap.candidates.curvature import Curvature
from finecal.finemap.candidates.misfit import frequency_gap, is_in_sample, other_population
from finecal.finemap.candidates.shares import sample_shares, whole_weights
from finecal.finemap.candidates.study import Study
from finecal.ld import LD


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Reported:
    """One study's statistics over the candidates. NaN where it has none."""

    z: FloatArray
    weight: FloatArray
    """The information in each z, or 0 where the study lacks the variant."""
    se: FloatArray
    maf: FloatArray
    """In the study's own people."""
    n: FloatArray
    people: float
    """The most that any variant was tested in, counting cases and controls alike."""
    weighted_by_size: bool = False
    """Whether weights are sample sizes, and so do not depend on frequency."""


@dataclass(frozen=True, slots=True, eq=False)
class Modelled:
    study: Study
    in_sample: bool
    """Whether the panel is the study's own people."""
    mismatch: str | None
    """Why the panel cannot serve, if its frequencies show that."""


def with_panel(
    reported: Reported,
    ld: LD,
    panel_frequency: FloatArray,
    heterozygosity: FloatArray,
    curvature: Curvature,
    *,
    in_sample: bool,
    even: bool,
) -> Modelled:
    """`heterozygosity` serves where the panel has no frequency. `in_sample` is the user's word.

    With `even`, a large se is not taken to show missing samples.
    """
    gap = frequency_gap(reported.maf, panel_frequency)
    in_sample = in_sample or is_in_sample(gap, reported.people, ld.samples)
    in_panel = 2 * panel_frequency * (1 - panel_frequency)
    heterozygosity = np.maximum(np.where(np.isnan(in_panel), heterozygosity, in_panel), 1e-6)
    se = reported.se / (np.nan if even or in_sample else curvature.widening)
    share, imputed = sample_shares(reported.n, se, reported.maf, panel_frequency, ld.samples)
    weight = whole_weights(
        reported.weight * curvature.widening**2 / share,
        np.ones(len(share)) if reported.weighted_by_size else heterozygosity,
    )
    # A small study's own LD strays from its population's, just as a panel's does. With a large
    # effect on a disease, it is the LD among the cases that counts.
    own_error = 1 / float(np.fmin(reported.people, curvature.cases))
    study = Study(
        z=reported.z,
        share=share,
        maybe_imputed=imputed,
        weight=weight * (ld.known | (reported.weight > 0)),
        ld=ld,
        heterozygosity=heterozygosity,
        error=0.0 if in_sample else 1 / ld.samples + own_error,
    )
    return Modelled(study, in_sample, other_population(gap, ld.samples))
