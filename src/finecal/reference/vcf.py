"""VCF and BCF, with an index or without one."""

import re
import tempfile
import threading
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import polars as pl

from finecal.alleles import trimmed
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, refusing, require
from finecal.io.files import Input, require_whole_bgzip, truncated, writing_scratch
from finecal.jit import kernel
from finecal.reference.genotype_file import DosageFile, GenotypeFile, require_fits, variants_of
from finecal.reference.source import VARIANTS, VariantIndex
from finecal.regions import Region, RegionSet, Species

if TYPE_CHECKING:
    from cyvcf2 import VCF, Variant

Record: TypeAlias = "Variant"

_BUILDS = {"GRCh37": "GRCh37|hg19|b37|hs37|g1k_v37|249250621", "GRCh38": "GRCh38|hg38|248956422"}
_RECORDS_PER_BATCH = 200_000
_HAPLOID = -2  # how cyvcf2 pads a call that has one allele


def open_vcf(path: Path, species: Species, threads: int | None) -> GenotypeFile:
    """The index of a symbolic link may lie beside the link, or beside its target."""
    for place in (path.absolute(), path.resolve()):
        if any(Path(f"{place}{suffix}").exists() for suffix in (".tbi", ".csi")):
            return IndexedVcf(path, place, species)
    return UnindexedVcf(path, path.absolute(), species)


class _Vcf(GenotypeFile):
    def __init__(self, path: Path, place: Path, species: Species) -> None:
        """`place` is absolute, so that htslib cannot take it for an address."""
        from cyvcf2.cyvcf2 import set_htslib_log_level

        set_htslib_log_level(0)
        warnings.filterwarnings("ignore", "no intervals found for", UserWarning)
        self.name, self.path, self._species = str(path), place, species
        require_whole_bgzip(path)
        with self._failures():
            vcf = self._open(None)
        self.samples = vcf.samples
        require(self.samples, f"{path}: it holds no samples' genotypes.")
        about = "".join(re.findall(r"##(?:reference|contig=<ID=(?:chr)?1,).*", vcf.raw_header))
        self.build = next(
            (name for name, signs in _BUILDS.items() if re.search(signs, about)), None
        )

    def _open(self, samples: list[str] | None) -> "VCF":
        from cyvcf2 import VCF

        return VCF(str(self.path), samples=samples)

    def _names(self, samples: IntArray) -> list[str] | None:
        return None if len(samples) == len(self.samples) else [self.samples[i] for i in samples]

    def _failures(self) -> AbstractContextManager[None]:
        problem = f"{self.name}: it is damaged, truncated or not a VCF"
        # cyvcf2 raises the base class.
        return refusing(lambda error: InputError(f"{problem} ({error})."), Exception)

    def _frame(self, rows: list[tuple[object, ...]]) -> pl.DataFrame:
        return variants_of(rows, self._species)

    def _frames(self, records: Iterable[Record]) -> Iterator[pl.DataFrame]:
        rows = (row for record in records for row in _rows(record))
        with self._failures():
            while batch := list(islice(rows, _RECORDS_PER_BATCH)):
                yield self._frame(batch)

    def _all(self, samples: list[str] | None, regions: RegionSet | None) -> Iterator[Record]:
        for record in self._open(samples):
            if regions is None or regions.overlaps(
                self._species.chromosome(record.CHROM) or "", record.POS, record.POS
            ):
                yield record

    def variants(self, regions: RegionSet | None = None) -> Iterator[pl.DataFrame]:
        return self._frames(self._all([], regions))


class IndexedVcf(_Vcf):
    def _prepare(self, regions: RegionSet, samples: IntArray) -> None:
        self._samples, self._handles = samples, threading.local()

    def listed(self, region: Region) -> pl.DataFrame:
        return pl.concat([VARIANTS.to_frame(), *self._frames(self._query(region))])

    def read(self, region: Region, positions: IntArray | None) -> tuple[pl.DataFrame, FloatArray]:
        wanted = None if positions is None else set(positions.tolist())
        rows, dosages = [], []
        with self._failures():
            for record in self._query(region):
                if wanted is not None and record.POS not in wanted:
                    continue
                rows += _rows(record)
                dosages.append(_dosages(record, len(self._samples)))
                require_fits(self.name, len(rows), len(self._samples))
        return self._frame(rows), np.concatenate(
            [*dosages, np.empty((0, len(self._samples)), np.float32)]
        )

    def haplotypes(self, region: Region) -> tuple[IntArray, BoolArray] | None:
        with self._failures():
            return _haplotypes(self._query(region))

    def _query(self, region: Region) -> Iterator[Record]:
        """Each thread keeps a handle of its own, and with it the index."""
        local, chrom, start, end = self._handles, region.chrom, region.start, region.end
        if not hasattr(local, "vcf"):
            local.vcf = self._open(self._names(self._samples))
            local.contigs = [(self._species.chromosome(name), name) for name in local.vcf.seqnames]
        for known_as, contig in local.contigs:
            if known_as == chrom:
                yield from (
                    r for r in local.vcf(f"{contig}:{max(start, 1)}-{end}") if start <= r.POS
                )


class UnindexedVcf(_Vcf, DosageFile):
    """Read through once. The dosages in the regions that are needed wait in a temporary file."""

    def _prepare(self, regions: RegionSet, samples: IntArray) -> None:
        last = deque(
            Input(self.name).blocks(), maxlen=1
        )  # htslib takes a cut gzip for a whole one.
        if self.path.suffix != ".bcf" and not last[0].endswith((b"\n", b"\r")):
            raise truncated(self.name)
        self._samples, rows = samples, []
        with (
            writing_scratch(),
            tempfile.TemporaryFile() as file,
        ):
            with self._failures():
                for record in self._all(self._names(samples), regions):
                    rows += _rows(record)
                    file.write(_dosages(record, len(samples)).data)
            file.write(b"\0")  # An empty file cannot be mapped.
            file.flush()
            self._stored = np.memmap(file, np.float32, "r", shape=(len(rows), len(samples)))
        self._index = VariantIndex(self._frame(rows).with_columns(row=pl.int_range(pl.len())))

    def _dosages(self, rows: IntArray, alts: IntArray) -> FloatArray:
        return np.asarray(self._stored[rows])

    def haplotypes(self, region: Region) -> tuple[IntArray, BoolArray] | None:
        with self._failures():
            records = self._all(self._names(self._samples), RegionSet([region]))
            return _haplotypes(sorted(records, key=lambda r: r.POS))


def _rows(record: Record) -> list[tuple[object, ...]]:
    site, ref = (record.CHROM, record.POS, record.ID), record.REF.upper()
    return [
        (*site, *trimmed(alt.upper(), ref), 0, number) for number, alt in enumerate(record.ALT, 1)
    ]


def _dosages(record: Record, samples: int) -> FloatArray:
    """ALT alleles × samples: DS where there is one, and otherwise counted from GT."""
    fields = record.FORMAT
    dosages = np.full((len(record.ALT), samples), np.nan, dtype=np.float32)
    require("GT" in fields or "DS" in fields, "its records have neither GT nor DS")
    calls = record.genotype.array() if "GT" in fields else None
    if calls is not None:
        _count_alleles(calls, dosages)
    if "DS" in fields and (given := record.format("DS").T).shape == dosages.shape:
        if calls is not None:
            haploid = (calls[:, 1] == _HAPLOID) | (calls.shape[1] == 2)
            if haploid.any() and not (given[:, haploid] > 1).any():
                given = given * (1 + haploid)
        np.copyto(dosages, given, where=given >= 0)
    return dosages


@kernel
def _count_alleles(calls: IntArray, dosages: FloatArray) -> None:
    """A haploid call, such as a man's on X, counts twice. The last column is the phase."""
    for sample in range(len(calls)):
        first = calls[sample, 0]
        second = calls[sample, 1] if calls.shape[1] > 2 else _HAPLOID
        second = first if second == _HAPLOID else second
        if first >= 0 and second >= 0:
            for alt in range(len(dosages)):
                dosages[alt, sample] = (first == alt + 1) + (second == alt + 1)


def _haplotypes(records: Iterable[Record]) -> tuple[IntArray, BoolArray] | None:
    alleles, phased = [], np.True_
    for record in records:
        if "GT" not in record.FORMAT:
            return None
        calls = record.genotype.array()
        pair = calls[:, [0, min(1, calls.shape[1] - 2)]]
        pair = np.where(pair == _HAPLOID, pair[:, :1], pair)
        phased = phased & ((calls[:, -1] == 1) | (pair[:, 0] == pair[:, 1]))
        alleles += [pair == number for number in range(1, len(record.ALT) + 1)]
    return np.array(alleles).view(np.uint8), np.asarray(phased)
