"""What a file's first rows show: how it writes things, and whether its columns can be believed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from finecal.errors import Notes, naming
from finecal.io.frames import as_text
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions
from finecal.sumstats.agreement import Agreement, several_degrees
from finecal.sumstats.canonical import additive, other_analyses
from finecal.sumstats.formats import SIGNED
from finecal.sumstats.layout import Layout
from finecal.sumstats.measures import is_se_of_ratio
from finecal.sumstats.piece import Habits, Piece
from finecal.sumstats.plausibility import Evidence, counts_studies, misnamed
from finecal.sumstats.samples import describe_rows
from finecal.sumstats.unread import lacking, unread_columns
from finecal.sumstats.variants import read_variants

_SAMPLE_ROWS = 5000
_FRACTIONS = ("beta", "odds_ratio", "se", "z", "p", "neglog10p", "eaf", "maf", "chisq")


@dataclass(frozen=True, slots=True)
class Survey:
    layout: Layout
    """With only the columns that are to be read."""
    habits: Habits
    has_masks: bool
    """Whether rows are REGENIE's sets of variants, whose first allele is written `ref`."""
    position_hints: tuple[str, ...]


def survey_rows(
    source: str,
    rows: pl.DataFrame,
    layout: Layout,
    peek: Callable[[list[str]], pl.DataFrame],
    options: ReadOptions,
    notes: Notes,
) -> Survey:
    """`peek` gives any of the file's columns, for the same rows."""
    layout = _without_idle_columns(Piece(source, rows, layout, Habits()), options)
    chosen = np.ones(len(rows), dtype=np.bool_)
    for others in other_analyses(Piece(source, rows, layout, Habits()), options).values():
        chosen &= ~others
    # The trait that was asked for may come later in the file, and is written like the others.
    places = np.flatnonzero(chosen) if chosen.any() else np.arange(len(rows))
    places = places[:: len(places) // _SAMPLE_ROWS + 1]
    sample = Piece(source, rows[places], layout, Habits())
    sample = replace(sample, habits=_habits(sample))
    if sample.habits.se_of_ratio:
        notes.add(
            f"{source}: {sample.name('se')} is the se of {sample.name('odds_ratio')} itself, so it "
            "was turned into that of the log odds ratio."
        )
    if chosen.any() or "test" not in sample:
        sample = replace(sample, layout=layout.without(Agreement(sample, options, notes).check()))

    variants = read_variants(sample)
    evidence = Evidence.of(sample, describe_rows(sample, options, variants))
    waived = set(options.columns or ()) | {
        k for k, names in layout.format.columns.items() if not names
    }
    if "n" not in waived and counts_studies(evidence):
        name = sample.name("n")
        notes.add(
            f"{source}: {name} was left unread, since it is too small to count people. It may "
            f"count studies. To read it all the same, pass {naming(n=name)}."
        )
        sample, waived = replace(sample, layout=sample.layout.without({"n"})), waived | {"n"}
        evidence = Evidence.of(sample, describe_rows(sample, options, variants))
    for problem in misnamed(evidence):
        stop_unless_trusted("statistics", options.trust, f"{source}: {problem}")
    if layout.format.has_several_degrees and "p" in sample:
        notes.add(several_degrees(source, sample.name("p"), "several"))

    hints = []
    unused = [column for column in layout.header if column not in layout.columns.values()]
    if unused and len(sample) and (lacks := lacking(evidence, variants, waived)):
        for unread in unread_columns(evidence, lacks, peek(unused)[places]):
            if unread.matters:
                stop_unless_trusted("unread_columns", options.trust, unread.message)
            notes.add(unread.message)
            hints += [f"{unread.message.partition(', but ')[2]} "] * unread.is_position
    masks = (variants["other_allele"] == "REF").sum() > len(sample) / 2
    habits = replace(sample.habits, error_scale=evidence.error_scale())
    return Survey(sample.layout, habits, masks, tuple(hints))


def _without_idle_columns(piece: Piece, options: ReadOptions) -> Layout:
    """Settle the columns whose names alone do not say what they hold."""
    layout = piece.layout
    if (
        "chrom" in piece
        and len(piece)
        and (as_text(piece.column("chrom")) == piece.name("chrom")).all()
    ):
        layout = layout.without({"chrom"})  # It holds its own name in every row, so IDs must serve.
    stated = options.test or "test" in {*layout.format.columns, *(options.columns or ())}
    if "test" in piece and not stated and not additive(piece.column("test")):
        layout = layout.without({"test"})
    if "direction" in piece and not any(key in piece for key in (*SIGNED, "sign")):
        signs = set(as_text(piece.column("direction")).drop_nulls().unique())
        if signs and signs <= {"+", "-", "?"}:  # One study's direction is its sign.
            layout = replace(layout, columns=layout.columns | {"sign": piece.name("direction")})
    return layout


def _habits(sample: Piece) -> Habits:
    keys = [key for key in _FRACTIONS if key in sample and not sample.layout.is_packed(key)]
    fractions = [sample.column(key) for key in keys]
    commas = sum(c.str.contains(r"\d,\d").sum() for c in fractions if c.dtype == pl.String)
    points = commas and sum(as_text(c).str.contains(r"\d\.\d").sum() for c in fractions)
    sample = replace(sample, habits=Habits(decimal_comma=commas > points))
    alleles = {
        allele
        for key in ("effect_allele", "other_allele")
        for allele in as_text(sample.column(key)).drop_nulls().unique()
    }
    logs = sample.numbers("neglog10p")
    frequency = next((k for k in ("eaf", "effect_count", "homozygotes") if k in sample), "eaf")
    return replace(
        sample.habits,
        digits_for_bases=bool(alleles & {"3", "4"}) and alleles <= set("01234"),
        negative_logs=bool(np.count_nonzero(logs < 0) > np.count_nonzero(logs > 0)),
        se_of_ratio=is_se_of_ratio(sample),
        lacks_eaf=bool(np.isnan(sample.numbers(frequency)).any()),
    )
