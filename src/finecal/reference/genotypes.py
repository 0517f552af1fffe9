"""LD from genotypes: one file or one per chromosome, and the people chosen from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes
from finecal.ld import LD, measure
from finecal.ld.calls import Genotyped, Packed
from finecal.options.panel import PanelOptions
from finecal.reference.bgen import BgenFile, bgen_companions
from finecal.reference.genotype_file import GenotypeFile
from finecal.reference.plink import BedFile, PgenFile, bed_companions, pgen_companions
from finecal.reference.samples import Group, choose_samples, everyone
from finecal.reference.source import VARIANTS, Source, nothing
from finecal.reference.vcf import open_vcf
from finecal.regions import Region, RegionSet, Species

# Each ending's opener, and the other files that it reads.
Opener = Callable[[Path, Species, int | None], GenotypeFile]
FORMATS: dict[str, tuple[Opener, Callable[[Path], list[Path]]]] = {
    ".pgen": (PgenFile, pgen_companions),
    ".bed": (BedFile, bed_companions),
    ".bgen": (BgenFile, bgen_companions),
    **dict.fromkeys((".bcf", ".vcf.gz", ".vcf.bgz", ".vcf"), (open_vcf, lambda _: [])),
}


def format_of(path: Path) -> str | None:
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)


class Genotypes(Source):
    has_frequencies = True

    def __init__(
        self,
        paths: Mapping[Path, str | None],
        options: PanelOptions,
        species: Species,
        notes: Notes,
        threads: int | None,
    ) -> None:
        """`paths` has each file's chromosome, or None for the one file that has them all."""
        self.name, self._paths, self._species = str(options.ld), paths, species
        self._options, self._notes, self._threads = options, notes, threads
        self._open_file, companions = FORMATS[format_of(next(iter(paths))) or ""]
        self.files = [Path(file) for file in (options.keep, options.panel) if file]
        self.files += [file for path in paths for file in (path, *companions(path))]
        self._opened: dict[Path, tuple[GenotypeFile, list[Group]]] = {}
        self._ready: Mapping[Path, tuple[GenotypeFile, list[Group]]] = {}
        first, groups = self._open(next(iter(paths)))
        self.build, self.samples = first.build, len(everyone(groups))

    def people(self) -> list[str]:
        """The IDs of those who were chosen."""
        file, groups = self._open(next(iter(self._paths)))
        return [file.samples[sample] for sample in everyone(groups)]

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        for path in self._paths if chroms is None else self._holding(chroms):
            yield from self._open(path)[0].variants()

    def prepared(self, regions: RegionSet) -> "Genotypes":
        files = {path: self._open(path) for path in self._holding({at.chrom for at in regions})}
        ready = copy(self)
        ready._ready = {
            path: (file.prepared(regions, everyone(groups)), groups)
            for path, (file, groups) in files.items()
        }
        return ready

    def file(self, region: Region) -> tuple[GenotypeFile, list[Group]] | None:
        """The prepared genotypes of a region, if there are any, and the people chosen.

        The ends of X often have a file of their own, with other people. The fuller file is taken.
        """
        files = [self._ready[p] for p in self._holding({region.chrom}) if p in self._ready]
        if len(files) > 1:
            return max(files, key=lambda found: len(found[0].listed(region)))
        return files[0] if files else None

    def listed(self, region: Region) -> pl.DataFrame:
        found = self.file(region)
        return found[0].listed(region) if found else VARIANTS.to_frame()

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        found = self.file(region)
        if not found:
            return nothing(self.samples)
        variants, genotypes = found[0].read(region, positions)
        ld, frequency = ld_of_groups(genotypes, found[1])
        return variants.with_columns(eaf=pl.Series(frequency, dtype=pl.Float64)), ld

    def _holding(self, chroms: set[str]) -> list[Path]:
        return [path for path, own in self._paths.items() if chroms and own in (None, *chroms)]

    def _open(self, path: Path) -> tuple[GenotypeFile, list[Group]]:
        if path not in self._opened:
            file, options = self._open_file(path, self._species, self._threads), self._options
            groups = choose_samples(
                file.name, file.samples, options.keep, options.panel, options.population,
                self._notes,
            )  # fmt: skip
            self._opened[path] = file, groups
        return self._opened[path]


def ld_of_groups(genotypes: Genotyped, groups: Sequence[Group]) -> tuple[LD, FloatArray]:
    """LD and allele frequencies, from genotypes of `everyone(groups)`, which are used up."""
    if len(groups) == 1:
        return measure(genotypes)[:2]
    columns = (everyone(groups).searchsorted(group.samples) for group in groups)
    apart = (
        genotypes.among(own) if isinstance(genotypes, Packed) else genotypes.take(own, axis=1)
        for own in columns
    )
    parts, frequencies, variances = zip(*map(measure, apart), strict=True)
    shares = np.array([[group.share] for group in groups])
    ld = LD.combine(parts, shares * np.array(variances))
    return ld, (shares * np.array(frequencies)).sum(axis=0)
