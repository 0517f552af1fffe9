"""Chromosome 22 of GEUVADIS (Lappalainen 2013), as Debian's qtltools-example holds it."""

import gzip
import io
import os
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri
from scipy.stats import rankdata

from validation.cis.study import Study

_DEBIAN = "/usr/share/doc/qtltools/examples/examples.tar.xz"
ARCHIVE = Path(os.environ.get("FINECAL_QTLTOOLS_EXAMPLE", _DEBIAN))
MISSING = f"Not run: {ARCHIVE} is missing. It comes with Debian's package qtltools-example."
_FILES = ("genotypes.chr22.vcf.gz", "genes.50percent.chr22.bed.gz", "genes.covariates.pc50.txt.gz")


@cache
def geuvadis() -> Study:
    """Each gene's expression is made normal by its ranks."""
    with tarfile.open(ARCHIVE) as archive:
        found = {Path(member.name).name: member for member in archive}
        vcf, bed, factors = (gzip.decompress(archive.extractfile(found[f]).read()) for f in _FILES)
    calls = pl.read_csv(io.BytesIO(vcf), separator="\t", comment_prefix="##", infer_schema=False)
    genes = pl.read_csv(io.BytesIO(bed), separator="\t", infer_schema_length=None)
    people = genes.columns[6:]
    copies = pl.col(people).str.count_matches("1", literal=True).cast(pl.UInt8)
    ranks = rankdata(genes.select(people).to_numpy(), axis=1)
    return Study(
        people,
        calls.select(chrom=pl.lit("22"), pos=pl.col("POS").cast(int), ref="REF", alt="ALT"),
        np.ascontiguousarray(calls.select(copies).to_numpy()),
        genes.select(trait="gene", chrom=pl.lit("22"), start="end"),
        ndtri((ranks - 0.5) / len(people)),
        pl.read_csv(io.BytesIO(factors), separator=" ").select(people).to_numpy(),
        window=1_000_000,
    )


@cache
def samples() -> dict[str, Study]:
    """Everyone, and two halves chosen at random."""
    whole = geuvadis()
    first, second = np.sort(np.random.default_rng(0).permutation(len(whole.people)).reshape(2, -1))
    return {"whole": whole, "first": whole.of(first), "second": whole.of(second)}
