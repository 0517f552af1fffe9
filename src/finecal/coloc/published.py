"""Tables of log Bayes factors, as the eQTL Catalogue and FinnGen publish them.

Each has a row for each trait and variant, and a column for each of SuSiE's effects. A whole one
can have tens of millions of rows, so it is read once into a scratch folder, and taken from there
a few loci at a time.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from finecal.alleles import VARIANT
from finecal.arrays import FloatArray
from finecal.coloc.evidence import Evidence, Place, Side, Signal
from finecal.errors import InputError, Notes, listed, require
from finecal.io.files import writing_scratch
from finecal.io.frames import (
    MISSING,
    as_numbers,
    as_positions,
    as_text,
    by_distinct,
    plain_name,
    rows_at,
)
from finecal.parallel import in_order
from finecal.regions import Region, Species
from finecal.sumstats.complete import short_name
from finecal.sumstats.layout import several
from finecal.sumstats.sources import Source

EFFECTS = 10
"""How many columns of log Bayes factors the eQTL Catalogue's tables have."""
# Each key's names. FinnGen's allele2 is the alternative allele, which its effects are for.
_NAMES = {
    "trait": "moleculartraitid trait phenotypeid",
    "region": "region",
    "site": "variant v variantid",
    "id": "rsid variant v variantid",
    "chrom": "chromosome chrom chr",
    "pos": "position pos",
    "other_allele": "ref allele1 otherallele",
    "effect_allele": "alt allele2 effectallele",
    "beta": "beta",
    "se": "se",
}
_SITE = (
    r"^(?<chrom>.+?)[:_](?<pos>\d+)(?:[:_](?<other_allele>[^:_/]+)[:_/](?<effect_allele>[^:_/]+))?$"
)
# SuSiE always writes all its effects. One under which no variant has a Bayes factor of 20 is no
# signal, and could not reach an H4 of a half under coloc's prior.
_WEAKEST = 3.0
_ROWS_PER_GROUP = 20_000


@dataclass(frozen=True, slots=True)
class _Layout:
    columns: dict[str, str]
    """Each key's column. `lbf1` is the first effect's log Bayes factor, and `mean1` its size."""
    effects: Sequence[int]


def _effects(header: Iterable[str]) -> dict[int, str]:
    found = ((re.fullmatch(r"lbfvariable(\d+)", plain_name(name)), name) for name in header)
    return dict(sorted((int(match[1]), name) for match, name in found if match))


def is_published(source: Source) -> bool:
    return bool(_effects(source.columns))


def read_published(
    source: Source,
    scratch: Path,
    *,
    select: str | None,
    species: Species,
    near: Callable[[Region], bool] | None,
    threads: int,
    notes: Notes,
) -> Side:
    """With `near`, a locus that fails it need not be kept."""
    name, layout = source.name, _layout(source)
    require(not select or "trait" in layout.columns, f"{name}: `select` needs a column of traits.")
    # On another build a locus may lie anywhere, and its rsIDs could still place it.
    near = None if plain_name(layout.columns.get("id", "")) == "rsid" else near
    types = {column: _type_of(key) for key, column in layout.columns.items()}

    def keep(task: tuple[int, object]) -> tuple[pl.DataFrame, list[str | None]]:
        rows = _rows(name, source.parse(task[1], types), layout, species)
        traits = rows["trait"].unique(maintain_order=True).to_list()
        if select:
            rows = rows.filter(pl.col("trait").str.to_lowercase() == select.lower())
        if near:
            far = [text for text in rows["region"].unique() if _is_far(text, species, near)]
            rows = rows.filter(~pl.col("region").is_in(far))
        with writing_scratch():
            path = scratch / f"{task[0]}.parquet"
            rows.write_parquet(path, compression="lz4", row_group_size=_ROWS_PER_GROUP)
        ends = {"start": pl.col("pos").min(), "end": pl.col("pos").max()}
        loci = rows.group_by(_KEY, maintain_order=True).agg(**ends)
        return loci.with_columns(part=pl.lit(str(path))), traits

    parts = list(in_order(keep, enumerate(source.pieces()), threads))
    traits = [*dict.fromkeys(trait for _, own in parts for trait in own)]
    require(traits, f"{name}: it has a header, but no rows.")
    if select and select.lower() not in (str(trait).lower() for trait in traits):
        raise several(name, [trait for trait in traits if trait], select)
    loci = pl.concat(own for own, _ in parts).group_by(_KEY, maintain_order=True)
    index = {}
    for *key, start, end, files in loci.agg(pl.min("start"), pl.max("end"), "part").rows():
        region = _region(key[1], species) or Region(key[2], start, end)
        require(
            region.chrom == key[2],
            f"{name}: region {key[1]} has a variant on chromosome {key[2]}.",
        )
        index[Place(key[0] or None, region)] = tuple(key), files

    def read(places: Sequence[Place]) -> list[Evidence]:
        if not places:
            return []
        files = [*dict.fromkeys(file for place in places for file in index[place][1])]
        keys = zip(*(index[place][0] for place in places), strict=True)
        wanted = (pl.col(key).is_in(set(own)) for key, own in zip(_KEY, keys, strict=True))
        rows = pl.scan_parquet(files, glob=False).filter(wanted).collect()
        found = rows.partition_by(_KEY, as_dict=True)
        return [_evidence(name, at, found[index[at][0]], layout, notes) for at in places]

    files = [scratch / f"{number}.parquet" for number in range(len(parts))]
    sites = pl.scan_parquet(files, glob=False).select("chrom", "pos", "id")
    return Side(name=name, places=list(index), read=read, sites=sites)


_KEY = ["trait", "region", "chrom"]


def _layout(source: Source) -> _Layout:
    effects, plain = _effects(source.columns), {plain_name(c): c for c in source.columns[::-1]}
    columns = {f"lbf{number}": column for number, column in effects.items()}
    for key, names in (_NAMES | {f"mean{number}": f"mean{number}" for number in effects}).items():
        if column := next(filter(None, map(plain.get, names.split())), None):
            columns[key] = column
    require(
        "site" in columns or {"chrom", "pos"} <= set(columns),
        f"{source.name}: it has log Bayes factors, but no variants. It needs the columns "
        "chromosome and position, or variant as in chr1_12345_A_G.",
    )
    repeats = [column for column in columns.values() if f"{column}#2" in source.columns]
    require(not repeats, f"{source.name}: it has two columns named {listed(repeats)}.")
    return _Layout(columns, list(effects))


def _type_of(key: str) -> type[pl.DataType]:
    is_number = key in ("beta", "se") or key[-1].isdecimal()
    return pl.Float64 if is_number else pl.Int64 if key == "pos" else pl.String


def _region(text: str, species: Species) -> Region | None:
    # The window of a gene near the start of its chromosome begins before it.
    with suppress(InputError):
        return Region.parse(re.sub(r":-\d+-", ":1-", text), species)
    return None


def _is_far(text: str, species: Species, near: Callable[[Region], bool]) -> bool:
    region = _region(text, species)
    return region is not None and not near(region)


def _rows(name: str, raw: pl.DataFrame, layout: _Layout, species: Species) -> pl.DataFrame:
    """A piece of the file, with its keys as the names of its columns."""
    given = {key: raw[column] for key, column in layout.columns.items()}
    nothing = pl.Series(dtype=pl.String).extend_constant(None, len(raw))
    site = as_text(given.get("site", nothing))
    given = site.str.extract_groups(_SITE).struct.unnest().to_dict() | given

    def text(key: str) -> pl.Series:
        return as_text(given.get(key, nothing)).str.strip_chars()

    def allele(key: str) -> pl.Series:
        return by_distinct(text(key), lambda a: None if a.upper() in MISSING else a.upper())

    numbers = {key: as_numbers(given[key], name) for key in given if _type_of(key) is pl.Float64}
    rows = pl.DataFrame(
        {
            "trait": text("trait").fill_null(""),
            "region": text("region").fill_null(""),
            "chrom": species.chromosomes(given["chrom"]),
            "pos": as_positions(given["pos"], name),
            "id": text("id").replace(MISSING, None),
            "effect_allele": allele("effect_allele"),
            "other_allele": allele("other_allele"),
            **numbers,
        }
    )
    if len(lost := rows.filter(pl.any_horizontal(pl.col("chrom", "pos").is_null()))):
        raise InputError(
            f"{name}: variant {lost['id'][0] or 'with no name'} has no chromosome and position. "
            "Give those in columns of their own, or name variants as in chr1_12345_A_G."
        )
    return rows


def _evidence(name: str, at: Place, rows: pl.DataFrame, layout: _Layout, notes: Notes) -> Evidence:
    where = f"{at.trait} at {at.region}" if at.trait else str(at.region)
    strongest = rows.select(pl.max(*(f"lbf{number}" for number in layout.effects))).row(0)
    heights = {n: top for n, top in zip(layout.effects, strongest, strict=True) if top is not None}
    require(heights, f"{name}: {where} has no log Bayes factors.")
    effects = [number for number, height in heights.items() if height > _WEAKEST]
    effects = effects or [max(heights, key=lambda n: (heights[n] != 0, heights[n]))]
    factors = [f"lbf{number}" for number in effects]
    if len(whole := rows.drop_nulls(factors)) < len(rows):
        notes.add(f"{name}: variants that lack a log Bayes factor were left out.")
    rows = _distinct(name, where, whole, factors)

    def matrix(keys: Iterable[str]) -> FloatArray:
        lacking = np.full(len(rows), np.nan)
        return np.array([rows[key].to_numpy() if key in rows else lacking for key in keys])

    lbf, (beta, se) = matrix(factors), matrix(["beta", "se"])
    require(lbf.size, f"{name}: no variant of {where} has a log Bayes factor for every signal.")
    require(np.isfinite(lbf).all(), f"{name}: {where} has an infinite log Bayes factor.")
    # A marginal effect is the sum of all the signals', so it speaks for one only if that is alone.
    z = np.divide(beta, se, out=np.full(lbf.shape, np.nan), where=(se > 0) & (len(effects) == 1))
    means = matrix(f"mean{number}" for number in effects)
    tops = rows_at(rows, lbf.argmax(axis=1)).select(short_name()).to_series()
    return Evidence(
        place=at,
        signals=list(map(Signal, effects, tops)),
        variants=rows.select(VARIANT),
        lbf=lbf,
        z=z,
        r=np.full(lbf.shape, np.nan),
        direction=np.sign(np.nan_to_num(np.where(np.isnan(means), z, means))),
    )


def _distinct(name: str, where: str, rows: pl.DataFrame, factors: Sequence[str]) -> pl.DataFrame:
    """In order of position. The eQTL Catalogue repeats a variant for each rsID that it has."""
    rows = rows.sort("pos", "other_allele", "effect_allele", "id")
    if rows["pos"].n_unique() == len(rows):
        return rows
    unnamed = pl.when(pl.col("effect_allele").is_null()).then("id")
    variant = pl.struct("pos", "effect_allele", "other_allele", unnamed.alias("name"))
    rows = rows.filter(pl.struct(variant.alias("variant"), *factors).is_first_distinct())
    if len(twice := rows.filter(variant.is_duplicated())):
        raise InputError(
            f"{name}: {where} lists {twice.select(short_name())[0, 0]} twice, with different "
            "log Bayes factors. If the file holds several traits, name them in a column trait."
        )
    return rows


def published_rows(loci: Iterable[Evidence], trait: str, effects: int) -> Iterator[pl.DataFrame]:
    """Loci in the eQTL Catalogue's layout. `trait` is the name for those that have none."""
    for locus in loci:
        alleles = pl.format("_{}_{}", "other_allele", "effect_allele")
        lbf = defaultdict(float, enumerate(locus.lbf.astype(np.float32), 1))
        yield locus.variants.select(
            molecular_trait_id=pl.lit(locus.place.trait or trait),
            region=pl.lit(f"chr{locus.place.region}"),
            variant=pl.format("chr{}_{}{}", "chrom", "pos", alleles.fill_null("")),
            chromosome="chrom",
            position="pos",
            **{
                f"lbf_variable{number}": pl.lit(lbf[number], pl.Float32)
                for number in range(1, effects + 1)
            },
        )
