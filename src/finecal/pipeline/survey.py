"""What one pass over the whole file shows, before any locus is looked at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from finecal.effects.discovery import Discovery
from finecal.normal import critical_z
from finecal.options.model import ModelOptions
from finecal.parallel import in_order
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.regions import MHC, Region
from finecal.results.thinning import manhattan_points, qq_points

_WINDOW, _WINDOWS, _FEWEST_IN_WINDOW = 400_000, 64, 20
# χ² is summed in these parts of 1, as integers, so that no order of rows or threads changes it.
_PARTS = 1024


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    discovery: Discovery
    significant: pl.DataFrame
    windows: list[Region]
    """Some of the windows that have no significant variant."""
    mean_chi2: float
    """In all such windows."""
    manhattan: pl.DataFrame
    qq: pl.DataFrame
    inflation: float

    def record(self) -> dict[str, object]:
        return {
            "extent": str(self.discovery.extent),
            "effect_correction": self.discovery.default_name,
            "effect_distribution": self.discovery.mixture.record(),
            "inflation": self.inflation,
        }


def survey_file(gwas: Gwas, options: ModelOptions, has_ld: bool, context: Context) -> Survey:
    context.progress("Studying the whole file", 0, None)
    light, critical, threads = gwas.light, critical_z(options.alpha), context.threads
    size, se = light["size"].to_numpy(), light["se"].to_numpy()
    discovery = Discovery(size, se, light.select("chrom", "pos"), critical)
    tasks: list[Callable[[], Any]] = [
        lambda: discovery.mixture,
        lambda: _quiet_windows(light, critical, options.seed) if has_ld else ([], 1.0),
        lambda: manhattan_points(light, gwas.spans),
        lambda: qq_points(size),
    ]
    _, (windows, mean_chi2), manhattan, (qq, inflation) = in_order(lambda t: t(), tasks, threads)
    significant = light[discovery.significant].drop_nulls(["chrom", "pos"])
    return Survey(discovery, significant, windows, mean_chi2, manhattan, qq, inflation)


def _quiet_windows(light: pl.DataFrame, critical: float, seed: int) -> tuple[list[Region], float]:
    size = pl.col("size")
    quiet = (
        light.lazy()
        .group_by("chrom", pl.col("pos") // _WINDOW)
        .agg(pl.len(), top=size.max(), chi2=(size * size * _PARTS).cast(pl.Int64).sum())
        .filter(pl.col("len") >= _FEWEST_IN_WINDOW, pl.col("top") < critical)
        .drop_nulls()
        .collect()
    )
    windows = [Region(row[0], row[1] * _WINDOW, (row[1] + 1) * _WINDOW - 1) for row in quiet.rows()]
    windows.sort(key=Region.order)
    chosen = np.sort(np.random.default_rng(seed).permutation(len(windows))[:_WINDOWS])
    windows = [
        w for w in map(windows.__getitem__, chosen) if not MHC.overlaps(w.chrom, w.start, w.end)
    ]
    return windows, float(quiet["chi2"].sum()) / _PARTS / max(float(quiet["len"].sum()), 1)
