"""Where the real data are: 1000 Genomes regions, GWAS files, and other programs' results."""

import os
from functools import cache
from pathlib import Path

import finecal as fc

DATA = Path(os.environ.get("FINECAL_DATA", Path(__file__).parents[2] / "shared" / "data"))
HAPLOTYPES = DATA / "haplotypes"
SAMPLES = HAPLOTYPES / "samples.panel"

REGIONS = [
    "16q23", "APOE", "BCL11A", "CDKN1C", "CTLA4", "GPR183", "IKZF4", "INS", "TNFAIP3",
    "AIRE", "BACH2", "CAMK4", "CEL", "DLK1", "IFIH1", "IL2RA", "PTPRC", "TYK2", "UBASH3A",
]  # fmt: skip


@cache
def region(name: str, span: str | None = None) -> fc.Haplotypes:
    path, genetic_map = HAPLOTYPES / f"{name}.vcf.gz", HAPLOTYPES / "genetic_map.tsv.gz"
    return fc.read_haplotypes(path, region=span, panel=SAMPLES, genetic_map=genetic_map)
