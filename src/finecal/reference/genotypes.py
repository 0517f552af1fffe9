"""LD from genotypes: one file or one per chromosome, and the people chosen from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes
from finecal.ld import LD, standardize
from finecal.options.panel import PanelOptions
from finecal.reference.genotype_file import GenotypeFile
from finecal.reference.plink import BedFile, PgenFile, bed_companions, pgen_companions
from finecal.reference.samples import Group, choose_samples
from finecal.reference.source import VARIANTS, Source, nothing
from finecal.reference.vcf import open_vcf
from finecal.regions import Region, RegionSet

# Each ending's opener, and the other files that it reads.
FORMATS: dict[str, tuple[Callable[[Path, int | None], GenotypeFile], Callable[[Path], list[Path]]]]
FORMATS = {
    ".pgen": (PgenFile, pgen_companions),
    ".bed": (BedFile, bed_companions),
    **dict.fromkeys((".bcf", ".vcf.gz", ".vcf.bgz", ".vcf"), (open_vcf, lambda _: [])),
}


def format_of(path: Path) -> str | None:
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)


class Genotypes(Source):
    has_frequencies = True

    def __init__(
        self,
        paths: Mapping[str | None, Path],
        options: PanelOptions,
        notes: Notes,
        threads: int | None,
    ) -> None:
        """`paths` has the file of each chromosome, or under None the one for all."""
        self.name, self._paths = str(options.ld), paths
        self._options, self._notes, self._threads = options, notes, threads
        self._open_file, companions = FORMATS[format_of(next(iter(paths.values()))) or ""]
        self.files = [Path(file) for file in (options.keep, options.panel) if file]
        self.files += [file for path in paths.values() for file in (path, *companions(path))]
        self._opened: dict[str | None, tuple[GenotypeFile, list[Group]]] = {}
        self._ready: Mapping[str | None, tuple[GenotypeFile, list[Group]]] = {}
        first, groups = self._open(next(iter(paths)))
        self.build, self.samples = first.build, len(everyone(groups))

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        for chrom in self._paths:
            if chrom is None or chroms is None or chrom in chroms:
                yield from self._open(chrom)[0].variants()

    def prepared(self, regions: RegionSet) -> "Genotypes":
        chroms = {region.chrom for region in regions}
        files = {c: self._open(c) for c in self._paths if chroms and (c is None or c in chroms)}
        ready = copy(self)
        ready._ready = {
            chrom: (file.prepared(regions, everyone(groups)), groups)
            for chrom, (file, groups) in files.items()
        }
        return ready

    def file(self, chrom: str) -> tuple[GenotypeFile, list[Group]] | None:
        """The prepared genotypes of a chromosome, if there are any, and the people chosen."""
        return self._ready.get(chrom) or self._ready.get(None)

    def listed(self, region: Region) -> pl.DataFrame:
        found = self.file(region.chrom)
        return found[0].listed(region) if found else VARIANTS.to_frame()

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        found = self.file(region.chrom)
        if not found:
            return nothing(self.samples)
        variants, dosages = found[0].read(region, positions)
        ld, frequency = ld_of_groups(dosages, found[1])
        return variants.with_columns(eaf=pl.Series(frequency, dtype=pl.Float64)), ld

    def _open(self, chrom: str | None) -> tuple[GenotypeFile, list[Group]]:
        if chrom not in self._opened:
            file, options = self._open_file(self._paths[chrom], self._threads), self._options
            groups = choose_samples(
                file.name, file.samples, options.keep, options.panel, options.population,
                self._notes,
            )  # fmt: skip
            self._opened[chrom] = file, groups
        return self._opened[chrom]


def ld_of_groups(dosages: FloatArray, groups: Sequence[Group]) -> tuple[LD, FloatArray]:
    """LD and allele frequencies, from float32 dosages of `everyone(groups)`, which are used up."""
    if len(groups) == 1:
        return standardize(np.ascontiguousarray(dosages))[:2]
    columns = (everyone(groups).searchsorted(group.samples) for group in groups)
    parts, frequencies, variances = zip(
        *(standardize(dosages.take(c, axis=1)) for c in columns), strict=True
    )
    shares = np.array([[group.share] for group in groups])
    ld = LD.combine(parts, shares * np.array(variances))
    return ld, (shares * np.array(frequencies)).sum(axis=0)


def everyone(groups: Sequence[Group]) -> IntArray:
    return np.unique(np.concatenate([group.samples for group in groups]))
