"""The two sides of a comparison: opened, brought to one build, and fine-mapped if they must be."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from finecal.coloc.builds import Partner, find_chain, lifted
from finecal.coloc.evidence import Side
from finecal.coloc.pairs import Places, overlapping
from finecal.coloc.published import is_published, read_published
from finecal.errors import listed, require
from finecal.options.coloc import ColocOptions, for_each_side
from finecal.options.declare import as_list
from finecal.options.reading import ReadOptions
from finecal.options.run import RunOptions
from finecal.pipeline.context import Context
from finecal.pipeline.evidence import stored_side
from finecal.pipeline.gwas import Gwas, read_gwas
from finecal.pipeline.inputs import Inputs, open_inputs
from finecal.pipeline.run import analyse
from finecal.reference.chain import Chain, read_chain
from finecal.regions import ANY_SPECIES, HUMAN, Region, RegionSet, Species
from finecal.results.contents import Contents
from finecal.results.provenance import is_human
from finecal.sumstats.sources import Source, open_source

_ORDINALS = ("first", "second")
# These mean something for a side that is already fine-mapped, too.
_FOR_ANY_SIDE = {"select", "species", "chain"}


@dataclass(frozen=True, slots=True, eq=False)
class Sides:
    first: Side
    second: Side
    chain: Chain | None
    """From the first's build to the second's."""
    loci: Sequence[Places]
    """Those to compare."""
    same: bool = False
    """Whether one file was given twice, as to ask which of its genes share a cause."""


@dataclass(frozen=True, slots=True, eq=False)
class _Given:
    """One side, as far as it is quick to open. With no result or table, it is plain statistics."""

    name: str
    source: object
    options: Mapping[str, object]
    result: Contents | None = None
    table: Source | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.result or self.table)

    @property
    def select(self) -> str | None:
        return ReadOptions.of(self.options).select


def open_sides(
    sources: Sequence[object], options: Mapping[str, object], scratch: Path, context: Context
) -> Sides:
    asked = ColocOptions.of(options)
    first, second = _given(sources, options)
    species = _species(first, second)
    files = [asked.lift, *(side.options.get("chain") for side in (first, second))]
    chains = [read_chain(str(file), species) for file in dict.fromkeys(files) if file]
    # A mistake in the second's options shows before the first is fine-mapped.
    run = _run(second, asked, (), context) if second.is_plain else None

    if first.is_plain:
        inputs, own = _run(first, asked, asked.region, context)
        result = analyse(inputs, read_gwas(inputs, own, context), own, context, None)
        ours = stored_side(result, first.name)
    else:
        ours = _fine_mapped(first, scratch / "first", species, None, context)
        ours = _within(ours, [Region.parse(text, species) for text in asked.region])
    if run:
        return _at_loci_of(ours, second.name, *run, chains, context)

    regions = [place.region for place in ours.places]
    either_way = [*chains, *(chain.inverse() for chain in chains)]
    reach = RegionSet([*regions, *(r for c in either_way for r in c.lift_regions(regions))])
    theirs = _fine_mapped(second, scratch / "second", species, _meets(reach), context)
    chain = find_chain(ours, _partner(theirs), chains, context.notes)
    return Sides(ours, theirs, chain, overlapping(ours, theirs, chain), _is_same(*sources))


def _given(sources: Sequence[object], options: Mapping[str, object]) -> list[_Given]:
    each = for_each_side(options)
    if len(as_list(options.get("select"))) == 1:
        # One name is a trait of the second side, unless that is a result with only one.
        second = _opened(sources[1], each[1], "second")
        single = second.result is not None and not second.result.is_qtl
        each[single].pop("select", None)
        given = [_opened(sources[0], each[0], "first"), replace(second, options=each[1])]
    else:
        given = list(map(_opened, sources, each, _ORDINALS))
    for side, other in (given, given[::-1]):
        unused = [
            f"`{name}`"
            for name, value in side.options.items()
            if name not in _FOR_ANY_SIDE
            and not (other.is_plain and other.options.get(name) == value)
        ]
        require(
            side.is_plain or not unused,
            f"{listed(unused)} is for plain summary statistics, and {side.name} is already "
            "fine-mapped.",
        )
    return given


def _opened(source: object, options: Mapping[str, object], ordinal: str) -> _Given:
    if isinstance(source, Contents):
        return _Given(f"the {ordinal} result", source, options, result=source)
    name = f"the {ordinal} table"
    if isinstance(source, str | os.PathLike):
        name, path = os.fspath(source), Path(source)
        if path.is_dir():
            return _Given(name, source, options, result=Contents.read(path))
        if name == "-" or (path.exists() and not path.is_file()):
            return _Given(name, source, options)  # A pipe can be read only once.
    table, _ = open_source(source, ReadOptions.of(options))
    return _Given(name, source, options, table=table if is_published(table) else None)


def _is_same(first: object, second: object) -> bool:
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return Path(first).resolve() == Path(second).resolve()
    return first is second


def _species(*sides: _Given) -> Species:
    """By which a table's chromosomes are named."""
    stated = [side.options.get("species") for side in sides]
    found = all(is_human(side.result.record) for side in sides if side.result)
    return HUMAN if found and "other" not in stated else ANY_SPECIES


def _run(
    side: _Given, asked: ColocOptions, regions: Sequence[str], context: Context
) -> tuple[Inputs, RunOptions]:
    own = {"region": regions, "alpha": asked.alpha, "build": asked.build, "seed": asked.seed}
    given = {**side.options, **own}
    if "ld" not in given:
        given.pop("chain", None)  # With no panel to lead to, it can only lead to the other side.
    options = RunOptions.of(1, given)
    return open_inputs([side.source], options, context), options


def _fine_mapped(
    side: _Given,
    scratch: Path,
    species: Species,
    near: Callable[[Region], bool] | None,
    context: Context,
) -> Side:
    if side.table:
        context.progress("Reading", 0, None)
        scratch.mkdir()
        return read_published(
            side.table,
            scratch,
            select=side.select,
            species=species,
            near=near,
            threads=context.threads,
            notes=context.notes,
        )
    assert side.result
    whole = stored_side(side.result, side.name)
    if not (select := side.select):
        return whole
    require(side.result.is_qtl, f"{side.name}: it has one trait, so there is none to `select`.")
    require(
        select.lower() in side.result.traits["trait"].str.to_lowercase(),
        f"{side.name}: there is no trait {select}. traits.tsv lists those that it has.",
    )
    return replace(
        whole, places=[p for p in whole.places if str(p.trait).lower() == select.lower()]
    )


def _meets(regions: RegionSet) -> Callable[[Region], bool]:
    return lambda region: bool(regions.overlaps(region.chrom, region.start, region.end))


def _within(side: Side, regions: Sequence[Region]) -> Side:
    meets = _meets(RegionSet(regions))
    return replace(side, places=[p for p in side.places if meets(p.region)]) if regions else side


def _partner(side: Side) -> Partner:
    def variants(region: Region) -> pl.DataFrame:

        near = (place for place in side.places if place.region.chrom == region.chrom)
        best = max(near, key=lambda place: place.region.shared(region.start, region.end))
        return side.read([best])[0].variants

    return Partner(
        name=side.name,
        covers=_meets(RegionSet(place.region for place in side.places)),
        variants=variants,
        named=lambda ids: side.sites.filter(pl.col("id").is_in(ids.implode())).unique().collect(),
    )


def _plain_partner(name: str, gwas: Gwas) -> Partner:
    def named(ids: pl.Series) -> pl.DataFrame:
        wanted = pl.col("id").is_in(ids.implode())
        return pl.concat(
            b.filter(wanted).select("chrom", "pos", "id") for b in gwas.store.batches()
        )

    return Partner(
        name=name,
        covers=lambda region: gwas.count(region) > 0,
        variants=lambda region: next(gwas.rows([region])),
        named=named,
    )


def _at_loci_of(
    first: Side,
    name: str,
    inputs: Inputs,
    options: RunOptions,
    chains: Sequence[Chain],
    context: Context,
) -> Sides:
    """Summary statistics are fine-mapped at each of the first side's loci, significant or not."""
    gwas = read_gwas(inputs, options, context)
    chain = find_chain(first, _plain_partner(name, gwas), chains, context.notes)
    there = {place: lifted(place.region, chain) for place in first.places}
    regions = sorted({at for at in there.values() if at and gwas.count(at)}, key=Region.order)
    if not regions:
        return Sides(first, replace(first, name=name, places=[]), chain, [])
    second = stored_side(
        analyse(replace(inputs, regions=regions), gwas, options, context, None), name
    )
    # The first's loci may overlap each other, and each is compared only with its own copy.
    loci = [pair for pair in overlapping(first, second, chain) if there[pair[0]] == pair[1].region]
    return Sides(first, second, chain, loci)
