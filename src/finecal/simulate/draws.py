"""The simulated estimates of a design's studies."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from finecal.arguments import checked
from finecal.arrays import FloatArray, IntArray
from finecal.errors import require_index
from finecal.meta.pooling import inverse_variance
from finecal.normal import neglog10p_of
from finecal.simulate.population import STEPS

if TYPE_CHECKING:
    from finecal.simulate.studies import Design


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Draws:
    """A design's replicates, as `Design.simulate` returns them.

    Parameters
    ----------
    design
        The design that they are of.
    causal
        The causal variants, as rows of the haplotypes' `variants`: replicates × causes.
    effects
        The effects of their effect alleles, in the same shape.
    beta
        The estimates: studies × replicates × variants. NaN where a study lacks a variant.
    se
        Their standard errors.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> design = fc.Design(haplotypes, fc.Study(n=10_000))
    >>> design.simulate(fc.Cause(beta=0.1), replicates=5).beta.shape[:2]
    (1, 5)
    """

    design: "Design"
    causal: IntArray
    effects: FloatArray
    beta: FloatArray
    se: FloatArray

    def __repr__(self) -> str:
        return "Draws({} studies × {:,} replicates × {:,} variants)".format(*self.beta.shape)

    def weights(self) -> FloatArray:
        """Each estimate's weight in the meta-analysis.

        Returns
        -------
        numpy.ndarray
            1/se², studies × replicates × variants. It is 0 where a study lacks a variant.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> draws = fc.Design(haplotypes, fc.Study(n=10_000)).simulate(fc.Cause(beta=0.1))
        >>> draws.weights().shape == draws.se.shape
        True
        """
        return np.nan_to_num(1 / (self.se * self.se), copy=False)

    def pooled(self) -> tuple[FloatArray, FloatArray]:
        """Meta-analyse the studies, by inverse variance.

        Returns
        -------
        z, se : numpy.ndarray
            Each is replicates × variants.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> design = fc.Design(haplotypes, [fc.Study(n=5000)] * 2)
        >>> z, se = design.simulate(fc.Cause(beta=0.1), replicates=5).pooled()
        >>> len(z)
        5
        """
        beta, se = inverse_variance(np.nan_to_num(self.beta), self.weights())
        return beta / se, se

    @checked
    def sumstats(self, replicate: int = 0, study: int = 0) -> pl.DataFrame:
        """One study's summary statistics in one replicate.

        Parameters
        ----------
        replicate
            Which replicate, counting from 0.
        study
            Which study, counting from 0.

        Returns
        -------
        polars.DataFrame
            The canonical table, which `run` reads.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> draws = fc.Design(haplotypes, fc.Study(n=10_000)).simulate(fc.Cause(beta=0.1))
        >>> draws.sumstats()["n"][0]
        10000.0
        """
        require_index("study", study, len(self.beta))
        require_index("replicate", replicate, len(self.causal))
        beta, se = (values[study, replicate].astype(np.float64) for values in (self.beta, self.se))
        cohort, population = self.design.studies[study], self.design.populations[study]
        table = self.design.haplotypes.variants.with_columns(
            eaf=population.observed.mean(axis=0) / STEPS, beta=beta, se=se, z=beta / se,
            neglog10p=neglog10p_of(beta / se), n=pl.lit(float(cohort.people)), info=population.info,
        )  # fmt: skip
        if not cohort.n:
            table = table.with_columns(n_effective=pl.lit(cohort.effective_n))
        return table.filter(np.isfinite(beta))
