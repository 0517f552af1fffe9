"""A whole polygenic GWAS with its truth, made of blocks of real LD, and a panel to go with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray, IntArray
from finecal.errors import Notes, require, require_choice, require_fraction
from finecal.io.files import PathLike
from finecal.ld import standardize
from finecal.normal import neglog10p_of
from finecal.parallel import in_order, one_blas_thread
from finecal.reference.haplotypes import Haplotypes
from finecal.reference.plink import packed, write_bed
from finecal.simulate.independent import MOST_VARIANTS, SHAPES, require_people
from finecal.simulate.population import LEAST_MAF, Population

BLOCK = 500_000
_CHROMOSOMES = 22
_FEWEST_VARIANTS = 20
_MOST_SAMPLES = 10**6


@dataclass(frozen=True, slots=True, eq=False)
class _Template:
    """One stretch of real haplotypes, which many blocks repeat."""

    reference: Haplotypes
    genotypes: IntArray
    """People × variants."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Genome:
    """A simulated GWAS, as `simulate_genome` returns it.

    Parameters
    ----------
    sumstats
        The canonical columns, and the truth: `causal_beta`, and `true_beta`, the marginal effect.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> fc.simulate_genome(haplotypes, blocks=3, causal=1).sumstats.columns[-2:]
    ['true_beta', 'causal_beta']
    """

    sumstats: pl.DataFrame
    _templates: list[_Template]
    _order: IntArray

    def __repr__(self) -> str:
        return f"Genome({len(self.sumstats):,} variants in {len(self._order):,} blocks)"

    @checked
    def another_study(self, n: float, *, seed: int = 1) -> pl.DataFrame:
        """Simulate the same trait in other people, to replicate in or to meta-analyse.

        Parameters
        ----------
        n
            The new sample's size.
        seed
            Give each further study a seed of its own.

        Returns
        -------
        polars.DataFrame
            The same rows and columns as `sumstats`.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> genome = fc.simulate_genome(haplotypes, blocks=3, causal=1)
        >>> genome.another_study(20_000)["true_beta"].equals(genome.sumstats["true_beta"])
        True
        """
        require_people(n)
        se = self.sumstats["se"].to_numpy() * math.sqrt(self.sumstats["n"][0] / n)
        # The genome's own seed is a plain number, so no `seed` here repeats its noise.
        rng = np.random.default_rng([seed, len(se)])
        effects = self.sumstats["causal_beta"].to_numpy() / se
        z = np.add(*_through_ld(self._templates, self._order, effects, rng))
        return self.sumstats.with_columns(**_statistics(z, se, n))

    @checked
    def write_panel(
        self,
        prefix: PathLike,
        *,
        samples: int = defaults.PANEL_SAMPLES,
        population: str | None = None,
        seed: int = 1,
    ) -> Path:
        """Write a PLINK panel of people who are not in the study, drawn afresh for each block.

        Parameters
        ----------
        prefix
            The files' path, without .bed, .bim or .fam.
        samples
            The number of people.
        population
            A population of the haplotypes' `panel`. By default, the study's own.
        seed
            The same seed gives the same panel.

        Returns
        -------
        pathlib.Path
            The .bed file.

        Examples
        --------
        >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
        >>> fc.simulate_genome(haplotypes, blocks=3, causal=1).write_panel("panel").name
        'panel.bed'
        """
        require(2 <= samples <= _MOST_SAMPLES, f"A panel needs 2 to {_MOST_SAMPLES:,} samples.")
        rng = np.random.default_rng(seed)
        pools = [
            packed(
                (
                    Population(t.reference, population, Notes(), seed=seed).pool[0]
                    if population
                    else t.genotypes
                ).T
            )
            for t in self._templates
        ]

        def blocks() -> Iterator[IntArray]:
            for template in self._order:
                pool = pools[template]  # Each byte holds four people, who are drawn together.
                yield pool.take(
                    rng.integers(max(pool.shape[1] - 1, 1), size=-(-samples // 4)), axis=1
                )

        return write_bed(prefix, self.sumstats, samples, blocks())


@checked
def simulate_genome(
    haplotypes: Haplotypes | Sequence[Haplotypes],
    *,
    population: str | None = None,
    blocks: int = defaults.GENOME_BLOCKS,
    causal: int = defaults.GENOME_CAUSAL,
    heritability: float = defaults.HERITABILITY,
    n: float = defaults.GENOME_N,
    shape: str = "normal",
    frequency_power: float = -1.0,
    seed: int = defaults.SEED,
) -> Genome:
    """Simulate a polygenic GWAS of a quantitative trait, on unlinked blocks that have real LD.

    Parameters
    ----------
    haplotypes
        One region or several, from `read_haplotypes`. Each block repeats a stretch of these.
    population
        A population of the haplotypes' `panel`. By default, everyone.
    blocks
        The number of blocks, each of 500 kb.
    causal
        The number of causal variants in the whole genome.
    heritability
        The share of the trait's variance that they explain.
    n
        The sample size.
    shape
        The distribution of effects: `"normal"`, `"heavy"` or `"bimodal"`.
    frequency_power
        The variance of an effect per allele goes as heterozygosity to this power. At −1, rare and
        common variants explain equally much.
    seed
        The same seed gives the same genome.

    Returns
    -------
    Genome
        The summary statistics with their truth, which can also make a panel and further studies.

    Examples
    --------
    >>> haplotypes = fc.read_haplotypes("example/panel.vcf.gz", region="20:2000000-2100000")
    >>> genome = fc.simulate_genome(haplotypes, blocks=10, causal=5)
    >>> (genome.sumstats["causal_beta"] != 0).sum()
    5
    """
    require_fraction("The heritability", heritability)
    require_choice("shape", shape, SHAPES)
    require_people(n)
    require(causal >= 0, "`causal` cannot be negative.")
    most_blocks = MOST_VARIANTS // _FEWEST_VARIANTS
    require(1 <= blocks <= most_blocks, f"Simulate 1 to {most_blocks:,} blocks.")
    require(abs(frequency_power) <= 10, "`frequency_power` must lie between -10 and 10.")
    rng = np.random.default_rng(seed)
    references = [haplotypes] if isinstance(haplotypes, Haplotypes) else haplotypes
    templates = [t for reference in references for t in _templates(reference, population, seed)]
    require(templates, f"No stretch of the haplotypes has {_FEWEST_VARIANTS} common variants.")
    order = rng.integers(len(templates), size=blocks)
    sizes = np.array([template.genotypes.shape[1] for template in templates])
    starts, total = np.cumsum(sizes[order]) - sizes[order], int(sizes[order].sum())
    require(
        causal <= total <= MOST_VARIANTS,
        f"That makes {total:,} variants: too few, or over the limit.",
    )

    block = np.repeat(np.arange(blocks), sizes[order])
    source = (np.cumsum(sizes) - sizes)[order][block] + np.arange(total) - starts[block]
    frequency = np.concatenate([t.genotypes.mean(axis=0) / 2 for t in templates])[source]
    sd = np.concatenate([t.genotypes.std(axis=0) for t in templates])[source]
    effects = np.zeros(total)  # on standardised genotypes
    chosen = rng.choice(total, causal, replace=False)
    effects[chosen] = SHAPES[shape](rng, causal) * sd[chosen] ** (1 + frequency_power)
    effects *= math.sqrt(heritability / ((effects**2).sum() or 1))
    marginal, noise = _through_ld(templates, order, effects, rng)
    variants = pl.concat(template.reference.variants for template in templates)
    offset = np.concatenate(
        [(p := t.reference.variants["pos"].to_numpy()) - p[0] + 1 for t in templates]
    )
    chrom, place = np.divmod(block, -(-blocks // _CHROMOSOMES))
    se: FloatArray = 1 / (math.sqrt(n) * sd)
    sumstats = variants.select("effect_allele", "other_allele")[source].select(
        chrom=pl.Series(chrom + 1).cast(pl.String),
        pos=place * BLOCK + offset[source],
        id=pl.format("v{}", pl.int_range(1, total + 1)),
        effect_allele="effect_allele", other_allele="other_allele",
        eaf=frequency, **_statistics(math.sqrt(n) * marginal + noise, se, n),
        true_beta=marginal / sd, causal_beta=effects / sd,
    )  # fmt: skip
    return Genome(sumstats, templates, order)


def _statistics(z: FloatArray, se: FloatArray, n: float) -> dict[str, FloatArray | pl.Expr]:
    return {"beta": z * se, "se": se, "z": z, "neglog10p": neglog10p_of(z), "n": pl.lit(float(n))}


def _through_ld(
    templates: list[_Template], order: IntArray, effects: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """The marginal effects that these causal ones give, and noise, each with its block's LD."""
    sizes = np.array([template.genotypes.shape[1] for template in templates])
    starts = np.cumsum(sizes[order]) - sizes[order]
    marginal, noise = both = np.empty((2, len(effects)))

    def draw(task: tuple[int, np.random.Generator]) -> None:
        template, rng = task
        genotypes = np.ascontiguousarray(templates[template].genotypes.T, np.float32)
        factor = standardize(genotypes)[0].factor
        rows = starts[order == template][:, None] + np.arange(sizes[template])
        marginal[rows] = effects[rows].astype(np.float32) @ factor @ factor.T
        noise[rows] = rng.standard_normal((len(rows), factor.shape[1]), np.float32) @ factor.T

    with one_blas_thread():
        list(in_order(draw, enumerate(rng.spawn(len(templates)))))
    return both


def _templates(reference: Haplotypes, population: str | None, seed: int) -> Iterator[_Template]:
    variants, people = reference.variants, Population(reference, population, Notes(), seed=seed)
    common = np.minimum(people.frequency, 1 - people.frequency) >= LEAST_MAF
    common &= variants["pos"].is_unique().to_numpy() & (people.pool[0].std(axis=0) > 0)
    windows = ((variants["pos"] - variants["pos"][0]) // BLOCK).to_numpy()
    for window in np.unique(windows):
        kept = np.flatnonzero(common & (windows == window))
        if len(kept) >= _FEWEST_VARIANTS:
            yield _Template(reference.take(kept), people.pool[0].take(kept, axis=1))
