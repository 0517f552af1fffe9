"""The one reader: canonical batches, and a record of how they were read."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from finecal.errors import InputError, Notes, counted, listed, naming, require
from finecal.io.frames import as_numbers, as_text
from finecal.options.declare import require_known, takes
from finecal.options.reading import ReadOptions
from finecal.parallel import in_order
from finecal.regions import HUMAN, Species
from finecal.sumstats.canonical import TEXT_KEYS, Batch, Habits, canonical
from finecal.sumstats.formats import CANONICAL
from finecal.sumstats.layout import Layout, header_score, recognise, several
from finecal.sumstats.repeats import drop_repeats, fingerprints
from finecal.sumstats.sources import Source, open_source
from finecal.sumstats.species import recognise_species
from finecal.sumstats.statistics import SMALLEST_FLOAT, check_agreement, check_effect_scale
from finecal.sumstats.store import ROWS_IN_MEMORY, Part, Store

_SAMPLE_ROWS = 5000
# Editors often leave off the last line end. Programs, which write the longer files, do not.
_MOST_TYPED_ROWS = 1000
_FRACTIONS = ("beta", "odds_ratio", "se", "z", "p", "neglog10p", "eaf", "maf", "chisq")
# With more than this share of rows in conflict, the file holds more than one analysis.
_MOST_CONFLICTS, _FEW_CONFLICTS = 0.2, 10


@dataclass(slots=True, eq=False)
class Reading:
    """A file's usable rows, and what happened to the others."""

    name: str
    store: Store
    rejected: Store
    layout: Layout
    left_out: Counter[str] = field(default_factory=Counter)
    species: Species = HUMAN

    def record(self) -> dict[str, Any]:
        return {
            "file": self.name,
            "format": self.layout.format.name,
            "species": "human" if self.species.human else "other",
            "columns": self.layout.columns,
            "rows": len(self.store) + self.left_out.total(),
            "rows_used": len(self.store),
            "rows_left_out": dict(self.left_out),
        }


@takes(ReadOptions)
def read_sumstats(source: object, **options: object) -> pl.DataFrame:
    """Read summary statistics, in any common format, as the canonical table.

    Parameters
    ----------
    source
        A path, or a Polars or pandas frame.
    {options}

    Returns
    -------
    polars.DataFrame
        One row for each usable variant. Rows that are left out are logged, by reason.

    Examples
    --------
    >>> table = pl.DataFrame({"SNP": ["rs1"], "EA": ["a"], "NEA": ["g"], "B": [0.3], "SE": [0.1]})
    >>> read_sumstats(table).select("id", "effect_allele", pl.col("z").round(2)).rows()
    [('rs1', 'A', 3.0)]
    """
    require_known(options, [ReadOptions])
    return read(source, ReadOptions.of(options), Notes(), rows_in_memory=math.inf).store.frame()


def read(
    table: Any,
    options: ReadOptions,
    notes: Notes,
    *,
    needs_effect_allele: bool = True,
    rows_in_memory: float = ROWS_IN_MEMORY,
    threads: int | None = None,
    progress: Callable[[int], None] = lambda bytes_read: None,
) -> Reading:
    source, file = open_source(table, options)
    name = source.name
    require(
        header_score(source.columns, options) or not any(map(_is_number, source.columns)),
        f"{name}: there is no header row to name the columns.",
    )
    pieces = iter(source.pieces())
    first = next(pieces)
    layout = recognise(
        name, source.columns, options, lambda c: source.parse(first, dict.fromkeys(c, pl.String))
    )
    _check_options(source, layout, options)
    if layout.doubt and needs_effect_allele:
        raise InputError(layout.doubt)
    types: dict[str, Any] = {column: _type_of(key) for key, column in layout.columns.items()}

    def parse(piece: Any) -> pl.DataFrame:
        raw, p = source.parse(piece, types), layout.columns.get("p")
        if p and raw[p].dtype.is_float() and (raw[p] < SMALLEST_FLOAT).any():
            return source.parse(piece, types | {p: pl.String})  # As a float, 1e-400 is 0.
        return raw

    opening = parse(first)
    chrom = layout.columns.get("chrom")
    if chrom and len(opening) and (as_text(opening[chrom]) == chrom).all():
        del layout.columns["chrom"]  # It holds its own name in every row, so IDs must serve.
    habits = _study_sample(name, opening, layout, notes)
    if all(kind == pl.String for kind in opening.dtypes):
        types = dict.fromkeys(types, pl.String)  # Trying numbers first would fail every time.

    store = Store(rows_in_memory=rows_in_memory, threads=threads)
    reading = Reading(name, store, Store(rows_in_memory=ROWS_IN_MEMORY / 4), layout)

    def convert(piece: Any) -> tuple[Batch, Part, Any]:
        raw = opening if piece is None else parse(piece)
        batch = canonical(name, raw, layout, habits, options)
        part = store.keep(batch.rows)
        return batch, part, fingerprints(batch.rows, part.light)

    prints = []
    traits: dict[str, None] = {}
    for batch, part, own in in_order(convert, chain([None], pieces), threads):
        store.parts.append(part)
        prints.append(own)
        reading.rejected.add(batch.rejected)
        reading.left_out += batch.left_out
        traits |= dict.fromkeys(batch.traits)
        if len(traits) > 1 and not options.select:
            raise several(name, list(traits))
        progress(file.bytes_read if file else 0)
    if options.select and traits and not len(store):
        raise several(name, list(traits), options.select)
    if file and file.ends_mid_line and len(store) > _MOST_TYPED_ROWS:
        notes.add(f"{name}: its last line has no line end, so the file may have been cut short.")
    found = recognise_species(name, store, options.species, layout.format.meaning_of_25, notes)
    reading.species = found.species
    reading.rejected.rename(found.renamed)
    for number in store.rename(found.renamed):
        prints[number] = fingerprints(store.rows(store.parts[number]), store.parts[number].light)
    _remove_repeats(reading, prints, notes)
    reasons = ", ".join(f"{count:,} ({reason})" for reason, count in reading.left_out.items())
    require(len(store) or reasons, f"{name}: it has a header, but no rows.")
    require(len(store), f"{name}: no row is usable. Left out: {reasons}.")
    if reasons:
        notes.add(f"{name}: {counted(len(store), 'row')} used. Left out: {reasons}.")
    return reading


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def _type_of(key: str) -> type[pl.DataType]:
    return pl.String if key in TEXT_KEYS else pl.Int64 if key == "pos" else pl.Float64


def _check_options(source: Source, layout: Layout, options: ReadOptions) -> None:
    """An option that would silently do nothing is refused."""
    keys = set(layout.columns)
    for given, option, needed, key in (
        (options.min_info, "`min_info`", {"info"}, "info"),
        (options.min_maf, "`min_maf`", {"eaf", "maf", "effect_count", "homozygotes"}, "eaf"),
        (
            options.select and not (source.selected or layout.selected),
            "`select`",
            {"trait"},
            "trait",
        ),
    ):
        require(
            not given or needed & keys,
            f"{source.name}: {option} needs a column that was not found. "
            f"Name it with {naming(**{key: 'NAME'})}.",
        )


def _study_sample(name: str, rows: pl.DataFrame, layout: Layout, notes: Notes) -> Habits:
    """Learn the file's habits from its first rows, and check that its statistics agree."""
    sample = rows.gather_every(len(rows) // _SAMPLE_ROWS + 1)
    column = {key: sample[name] for key, name in layout.columns.items()}
    texts = [as_text(column[key]) for key in _FRACTIONS if key in column]
    commas, points = (
        sum(text.str.contains(mark).sum() for text in texts) for mark in (r"\d,\d", r"\d\.\d")
    )
    decimal_comma = commas > points

    def numbers(*keys: str) -> Any:
        key = next((key for key in keys if key in column), None)
        if key is None:
            return np.full(len(sample), np.nan)
        values = (
            column[key].str.strip_chars_start("<= ")
            if key == "p" and column[key].dtype == pl.String
            else column[key]
        )
        return as_numbers(values, name, decimal_comma=decimal_comma).to_numpy()

    alleles = {
        allele
        for key in ("effect_allele", "other_allele")
        if key in column
        for allele in as_text(column[key]).drop_nulls().unique()
    }
    logs = numbers("neglog10p")
    negative_logs = np.count_nonzero(logs < 0) > np.count_nonzero(logs > 0)
    names = {key: name for key, name in layout.columns.items() if column[key].count()}
    if "beta" in names and np.isnan(numbers("beta")).all():
        del names["beta"]
    if {"beta", "odds_ratio"} & set(names) and layout.format is not CANONICAL:
        effect, se = numbers("beta" if "beta" in names else "odds_ratio"), numbers("se")
        if "p" not in names and "neglog10p" in names:
            names["p"] = names["neglog10p"]
        p = numbers("p") if "p" in column else 10 ** -np.abs(logs)
        if note := check_agreement(name, names, effect, se, p):
            notes.add(note)
        if "p" not in names or "se" not in names or "beta" not in names:
            check_effect_scale(name, names, effect, se)
    digits = bool(alleles & {"3", "4"}) and alleles <= set("01234")
    lacks_eaf = np.isnan(numbers("eaf", "effect_count", "homozygotes")).any()
    return Habits(decimal_comma, digits, bool(negative_logs), bool(lacks_eaf))


def _remove_repeats(reading: Reading, prints: list[Any], notes: Notes) -> None:
    gone = drop_repeats(reading.store, prints)
    conflicts, close = gone.filter("conflict"), gone.filter("differs", conflict=False)
    counts = {"repeated variant": len(gone) - len(conflicts), "conflicting repeats": len(conflicts)}
    reading.left_out += Counter(counts)

    def problem(rows: pl.DataFrame) -> str:
        name = pl.coalesce("id", pl.format("{}:{}", "chrom", "pos")).unique().sort()
        names = listed(rows.select(name).to_series())
        return f"{reading.name}: listed more than once, with different statistics: {names}."

    differing = len(conflicts) + len(close)
    if differing > max(_MOST_CONFLICTS * (len(reading.store) + len(gone)), _FEW_CONFLICTS):
        raise InputError(
            f"{problem(gone.filter('differs'))} The file seems to hold several traits, genes or "
            f"tests. Name the column that tells them apart with {naming(trait='NAME')}, and choose "
            "one with `select`."
        )
    if len(close):
        notes.add(f"{problem(close)} They are close, so the largest sample or weakest z was kept.")
    if len(conflicts):
        notes.add(f"{problem(conflicts)} They conflict, so none was used.")
        reason = pl.lit("conflicting repeats")
        reading.rejected.add(conflicts.drop("differs", "conflict").with_columns(reason=reason))
