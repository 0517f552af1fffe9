"""Dropping points that a plot would draw on top of others."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from finecal.arrays import FloatArray, IntArray
from finecal.normal import neglog10p_of
from finecal.regions import chromosome_order

R2_STEPS = (0.2, 0.4, 0.6, 0.8)
# Cells across and up a plot. Each is smaller than the point that stands for it.
_LOCUS_CELLS = (200, 50)
_GENOME_CELLS = (700, 400)
_Z_PER_CELL = 0.1
_QQ_POINTS = 600
_LARGEST_BINNED, _BINS_PER_Z = 7, 2**13  # So that a bin's number fits 16 bits.
_MEDIAN_CHI2 = 0.454936  # with one degree of freedom
_ROWS_AT_ONCE = 2**17


def thin_locus(
    positions: IntArray, heights: FloatArray, r2: FloatArray, keep: IntArray, coarseness: float = 1
) -> IntArray:
    """The rows in `keep`, and the first of each colour in each cell, in order.

    With `coarseness`, cells are so many times larger each way.
    """
    across, up = (math.ceil(cells / coarseness) for cells in _LOCUS_CELLS)
    x = (positions - positions.min()) * across // (np.ptp(positions) + 1)
    y = (heights * (up / (heights.max() + 1e-9))).astype(np.int64)
    colours = len(R2_STEPS) + 2
    cell = (x * (up + 1) + y) * colours + np.searchsorted([*R2_STEPS, 2], r2, "right")
    first = np.full(across * (up + 1) * colours, len(cell), dtype=np.int32)
    rows = np.arange(len(cell), dtype=np.int32)
    np.minimum.at(first, cell, rows)
    shown = first[cell] == rows
    shown[keep] = True
    return np.flatnonzero(shown)


def thin_signals(points: pl.DataFrame, keep: pl.DataFrame, coarseness: float = 1) -> pl.DataFrame:
    """`points` has `signal`, `pos`, `neglog10p` and `r2`, and `keep` the first two."""
    site = pl.col("signal") * 2**32 + pl.col("pos")
    kept = points.select(site.is_in(keep.select(site).to_series().implode())).to_series().to_numpy()
    columns = [points[name].to_numpy() for name in ("pos", "neglog10p", "r2")]
    shown = np.zeros(len(points), dtype=np.bool_)
    for group in points.select("signal").with_row_index().group_by("signal").agg("index")["index"]:
        rows = group.to_numpy()
        positions, heights, r2 = (column[rows] for column in columns)
        shown[rows[thin_locus(positions, heights, r2, np.flatnonzero(kept[rows]), coarseness)]] = 1
    return points.filter(shown)


def manhattan_points(light: pl.DataFrame, spans: Mapping[str, tuple[int, int]]) -> pl.DataFrame:
    """One variant in each cell, from a frame of `chrom`, `pos` and `size` of z."""
    across, up = _GENOME_CELLS
    names = sorted(spans, key=chromosome_order)
    lengths = np.array([spans[name][1] - spans[name][0] + 1 for name in names])
    scale = across / max(lengths.sum(), 1)
    codes = pl.Series(names, dtype=light["chrom"].dtype).to_physical().to_numpy()
    origins = np.zeros(int(codes.max(initial=0)) + 1)
    origins[codes] = (lengths.cumsum() - lengths - [spans[name][0] for name in names]) * scale
    chosen = np.full((across + 1) * up, -1)
    placed = light.drop_nulls(["chrom", "pos"])
    for start in range(0, len(placed), _ROWS_AT_ONCE):
        rows = placed.slice(start, _ROWS_AT_ONCE)
        x = origins[rows["chrom"].to_physical().to_numpy()] + rows["pos"].to_numpy() * scale
        # Cells are even in z where points crowd, and grow with it above.
        y = np.minimum(np.log(1 + rows["size"].to_numpy() / 8) * (8 / _Z_PER_CELL), up - 1)
        chosen[x.astype(np.intp) * up + y.astype(np.intp)] = np.arange(start, start + len(rows))
    points = placed[chosen[chosen >= 0]]
    heights = neglog10p_of(points["size"].cast(pl.Float64).to_numpy())
    return points.select(
        pl.col("chrom").cast(pl.String), pl.col("pos").cast(pl.Int64), neglog10p=heights
    )


def qq_points(size: FloatArray) -> tuple[pl.DataFrame, float]:
    """Quantiles of −log10 p, even along the plot, and the median χ² against the null's."""
    ranks = np.unique(np.geomspace(1, len(size), _QQ_POINTS).round().astype(np.int64))
    *observed, median = _smallest(size, len(size) - np.append(ranks, len(size) // 2 + 1))
    points = {
        "expected": -np.log10((ranks - 0.5) / len(size)),
        "observed": neglog10p_of(np.array(observed, dtype=np.float64)),
    }
    return pl.DataFrame(points), float(median) ** 2 / _MEDIAN_CHI2


def _smallest(size: FloatArray, places: IntArray) -> FloatArray:
    """`np.sort(size)[places]`, sorting only the bins of a histogram that those fall in."""

    def bins(part: FloatArray) -> IntArray:
        return (np.fmin(part, _LARGEST_BINNED) * _BINS_PER_Z).astype(np.uint16)

    parts = np.array_split(size, len(size) // _ROWS_AT_ONCE + 1)
    binned = [bins(part) for part in parts]
    counts = np.sum([np.bincount(own, minlength=2**16) for own in binned], axis=0)
    holding, wanted = counts.cumsum().searchsorted(places, "right"), np.zeros(2**16, np.bool_)
    wanted[holding] = True
    kept = np.concatenate([part[wanted[own]] for part, own in zip(parts, binned, strict=True)])
    return np.sort(kept)[places - (counts * ~wanted).cumsum()[holding]]
