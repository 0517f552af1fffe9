"""Twenty-four genes in the 300 people of the bundled panel, mapped by plain regression."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import finecal as fc
from validation.cis.study import Study

GENES, WINDOW = 24, 60_000


@dataclass
class Genes:
    study: Study
    causes: dict
    """The ID of the cause of each gene that has one: every other gene."""
    folder: Path
    rows: pl.DataFrame

    @property
    def options(self):
        return {"ld": self.folder / "panel.bed", "covariates": self.folder / "covariates.tsv"}

    def first(self, count):
        return self.rows.filter(pl.col("phenotype_id") < f"g{count:02}")


@pytest.fixture(scope="package")
def genes(haplotypes, tmp_path_factory):
    rng, variants = np.random.default_rng(0), haplotypes.variants
    genotypes = (haplotypes.alleles[::2] + haplotypes.alleles[1::2]).T.astype(np.uint8)
    kept = (genotypes.std(axis=1) > 0.4) & variants["pos"].is_unique().to_numpy()
    variants = variants.filter(kept).select("chrom", "pos", ref="other_allele", alt="effect_allele")
    genotypes, starts = genotypes[kept], 1_500_000 + 50_000 * np.arange(GENES)
    people = genotypes.shape[1]
    factors = rng.standard_normal((40, people))
    expression = rng.standard_normal((GENES, people)) + rng.normal(0, 0.2, (GENES, 40)) @ factors
    causes = variants["pos"].to_numpy().searchsorted(starts[::2])
    expression[::2] += 0.6 * genotypes[causes] / genotypes[causes].std(axis=1, keepdims=True)
    names = [f"g{number:02}" for number in range(GENES)]
    table = pl.DataFrame({"trait": names, "chrom": "20", "start": starts})
    ids = [f"p{number}" for number in range(people)]
    study = Study(ids, variants, genotypes, table, expression, factors, WINDOW)
    folder = tmp_path_factory.mktemp("genes")
    study.write(folder)
    truth = dict(zip(names[::2], study.ids[causes], strict=True))
    return Genes(study, truth, folder, pl.concat(study.nominal()))


@pytest.fixture(scope="package")
def whole(genes):
    return fc.run_qtl(genes.folder / "nominal.tsv.gz", out=genes.folder / "out", **genes.options)


@pytest.fixture(scope="package")
def few(genes):
    """Of the first four genes."""
    return fc.run_qtl(genes.first(4), **genes.options)
