"""People's genotypes, expression and covariates, and the files that a QTL mapper makes of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy.linalg import null_space
from scipy.special import stdtr
from xopen import xopen


@dataclass(frozen=True, eq=False)
class Study:
    people: list[str]
    variants: pl.DataFrame
    """`chrom`, `pos`, `ref` and `alt`, in order."""
    genotypes: np.ndarray
    """Variants by people: copies of `alt`."""
    genes: pl.DataFrame
    """`trait`, `chrom` and `start`."""
    expression: np.ndarray
    """Genes by people."""
    covariates: np.ndarray
    """Covariates by people."""
    window: int

    def of(self, people: np.ndarray) -> "Study":
        return replace(
            self,
            people=[self.people[person] for person in people],
            genotypes=self.genotypes[:, people],
            expression=self.expression[:, people],
            covariates=self.covariates[:, people],
        )

    @cached_property
    def ids(self) -> pl.Series:
        name = pl.format("chr{}_{}_{}_{}", "chrom", "pos", "ref", "alt")
        return self.variants.select(name).to_series()

    @cached_property
    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """Genotypes and expression, in the dimensions that the mean and the covariates leave."""
        left = null_space(np.vstack([np.ones(len(self.people)), self.covariates]))
        return self.genotypes.astype(np.float32) @ left.astype(np.float32), self.expression @ left

    def cis(self, gene: int) -> np.ndarray:
        """The variants in a gene's window that vary in these people."""
        _, chrom, start = self.genes.row(gene)
        near = (self.variants["pos"] - start).abs() <= self.window
        near = (near & (self.variants["chrom"] == chrom)).arg_true().to_numpy()
        return near[np.ptp(self.genotypes[near], axis=1) > 0]

    def nominal(self) -> Iterator[pl.DataFrame]:
        """Each gene's regression on each variant and the covariates, in tensorQTL's columns."""
        genotypes, expression = self.residuals
        freedom, frequency = genotypes.shape[1] - 1, self.genotypes.mean(axis=1) / 2
        squares = np.square(genotypes, dtype=np.float64).sum(axis=1)
        for gene, (trait, _, start) in enumerate(self.genes.rows()):
            near, y = self.cis(gene), expression[gene]
            slope = genotypes[near] @ y / squares[near]
            se = np.sqrt((y @ y / squares[near] - slope**2) / freedom)
            columns = {
                "phenotype_id": trait,
                "variant_id": self.ids[near],
                "start_distance": self.variants["pos"][near] - start,
                "af": frequency[near].astype(np.float32),
                "pval_nominal": 2 * stdtr(freedom, -np.abs(slope / se)),
                "slope": slope.astype(np.float32),
                "slope_se": se.astype(np.float32),
            }
            yield pl.DataFrame(columns)

    def write(self, folder: Path) -> None:
        """nominal.tsv.gz, and what `write_people` writes."""
        self.write_people(folder)
        with xopen(folder / "nominal.tsv.gz", "wb", compresslevel=1, threads=0) as file:
            for number, rows in enumerate(self.nominal()):
                file.write(rows.write_csv(separator="\t", include_header=not number).encode())

    def write_people(self, folder: Path) -> None:
        """covariates.tsv, and panel.bed with its companions."""
        folder.mkdir(parents=True, exist_ok=True)
        names = {"ID": [f"factor{number}" for number in range(len(self.covariates))]}
        table = pl.DataFrame(names | dict(zip(self.people, self.covariates.T, strict=True)))
        table.write_csv(folder / "covariates.tsv", separator="\t")
        self.write_panel(folder / "panel")

    def write_panel(self, stem: Path) -> None:
        codes = np.pad(np.uint8([3, 2, 0])[self.genotypes], ((0, 0), (0, -len(self.people) % 4)))
        packed = codes.reshape(len(codes), -1, 4) @ np.uint8([1, 4, 16, 64])
        stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        bim = self.variants.select("chrom", self.ids.alias("id"), pl.lit(0), "pos", "alt", "ref")
        bim.write_csv(stem.with_suffix(".bim"), separator="\t", include_header=False)
        stem.with_suffix(".fam").write_text("".join(f"0 {p} 0 0 0 -9\n" for p in self.people))
