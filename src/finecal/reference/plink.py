"""PLINK 1 (.bed) and PLINK 2 (.pgen) file sets."""

import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from finecal.alleles import trimmed
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import InputError, require
from finecal.io.delimited import TextTable
from finecal.io.files import Chunk, Input, PathLike, open_binary, replacing
from finecal.io.frames import as_positions, by_distinct
from finecal.ld.calls import Packed
from finecal.parallel import in_order
from finecal.reference.genotype_file import DosageFile, ListedFile
from finecal.reference.source import VARIANTS
from finecal.regions import Region, RegionSet, Species

_BED_MAGIC = b"\x6c\x1b\x01"
_BIM_COLUMNS = {"chrom": "1", "id": "2", "pos": "4", "effect_allele": "5", "other_allele": "6"}
# A .pvar without a header is laid out as a .bim, and either may leave out the centimorgans.
_SHORT_BIM_COLUMNS = _BIM_COLUMNS | {"pos": "3", "effect_allele": "4", "other_allele": "5"}
_PVAR_COLUMNS = {
    "chrom": "#CHROM",
    "id": "ID",
    "pos": "POS",
    "effect_allele": "ALT",
    "other_allele": "REF",
}


class VariantList:
    """A .bim or .pvar file. Its length is known once it has been read through."""

    def __init__(self, path: Path, species: Species, threads: int | None = None) -> None:
        self.path, self._species, self._threads = path, species, threads
        self.length = 0
        self.has_multiallelic = False

    def scan(self, regions: RegionSet | None) -> Iterator[pl.DataFrame]:
        is_pvar = ".pvar" in self.path.suffixes
        if is_pvar and _has_header(self.path):
            columns = _PVAR_COLUMNS
            table = TextTable(self.path, lambda fields: len({*fields} & {*_PVAR_COLUMNS.values()}))
        else:
            table = TextTable(self.path, lambda fields: len(fields) in (5, 6), has_header=False)
            columns = _BIM_COLUMNS if len(table.columns) != 5 else _SHORT_BIM_COLUMNS
        require(
            set(columns.values()) <= set(table.columns),
            f"{self.path}: it lacks PLINK's columns for chromosome, ID, position and alleles.",
        )
        types = {name: pl.Int64 if key == "pos" else pl.String for key, name in columns.items()}

        def parse(chunk: Chunk) -> tuple[pl.DataFrame, int]:
            raw = table.parse(chunk, types).select(**columns).with_row_index("row")
            self.has_multiallelic |= (
                is_pvar and raw["effect_allele"].str.contains(",", literal=True).any()
            )
            rows = raw.with_columns(
                chrom=self._species.chromosomes(raw["chrom"]),
                pos=as_positions(raw["pos"], table.name),
            )
            wanted = rows if regions is None else rows.filter(regions.holds(rows))
            return _by_allele(wanted), len(raw)

        length = 0
        for rows, count in in_order(parse, table.chunks(), self._threads):
            yield rows.with_columns(row=pl.col("row") + length)
            length += count
        self.length = length


def _has_header(pvar: Path) -> bool:
    return any(chunk.data.lstrip(b' "\n')[:1] == b"#" for chunk in islice(Input(pvar).chunks(), 1))


def _by_allele(rows: pl.DataFrame) -> pl.DataFrame:
    def clean(allele: str) -> str | None:
        return None if allele in ("0", ".") else allele.upper()

    alleles = (by_distinct(rows[name], clean) for name in ("effect_allele", "other_allele"))
    rows = rows.with_columns(*alleles, alt=1).select(VARIANTS.names()).cast(VARIANTS)
    several = rows["effect_allele"].str.contains(",", literal=True).fill_null(False)
    split = [
        (chrom, pos, name, *trimmed(alt, ref), row, number)
        for chrom, pos, name, alts, ref, row, _ in rows.filter(several)
        .drop_nulls("other_allele")
        .rows()
        for number, alt in enumerate(alts.split(","), 1)
    ]
    if not split:
        return rows
    return pl.concat([rows.filter(~several), pl.DataFrame(split, VARIANTS, orient="row")])


def _sample_ids(path: Path) -> list[str]:
    texts = (line.replace('"', "") for line in Input(path).lines() if line[:2] != "##")
    lines, column = [*filter(None, map(str.split, texts))], 1
    names = [name.upper().lstrip("#") for name in lines[0]] if lines else []
    if "IID" in names:
        lines, column = lines[1:], names.index("IID")
    require(lines and min(map(len, lines)) > column, f"{path}: it does not list samples.")
    return [fields[column] for fields in lines]


def _beside(path: Path, *suffixes: str) -> Path:
    options = [path.with_suffix(suffix) for suffix in suffixes]
    return next((option for option in options if option.exists()), options[0])


def bed_companions(path: Path) -> list[Path]:
    return [_beside(path, ".bim"), _beside(path, ".fam")]


def pgen_companions(path: Path) -> list[Path]:
    return [_beside(path, ".pvar", ".pvar.zst", ".pvar.gz", ".bim"), _beside(path, ".psam", ".fam")]


class _PlinkFile(ListedFile):
    def __init__(
        self, path: Path, companions: list[Path], species: Species, threads: int | None
    ) -> None:
        variants, samples = companions
        self.name, self.path = str(path), path
        open_binary(variants).close()
        self._list = VariantList(variants, species, threads)
        self.samples = _sample_ids(samples)

    def variants(self, regions: RegionSet | None = None) -> Iterator[pl.DataFrame]:
        return self._list.scan(regions)


class BedFile(_PlinkFile):
    def __init__(self, path: Path, species: Species, threads: int | None) -> None:
        with open_binary(path) as file:
            require(
                file.read(len(_BED_MAGIC)) == _BED_MAGIC,
                f"{path}: this is not a PLINK .bed file of genotypes, stored by variant.",
            )
        super().__init__(path, bed_companions(path), species, threads)

    def _prepare(self, regions: RegionSet, samples: IntArray) -> None:
        super()._prepare(regions, samples)
        people, variants = len(self.samples), self._list.length
        expected, size = len(_BED_MAGIC) + variants * -(-people // 4), self.path.stat().st_size
        require(
            size == expected,
            f"{self.name}: it has {size:,} bytes, but the {variants:,} variants of its .bim and "
            f"{people:,} samples of its .fam need {expected:,}. One of the three is truncated, "
            "or they do not belong together.",
        )

    def _genotypes(self, rows: IntArray, alts: IntArray) -> Packed:
        width, first, last = -(-len(self.samples) // 4), int(rows.min()), int(rows.max())
        start = len(_BED_MAGIC) + first * width
        mapped = np.asarray(np.memmap(self.path, np.uint8, "r", start, (last - first + 1, width)))
        stored = mapped if (np.diff(rows) == 1).all() else mapped[rows - first]
        return Packed(stored, len(self.samples)).among(self._samples)


class PgenFile(_PlinkFile, DosageFile):
    """Read through Pgenlib, which is under the LGPL and is imported only here."""

    def __init__(self, path: Path, species: Species, threads: int | None) -> None:
        super().__init__(path, pgen_companions(path), species, threads)
        self._lock = threading.Lock()

    def _prepare(self, regions: RegionSet, samples: IntArray) -> None:
        import pgenlib

        super()._prepare(regions, samples)
        try:
            # Without the .pvar, Pgenlib merges a variant's ALT alleles, and can crash.
            pvar = (
                pgenlib.PvarReader(bytes(self._list.path)) if self._list.has_multiallelic else None
            )
            self._pgen = pgenlib.PgenReader(
                bytes(self.path),
                raw_sample_ct=len(self.samples),
                pvar=pvar,
                variant_ct=None if pvar else self._list.length,
                sample_subset=samples.astype(np.uint32),
            )
            self._pgen.read(self._list.length - 1, np.empty(len(samples), dtype=np.int8))
        except RuntimeError:
            raise self._damaged() from None

    def _dosages(self, rows: IntArray, alts: IntArray) -> FloatArray:
        dosages = np.empty((len(rows), len(self._samples)), dtype=np.float32)
        several = np.isin(rows, rows[alts > 1])  # These hold calls, and never dosages.
        calls = np.empty(len(self._samples), dtype=np.int8)
        with self._lock:
            try:
                for place, (row, alt) in enumerate(zip(rows.tolist(), alts.tolist(), strict=True)):
                    if several[place]:
                        self._pgen.read(row, calls, allele_idx=alt)
                        dosages[place] = calls
                    else:
                        self._pgen.read_dosages(row, dosages[place])
            except RuntimeError:
                raise self._damaged() from None
        dosages[dosages < 0] = np.nan
        return dosages

    def haplotypes(self, region: Region) -> tuple[IntArray, BoolArray] | None:
        variants = self.listed(region)
        codes = np.empty((len(variants), 2 * len(self._samples)), dtype=np.int32)
        phased = np.empty((len(variants), len(self._samples)), dtype=np.uint8)
        rows = variants["row"].to_numpy().astype(np.uint32)
        with self._lock:
            self._pgen.read_alleles_and_phasepresent_list(rows, codes, phased)
        alleles = codes == variants["alt"].to_numpy()[:, None]
        pairs = alleles.reshape(len(variants), -1, 2)
        return pairs.view(np.uint8), (phased | (pairs[..., 0] == pairs[..., 1])).all(axis=0)

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.name}: it is truncated or damaged, or does not fit its list of "
            f"{self._list.length:,} variants and {len(self.samples):,} samples."
        )


def packed(genotypes: IntArray) -> IntArray:
    """Variants × samples counts of the effect allele, as the bytes of a .bed file."""
    calls = Packed.of(genotypes.astype(np.float32, order="C"))
    assert calls is not None
    return calls.codes


def write_bed(
    prefix: PathLike, variants: pl.DataFrame, samples: int, blocks: Iterable[IntArray]
) -> Path:
    """Write a .bed from `packed` blocks of variants, with its .bim and .fam."""
    bim = variants.select(
        "chrom", pl.col("id").fill_null("."), pl.lit(0), "pos", "effect_allele", "other_allele"
    )
    with replacing(f"{prefix}.bim") as file:
        bim.write_csv(file, separator="\t", include_header=False, null_value="0")
    with replacing(f"{prefix}.fam") as file:
        file.write(
            "".join(f"sample{n} sample{n} 0 0 0 -9\n" for n in range(1, samples + 1)).encode()
        )
    with replacing(f"{prefix}.bed") as file:
        file.write(_BED_MAGIC)
        for block in blocks:
            file.write(block.tobytes())
    return Path(f"{prefix}.bed")
