"""A locus's rows and the panels' LD, as the arrays that fine-mapping takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from finecal.arrays import BoolArray, FloatArray
from finecal.finemap import trust, uneven
from finecal.finemap.locus import Locus
from finecal.ld import LD
from finecal.meta.pooling import inverse_variance
from finecal.reference.panel import Match, Panel
from finecal.regions import MHC
from finecal.sumstats.complete import effective_n, first_known, minor_frequency, z_size

_REASONS = np.array(
    [
        "not in the LD panel",
        "alleles differ from the LD panel's",
        "does not vary in the LD panel",
        "strand or sign unknown, so not conditioned on",
        None,
    ]
)


@dataclass(frozen=True, slots=True, eq=False)
class Gathered:
    locus: Locus
    reasons: NDArray[Any]
    """Why each variant is left out of a step, or None."""


def gather(rows: pl.DataFrame, panels: Sequence[Panel], weights: FloatArray, rule: str) -> Gathered:
    """`panels` has one entry per study, or none. `rule` is for uneven sample size."""
    maf, n = minor_frequency(rows), effective_n(rows)
    stated, se = rows["z"].to_numpy(), rows["se"].to_numpy()
    z = reported = first_known(stated, z_size(rows))
    shares, signed = uneven.sample_shares(n), np.isfinite(stated)
    ld, foreign, reasons = None, False, np.full(len(rows), None)
    if panels:
        by_panel = {panel: panel.match(rows) for panel in dict.fromkeys(panels)}
        matches = [by_panel[panel] for panel in panels]
        ld, frequency = matches[0].ld, matches[0].frequency
        if len(matches) > 1:
            z, se, shares, ld, frequency = _pooled(rows, matches, rule == "impute")
        signed &= ld.known & np.all([m.signed | ~m.ld.known for m in matches], axis=0)
        foreign = trust.other_ancestry(maf, se * np.sqrt(shares), frequency, ld.samples)
        reasons = _reasons(matches, ld.known, signed)
    if rule == "rescale":
        z, se = uneven.rescale(z, se, shares)
    elif rule == "impute" and len(panels) == 1 and ld is not None and not foreign:
        z, se = uneven.complete_from_proxies(z, se, shares, ld, signed)
    lead = rows["pos"][int(np.abs(z).argmax())]
    locus = Locus(
        z=z,
        se=se,
        weights=weights,
        ld=ld,
        signed=signed,
        other_ancestry=foreign,
        sample_shares=shares,
        reported_z=reported,
        het_p=rows["het_p"].to_numpy() if "het_p" in rows else np.full(len(rows), np.nan),
        in_mhc=bool(MHC.overlaps(rows["chrom"][0], lead, lead)),
    )
    return Gathered(locus, reasons)


def _reasons(matches: list[Match], known: BoolArray, signed: BoolArray) -> NDArray[Any]:
    site = np.any([match.site_found for match in matches], axis=0)
    found = np.any([match.found for match in matches], axis=0)
    return _REASONS[np.select([~site, ~found, ~known, ~signed & signed.any()], [0, 1, 2, 3], 4)]


def _pooled(
    rows: pl.DataFrame, matches: list[Match], impute: bool
) -> tuple[FloatArray, FloatArray, FloatArray, LD, FloatArray]:
    """z, se, shares of the sample, LD and the panels' frequency, for a meta-analysis."""
    z, se, studies = rows["z"].to_numpy(), rows["se"].to_numpy(), range(len(matches))
    each_z = np.array([rows[f"z_{study}"].to_numpy() for study in studies])
    weights = np.array([rows[f"weight_{study}"].to_numpy() for study in studies])
    lds = [match.ld for match in matches]
    frequencies = np.array([match.frequency for match in matches])
    # Where z-scores were pooled, the weights are sample sizes, whatever the frequency.
    by_size = np.allclose(weights.sum(axis=0), effective_n(rows))
    variances = np.full(weights.shape, 0.5) if by_size else 2 * frequencies * (1 - frequencies)
    full, own = uneven.full_weights(weights, lds, variances), weights.sum(axis=0)
    if impute:
        signed = np.array([match.signed for match in matches])
        z, _, weights = uneven.complete_studies(each_z, weights, full, lds, signed)
    frequency = inverse_variance(np.nan_to_num(frequencies), full * np.isfinite(frequencies))[0]
    ld = LD.combine(lds, weights, None if impute else full)
    return z, se * np.sqrt(own / weights.sum(axis=0)), own / full.sum(axis=0), ld, frequency
