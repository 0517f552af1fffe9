"""Two traits' signals together: their regional plots, and one against the other."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.coloc.builds import common_span, matched
from finecal.coloc.evidence import Evidence
from finecal.normal import neglog10p_of
from finecal.reference.chain import Chain
from finecal.report import alt
from finecal.report.figure import Figure, layout
from finecal.report.plots.locus import association_panel, stacked
from finecal.report.style import BLUE, P_AXIS, layered, table, value
from finecal.results.thinning import thin_locus

_BAYES_AXIS = "log10 Bayes factor"


def pair_figures(
    loci: Sequence[Evidence], signals: Sequence[int], names: Sequence[str], chain: Chain | None
) -> dict[str, Figure]:
    """For the signal with this number in each of two loci. Positions are the first's."""
    rows = [[s.number for s in at.signals].index(n) for at, n in zip(loci, signals, strict=True)]
    first, second = (locus.variants for locus in loci)
    pairs = matched(chain.lift(first) if chain else first, second)
    assert pairs
    tables, common = (
        [first, chain.inverse().lift(second) if chain else second],
        (pairs.rows, pairs.targets),
    )
    measures, heights = zip(*map(_heights, loci, rows), strict=True)

    # One colouring for both shows whether the same variants rise in each.
    has_r = [np.isfinite(locus.r[row]).any() for locus, row in zip(loci, rows, strict=True)]
    source = int(np.argmax(has_r))
    r2 = [np.full(len(own), np.nan) for own in tables]
    r2[source] = loci[source].r[rows[source]] ** 2
    r2[1 - source][common[1 - source]] = r2[source][common[source]]

    start, end = common_span(*tables)
    points = [
        own.select("id", "pos", neglog10p=height.round(2), r2=linkage.round(2)).fill_nan(None)
        for own, height, linkage in zip(tables, heights, r2, strict=True)
    ]
    data = {}
    for side, own in enumerate(points):
        # The other trait's best variant, if this one has it too.
        theirs = common[side][np.nan_to_num(heights[1 - side])[common[1 - side]].argmax()]
        tops = own[[int(np.nanargmax(heights[side])), int(theirs)]].with_columns(
            own=pl.Series([True, False]), label=pl.lit(None, pl.String)
        )
        seen = pl.col("pos").is_between(start, end) & pl.col("neglog10p").is_not_null()
        data[f"tops_{side}"] = tops.filter(seen).unique("pos", keep="first", maintain_order=True)
        data[f"points_{side}"] = _thinned(own.filter(seen).sort("pos"), "pos", "neglog10p")
    both = points[0][common[0]].with_columns(second=points[1]["neglog10p"].gather(common[1]))
    both = both.rename({"neglog10p": "first"}).drop_nulls(["first", "second"]).sort("first")
    data["both"] = _thinned(
        both.with_columns(step=(pl.col("first") * 100).cast(int)), "step", "second"
    )
    values = {"first": start, "last": end, "names": list(names)}
    values["heading"] = f"Chromosome {loci[0].place.region.chrom}"
    return {
        "regional": Figure(_regional(measures, any(has_r)), data, values),
        "against": Figure(_against(measures), data, values),
    }


def _heights(locus: Evidence, row: int) -> tuple[str, FloatArray]:
    """−log10 p given the other signals, or the Bayes factors of a source that has no more."""
    if np.isfinite(locus.z[row]).any():
        return P_AXIS, neglog10p_of(locus.z[row])
    return _BAYES_AXIS, locus.lbf[row] / math.log(10)


def _thinned(points: pl.DataFrame, across: str, up: str) -> pl.DataFrame:
    if points.is_empty():
        return points
    x, y, r2 = (points[name].to_numpy() for name in (across, up, "r2"))
    return points[thin_locus(x, y - y.min(), r2, np.array([y.argmax()]))]


@layout
def _regional(measures: tuple[str, str], has_ld: bool) -> alt.VConcatChart:
    panels = (
        association_panel(
            f"points_{side}",
            f"tops_{side}",
            has_ld=has_ld,
            title=measure,
            measure=measure,
            height=170,
            legend=not side,
            labelled=bool(side),
        ).properties(title=alt.Title(value(f"names[{side}]"), fontSize=12, frame="group"))
        for side, measure in enumerate(measures)
    )
    return stacked(*panels)


@layout
def _against(measures: tuple[str, str]) -> alt.LayerChart:
    titles = [
        f"{end} trait, {measure}"
        for end, measure in zip(("First", "Second"), measures, strict=True)
    ]
    dots = table("both").mark_point(size=34, opacity=0.6, color=BLUE, aria=False)
    x, y = alt.X("first:Q", title=titles[0]), alt.Y("second:Q", title=titles[1])
    tooltips = [
        alt.Tooltip("id:N", title="Variant"),
        alt.Tooltip("pos:Q", title="Position", format=",d"),
    ]
    return layered(dots.encode(x, y, tooltip=tooltips), width=260, height=240)
