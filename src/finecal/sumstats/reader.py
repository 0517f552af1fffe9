"""The one reader: canonical batches, and a record of how they were read."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from finecal.arguments import checked
from finecal.arrays import IntArray
from finecal.errors import InputError, Notes, listed, naming, require
from finecal.io.files import Chunk, Input
from finecal.options.checks import stop_unless_trusted
from finecal.options.declare import require_known, takes
from finecal.options.reading import ReadOptions
from finecal.parallel import in_order
from finecal.regions import HUMAN, Species
from finecal.sumstats.accounts import account_for, file_record, note_if_cut
from finecal.sumstats.canonical import TEXT_KEYS, Batch, canonical
from finecal.sumstats.complete import short_name
from finecal.sumstats.layout import Layout, header_score, recognise, several
from finecal.sumstats.piece import Piece
from finecal.sumstats.repeats import FEW_CONFLICTS, MOST_CONFLICTS, drop_repeats, fingerprints
from finecal.sumstats.sources import Source, open_source
from finecal.sumstats.species import recognise_species
from finecal.sumstats.ssf import zero_based_by
from finecal.sumstats.statistics import SMALLEST_FLOAT
from finecal.sumstats.store import ROWS_IN_MEMORY, Part, Store
from finecal.sumstats.strongest import mend_strongest
from finecal.sumstats.survey import Survey, survey_rows

# EMMAX writes no header. Its older versions leave out the se.
_HEADERLESS = {2: "SNP P", 3: "SNP BETA P", 4: "SNP BETA SE P"}


@dataclass(slots=True, eq=False)
class Reading:
    """A file's usable rows, and what happened to the others."""

    name: str
    store: Store
    rejected: Store
    survey: Survey
    left_out: Counter[str] = field(default_factory=Counter)
    species: Species = HUMAN

    @property
    def layout(self) -> Layout:
        return self.survey.layout

    def record(self) -> dict[str, object]:
        record = file_record(self.name, self.layout, len(self.store), self.left_out)
        return record | {"species": self.species.name}


@takes(ReadOptions)
@checked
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
    >>> fc.read_sumstats(table).select("id", "effect_allele", pl.col("z").round(2)).rows()
    [('rs1', 'A', 3.0)]
    """
    require_known(options, [ReadOptions])
    return read(source, ReadOptions.of(options), Notes(), rows_in_memory=math.inf).store.frame()


@dataclass(frozen=True, slots=True, eq=False)
class Opened:
    """A file whose first rows have been checked. Its pieces may be parsed on any thread."""

    name: str
    file: Input | None
    survey: Survey
    pieces: Iterator[Chunk | int | None]
    parse: Callable[[Chunk | int | None], Piece]


def open_table(
    table: object, options: ReadOptions, notes: Notes, *, needs_effect_allele: bool
) -> Opened:
    source, file = open_source(table, options)
    name, pieces = source.name, iter(source.pieces())
    first = next(pieces)

    def peek(columns: list[str]) -> pl.DataFrame:
        return source.parse(first, dict.fromkeys(columns, pl.String))

    layout = _layout(source, file, options, peek, notes)
    if layout.doubt and needs_effect_allele:
        raise InputError(layout.doubt)
    types = _types(layout)

    def parse(piece: Chunk | int) -> pl.DataFrame:
        raw, p = source.parse(piece, types), layout.columns.get("p")
        if p and raw[p].dtype.is_float() and (raw[p] < SMALLEST_FLOAT).any():
            return source.parse(piece, types | {p: pl.String})  # As a float, 1e-400 is 0.
        return raw

    opening = parse(first)
    survey = survey_rows(name, opening, layout, peek, options, notes)
    layout = survey.layout
    types = _types(layout)
    if all(kind == pl.String for kind in opening.dtypes):
        types = dict.fromkeys(types, pl.String)  # Trying numbers first would fail every time.

    def parsed(piece: Chunk | int | None) -> Piece:
        return Piece(name, opening if piece is None else parse(piece), layout, survey.habits)

    return Opened(name, file, survey, chain([None], pieces), parsed)


def read(
    table: object,
    options: ReadOptions,
    notes: Notes,
    *,
    needs_effect_allele: bool = True,
    rows_in_memory: float = ROWS_IN_MEMORY,
    threads: int | None = None,
    progress: Callable[[int], None] = lambda bytes_read: None,
) -> Reading:
    opened = open_table(table, options, notes, needs_effect_allele=needs_effect_allele)
    name, file, survey, layout = opened.name, opened.file, opened.survey, opened.survey.layout
    store = Store(rows_in_memory=rows_in_memory, threads=threads)
    reading = Reading(name, store, Store(rows_in_memory=ROWS_IN_MEMORY / 4), survey)

    def convert(piece: Chunk | int | None) -> tuple[Batch, Part, IntArray]:
        batch = canonical(opened.parse(piece), options)
        part = store.keep(batch.rows)
        return batch, part, fingerprints(batch.rows, part.light)

    prints, strongest = [], []
    traits: dict[str, None] = {}
    tests: dict[str, None] = {}
    for batch, part, own in in_order(convert, opened.pieces, threads):
        store.parts.append(part)
        prints.append(own)
        strongest.append(batch.strongest)
        reading.rejected.add(batch.rejected)
        reading.left_out += batch.left_out
        traits |= dict.fromkeys(batch.traits)
        tests |= dict.fromkeys(batch.tests)
        if len(traits) > 1 and not options.select:
            raise several(name, list(traits))
        progress(file.bytes_read if file else 0)
    if not len(store):
        _refuse_empty(reading, list(traits), list(tests), options)
    note_if_cut(file, len(store), notes)
    mend_strongest(name, store, strongest, layout, options.trust, notes)
    found = recognise_species(name, store, options.species, layout.format.meaning_of_25, notes)
    reading.species = found.species
    reading.rejected.rename(found.renamed)
    for number in store.rename(found.renamed):
        prints[number] = fingerprints(store.rows(store.parts[number]), store.parts[number].light)
    _remove_repeats(reading, prints, options, notes)
    account_for(name, len(store), reading.left_out, notes)
    return reading


def _layout(
    source: Source,
    file: Input | None,
    options: ReadOptions,
    peek: Callable[[list[str]], pl.DataFrame],
    notes: Notes,
) -> Layout:
    name, header = source.name, source.columns
    if not header_score(header, options) and any(map(_is_number, header)):
        example = _HEADERLESS.get(len(header), "CHR POS SNP EFFECT_ALLELE OTHER_ALLELE BETA SE P")
        raise InputError(
            f"{name}: there is no header row to name the columns. Add a first line that names all "
            f"{len(header)} in their order, such as: {example}"
        )
    layout = recognise(name, header, options, peek)
    _check_options(source, layout, options)
    if file and "pos" not in (options.columns or ()) and (metadata := zero_based_by(file.name)):
        notes.add(f"{name}: {metadata} says that positions count from 0, so 1 was added to each.")
        layout = replace(layout, counts_from_zero=True)
    return replace(
        layout, cases_and_controls=layout.cases_and_controls or source.cases_and_controls
    )


def _refuse_empty(
    reading: Reading, traits: list[str], tests: list[str], options: ReadOptions
) -> None:
    name, reasons = reading.name, set(reading.left_out)
    require(reasons, f"{name}: it has a header, but no rows.")
    if options.select and reasons == {"another trait"}:
        raise several(name, traits, options.select)
    if reasons <= {"another trait", "another test", "not the additive test"}:
        lacking = f"test {options.test}" if options.test else "additive test"
        example = f'`test="{tests[0]}"`'
        raise InputError(
            f"{name}: it has no {lacking}. Choose from {listed(tests, 12)}, as in {example}."
        )


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def _types(layout: Layout) -> dict[str, type[pl.DataType]]:
    types: dict[str, type[pl.DataType]] = {}
    for key, column in layout.columns.items():
        is_text = key in TEXT_KEYS or layout.is_packed(key) or types.get(column) == pl.String
        types[column] = pl.String if is_text else pl.Int64 if key == "pos" else pl.Float64
    return types


def _check_options(source: Source, layout: Layout, options: ReadOptions) -> None:
    """An option that would silently do nothing is refused."""
    keys = set(layout.columns)
    for given, option, needed, key in (
        (options.min_info, "`min_info`", {"info"}, "info"),
        (options.test, "`test`", {"test"}, "test"),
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


def _remove_repeats(
    reading: Reading, prints: list[IntArray], options: ReadOptions, notes: Notes
) -> None:
    gone = drop_repeats(reading.store, prints)
    conflicts, close = gone.filter("conflict"), gone.filter("differs", conflict=False)
    counts = {"repeated variant": len(gone) - len(conflicts), "conflicting repeats": len(conflicts)}
    reading.left_out += Counter(counts)

    def problem(rows: pl.DataFrame) -> str:
        name = short_name().unique().sort()
        names = listed(rows.select(name).to_series())
        return f"{reading.name}: listed more than once, with different statistics: {names}."

    differing = len(conflicts) + len(close)
    if differing > max(MOST_CONFLICTS * (len(reading.store) + len(gone)), FEW_CONFLICTS):
        stop_unless_trusted(
            "repeats",
            options.trust,
            f"{problem(gone.filter('differs'))} The file seems to hold several traits, genes or "
            f"tests. Name the column that tells them apart with {naming(trait='NAME')}, and choose "
            "one with `select`, or choose a test with `test`.",
        )
    if len(close):
        notes.add(f"{problem(close)} They are close, so the largest sample or weakest z was kept.")
    if len(conflicts):
        notes.add(f"{problem(conflicts)} They conflict, so none was used.")
        reason = pl.lit("conflicting repeats")
        reading.rejected.add(conflicts.drop("differs", "conflict").with_columns(reason=reason))
