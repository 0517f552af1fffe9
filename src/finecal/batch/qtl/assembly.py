"""The finished blocks as one folder's files, written without holding the long tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

import polars as pl

from finecal.batch.qtl.fitting import FITS, Fitter
from finecal.batch.qtl.shelf import Block, stored
from finecal.errors import Notes, counted
from finecal.io.files import replacing, writing
from finecal.io.tables import write_tsv
from finecal.pipeline.panel_fit import note_mismatches, typical_fit
from finecal.pipeline.tabulation import Tables
from finecal.reference.covariates import Covariates
from finecal.results.contents import FILES, schemas
from finecal.results.folder import Folder
from finecal.results.migration import widened
from finecal.results.provenance import Record
from finecal.results.schema import PLOTS

STREAMED = ("variants", "shortlist", "excluded")
_SCHEMAS = schemas(qtl=True) | {"fits": FITS}
# Degrees of freedom that were solved for from rounded numbers are good to about this share.
_SAME_FREEDOM = 0.02


def write_long_tables(
    blocks: Sequence[Block], fitter: Fitter, folder: Folder
) -> tuple[Tables, Counter[str]]:
    """Stage the long tables.

    Returns the short ones, the long ones' rows for the traits that are drawn, and the number of
    variants that were excluded for each reason.
    """
    excluded = Counter[str]()
    kept: dict[str, list[pl.DataFrame]] = defaultdict(list)
    evidence, first = [_SCHEMAS["evidence"].to_frame().lazy()], 0
    with ExitStack() as stack:
        files = {}
        for name in STREAMED:
            path, called = folder.staged(FILES[name]), folder.path / FILES[name]
            files[name] = stack.enter_context(replacing(path, durable=True, called=called))
            write_tsv(_SCHEMAS[name].to_frame(), files[name])
        for block in blocks:
            numbered = pl.col("^signal$") + first
            tables = stored(fitter.checkpoints, block.number)
            tables = {name: table.with_columns(numbered) for name, table in tables.items()}
            tables["shortlist"] = _ranked(tables["shortlist"])
            for name, file in files.items():
                write_tsv(widened(tables[name], _SCHEMAS[name]), file, header=False)
            drawn = block.traits.filter("drawn")
            for name in STREAMED:
                own = tables[name].filter(pl.col("trait").is_in(drawn["trait"].implode()))
                kept[name].append(widened(own, _SCHEMAS[name]))
            excluded.update(dict(tables["excluded"]["reason"].value_counts().rows()))
            for name in tables.keys() & {"signals", "fits", *PLOTS}:
                kept[name].append(tables[name])
            rows = pl.scan_parquet(fitter.evidence(block), glob=False)
            evidence.append(rows.with_columns(numbered))
            first += len(tables["signals"])
    with writing(folder.path / FILES["evidence"]):
        pl.concat(evidence, parallel=False).sink_parquet(folder.staged(FILES["evidence"]))
    names = {"signals", "fits", *kept}
    return {name: pl.concat([_SCHEMAS[name].to_frame(), *kept[name]]) for name in names}, excluded


def _ranked(shortlist: pl.DataFrame) -> pl.DataFrame:
    """Each trait's variants, best first."""
    rows = shortlist.sort(pl.col("trait").rle_id(), -pl.col("pip"), maintain_order=True)
    return rows.with_columns(expected_causal=pl.col("pip").cum_sum().over("trait"))


def describe_panel(
    name: str, samples: float, covariates: Covariates | None, fits: pl.DataFrame, notes: Notes
) -> Record:
    """How the panel fitted the traits. The user is told where it did not."""
    note_mismatches(fits, "trait", "for", notes)
    typical, freedom = typical_fit(fits), fits.select(pl.median("freedom")).item()
    count = covariates.basis.shape[1] if covariates else 0
    gap = samples - 2 - count - freedom if freedom else 0
    if abs(gap) > max(_SAME_FREEDOM * samples, 1) and covariates:
        notes.add(
            f"The tests have about {freedom:,.0f} degrees of freedom, but the {samples:,} people "
            f"and {counted(count, 'covariate')} of {covariates.name} leave "
            f"{samples - 2 - count:,}. Check that the traits were mapped with that file."
        )
    elif gap > max(_SAME_FREEDOM * samples, 1) and typical["in_sample"]:
        notes.add(
            f"The traits seem to have been mapped with about {gap:,.0f} covariates. Pass them as "
            "`covariates`, and the LD will be exact."
        )
    return {"file": name, "samples": samples, "covariates": count, **typical}
