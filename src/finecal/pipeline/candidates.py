"""A locus's candidates: one table of the file's variants and the panels', and its arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.finemap.candidates.curvature import Curvature, curvature_of
from finecal.finemap.candidates.misfit import frequency_gap, is_in_sample, other_population
from finecal.finemap.candidates.shares import (
    errors_for_all,
    sample_shares,
    whole_weights,
)
from finecal.finemap.candidates.study import Study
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
    rows = rows.with_columns(size=z_size(rows))
    rarest = min(own.min_maf or 0 for own in options.reading)
    table, by_panel = with_untested(region, rows, panels, rarest)
    references = [by_panel[panel] for panel in panels]
    z = first_known(table["z"].to_numpy(), table["size"].to_numpy())
    maf, se = minor_frequency(table), table["se"].to_numpy()
    in_panel = np.fmax.reduce([np.fmin(r.frequency, 1 - r.frequency) for r in references] or [maf])
    heterozygosity, se = errors_for_all(se, first_known(maf, in_panel))

    curvature = Curvature()
    if len(references) == 1:
        own_se, eaf, n = (_column(table, name, 0, 1) for name in ("se", "eaf", "n"))
        curvature = curvature_of(z, own_se, np.where(_has_own_frequency(table), eaf, np.nan), n)

    studies, unsigned, in_sample, mismatch = [], [], [], None
    for number, reference in enumerate(references):
        own_z, weight, own_se, own_maf, n = _of_study(table, number, len(references), z)
        ld, frequency = reference.ld, reference.frequency
        gap = frequency_gap(own_maf, frequency)
        size = float(np.fmax.reduce(_column(table, "n", number, len(references))))
        in_sample.append(options.panels[number].in_sample or is_in_sample(gap, size, ld.samples))
        mismatch = mismatch or other_population(gap, ld.samples)
        there = np.maximum(first_known(2 * frequency * (1 - frequency), heterozygosity), 1e-6)
        share, imputed = sample_shares(
            n, own_se / (np.nan if even else curvature.widening), own_maf, frequency, ld.samples
        )
        by_size = len(references) > 1 and np.isnan(own_se).all()
        whole = whole_weights(
            weight * curvature.widening**2 / share, np.ones(len(z)) if by_size else there
        ) * (ld.known | (weight > 0))
        error = 0.0 if in_sample[-1] else 1 / ld.samples
        studies.append(
            Study(
                z=own_z,
                share=share,
                maybe_imputed=imputed,
                weight=whole,
                ld=ld,
                heterozygosity=there,
                error=error,
            )
        )
        unsigned.append(table["z"].is_null().to_numpy() | ~reference.settled)

    positions, tested = table["pos"].to_numpy(), table["tested"].to_numpy()
    lead = int(positions[np.nanargmax(np.abs(z))])
    in_mhc = human and bool(MHC.overlaps(region.chrom, lead, lead))
    usable = [study.usable for study in studies]
    no_signs = bool(np.sum(np.logical_and(unsigned, usable)) > np.sum(usable) / 2)
    locus = Locus(
        z=z,
        se=se,
        weights=prior_weights(table, annotations),
        heterozygosity=heterozygosity,
        positions=positions,
        megabases=max(int(np.ptp(positions)), _LEAST_SPACING * len(z)) / 1e6,
        studies=studies,
        unsigned=np.array(unsigned),
        curvature=curvature,
        one_signal=in_mhc or no_signs,
        mismatch=mismatch,
    )
    reasons = pl.Series("reason", _REASONS, pl.String).gather(_reasons(references, tested))
    return Candidates(table.with_columns(reasons), locus, in_mhc, no_signs, in_sample)


def _column(table: pl.DataFrame, name: str, study: int, studies: int) -> FloatArray:
    return table[f"{name}_{study}" if studies > 1 else name].cast(pl.Float64).to_numpy()


def _has_own_frequency(table: pl.DataFrame) -> BoolArray:
    """A frequency that came from the panel says nothing of the study's people."""
    own = table["tested"]
    return (
        own & ~table["frequency_from_panel"] if "frequency_from_panel" in table else own
    ).to_numpy()


def _of_study(
    table: pl.DataFrame, study: int, studies: int, pooled: FloatArray
) -> tuple[FloatArray, ...]:
    """One study's z, weight, se, minor frequency and N. It lacks a variant at weight 0."""
    se = _column(table, "se", study, studies)
    if studies == 1:
        maf = np.where(_has_own_frequency(table), minor_frequency(table), np.nan)
        return pooled, np.nan_to_num(se**-2), se, maf, effective_n(table)
    z, weight, eaf, n = (
        _column(table, name, study, studies) for name in ("z", "weight", "eaf", "n")
    )
    weight = np.nan_to_num(weight)
    return np.where(weight > 0, z, np.nan), weight, se, np.minimum(eaf, 1 - eaf), n


def _reasons(references: Sequence[Match], tested: BoolArray) -> IntArray:
    if not references:
        return np.full(len(tested), 3)
    site = np.any([reference.site_found for reference in references], axis=0)
    found = np.any([reference.found for reference in references], axis=0)
    known = np.any([reference.ld.known for reference in references], axis=0)
    return np.select([known | ~tested, found, site], [3, 2, 1], 0)
