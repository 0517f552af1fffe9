"""Phase 3 of the 1000 Genomes Project, fetched a region at a time.

Amazon's copy is used because it still has rsIDs, which were taken out of EBI's.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.errors import InputError, Notes, counted, refusing, require
from finecal.ld import LD
from finecal.ld.calls import Packed
from finecal.options.panel import PanelOptions
from finecal.reference.genotypes import ld_of_groups
from finecal.reference.remote import pieces, tabix
from finecal.reference.remote.cache import (
    Downloads,
    RemoteFile,
    alone,
    cache_folder,
    reading,
    storing,
)
from finecal.reference.remote.named import Named
from finecal.reference.remote.rsids import SITE
from finecal.reference.remote.transfer import cut_short
from finecal.reference.samples import Group, choose_samples, everyone
from finecal.reference.source import VARIANTS, nothing
from finecal.reference.windows import WINDOW, WINDOWS, fixed_sample, window
from finecal.regions import Region, RegionSet

CHROMOSOMES = (*map(str, range(1, 23)), "X")
PEOPLE = RemoteFile(
    f"{SITE}/integrated_call_samples_v3.20130502.ALL.panel",
    "1kg/samples.panel",
    "b4023dc6ee2d62ee89c8d4d347db4d348e65518d66d346574cdae7a4bbd76858",
)
_LONGEST_CHROMOSOME = 249_250_621
# Another trait's significant variants, and so its locus, will not end just where this one's do.
# A locus is fetched with this share of its length again on each side.
_MARGIN = 1 / 6


class ThousandGenomes(Named):
    has_frequencies = True

    def __init__(self, options: PanelOptions, notes: Notes, downloads: Downloads) -> None:
        self.name, self.downloads = str(options.ld), downloads
        self.files = [Path(file) for file in (options.keep, options.panel) if file]
        population = self.name.partition(":")[2].strip()
        require(
            bool(population) != bool(options.population or (options.keep and not population)),
            f'{self.name}: name one population or mix, once, as in `ld="1kg:EUR"` or '
            '`ld="1kg:EUR:0.7,EAS:0.3"`. The largest are AFR, AMR, EAS, EUR and SAS.',
        )
        population = population or options.population or ""
        (path,) = downloads.files("the list of 1000 Genomes' samples", [PEOPLE])
        with reading(path, ValueError, IndexError):
            people = tuple(line.split()[0] for line in path.read_text().splitlines()[1:])
        labels = options.panel or (path if population else None)

        @cache
        def groups(samples: tuple[str, ...]) -> list[Group]:
            return choose_samples("1kg", list(samples), options.keep, labels, population, notes)

        self._groups = groups
        self.samples = len(everyone(groups(people)))

    def prepared(self, regions: RegionSet) -> "ThousandGenomes":
        self.fetch([], list(regions))
        return self

    def listed(self, region: Region) -> pl.DataFrame:
        parts = _pieces(region.chrom).read(region, calls=False)
        return pl.concat([VARIANTS.to_frame(), *(part.select(VARIANTS.names()) for part in parts)])

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        parts = list(_pieces(region.chrom).read(region, calls=True))
        if positions is not None:
            parts = [part.filter(np.isin(part["pos"].to_numpy(), positions)) for part in parts]
        if not sum(map(len, parts)):
            return nothing(self.samples)
        variants, people = pl.concat(parts), _pieces(region.chrom).samples()
        groups, calls = self._groups(people), Packed(variants["calls"].to_numpy(), len(people))
        ld, frequency = ld_of_groups(calls.among(everyone(groups)), groups)
        return variants.select(*VARIANTS, eaf=pl.Series(frequency, dtype=pl.Float64)), ld

    def covers(self, region: Region) -> bool:
        return region.chrom in CHROMOSOMES

    def has_list(self, region: Region) -> bool:
        return not _gaps([region])

    def lists(self, regions: Sequence[Region]) -> list[pl.DataFrame]:
        self._download(regions, "a sample of 1000 Genomes, to tell the genome build")
        return [self.listed(region) for region in regions]

    def fetch(self, loci: Sequence[Region], windows: Sequence[Region] = ()) -> None:
        wanted = [*map(_widened, filter(lambda locus: _gaps([locus]), loci)), *windows]
        lacking = list(RegionSet([region for region in wanted if _gaps([region])]))
        self._download(lacking, f"{counted(len(lacking), 'region')} of 1000 Genomes")

    def _download(self, regions: Sequence[Region], what: str) -> None:
        if not (gaps := _gaps(regions)):
            return
        files = {gap.chrom: _index_file(gap.chrom) for gap in gaps}
        self.downloads.files("indexes of 1000 Genomes", list(files.values()))
        indexes = {}
        for chrom, file in files.items():
            with reading(file.path, InputError):
                indexes[chrom] = tabix.read_index(file.path, chrom)
        size = sum(indexes[gap.chrom].size(gap.start, gap.end) for gap in gaps)
        jobs = [partial(self._fill, gap, indexes[gap.chrom]) for gap in gaps]
        self.downloads.carry_out(what, SITE, size, jobs)

    def _fill(self, wanted: Region, index: tabix.Index) -> None:
        url, kept = vcf_address(wanted.chrom), _pieces(wanted.chrom)
        self._fetch_samples(wanted.chrom, index)
        people = len(kept.samples())
        with alone(f"1kg/{wanted.chrom}/{(wanted.start - 1) // pieces.CELL}"):
            for gap in kept.gaps(wanted):  # Another run may have fetched some of it by now.
                span = index.span(gap.start, gap.end)
                past_the_end = span[0] == index.marks[-1]
                texts = () if past_the_end else tabix.lines_from(self.downloads, url, *span)
                with refusing(lambda _: cut_short(url), ValueError):
                    variants = pieces.parse(texts, gap, people)
                kept.keep(gap, variants)

    def _fetch_samples(self, chrom: str, index: tabix.Index) -> None:
        kept = _pieces(chrom)
        with alone(f"1kg/{chrom}/samples"):
            if not kept.samples_path.exists():
                names = tabix.sample_names(self.downloads, vcf_address(chrom), index)
                with storing(kept.samples_path) as file:
                    file.write(names + b"\n")


def vcf_address(chrom: str) -> str:
    version = "v1b" if chrom == "X" else "v5a"
    name = f"ALL.chr{chrom}.phase3_shapeit2_mvncall_integrated_{version}.20130502.genotypes.vcf.gz"
    return f"{SITE}/{name}"


def whole_genome() -> list[Region]:
    return [Region(chrom, 1, _LONGEST_CHROMOSOME) for chrom in CHROMOSOMES]


def likely_windows() -> list[Region]:
    """The windows from which the prior is learned, for any file that covers the genome.

    About half of the possible windows lie past a chromosome's end or hold no variants.
    """
    numbers = range(_LONGEST_CHROMOSOME // WINDOW + 1)
    return fixed_sample((window(c, n) for c in CHROMOSOMES for n in numbers), 3 * WINDOWS)


def cached_bases() -> dict[str, int]:
    """How much the cache has of each chromosome that it has any of."""
    bases = {at.chrom: _pieces(at.chrom).bases(at) for at in whole_genome()}
    return {chrom: count for chrom, count in bases.items() if count}


def _index_file(chrom: str) -> RemoteFile:
    def check(path: Path) -> None:
        tabix.read_index(path, chrom)

    return RemoteFile(f"{vcf_address(chrom)}.tbi", f"1kg/chr{chrom}/index.tbi", keep=check)


def _pieces(chrom: str) -> pieces.Pieces:
    """A chromosome's name comes from the user's file, so only a known one may name a folder."""
    return pieces.Pieces(cache_folder() / "1kg" / (f"chr{chrom}" if chrom in CHROMOSOMES else "-"))


def _gaps(regions: Sequence[Region]) -> list[Region]:
    possible = (
        Region(at.chrom, max(at.start, 1), min(at.end, _LONGEST_CHROMOSOME))
        for at in regions
        if at.chrom in CHROMOSOMES and at.start <= _LONGEST_CHROMOSOME
    )
    return [*dict.fromkeys(gap for at in possible for gap in _pieces(at.chrom).gaps(at))]


def _widened(locus: Region) -> Region:
    margin = int((locus.end - locus.start) * _MARGIN)
    return Region(locus.chrom, max(locus.start - margin, 1), locus.end + margin)
