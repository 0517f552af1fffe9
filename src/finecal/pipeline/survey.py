"""What one pass over the whole file shows, before any locus is looked at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from finecal.effects.discovery import Discovery
from finecal.normal import critical_z
from finecal.options.model import ModelOptions
from finecal.parallel import in_order
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.reference.windows import WINDOW, fixed_sample, window
from finecal.regions import MHC, Region
from finecal.results.thinning import manhattan_points, qq_points
from finecal.sumstats.store import ROWS_PER_PART

_FEWEST_IN_WINDOW = 20


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    discovery: Discovery
    significant: pl.DataFrame
    windows: list[Region]
    """Some of the file's, chosen without regard to what is in them."""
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
    light, critical = gwas.light, critical_z(options.alpha)
    threads = context.threads if len(light) > ROWS_PER_PART else 1
    size, se = light["size"].to_numpy(), light["se"].to_numpy()
    discovery = Discovery(size, se, light.select("chrom", "pos"), critical)
    tasks: list[Callable[[], Any]] = [
        lambda: discovery.mixture,
        lambda: _windows(light, gwas.human) if has_ld else [],
        lambda: manhattan_points(light, gwas.spans),
        lambda: qq_points(size),
    ]
    _, windows, manhattan, (qq, inflation) = in_order(lambda task: task(), tasks, threads)
    significant = light[discovery.significant].drop_nulls(["chrom", "pos"])
    return Survey(discovery, significant, windows, manhattan, qq, inflation)


def _windows(light: pl.DataFrame, human: bool) -> list[Region]:
    filled = (
        light.lazy()
        .group_by("chrom", pl.col("pos") // WINDOW)
        .len()
        .filter(pl.col("len") >= _FEWEST_IN_WINDOW)
        .drop_nulls()
        .collect()
    )
    windows = fixed_sample(window(chrom, number) for chrom, number, _ in filled.rows())
    return [w for w in windows if not (human and MHC.overlaps(w.chrom, w.start, w.end))]
