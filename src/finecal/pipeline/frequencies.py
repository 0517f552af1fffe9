"""Holding each study's frequencies against its panel's, at a few loci."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions
from finecal.pipeline.gwas import Gwas
from finecal.reference.panel import Panel
from finecal.regions import Region
from finecal.sumstats.frequencies import clearly_agree, frequency_problem, telling

_ROWS_IN_A_LOCUS, _MOST_LOCI = 500, 20


def check_frequencies(
    gwas: Gwas, panels: Sequence[Panel], loci: Sequence[Region], options: Sequence[ReadOptions]
) -> None:
    """Stop if a study's frequencies fit its panel only when they are for another allele."""
    for study, panel in enumerate(panels):
        reading, trust = gwas.readings[study], options[study].trust
        if not panel.source.has_frequencies or "frequencies" in trust:
            continue
        column = f"eaf_{study}" if len(gwas.readings) > 1 else "eaf"
        ours, theirs = _paired(gwas, column, panel, loci)
        problem = frequency_problem(
            ours, theirs, reading.layout, panel.name, pooled=column != "eaf"
        )
        if problem:
            stop_unless_trusted("frequencies", trust, f"{reading.name}: {problem}")


def _paired(gwas: Gwas, column: str, panel: Panel, loci: Sequence[Region]) -> FloatArray:
    """The file's frequencies and the panel's, from as few loci as show that they agree."""
    pairs = np.empty((2, 0))
    for region in loci[:_MOST_LOCI]:
        rows = next(gwas.rows([region])).drop_nulls([column, "effect_allele", "other_allele"])
        rows = rows.slice(max(len(rows) - _ROWS_IN_A_LOCUS, 0) // 2, _ROWS_IN_A_LOCUS)
        if len(rows):
            # The alleles are matched without the frequencies that are in question.
            match = panel.match(rows.with_columns(eaf=pl.lit(None, pl.Float64)))
            own = np.array([rows[column].to_numpy(), match.frequency])[:, match.signed]
            pairs = np.hstack([pairs, telling(own)])
        if clearly_agree(*pairs):
            break
    return pairs
