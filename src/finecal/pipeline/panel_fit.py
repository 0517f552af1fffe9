"""How a panel fitted the places at which it was used, for the user and for the record."""

import polars as pl

from finecal.errors import Notes, listed
from finecal.finemap.fit import Fit
from finecal.pipeline.candidates import Candidates
from finecal.results.provenance import Record

PANEL_FIT = pl.Schema({"in_sample": pl.Boolean, "ld_error": pl.Float64, "mismatch": pl.String})


def panel_fits(candidates: Candidates, fit: Fit) -> list[dict[str, object]]:
    """A row of `PANEL_FIT` for each study of one locus."""
    studies = fit.prepared.observed.studies if fit.prepared else candidates.locus.studies
    return [
        {"in_sample": in_sample, "ld_error": study.error, "mismatch": fit.mismatch}
        for in_sample, study in zip(candidates.in_sample, studies, strict=True)
    ]


def note_mismatches(fits: pl.DataFrame, place: str, preposition: str, notes: Notes) -> None:
    """`place` is the column that names each row's locus or trait."""
    for (test,), own in fits.drop_nulls("mismatch").group_by("mismatch", maintain_order=True):
        places = listed(own[place].unique(maintain_order=True))
        notes.add(f"The LD panel cannot serve {preposition} {places}: {test}.")


def typical_fit(fits: pl.DataFrame) -> Record:
    in_sample, error = fits.select(pl.col("in_sample").mean() > 0.5, pl.median("ld_error")).row(0)
    return {"in_sample": bool(in_sample), "effective_samples": round(1 / error) if error else None}
