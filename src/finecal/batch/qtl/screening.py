"""Every trait's probability of having a signal, and which traits are reported."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtr

from finecal.alleles import VARIANT
from finecal.arrays import FloatArray
from finecal.batch.qtl.shelf import Block, Shelf
from finecal.errors import counted, naming, require
from finecal.finemap.model.screen import EDGES, Screen, evidence, q_values, screen
from finecal.parallel import in_order
from finecal.pipeline.context import Context
from finecal.reference.annotations import prior_weights
from finecal.results.derived import variant_name
from finecal.results.folder import Checkpoints
from finecal.results.provenance import Record
from finecal.sumstats.complete import z_size
from finecal.sumstats.layout import P_VALUES
from finecal.sumstats.repeats import FEW_CONFLICTS, MOST_CONFLICTS


@dataclass(frozen=True, slots=True, eq=False)
class Screened:
    traits: pl.DataFrame
    """The table of traits, but for what fine-mapping adds."""
    fitted: Screen

    def record(self) -> Record:
        reported, fitted = self.traits.filter("reported"), self.fitted
        bands = zip([0, *EDGES.tolist()], [*EDGES.tolist(), None], strict=True)
        return {
            "share_with_signal": fitted.share,
            "expected_false": float((1 - reported["probability"]).sum()),
            "distance": [
                {"from": near, "to": far, "fold": float(fold), "share_of_causes": float(share)}
                for (near, far), fold, share in zip(
                    bands, fitted.folds, fitted.causes, strict=False
                )
                if share > 1e-12
            ],
        }


def screen_traits(
    shelf: Shelf, blocks: Sequence[Block], sites: Checkpoints, fdr: float, context: Context
) -> Screened:
    """Each block's variants are kept in `sites`, for lining a panel up with."""

    def look(block: Block) -> tuple[pl.DataFrame, FloatArray, Counter[str]]:
        leads, said, variants, left_out = [], [], [], Counter[str]()
        for trait, rows, repeats in shelf.rows(block):
            left_out += repeats
            require(
                repeats["conflicting repeats"]
                <= max(MOST_CONFLICTS * len(rows), min(len(rows), FEW_CONFLICTS)),
                f"{shelf.name}: {trait} has variants more than once, with different statistics. "
                "It may stand for several tissues or isoforms. Name the column that tells them "
                f"apart with {naming(trait='NAME')}, or give each its own run.",
            )
            leads.append(rows.slice(int(rows["neglog10p"].to_numpy().argmax()), 1))
            said.append(_evidence(rows, shelf))
            variants.append(rows)
        own = block.traits.select("trait", "chrom", "start", "end")
        best = pl.concat(leads).select(variant_name().alias("lead"), "neglog10p")
        sites.keep(block.number, {"sites": distinct(pl.concat(variants))})
        counts = pl.Series("variants", map(len, variants), pl.Int64)
        return own.with_columns(counts, *best), np.array(said), left_out

    found = []
    for part in in_order(look, blocks, context.threads):
        found.append(part)
        context.progress("Screening", len(found), len(blocks))
    tables, said, repeats = zip(*found, strict=True)
    for reason, count in sum(repeats, Counter[str]()).items():
        context.notes.add(f"{shelf.name}: {counted(count, 'row')} left out ({reason}).")
    fitted = screen(np.concatenate(said))
    q = q_values(fitted.probabilities)
    columns = {"probability": fitted.probabilities, "q_value": q, "reported": q <= fdr}
    return Screened(pl.concat(tables, rechunk=True).hstack(pl.DataFrame(columns)), fitted)


def distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each variant, in order of position."""
    return rows.unique(VARIANT, keep="first", maintain_order=True).sort("pos", maintain_order=True)


def _evidence(rows: pl.DataFrame, shelf: Shelf) -> FloatArray:
    z = z_size(rows)
    if not any(key in shelf.survey.layout.columns for key in P_VALUES):
        # This z is a t statistic, whose tails are too heavy in a small study.
        tails = np.maximum(stdtr(rows["n"].to_numpy() - 2, -z), 1e-300)
        z = np.fmin(z, -ndtri(tails))
    return evidence(z, prior_weights(rows, ()), rows["distance"].to_numpy())
