"""A locus's candidates: one table of the file's variants and the panels', and its arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray
from finecal.finemap.candidates.curvature import Curvature, curvature_of
from finecal.finemap.candidates.reported import Reported, with_panel
from finecal.finemap.candidates.shares import errors_for_all
from finecal.finemap.locus import Locus
from finecal.options.run import RunOptions
from finecal.reference.annotations import Annotation, prior_weights
from finecal.reference.panel import Match, Panel
from finecal.reference.union import with_untested
from finecal.regions import MHC, Region
from finecal.sumstats.complete import effective_n, first_known, minor_frequency, z_size

# No two candidates are taken to lie closer than this on average, when a locus's length is measured.
_LEAST_SPACING = 100
_REASONS = [
    "not in the LD panel",
    "alleles differ from the LD panel's",
    "does not vary in the LD panel",
    None,
]


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    table: pl.DataFrame
    """The GWAS's columns, in order of position, with `tested` and a `reason` for having no LD."""
    locus: Locus
    in_mhc: bool
    unsigned: bool
    """Whether most z have no sign that the panel's alleles can be matched to."""
    in_sample: Sequence[bool]
    """For each study, whether the panel is its own people."""


def gather(
    region: Region,
    rows: pl.DataFrame,
    panels: Sequence[Panel],
    annotations: Sequence[Annotation],
    options: RunOptions,
    human: bool,
    *,
    even: bool = False,
) -> Candidates:
    """`panels` has one entry for each study, or none.

    With `even`, a large se is not taken to show missing samples, as it need not in a small study.
    """
    min_maf = min(own.min_maf or 0 for own in options.reading)
    table, by_panel = with_untested(region, rows.with_columns(size=z_size(rows)), panels, min_maf)
    matches = [by_panel[panel] for panel in panels]
    z = first_known(table["z"].to_numpy(), table["size"].to_numpy())
    heterozygosity, se = errors_for_all(table["se"].to_numpy(), _best_maf(table, matches))
    curvature = _curvature(table, z) if len(panels) == 1 else Curvature()
    modelled = [
        with_panel(
            _only_study(table, z) if len(panels) == 1 else _pooled_study(table, number),
            match.ld,
            match.frequency,
            heterozygosity,
            curvature,
            in_sample=options.panels[number].in_sample,
            even=even,
        )
        for number, match in enumerate(matches)
    ]
    studies = [each.study for each in modelled]
    unsigned = np.array([table["z"].is_null().to_numpy() | ~match.settled for match in matches])
    usable = [study.usable for study in studies]
    no_signs = bool(np.sum(np.logical_and(unsigned, usable)) > np.sum(usable) / 2)
    positions = table["pos"].to_numpy()
    lead = int(positions[np.nanargmax(np.abs(z))])
    in_mhc = human and bool(MHC.overlaps(region.chrom, lead, lead))
    locus = Locus(
        z=z,
        se=se,
        weights=prior_weights(table, annotations),
        heterozygosity=heterozygosity,
        positions=positions,
        megabases=max(int(np.ptp(positions)), _LEAST_SPACING * len(z)) / 1e6,
        studies=studies,
        unsigned=unsigned,
        curvature=curvature,
        one_signal=in_mhc or no_signs,
        mismatch=next(filter(None, (each.mismatch for each in modelled)), None),
    )
    table = table.with_columns(_reasons(matches, table["tested"].to_numpy()))
    return Candidates(table, locus, in_mhc, no_signs, [each.in_sample for each in modelled])


def _best_maf(table: pl.DataFrame, matches: Sequence[Match]) -> FloatArray:
    """The file's, or else the highest in any panel."""
    maf = minor_frequency(table)
    in_panels = [np.fmin(match.frequency, 1 - match.frequency) for match in matches]
    return first_known(maf, np.fmax.reduce(in_panels or [maf]))


def _curvature(table: pl.DataFrame, z: FloatArray) -> Curvature:
    se, eaf, n = _floats(table, "se", "eaf", "n")
    return curvature_of(z, se, np.where(_has_own_frequency(table), eaf, np.nan), n)


def _only_study(table: pl.DataFrame, z: FloatArray) -> Reported:
    se, n = _floats(table, "se", "n")
    return Reported(
        z=z,
        weight=np.nan_to_num(se**-2),
        se=se,
        maf=np.where(_has_own_frequency(table), minor_frequency(table), np.nan),
        n=effective_n(table),
        people=float(np.fmax.reduce(n)),
    )


def _pooled_study(table: pl.DataFrame, number: int) -> Reported:
    """One study of a meta-analysis, from the columns that pooling kept for it."""
    names = (f"{name}_{number}" for name in ("z", "weight", "se", "eaf", "n"))
    z, weight, se, eaf, n = _floats(table, *names)
    return Reported(
        z=np.where(weight > 0, z, np.nan),
        weight=np.nan_to_num(weight),
        se=se,
        maf=np.minimum(eaf, 1 - eaf),
        n=n,
        people=float(np.fmax.reduce(n)),
        weighted_by_size=bool(np.isnan(se).all()),
    )


def _floats(table: pl.DataFrame, *names: str) -> list[FloatArray]:
    return [table[name].cast(pl.Float64).to_numpy() for name in names]


def _has_own_frequency(table: pl.DataFrame) -> BoolArray:
    """A frequency that came from the panel says nothing of the study's people."""
    own = table["tested"]
    if "frequency_from_panel" in table:
        own &= ~table["frequency_from_panel"]
    return own.to_numpy()


def _reasons(matches: Sequence[Match], tested: BoolArray) -> pl.Series:
    """Why each tested variant has no LD, or null if it has some, or if there is no panel."""
    reasons = pl.Series("reason", _REASONS, pl.String)
    if not matches:
        return reasons.clear(len(tested))
    site = np.any([match.site_found for match in matches], axis=0)
    found = np.any([match.found for match in matches], axis=0)
    known = np.any([match.ld.known for match in matches], axis=0)
    return reasons[np.select([known | ~tested, found, site], [3, 2, 1], 0)]
