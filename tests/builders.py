"""A locus on real haplotypes, and writers for it that share no code with finecal's readers."""

import gzip
import struct
import zlib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
from bgen import BgenWriter
from scipy import sparse
from scipy.special import log_ndtr
from xopen import xopen

import finecal as fc
from finecal.errors import Notes
from finecal.options.panel import PanelOptions
from finecal.reference.opening import open_source
from finecal.reference.panel import Panel
from finecal.regions import Region, RegionSet

EXAMPLE = Path(str(files("finecal") / "example_data"))
PANEL = EXAMPLE / "panel.vcf.gz"
COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True))
N = 40_000


@dataclass
class Locus:
    variants: pl.DataFrame
    genotypes: np.ndarray
    """Variants × samples."""
    causal: list

    @property
    def ld(self):
        return fc.LD.from_genotypes(self.genotypes)

    @property
    def se(self):
        return 1 / np.sqrt(N * self.genotypes.var(axis=1))

    def z(self, sizes=(9.0,), seed=0, causal=None):
        ld, rng = self.ld, np.random.default_rng(seed)
        mean = np.array(sizes) @ ld.correlations(np.array(causal or self.causal[: len(sizes)]))
        return mean + ld.factor @ rng.standard_normal(ld.factor.shape[1])

    def gwas(self, sizes=(9.0,), seed=0, causal=None):
        z = self.z(sizes, seed, causal)
        frequency = self.genotypes.mean(axis=1) / 2
        return self.variants.with_columns(eaf=frequency, beta=z * self.se, se=self.se, n=N)


def make_locus(haplotypes):
    """400 variants. The first cause has several close proxies, and the second is unlinked."""
    usable = haplotypes.variants["pos"].is_unique() & haplotypes.variants["id"].is_not_null()
    part = haplotypes.take(np.flatnonzero(usable)[3000:3400])
    genotypes = (part.alleles[::2] + part.alleles[1::2]).T.astype(np.int8)
    r2, common = np.corrcoef(genotypes) ** 2, genotypes.std(axis=1) > 0.55
    first = int(np.flatnonzero(common & (((r2 > 0.8) & (r2 < 0.999)).sum(axis=1) >= 5))[0])
    second = int(np.flatnonzero(common & (r2[first] < 0.01))[-1])
    return Locus(part.variants, genotypes, [first, second])


def p_text(z):
    """Two-sided p-values as text, however small."""
    logs = (log_ndtr(-np.abs(z)) + np.log(2)) / np.log(10)
    return [f"{10 ** (x - np.floor(x)):.10f}e{int(np.floor(x))}" for x in logs]


def swap_alleles(gwas, rows):
    rows = pl.Series(rows)

    def either(swapped, name):
        return pl.when(rows).then(swapped).otherwise(name).alias(name)

    changes = [either("other_allele", "effect_allele"), either("effect_allele", "other_allele")]
    changes += [either(-pl.col(name), name) for name in ("beta", "z") if name in gwas]
    return gwas.with_columns(
        *changes, *([either(1 - pl.col("eaf"), "eaf")] if "eaf" in gwas else [])
    )


def flip_strand(gwas, rows):
    alleles = ("effect_allele", "other_allele")
    snp = pl.all_horizontal(pl.col(alleles).str.len_bytes() == 1) & pl.Series(rows)
    return gwas.with_columns(
        pl.when(snp).then(pl.col(name).replace(COMPLEMENT)).otherwise(name) for name in alleles
    )


def sets_of(result):
    """Each signal's standard and adjusted set, by ID."""
    return [
        tuple(frozenset(rows.filter(name)["id"]) for name in ("in_standard", "in_adjusted"))
        for rows in result.variants.partition_by("signal")
    ]


def bgzip(data, block=2000):
    """The blocks of a bgzip file. The last is its end marker."""
    blocks = []
    for piece in [*(data[i : i + block] for i in range(0, len(data), block)), b""]:
        body = zlib.compress(piece, wbits=-15)
        head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 25)
        blocks.append(head + body + struct.pack("<II", zlib.crc32(piece), len(piece)))
    return blocks


def sample_names(genotypes):
    return [f"s{number}" for number in range(genotypes.shape[1])]


def write_bim(path, variants):
    columns = ("chrom", "id", pl.lit(0), "pos", "effect_allele", "other_allele")
    variants.select(columns).write_csv(path, separator="\t", include_header=False)


def write_bed(stem, variants, genotypes):
    """A genotype of -1 is missing."""
    bits = {2: "00", -1: "01", 1: "10", 0: "11"}
    rows = (
        bytes(int("".join(bits[g] for g in row[i : i + 4][::-1]), 2) for i in range(0, len(row), 4))
        for row in genotypes.tolist()
    )
    Path(f"{stem}.bed").write_bytes(b"\x6c\x1b\x01" + b"".join(rows))
    write_bim(f"{stem}.bim", variants)
    Path(f"{stem}.fam").write_text("".join(f"f {s} 0 0 0 -9\n" for s in sample_names(genotypes)))
    return Path(f"{stem}.bed")


def write_window(folder, start, variants, r, kind=sparse.coo_matrix):
    stem = folder / f"chr20_{start}_{start + 3_000_000}"
    listing = variants.select(
        rsid="id", chromosome="chrom", position="pos", allele1="other_allele",
        allele2="effect_allele",
    )  # fmt: skip
    stem.with_suffix(".gz").write_bytes(gzip.compress(listing.write_csv(separator="\t").encode()))
    sparse.save_npz(stem, kind(np.tril(r) - np.eye(len(r)) / 2))
    return stem.with_suffix(".npz")


def write_pgen(stem, variants, genotypes, dosages=False):
    with pgenlib.PgenWriter(
        bytes(stem.with_suffix(".pgen")),
        genotypes.shape[1],
        variant_ct=len(genotypes),
        nonref_flags=False,
        dosage_present=dosages,
    ) as writer:
        if dosages:
            writer.append_dosages_batch(np.ascontiguousarray(genotypes, dtype=np.float32))
        else:
            writer.append_biallelic_batch(
                np.ascontiguousarray(np.where(genotypes < 0, -9, genotypes), np.int8)
            )
    pvar = variants.select(
        **{"#CHROM": "chrom"}, POS="pos", ID="id", REF="other_allele", ALT="effect_allele"
    )
    with xopen(f"{stem}.pvar.zst", "w", threads=0) as file:
        file.write("##source=test\n" + pvar.write_csv(separator="\t"))
    stem.with_suffix(".psam").write_text(
        "#IID\tSEX\n" + "".join(f"{s}\tNA\n" for s in sample_names(genotypes))
    )
    return stem.with_suffix(".pgen")


def write_bgen(stem, variants, genotypes, indexed):
    """As UK Biobank's are: the chromosome is 020, and only the .sample file names the people."""
    path = stem.with_suffix(".bgen")
    chances = np.vstack([np.eye(3), np.full(3, np.nan)])
    with BgenWriter(path, genotypes.shape[1], compression="zlib") as writer:
        for (_, pos, name, effect, other), row in zip(variants.rows(), genotypes, strict=True):
            writer.add_variant(f"v{pos}", name, "020", pos, [other, effect], chances[row])
    if not indexed:
        stem.with_suffix(".bgen.bgi").unlink()
    people = "".join(f"f {name} 0\n" for name in sample_names(genotypes))
    stem.with_suffix(".sample").write_text("ID_1 ID_2 missing\n0 0 0\n" + people)
    return path


def vcf_text(records, samples, fields="GT"):
    """`records` are (chrom, pos, id, ref, alt, cells)."""
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={chrom}>" for chrom in dict.fromkeys(r[0] for r in records)),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
        "\t".join(
            ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
        ),
        *("\t".join([*map(str, r[:5]), ".", ".", ".", fields, *r[5]]) for r in records),
    ]
    return "\n".join(lines) + "\n"


def write_vcf(path, variants, genotypes, fields="GT"):
    cell = {"GT": {0: "0/0", 1: "0/1", 2: "1/1", -1: "./."}.get, "DS": str}[fields]
    sites = variants.select("chrom", "pos", "id", "other_allele", "effect_allele").rows()
    records = [(*site, map(cell, row)) for site, row in zip(sites, genotypes.tolist(), strict=True)]
    Path(path).write_text(vcf_text(records, sample_names(genotypes), fields))
    return path


def prepared_panel(path, chrom="20", **options):
    source = open_source(PanelOptions.of({"ld": path, **options}), Notes())
    return Panel(source.prepared(RegionSet([Region(chrom, 1, 10**9)])))
