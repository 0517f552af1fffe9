"""A locus's rows, together with the variants that only its panels have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from finecal.alleles import Alignment, align
from finecal.arrays import IntArray
from finecal.io.frames import rows_at
from finecal.reference.panel import Match, Panel
from finecal.regions import Region

# With fewer copies in the panel than this, an untested variant's LD is mostly chance.
_FEWEST_COPIES = 5


def with_untested(
    region: Region, rows: pl.DataFrame, panels: Sequence[Panel], min_maf: float
) -> tuple[pl.DataFrame, dict[Panel, Match]]:
    """One table in order of position, with a column `tested`; and each panel matched to it."""
    table, read = rows.with_columns(tested=True), {}
    for panel in dict.fromkeys(panels):
        variants, ld = panel.read(region)
        # Another panel's frequencies may be another population's, and say nothing of strand.
        own = table.with_columns(pl.when("tested").then("eaf")) if len(table) > len(rows) else table
        pairs = align(own, variants, ["pos"])
        frequency = variants["eaf"].to_numpy()
        least = max(min_maf, _FEWEST_COPIES / (2 * ld.samples))
        new = ld.known & ~(np.minimum(frequency, 1 - frequency) < least * (1 - 1e-6))
        new[pairs.targets] = False
        added = np.flatnonzero(new)
        read[panel] = _with_added(pairs, len(table), added), ld, frequency
        if len(added):
            untested = rows_at(variants, added).with_columns(tested=False)
            table = pl.concat([table, untested], how="diagonal_relaxed", rechunk=True)
    order = np.argsort(table["pos"].to_numpy(), kind="stable")
    places = order.argsort()
    matches = {
        panel: Match.of(_reordered(pairs, places), len(table), ld, frequency)
        for panel, (pairs, ld, frequency) in read.items()
    }
    return (rows_at(table, order) if len(table) > len(rows) else table), matches


def _with_added(pairs: Alignment, rows: int, added: IntArray) -> Alignment:
    """These of the panel's variants were put after so many rows, and each matches itself."""
    return Alignment(
        rows=np.append(pairs.rows, rows + np.arange(len(added))),
        targets=np.append(pairs.targets, added),
        signs=np.append(pairs.signs, np.ones_like(added)),
        settled=np.append(pairs.settled, np.ones(len(added), dtype=np.bool_)),
        same_site=pairs.same_site,
    )


def _reordered(pairs: Alignment, places: IntArray) -> Alignment:
    return replace(pairs, rows=places[pairs.rows], same_site=places[pairs.same_site])
