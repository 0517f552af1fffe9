"""The files that benchmarks read. They are made once, in the work folder."""

import subprocess
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr

import finecal as fc
from validation.data import DATA

REAL_PANEL = DATA / "haplotypes" / "chr20_eur.vcf.gz"
EXAMPLE = Path(str(files("finecal") / "example_data"))
VARIANTS_PER_BLOCK = 1640
# Causal variants whose z-scores have this SD, of which about 45% give a signal.
_Z_SD, _DETECTED = 7.0, 0.45
_SMALL_Z_SD = 1.6
_PEOPLE = 400_000


@cache
def haplotypes() -> fc.Haplotypes:
    """Real chromosome 20: 503 Europeans where the shared data are, else the example's 300."""
    return fc.read_haplotypes(REAL_PANEL if REAL_PANEL.exists() else EXAMPLE / "panel.vcf.gz")


def dosages(start: int, count: int) -> np.ndarray:
    """Variants × samples."""
    alleles = haplotypes().alleles[:, start : start + count]
    return (alleles[::2] + alleles[1::2]).T.astype(np.int8)


def as_gwas(rows: pl.DataFrame) -> pl.DataFrame:
    """The columns and digits of fastGWA's output."""
    table = rows.select(
        CHR="chrom", SNP=pl.format("rs{}", pl.col("id").str.slice(1)), POS="pos",
        A1="effect_allele", A2="other_allele", N=pl.col("n").cast(int), AF1="eaf", BETA="beta",
        SE="se", P=2 * ndtr(-np.abs(rows["z"].to_numpy())),
    )  # fmt: skip
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(6))


def genome(
    work: Path, variants: int, signals: int, samples: int = 500, background: int = 0
) -> tuple[Path, Path]:
    """A gzipped GWAS with about this many variants and signals, and a PLINK panel for it.

    With `background`, it has that many small effects instead, and the largest are its signals.
    """
    stem = work / f"genome_{variants}_{signals}_{samples}{f'_{background}' * bool(background)}"
    gwas, bed = Path(f"{stem}.tsv.gz"), Path(f"{stem}.bed")
    if not bed.exists():
        simulated = _simulated(variants, signals, background)
        _write(simulated.sumstats, gwas)
        simulated.write_panel(stem, samples=samples)
    return gwas, bed


def second_study(work: Path, variants: int, signals: int) -> Path:
    """The trait of that `genome`, in as many other people."""
    path = work / f"second_{variants}_{signals}.tsv.gz"
    if not path.exists():
        _write(_simulated(variants, signals, 0).another_study(_PEOPLE), path)
    return path


def _simulated(variants: int, signals: int, background: int) -> fc.Genome:
    causal, z_sd = (background, _SMALL_Z_SD) if background else (round(signals / _DETECTED), _Z_SD)
    return fc.simulate_genome(
        haplotypes(), blocks=round(variants / VARIANTS_PER_BLOCK), causal=causal, n=_PEOPLE,
        heritability=causal * z_sd**2 / _PEOPLE, seed=signals,
    )  # fmt: skip


def _write(rows: pl.DataFrame, path: Path) -> None:
    """Through gzip itself, since its output is what users' files are."""
    as_gwas(rows).write_csv(path.with_suffix(""), separator="\t")
    subprocess.run(["gzip", "--force", path.with_suffix("")], check=True)
