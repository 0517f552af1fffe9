"""Whether a file's frequencies are those of its effect alleles, as its panel has them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import naming
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions
from finecal.pipeline.gwas import Gwas
from finecal.reference.panel import Panel
from finecal.regions import Region
from finecal.sumstats.layout import Layout

_ROWS_IN_A_LOCUS, _MOST_LOCI = 500, 20
# A frequency tells the alleles apart if it is this far from ½, in both file and panel.
_TELLING = 0.15
# Variants in LD share a frequency, and drift together, so only different frequencies count.
_FEWEST_FREQUENCIES = 8
# Between continents, up to a third of a locus's variants change which allele is the commoner.
_THROUGHOUT = 0.75
# The typical gap between two frequencies of one allele: in two populations, and in one.
_NEAR, _SAME = 0.15, 0.03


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
        if problem := _problem(ours, theirs, reading.layout, panel.name, pooled=column != "eaf"):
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
            pairs = np.hstack([pairs, own[:, (np.abs(own - 0.5) > _TELLING).all(axis=0)]])
        alike = (pairs[0] > 0.5) == (pairs[1] > 0.5)
        if _are_varied(pairs[0, alike]) and alike.mean() > 0.5 and (pairs[0] > 0.5).any():
            break
    return pairs


def _problem(
    ours: FloatArray, theirs: FloatArray, layout: Layout, panel: str, *, pooled: bool
) -> str | None:
    crossed = (ours > 0.5) != (theirs > 0.5)
    if not _are_varied(ours[crossed]):
        return None
    gap = np.median(np.abs(1 - ours - theirs)[crossed])
    name = layout.columns.get("eaf")
    as_minor = naming(maf=name or "NAME")
    # Pooling turns a study's frequencies round, so that they no longer stay under ½.
    is_minor = not pooled and bool(ours.max() < 0.5)
    if crossed.mean() > _THROUGHOUT and gap < _NEAR:
        minor = f" If it is the minor allele's, pass {as_minor}." * is_minor
        return (
            f"{name or 'the frequency'} fits the other allele in {panel}, at {crossed.mean():.0%} "
            f"of the variants compared, so effects may be for that allele too. {_cure(layout)}"
            f"{minor}"
        )
    if is_minor and gap < _SAME and np.median(np.abs(ours - theirs)[~crossed]) < _SAME:
        return (
            f"{name or 'the frequency'} is never above 0.5, even where the effect allele is the "
            f"commoner one in {panel}, so it seems to be the minor allele's. Pass {as_minor}."
        )
    return None


def _cure(layout: Layout) -> str:
    effect, other, eaf = (layout.columns.get(k) for k in ("effect_allele", "other_allele", "eaf"))
    if not (effect and other and eaf):
        return f"Name the right columns, as in {naming(effect_allele='NAME', eaf='NAME')}."
    if layout.columns.get("frequency_allele") == other:
        own = naming(eaf=eaf)
    else:
        own = naming(frequency_allele=other)
    return (
        f"If they are for {other}, pass {naming(effect_allele=other, other_allele=effect, eaf=eaf)}"
        f". If they are for {effect}, and only the frequency is not, pass {own}."
    )


def _are_varied(frequencies: FloatArray) -> bool:
    return len(np.unique(np.round(frequencies, 2))) >= _FEWEST_FREQUENCIES
