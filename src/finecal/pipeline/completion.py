"""IDs and frequencies that a file lacks, taken from its panel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from finecal.alleles import align
from finecal.errors import counted
from finecal.parallel import in_order
from finecal.pipeline.context import Context
from finecal.pipeline.gwas import Gwas
from finecal.pipeline.loci import Loci
from finecal.reference.panel import Panel
from finecal.reference.source import Source
from finecal.regions import Region, RegionSet
from finecal.sumstats.complete import minor_frequency

_VARIANT = ["chrom", "pos", "effect_allele", "other_allele"]
# A long chain of loci is read in parts of this many variants, to bound memory.
_ROWS_AT_ONCE = 20_000


def complete_from_panel(
    gwas: Gwas, panels: Sequence[Panel], loci: Loci, context: Context
) -> tuple[Gwas, dict[str, int]]:
    """The GWAS with its gaps filled where the panel is read, and how many of each were.

    Studies with different panels have no one frequency, so they gain only the first panel's IDs.
    """
    counts = {"ids": 0, "frequencies": 0}
    gaps = (rows["id"].has_nulls() or rows["eaf"].has_nulls() for rows in gwas.store.batches())
    if not (panels and loci.regions and any(gaps)):
        return gwas, counts
    source, one_panel = panels[0].source, len(set(panels)) == 1
    regions = list(RegionSet(loci.read_from(source)))
    parts = (part for rows in gwas.rows(regions) for part in rows.iter_slices(_ROWS_AT_ONCE))
    found = in_order(lambda rows: _lacking(rows, source, one_panel), parts, context.threads)
    if not (tables := [table for table in found if table is not None]):
        return gwas, counts
    additions = pl.concat(tables).unique(_VARIANT, keep="none")
    counts = {"ids": additions["id"].count(), "frequencies": additions["maf"].count()}
    taken = [
        counted(counts["ids"], "ID"),
        counted(counts["frequencies"], "frequency", "frequencies"),
    ]
    taken = [words for words, count in zip(taken, counts.values(), strict=True) if count]
    context.notes.add(f"{gwas.name}: {' and '.join(taken)} that it lacks came from {source.name}.")
    filled = ["id", "eaf", "maf"] if counts["frequencies"] else ["id"]

    def fill(rows: pl.DataFrame) -> pl.DataFrame:
        keys = rows.select(_VARIANT).cast(dict(additions.select(_VARIANT).schema))  # type: ignore[arg-type]
        new = keys.join(additions, _VARIANT, "left", nulls_equal=True, maintain_order="left")
        columns = (rows[n].fill_null(new[n]) if n in rows else new[n] for n in filled)
        return rows.with_columns(*columns, frequency_from_panel=new["maf"].is_not_null())

    return replace(gwas, store=gwas.store.map(fill)), counts


def _lacking(rows: pl.DataFrame, source: Source, frequencies: bool) -> pl.DataFrame | None:
    """The panel's `id`, `eaf` and `maf`, for the rows that lack them and only where they do."""
    unnamed = rows["id"].is_null().to_numpy()
    uncounted = np.isnan(minor_frequency(rows)) & (frequencies and source.has_frequencies)
    if not (unnamed.any() or uncounted.any()):
        return None
    region = Region.spanning(rows)
    if uncounted.any():
        variants = source.read(region, np.unique(rows["pos"].to_numpy()))[0]
    else:
        variants = source.listed(region).with_columns(eaf=pl.lit(None, pl.Float64))
    pairs = align(rows, variants, ["pos"])
    theirs, eaf = variants[pairs.targets], pl.col("eaf")
    wanted = pl.Series(uncounted[pairs.rows]) & (theirs["eaf"] > 0) & (theirs["eaf"] < 1)
    signed = pl.when(pl.Series(pairs.signs > 0)).then(eaf).otherwise(1 - eaf)
    new = theirs.select(
        pl.when(pl.Series(unnamed[pairs.rows]), pl.col("id") != ".").then("id"),
        # Where the strand is a guess, so is which allele has this frequency.
        eaf=pl.when(wanted & pl.Series(pairs.settled)).then(signed),
        maf=pl.when(wanted).then(pl.min_horizontal(eaf, 1 - eaf)),
    )
    table = rows[pairs.rows].select(_VARIANT).with_columns(new)
    table = table.filter(pl.col("id").is_not_null() | pl.col("maf").is_not_null())
    return table if len(table) else None
