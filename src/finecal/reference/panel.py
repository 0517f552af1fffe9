"""A reference panel: one file or one per chromosome, and the people chosen from it."""

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from finecal.alleles import align
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, Notes, require
from finecal.ld import LD, standardize
from finecal.options.panel import PanelOptions
from finecal.reference.matrix import read_matrix
from finecal.reference.plink import BedSource, PgenSource
from finecal.reference.samples import Group, choose_samples
from finecal.reference.source import VARIANTS, Source
from finecal.reference.vcf import open_vcf
from finecal.regions import Region, RegionSet, chromosome

_FORMATS: dict[str, Callable[[Path, int | None], Source]] = {
    ".pgen": PgenSource, ".bed": BedSource, ".bcf": open_vcf,
    ".vcf.gz": open_vcf, ".vcf.bgz": open_vcf, ".vcf": open_vcf,
}  # fmt: skip
_COMPANION = re.compile(r"\.(bim|fam|psam|pvar(\.zst)?|tbi|csi)$")


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """A panel's LD for some variants of a GWAS: in their order, and for their effect alleles."""

    ld: LD
    signed: BoolArray
    """False where the variant has no LD, or where which allele is which is a guess."""
    frequency: FloatArray
    found: BoolArray
    site_found: BoolArray


class Panel:
    def __init__(self, options: PanelOptions, notes: Notes, threads: int | None = None) -> None:
        self.name, self._options = str(options.ld), options
        self._notes, self._threads = notes, threads
        self._paths = _find_files(self.name)
        self._sources: dict[Path, tuple[Source, list[Group]]] = {}
        self._matrix: tuple[pl.DataFrame, LD] | None = None
        self.files = [Path(file) for file in (options.keep, options.panel) if file]
        self.moved: pl.DataFrame | None = None
        """Each rsID's position in the panel, where the GWAS is on another build."""
        first = next(iter(self._paths.values()))
        if _format_of(first):
            self._open(first)
            return
        variants, ld, files = read_matrix(first, options.ld_variants, options.ld_samples)
        require(
            None in self._paths and not self.files,
            f"{self.name}: an LD matrix is one file, and has no samples to choose from.",
        )
        self._matrix = variants, ld
        self.files += files
        for repair in ld.repairs:
            notes.add(f"{self.name} was repaired: {repair}.")

    @property
    def build(self) -> str | None:
        return next((source.build for source, _ in self._sources.values()), None)

    @property
    def samples(self) -> float:
        if self._matrix:
            return self._matrix[1].samples
        return len(_everyone(next(iter(self._sources.values()))[1]))

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        """Every variant, in batches. Files for other chromosomes than these may be skipped."""
        if self._matrix:
            yield self._matrix[0]
            return
        for chrom, path in self._paths.items():
            if chrom is None or chroms is None or chrom in chroms:
                yield from self._open(path)[0].variants()

    def prepare(self, regions: RegionSet) -> None:
        """Read the panel's index for all the regions that `match` will be asked about."""
        chroms = {region.chrom for region in regions}
        for chrom, path in self._paths.items():
            if not self._matrix and chroms and (chrom is None or chrom in chroms):
                source, groups = self._open(path)
                source.prepare(regions, _everyone(groups))

    def source(self, chrom: str) -> Source | None:
        """The prepared genotypes of a chromosome, if the panel has them."""
        path = self._paths.get(chrom) or self._paths.get(None)
        return self._sources[path][0] if path in self._sources else None

    def count(self, region: Region) -> int:
        if self._matrix:
            variants = self._matrix[0]
            return int(
                (RegionSet([region]).holds(variants) | variants["pos"].is_null().to_numpy()).sum()
            )
        source = self.source(region.chrom)
        return source.count(region.chrom, region.start, region.end) if source else 0

    def match(self, rows: pl.DataFrame) -> Match:
        """Match variants of one chromosome, by position and alleles."""
        chrom = rows["chrom"][0]
        if self.moved is not None:
            rows = rows.drop("chrom", "pos").join(
                self.moved, on="id", how="left", maintain_order="left"
            )
            rows = rows.with_columns(pl.when(chrom=chrom).then("pos"))
        variants, ld = self._read(chrom, np.sort(rows["pos"].drop_nulls().to_numpy()))
        pairs = align(rows, variants, ["id" if variants["pos"].has_nulls() else "pos"])

        def spread(values: object, rest: object, at: IntArray = pairs.rows) -> np.ndarray:
            full = np.full(len(rows), rest)
            full[at] = values
            return full

        if not len(ld):
            ld = LD(np.zeros((1, 1), dtype=np.float32), np.array([False]), ld.samples)
        if len(pairs.rows) == len(rows) == len(ld) and np.array_equal(pairs.rows, pairs.targets):
            ld.factor[pairs.signs < 0] *= -1  # It is this call's own, and too large to copy idly.
        else:
            ld = ld.take(spread(pairs.targets, 0), spread(pairs.signs, 0))
        frequency = variants["eaf"].to_numpy()[pairs.targets]
        return Match(
            ld,
            spread(pairs.settled, False) & ld.known,
            spread(np.where(pairs.signs > 0, frequency, 1 - frequency), np.nan),
            spread(True, False),
            spread(True, False, pairs.same_site),
        )

    def _read(self, chrom: str, positions: IntArray) -> tuple[pl.DataFrame, LD]:
        no_frequency = pl.lit(None, pl.Float64).alias("eaf")
        if self._matrix:
            variants, ld = self._matrix
            here = (variants["chrom"] == chrom).fill_null(True)
            return variants.filter(here).with_columns(no_frequency), ld.take(
                here.arg_true().to_numpy()
            )
        source = self.source(chrom)
        if source is None or not len(positions):
            empty = standardize(np.empty((0, 2), dtype=np.float32))[0]
            return VARIANTS.to_frame().with_columns(no_frequency), empty
        groups = self._sources[source.files[0]][1]
        variants, dosages = source.read(chrom, positions)
        if len(groups) == 1:
            ld, frequency, _ = standardize(np.ascontiguousarray(dosages))
        else:
            columns = (_everyone(groups).searchsorted(group.samples) for group in groups)
            parts, frequencies, variances = zip(
                *(standardize(dosages.take(c, axis=1)) for c in columns), strict=True
            )
            shares = np.array([[group.share] for group in groups])
            ld = LD.combine(parts, shares * np.array(variances))
            frequency = (shares * np.array(frequencies)).sum(axis=0)
        return variants.with_columns(eaf=pl.Series(frequency, dtype=pl.Float64)), ld

    def _open(self, path: Path) -> tuple[Source, list[Group]]:
        if path not in self._sources:
            source = _FORMATS[_format_of(path) or ""](path, self._threads)
            options = self._options
            groups = choose_samples(
                source.name, source.samples, options.keep, options.panel, options.population,
                self._notes,
            )  # fmt: skip
            self._sources[path] = source, groups
            self.files += source.files
        return self._sources[path]


def _everyone(groups: list[Group]) -> IntArray:
    return np.unique(np.concatenate([group.samples for group in groups]))


def _format_of(path: Path) -> str | None:
    return next((suffix for suffix in _FORMATS if path.name.lower().endswith(suffix)), None)


def _find_files(name: str) -> dict[str | None, Path]:
    """The file for each chromosome, or under None the one for all. The ending may be left off."""
    stem = _COMPANION.sub("", name)
    for pattern in (stem, *(stem + suffix for suffix in _FORMATS)):
        if "{chrom}" not in pattern:
            if Path(pattern).is_file():
                return {None: Path(pattern)}
            continue
        parts = str(Path(pattern)).split("{chrom}")
        shape = re.compile(re.escape(parts[0]) + r"(\w+)" + r"\1".join(map(re.escape, parts[1:])))
        paths = sorted(glob.glob("*".join(map(glob.escape, parts))))  # noqa: PTH207
        found = {chromosome(at[1]): Path(at[0]) for at in map(shape.fullmatch, paths) if at}
        found.pop(None, None)
        if found:
            return found
    raise InputError(f"{name}: there is no such file, with or without a panel's ending.")
