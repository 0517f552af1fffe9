"""A region's haplotypes, from which studies are simulated."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from finecal.alleles import VARIANT
from finecal.arguments import checked
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, Notes, listed, require
from finecal.io.delimited import TextTable
from finecal.io.files import Input, PathLike
from finecal.io.frames import as_numbers, as_positions, plain_name
from finecal.ld.calls import as_dosages
from finecal.options.panel import PanelOptions
from finecal.reference.genotype_file import GenotypeFile
from finecal.reference.genotypes import Genotypes
from finecal.reference.opening import open_source
from finecal.reference.samples import choose_samples, everyone
from finecal.reference.source import Source
from finecal.regions import ANY_SPECIES, HUMAN, Region, RegionSet
from finecal.sumstats.formats import NAMES

_MORGANS_PER_BASE = 1e-8  # without a map
_MAP_NAMES = {
    "chrom": NAMES["chrom"],
    "pos": NAMES["pos"],
    "cm": ["cm", "mapcm", "geneticmapcm", "geneticposition"],
}


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Haplotypes:
    """A region's haplotypes, as `read_haplotypes` returns them.

    Parameters
    ----------
    name
        The file that they were read from.
    variants
        Each variant's `chrom`, `pos`, `id`, `effect_allele` and `other_allele`.
    alleles
        Haplotypes × variants, with 1 for the effect allele. Each sample has two adjacent rows.
    samples
        The samples' IDs.
    phased
        Whether each sample is phased.
    morgans
        Each variant's place on the genetic map.
    panel
        The file that gives each sample's population.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> haplotypes.alleles.shape == (2 * len(haplotypes.samples), len(haplotypes.variants))
    True
    """

    name: str
    variants: pl.DataFrame
    alleles: IntArray
    samples: list[str]
    phased: BoolArray
    morgans: FloatArray
    panel: PathLike | None

    def __repr__(self) -> str:
        return f"Haplotypes({len(self.variants):,} variants, {len(self.samples):,} samples)"

    def members(self, population: str | None) -> IntArray:
        """The samples of a population, or of several that are joined by commas."""
        panel = self.panel if population else None
        groups = choose_samples(self.name, self.samples, None, panel, population, Notes())
        return everyone(groups)

    def listed_positions(self, path: PathLike) -> list[int]:
        """The positions of the variants that a file names, by position or by ID, in any column."""
        words = pl.Series(Input(path).lines()).str.extract_all(r"[^\s,;:\"]+").explode()
        named = pl.col("id").is_in(words.implode()) | pl.col("pos").cast(pl.String).is_in(
            words.implode()
        )
        return self.variants.filter(named)["pos"].to_list()

    def take(self, variants: IntArray) -> "Haplotypes":
        alleles = self.alleles.take(variants, axis=1)
        return replace(
            self, variants=self.variants[variants], alleles=alleles, morgans=self.morgans[variants]
        )


@checked
def read_haplotypes(
    path: PathLike,
    *,
    region: str | None = None,
    panel: PathLike | None = None,
    genetic_map: PathLike | None = None,
) -> Haplotypes:
    """Read one region of a panel, to simulate studies from.

    Parameters
    ----------
    path
        PLINK, VCF or BCF genotypes. Arrays and simulated people need them to be phased.
    region
        As `"CHR:START-END"`. By default, the whole of a file that has one chromosome.
    panel
        A file that lists the samples with their populations.
    genetic_map
        A file of positions and centimorgans. By default, a megabase is one centimorgan.

    Returns
    -------
    Haplotypes
        Those of all the panel's samples.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> haplotypes.variants["pos"].is_between(2_000_000, 2_100_000).all()
    True
    """
    source, span = _opened(path, region)
    variants, genotypes = source.read(span, None)
    found = source.haplotypes(span)
    if found is None:
        dosages = as_dosages(genotypes)
        calls = np.rint(np.where(np.isnan(dosages), np.nanmean(dosages, axis=1)[:, None], dosages))
        found = np.stack([calls >= 1, calls >= 2], axis=2), np.zeros(len(source.samples), np.bool_)
    alleles = np.ascontiguousarray(found[0].reshape(len(variants), -1).T, dtype=np.uint8)
    positions = variants["pos"].to_numpy()
    morgans = _map(genetic_map, span, positions) if genetic_map else positions * _MORGANS_PER_BASE
    variants = variants.select(VARIANT)
    return Haplotypes(str(path), variants, alleles, source.samples, found[1], morgans, panel)


def _opened(path: PathLike, region: str | None) -> tuple[GenotypeFile, Region]:
    """No GWAS tells the species, so 23 is taken for X only where the panel's own names fail."""
    for species in (ANY_SPECIES, HUMAN):
        reference = open_source(PanelOptions.of({"ld": path}), Notes(), species=species)
        if not isinstance(reference, Genotypes):
            raise InputError(f"{path}: it holds LD, and haplotypes need a file of genotypes.")
        span = Region.parse(region, species) if region else _only_span(reference)
        found = reference.prepared(RegionSet([span])).file(span)
        if found and len(found[0].listed(span)):
            return found[0], span
    raise InputError(
        f"{path}: it has no genotypes in {span}. It covers {listed(_spans(reference))}."
    )


def _spans(reference: Source) -> list[Region]:
    ends = [pl.col("pos").min().alias("start"), pl.col("pos").max().alias("end")]
    sites = pl.concat(variants.select("chrom", "pos") for variants in reference.variants())
    return sorted(
        (Region(*row) for row in sites.group_by("chrom").agg(ends).rows()), key=Region.order
    )


def _only_span(reference: Genotypes) -> Region:
    spans = _spans(reference)
    require(len(spans) == 1, f"{reference.name}: choose a `region`. It covers {listed(spans)}.")
    return spans[0]


def _map(path: PathLike, span: Region, positions: IntArray) -> FloatArray:
    known = {name: key for key, names in _MAP_NAMES.items() for name in names}
    table = TextTable(path, lambda fields: sum(plain_name(name) in known for name in fields))
    columns = {known[plain_name(name)]: name for name in table.columns if plain_name(name) in known}
    require({"pos", "cm"} <= set(columns), f"{path}: a genetic map needs the columns pos and cM.")
    rows = table.read(dict.fromkeys(columns.values(), pl.String))
    if "chrom" in columns:
        own, as_human = (
            species.chromosomes(rows[columns["chrom"]]) == species.chromosome(span.chrom)
            for species in (ANY_SPECIES, HUMAN)
        )
        rows = rows.filter(own if own.any() else as_human)
    points = (
        pl.DataFrame(
            {
                "pos": as_positions(rows[columns["pos"]], table.name),
                "cm": as_numbers(rows[columns["cm"]], table.name),
            }
        )
        .filter(pl.col("pos").is_not_null(), pl.col("cm").is_finite())
        .sort("pos")
    )
    require(
        len(points) and points["pos"][0] < positions[-1] and points["pos"][-1] > positions[0],
        f"{path}: the map does not cover {span}.",
    )
    return np.maximum.accumulate(np.interp(positions, points["pos"], points["cm"]) / 100)
