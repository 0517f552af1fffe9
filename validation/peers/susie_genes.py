"""susieR on a fixed random subset of a study's genes, from the people's own data."""

import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from validation.cis.study import Study
from validation.peers.susie import VERSION, installed
from validation.worlds.cache import cached, root

BATCH, BATCHES = 16, 4
MISSING = f"susieR {VERSION} was not run: `Rscript` does not find it, and no results are cached."
_FITS = {"trait": pl.String, "seconds": pl.Float64, "place": pl.Int64, "signal": pl.Int64}
_FITS |= {"pip": pl.Float64, "beta_corrected": pl.Float64}


def susie(name: str, study: Study, batches: int = BATCHES) -> pl.DataFrame | None:
    """A row for each gene and variant, with its `signal` if it is in a 95% set.

    `seconds` is the gene's CPU time. Batches beyond those asked for are used if they are cached.
    """
    order, fits = np.random.default_rng(0).permutation(len(study.genes)), []
    for number, start in enumerate(range(0, len(order), BATCH)):
        folder = root() / "genes" / f"{name}-susieR-{VERSION}" / str(number)
        if not folder.exists() and (number >= batches or not installed()):
            break
        cached(folder, partial(_fit, study, order[start : start + BATCH]))
        fits.append(pl.read_parquet(folder / "fits.parquet"))
    return pl.concat(fits) if fits else None


def _fit(study: Study, genes: np.ndarray, folder: Path) -> None:
    (genotypes, expression), near = study.residuals, [study.cis(int(gene)) for gene in genes]
    with TemporaryDirectory() as scratch:
        for number, (gene, own) in enumerate(zip(genes, near, strict=True), 1):
            values = np.vstack([expression[gene], genotypes[own]], dtype=np.float32)
            values.tofile(Path(scratch) / f"{number}.bin")
        sizes = {"n": genotypes.shape[1], "p": pl.Series(map(len, near))}
        listing = study.genes[genes].with_columns(**sizes)
        listing.write_csv(Path(scratch) / "genes.tsv", separator="\t")
        words = ["Rscript", Path(__file__).with_suffix(".R"), scratch]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        printed = subprocess.run(words, check=True, stdout=subprocess.PIPE, env=one_thread).stdout
    fits = pl.read_csv(printed, separator="\t", schema=_FITS, null_values="NA")
    fits = fits.with_columns(id=study.ids[np.concatenate(near)]).drop("place")
    fits.write_parquet(folder / "fits.parquet")
