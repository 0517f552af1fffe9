"""The summary statistics of a run: read, placed on the genome, and fetched by region."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.errors import InputError, Notes, counted, naming, require
from finecal.io.frames import rows_at
from finecal.options.checks import stop_unless_trusted
from finecal.options.run import RunOptions
from finecal.pipeline.context import Context
from finecal.pipeline.inputs import Inputs
from finecal.reference.panel import Panel
from finecal.reference.placement import positions_by_id
from finecal.regions import HUMAN, Region, RegionSet, Species, rows_by_chromosome
from finecal.results.provenance import size_of
from finecal.sumstats.complete import in_fixed_order, with_effects
from finecal.sumstats.pooled import Pooling
from finecal.sumstats.reader import Reading
from finecal.sumstats.store import ROWS_IN_MEMORY, ROWS_PER_PART, Store
from finecal.sumstats.studies import read_studies
from finecal.sumstats.variants import SITE_IN_ID


@dataclass(frozen=True, slots=True, eq=False)
class Gwas:
    """One study, or several pooled."""

    name: str
    readings: Sequence[Reading]
    """How each study's file was read."""
    store: Store
    """Whole rows."""
    light: pl.DataFrame
    """A few columns of every variant."""
    spans: Mapping[str, tuple[int, int]]
    """The first and last position on each chromosome."""
    pooling: Pooling | None = None

    @property
    def species(self) -> Species:
        return next((r.species for r in self.readings if not r.species.human), HUMAN)

    @property
    def human(self) -> bool:
        return self.species.human

    def narrowed(self, regions: Sequence[Region]) -> "Gwas":
        """The same with whole rows for these regions alone. The others' memory is freed."""
        narrow = self.store.narrowed(RegionSet(regions))
        for store in (self.store, *(reading.store for reading in self.readings)):
            store.release()
        return replace(self, store=narrow)

    def count(self, region: Region) -> int:
        return self.store.count(RegionSet([region]))

    def rows(self, regions: Sequence[Region]) -> Iterator[pl.DataFrame]:
        """Each region's rows in a fixed order, fetched in groups so that few are in memory."""
        size = (
            len(self.store) // ROWS_PER_PART + 1
            if self.store.is_sorted()
            else len(self.store) // ROWS_IN_MEMORY + 1
        )
        for start in range(0, len(regions), step := len(regions) // size + 1):
            group = regions[start : start + step]
            rows = with_effects(self.store.within(RegionSet(group)))
            positions, places = rows["pos"].to_numpy(), {}
            for chrom, own in rows_by_chromosome(rows["chrom"]).items():
                own = own[positions[own].argsort(kind="stable")]
                places[chrom] = own.astype(np.int64), positions[own]
            for region in group:
                own, sites = places.get(region.chrom, np.empty((2, 0), dtype=np.int64))
                first, last = sites.searchsorted([region.start, region.end + 1])
                yield _taken(rows, own[first:last], sites[first:last])


def read_gwas(inputs: Inputs, options: RunOptions, context: Context) -> Gwas:
    total = size_of(inputs.sources[0]) if len(inputs.sources) == 1 else None
    studies = read_studies(
        inputs.sources,
        options.reading,
        context.notes,
        pooling=options.pooling,
        keep_studies=True,
        needs_effect_allele=False,
        threads=context.threads,
        progress=lambda done: context.progress("Reading", done, total),
    )
    for reading, own in zip(studies.readings, options.reading, strict=True):
        if reading.survey.has_masks:
            stop_unless_trusted(
                "masks",
                own.trust,
                f"{reading.name}: its rows are gene masks, which pool many variants and cannot be "
                "fine-mapped. Use the file of single-variant tests.",
            )
    name, store, light = studies.name, studies.store, studies.store.light()
    if _unplaced(light):
        # A few unplaced rows in a placed file could take positions from another build.
        panel = inputs.panels[0] if inputs.panels and _unplaced(light) > len(light) / 2 else None
        store = _placed(name, store, panel, studies.readings[0].species, context.notes)
        light = store.light()
        hints = (hint for reading in studies.readings for hint in reading.survey.position_hints)
        by_id = "pass an `ld` panel that has the file's rsIDs"
        by_id += f": {panel.name} has none of them" if panel else ""
        require(
            _unplaced(light) < len(light),
            f"{name}: variants have no chromosome and position. {''.join(hints)}Name those with "
            f"{naming(chrom='NAME', pos='NAME')}, or {by_id}.",
        )
    if lost := _unplaced(light):
        context.notes.add(
            f"{name}: {counted(lost, 'variant')} with no position can be in no locus."
        )
    if not light["se"].count() and options.model.prior_sd is not None:
        raise _no_units(name, store)
    return Gwas(name, studies.readings, store, light, store.spans(), studies.pooling)


def _no_units(name: str, store: Store) -> InputError:
    """p-values or z-scores serve alone, unless the prior is given in the trait's units."""
    cure = "sample size to derive it from. Pass `n`, or `cases` and `controls`."
    if any(rows["n"].count() for rows in store.batches()):
        cure = f"frequency to derive it from. Name it with {naming(maf='NAME')}."
    return InputError(f"{name}: `prior_sd` needs a standard error. There is none, and no {cure}")


def _unplaced(light: pl.DataFrame) -> int:
    return max(light["chrom"].null_count(), light["pos"].null_count())


def _placed(name: str, store: Store, panel: Panel | None, species: Species, notes: Notes) -> Store:
    """Fill in positions from IDs such as 1:12345, and then from the panel's rsIDs."""
    lacking = pl.col("chrom").is_null() | pl.col("pos").is_null()
    by_id = pl.DataFrame()
    if panel:
        ids = pl.concat(rows.filter(lacking)["id"] for rows in store.batches())
        if len(by_id := positions_by_id(panel, ids).sort("id")):
            notes.add(f"{name}: {counted(len(by_id), 'variant')} placed by ID in {panel.name}.")

    def place(rows: pl.DataFrame) -> pl.DataFrame:
        missing = rows.select(lacking).to_series().arg_true()
        ids = rows["id"].gather(missing)
        site = ids.str.extract_groups(SITE_IN_ID).struct.unnest()
        found = {"chrom": species.chromosomes(site[:, 0]), "pos": site[:, 1].cast(pl.Int64)}
        if len(by_id):
            near = by_id[by_id["id"].search_sorted(ids.fill_null("")).clip(0, len(by_id) - 1)]
            same = (near["id"] == ids).fill_null(False)
            found = {name: near[name].zip_with(same, own) for name, own in found.items()}
        return rows.with_columns(rows[n].clone().scatter(missing, found[n]) for n in found)

    return store.map(place)


def _taken(rows: pl.DataFrame, chosen: IntArray, positions: IntArray) -> pl.DataFrame:
    """These rows, which have these positions. Most loci need no sorting, and no copy."""
    if not np.diff(positions).all():
        return in_fixed_order(rows_at(rows, chosen))
    adjacent = len(chosen) and (np.diff(chosen) == 1).all()
    return rows.slice(chosen[0], len(chosen)) if adjacent else rows_at(rows, chosen)
