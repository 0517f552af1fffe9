"""The traits' rows, read once and put on disk, and the blocks of neighbours that fetch them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from finecal.batch.qtl.naming import Lookup
from finecal.errors import InputError, listed, naming, require
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions
from finecal.pipeline.context import Context
from finecal.reference.source import Source
from finecal.regions import Region, Species, chromosome_order
from finecal.results.folder import Checkpoints
from finecal.results.provenance import Record, size_of
from finecal.sumstats.accounts import account_for, file_record, note_if_cut
from finecal.sumstats.reader import Opened, open_table
from finecal.sumstats.species import recognise_species
from finecal.sumstats.store import Store
from finecal.sumstats.survey import Survey
from finecal.sumstats.traits import tidy, trait_batches

# A block holds about this many rows and genotypes at most: 50 MB and 200 MB.
ROWS_PER_BLOCK, _GENOTYPES_PER_BLOCK = 250_000, 5 * 10**7
# In a whole file half the p-values are over 0.5, and in a single window that is all signal, a few.
_FEWEST_TO_JUDGE, _UNREMARKABLE, _LEAST_UNREMARKABLE = 100, 0.3, 0.005
# A block reads each part that it has a row in, and may be one gene of a few thousand rows.
_ROWS_PER_PART = 25_000
_PARTS_TO_FOLD = 32


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Traits whose windows overlap, in order of position."""

    number: int
    traits: pl.DataFrame
    """`trait`, `chrom`, `start`, `end`, its `rows`, and its `first` and `last` part."""

    @property
    def region(self) -> Region:
        ends = pl.col("chrom").first(), pl.col("start").min(), pl.col("end").max()
        return Region(*self.traits.select(ends).row(0))

    def windows(self) -> dict[str, Region]:
        rows = self.traits.select("trait", "chrom", "start", "end").rows()
        return {trait: Region(*window) for trait, *window in rows}


@dataclass(frozen=True, slots=True, eq=False)
class Shelf:
    """Small enough to send to a worker, which reads the rows for itself."""

    name: str
    parts: Checkpoints
    survey: Survey
    species: Species
    renamed: Mapping[str, str]
    named_by_panel: bool

    def rows(self, block: Block) -> Iterator[tuple[str, pl.DataFrame, Counter[str]]]:
        """Each trait's rows, and how many repeats were left out of them."""
        names, pieces = block.traits["trait"], defaultdict(list)
        spans = block.traits.select("first", "last").rows()
        for number in sorted({part for first, last in spans for part in range(first, last + 1)}):
            rows = stored(self.parts, number)["rows"].filter(pl.col("trait").is_in(names.implode()))
            if self.renamed:
                rows = rows.with_columns(pl.col("chrom").replace(self.renamed))
            for (trait,), own in rows.partition_by(
                "trait", as_dict=True, include_key=False
            ).items():
                pieces[trait].append(own)
        for trait in names:
            yield trait, *tidy(pl.concat(pieces.pop(trait), how="diagonal", rechunk=True))


@dataclass(frozen=True, slots=True, eq=False)
class Shelved:
    shelf: Shelf
    blocks: Sequence[Block]
    files: Sequence[Record]
    """How each was read."""
    digest: int
    """Changes with any row."""


def stored(checkpoints: Checkpoints, number: int) -> dict[str, pl.DataFrame]:
    tables = checkpoints.finished(number)
    if tables is None:
        raise InputError(
            f"{checkpoints.called}: the run's own files there cannot be read. On a cluster, every "
            "worker must see that folder."
        )
    return tables


def shelve(
    sources: Sequence[object],
    options: ReadOptions,
    panel: Source,
    parts: Checkpoints,
    context: Context,
) -> Shelved:
    writer, files, surveys = _Writer(parts, Lookup(panel), options, context), [], []
    for source in sources:
        opened = open_table(source, options, context.notes, needs_effect_allele=True)
        files.append(writer.add(opened, size_of(source)))
        surveys.append(opened.survey)
    name = listed((file["file"] for file in files), 2) if len(files) > 1 else files[0]["file"]
    require(
        all(file["columns"] == files[0]["columns"] for file in files),
        f"{name}: their columns differ. Give files that one program wrote.",
    )
    index = writer.index()
    spread = index.filter(pl.col("trait").is_duplicated())["trait"].unique(maintain_order=True)
    require(
        spread.is_empty(),
        f"{name}: {listed(spread, 3)} has variants on several chromosomes. This is for cis-QTLs, "
        "so keep only each trait's own window. For a genome-wide scan, use finecal run or batch.",
    )
    ends = Store(threads=1)
    ends.add(index.select("chrom", pos="end", z=0.0, beta=0.0, se=1.0))
    meaning = surveys[0].layout.format.meaning_of_25
    found = recognise_species(name, ends, options.species, meaning, context.notes)
    index = index.with_columns(pl.col("chrom").replace(found.renamed))
    shelf = Shelf(name, parts, surveys[0], found.species, found.renamed, writer.lookup.gave_alleles)
    files = [file | {"species": found.species.name} for file in files]
    return Shelved(shelf, _blocks(index, panel.samples), files, writer.digest)


def restricted(blocks: Sequence[Block], traits: pl.DataFrame) -> list[Block]:
    """The blocks with only these traits, which bring their other columns with them."""
    every = pl.concat(block.traits.with_columns(block=block.number) for block in blocks)
    kept = every.join(traits, on="trait", maintain_order="left")
    return [Block(own["block"][0], own.drop("block")) for own in kept.partition_by("block")]


class _Writer:
    def __init__(
        self, parts: Checkpoints, lookup: Lookup, options: ReadOptions, context: Context
    ) -> None:
        self._parts, self.lookup, self._options, self._context = parts, lookup, options, context
        self._index: list[pl.DataFrame] = []
        self._count = self.digest = 0

    def add(self, opened: Opened, size: int | None) -> Record:
        name, layout, notes = opened.name, opened.survey.layout, self._context.notes
        left_out, used, unremarkable = Counter[str](), 0, 0
        for batch in trait_batches(opened, self._options, self._context.threads):
            _require_none_lost(name, batch.strongest.lost, self._options)
            named = self.lookup.completed(batch.rows, name, layout.format.alleles_in_id, notes)
            rows = named.drop_nulls(["chrom", "pos"])
            left_out += batch.left_out + Counter({"no position": len(named) - len(rows)})
            used += len(rows)
            unremarkable += int((rows["neglog10p"] < _UNREMARKABLE).sum())
            for part in rows.iter_slices(_ROWS_PER_PART):
                self._keep(part)
            self._context.progress("Reading", opened.file.bytes_read if opened.file else 0, size)
        require(used or left_out, f"{name}: it has a header, but no rows.")
        require(
            left_out["no position"] <= used,
            f"{name}: variants have no chromosome and position. Name those with "
            f"{naming(chrom='NAME', pos='NAME')}, or give `ld` the genotypes that have these IDs.",
        )
        if used >= _FEWEST_TO_JUDGE and unremarkable < _LEAST_UNREMARKABLE * used:
            stop_unless_trusted(
                "top_hits", self._options.trust,
                f"{name}: it seems to hold only the pairs with small p-values, so the false "
                "discovery rate and the sets would be wrong. Use the file of all pairs.",
            )  # fmt: skip
        note_if_cut(opened.file, used, notes)
        account_for(name, used, left_out, notes)
        return file_record(name, layout, used, left_out)

    def _keep(self, rows: pl.DataFrame) -> None:
        self._parts.keep(self._count, {"rows": rows})
        self.digest = (self.digest + int(rows.hash_rows().sum())) % 2**63
        own = rows.group_by("trait", "chrom").agg(
            start=pl.col("pos").min(), end=pl.col("pos").max(), rows=pl.len().cast(pl.Int64)
        )
        self._index.append(own.with_columns(first=self._count, last=self._count))
        self._count += 1
        if len(self._index) > _PARTS_TO_FOLD:
            self._index = [self.index()]

    def index(self) -> pl.DataFrame:
        spans = pl.col("start", "first").min(), pl.col("end", "last").max(), pl.col("rows").sum()
        index = pl.concat(self._index).group_by("trait", "chrom").agg(spans)
        return index.select(self._index[0].columns).sort("trait")


def _require_none_lost(name: str, lost: pl.DataFrame, options: ReadOptions) -> None:
    """A failed test has no effect either. A p of zero beside an effect is a trait's best row."""
    lost = lost.filter(pl.col("neglog10p").is_infinite(), pl.col("beta").abs() > 0)
    if len(lost):
        stop_unless_trusted(
            "strongest_rows", options.trust,
            f"{name}: p is zero with no usable se in the strongest rows of "
            f"{listed(lost['trait'].unique(maintain_order=True), 3)}, so a credible set would miss "
            "its best variants. Write standard errors too.",
        )  # fmt: skip


def _blocks(index: pl.DataFrame, samples: float) -> list[Block]:
    order = pl.Enum(sorted(index["chrom"].unique(), key=chromosome_order))
    index = index.sort(pl.col("chrom").cast(order), "start", "end", "trait")
    firsts, held, stretch = [], 0, Region("", 0, 0)
    for place, (chrom, start, end, rows) in enumerate(
        index["chrom", "start", "end", "rows"].rows()
    ):
        wider = replace(stretch, end=max(stretch.end, end))
        # The stretch's length, in windows like this one.
        windows = (wider.end - wider.start + 1) / (end - start + 1)
        affordable = windows < 1.25 or windows * rows * samples < _GENOTYPES_PER_BLOCK
        if chrom == stretch.chrom and start <= stretch.end and held < ROWS_PER_BLOCK and affordable:
            held, stretch = held + rows, wider
        else:
            firsts.append(place)
            held, stretch = rows, Region(chrom, start, end)
    lengths = np.diff([*firsts, len(index)]).tolist()
    return [Block(n, index.slice(*at)) for n, at in enumerate(zip(firsts, lengths, strict=True))]
