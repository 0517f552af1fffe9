"""finecal qtl on 608 real genes, against susieR, and on ten times as many."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.timing import FINECAL, seconds_and_gigabytes
from validation.cis import geuvadis
from validation.cis.study import Study
from validation.pages import table
from validation.peers import susie_genes

COPIES = 10


def copied(study: Study, copies: int) -> Study:
    """Its chromosome again under other numbers."""
    chroms = [str(number) for number in range(23 - copies, 23)]
    name = pl.format("{}_{}", "trait", "chrom").alias("trait")
    variants, genes = (
        pl.concat(rows.with_columns(chrom=pl.lit(chrom)) for chrom in chroms)
        for rows in (study.variants, study.genes)
    )
    return replace(
        study,
        variants=variants,
        genotypes=np.tile(study.genotypes, (copies, 1)),
        genes=genes.with_columns(name),
        expression=np.tile(study.expression, (copies, 1)),
    )


def measured(study: Study, folder: Path) -> dict[str, Any]:
    """The whole command on one thread, from the gzipped file to the page."""
    if not (folder / "nominal.tsv.gz").exists():
        study.write(folder)
    words = ["qtl", folder / "nominal.tsv.gz", "--ld", folder / "panel.bed", "--threads", 1]
    words += ["--covariates", folder / "covariates.tsv", "--out", folder / "out"]
    before = os.times()
    _, gigabytes = seconds_and_gigabytes(*FINECAL, *words)
    after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return {"genes": len(study.genes), "CPU time (s)": cpu, "memory (GB)": gigabytes}


def run(options: Any) -> Iterator[tuple[str, str]]:
    if not geuvadis.ARCHIVE.exists():
        print(geuvadis.MISSING)
        return
    whole, copies = geuvadis.geuvadis(), 2 if options.quick else COPIES
    few = replace(whole, genes=whole.genes[:12], expression=whole.expression[:12])
    measured(few, options.work / "genes12")  # So that nothing is left to compile.
    study = few if options.quick else whole
    rows = [
        {"": "`finecal qtl`"} | measured(each, options.work / f"genes{len(each.genes)}")
        for each in (study, copied(study, copies))
    ]
    fits = susie_genes.susie("whole", whole, 0 if options.quick else susie_genes.BATCHES)
    if fits is not None:
        each = fits.unique("trait")["seconds"]
        name, cpu = f"susieR, from the mean of {len(each)} genes", each.mean() * len(study.genes)
        rows.append({"": name, "genes": len(study.genes), "CPU time (s)": cpu, "memory (GB)": None})
    rows = [
        row | {"times the first": row["CPU time (s)"] / rows[0]["CPU time (s)"]} for row in rows
    ]
    yield "qtl-speed", table(rows) + f"\n\n{susie_genes.MISSING}" * (fits is None)
