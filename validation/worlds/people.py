"""Small studies, by regression on simulated people's traits."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pgenlib
import polars as pl
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, logit

from validation.worlds.genotypes import LENGTH, PEOPLE, Region, minor
from validation.worlds.summaries import COMMON, EUROPEANS
from validation.worlds.traits import Architecture, Draws, Sample, long

ARRAY_PER_MB = 250  # as on an array of 700,000 SNPs
LOWEST_INFO = 0.3
_WINDOW = 50_000
# A reference haplotype counts this much less for each typed SNP at which it differs.
_MISMATCH = 0.02


@dataclass(frozen=True, slots=True)
class Qtl:
    """One large cause and one small one, each a common variant."""

    people: range
    large: tuple[float, ...] = (0.3, 0.6)
    """The shares of variance that the large one explains, in turn."""
    small: float = 0.03

    @property
    def n(self) -> int:
        return len(self.people)

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        sample = Sample.of(region, self.people)
        common = np.flatnonzero(minor(sample.frequency) >= COMMON)
        shares = np.c_[np.resize(self.large, draws), np.full(draws, self.small)]
        effects = np.zeros((draws, len(sample.variants)))
        for row, share in zip(effects, shares, strict=True):
            row[rng.choice(common, 2, replace=False)] = rng.choice([-1, 1], 2) * share**0.5
        values = sample.genetic_values(effects) * self.n**0.5
        rest = np.sqrt(1 - shares.sum(axis=1, keepdims=True))
        traits = values + rest * rng.standard_normal(values.shape)
        traits -= traits.mean(axis=1, keepdims=True)
        along, length = traits @ sample.unit.T, sample.sd * self.n**0.5
        residual = ((traits**2).sum(axis=1, keepdims=True) - along**2) / (self.n - 2)
        rows = long(
            sample.variants,
            effect=effects / sample.sd,
            true_beta=values @ sample.unit.T / length,
            eaf=sample.frequency,
            beta=along / length,
            se=np.sqrt(residual) / length,
            n=self.n,
        )
        return Draws.of_one_study(rows)


@dataclass(frozen=True, slots=True)
class Imputed:
    """The trait follows true genotypes, and PLINK 2 tests dosages imputed from an array."""

    architecture: Architecture
    n: int = len(EUROPEANS)

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        sample = Sample.of(region, EUROPEANS)
        effects = self.architecture.effects(sample.sd**2, draws, rng)
        values = sample.genetic_values(effects)
        dosages = impute(region, sample, rng)
        frequency = dosages.mean(axis=1) / 2
        tested = dosages.var(axis=1) > LOWEST_INFO * 2 * frequency * (1 - frequency) + 1e-4
        seen = Sample.standardised(sample.variants[tested], frequency[tested], [dosages[tested]])
        true_beta = np.full(effects.shape, np.nan)
        true_beta[:, tested] = values @ seen.unit.T / (seen.sd * self.n**0.5)
        effects /= sample.sd * self.n**0.5
        truth = long(sample.variants, effect=effects, true_beta=true_beta)
        traits = values + rng.standard_normal(values.shape)
        return _through_plink(truth, region, seen.variants, dosages[tested], traits)


@dataclass(frozen=True, slots=True)
class Disease:
    """Risk is logistic in the genotypes, and PLINK 2 fits one variant at a time."""

    architecture: Architecture
    prevalence: float = 0.05
    n: int = len(EUROPEANS)

    def __call__(self, region: Region, draws: int, rng: Generator) -> Draws:
        sample = Sample.of(region, EUROPEANS)
        effects = self.architecture.effects(sample.sd**2, draws, rng)
        effects /= (self.prevalence * (1 - self.prevalence)) ** 0.5
        risks = np.array([self._risk(values) for values in sample.genetic_values(effects)])
        genotypes = region.genotypes(EUROPEANS)[sample.variants]
        truth = long(
            sample.variants,
            effect=effects / (sample.sd * self.n**0.5),
            true_beta=marginal_log_odds(genotypes, risks),
        )
        status = 1 + (rng.random(risks.shape) < risks)
        return _through_plink(truth, region, sample.variants, genotypes, status)

    def _risk(self, values: np.ndarray) -> np.ndarray:
        return expit(values + brentq(lambda a: expit(values + a).mean() - self.prevalence, -99, 9))


def impute(region: Region, sample: Sample, rng: Generator) -> np.ndarray:
    """Each haplotype copies the reference's that match it best at the typed SNPs nearby."""
    offsets = region.variants["offset"].to_numpy()[sample.variants]
    common = minor(sample.frequency) >= COMMON
    typed = common & (rng.random(len(common)) < ARRAY_PER_MB / common.sum())
    study = region.haplotypes(EUROPEANS)[sample.variants]
    reference = region.haplotypes(PEOPLE["imputation reference"])[sample.variants]
    dosages = np.empty((len(study), len(EUROPEANS)), np.float32)
    for start in range(0, LENGTH, _WINDOW):
        near = np.flatnonzero(typed)
        near = near[np.argsort(np.abs(offsets[near] - start - _WINDOW / 2))[:40]]
        codes = (1 << np.arange(len(near))) @ study[near]
        _, first, kind = np.unique(codes, return_index=True, return_inverse=True)
        ours, theirs = study[near][:, first].astype(np.float32), reference[near].astype(np.float32)
        differences = theirs.T @ (1 - ours) + (1 - theirs.T) @ ours
        weights = _MISMATCH ** np.minimum(differences - differences.min(axis=0), 10)
        inside = offsets // _WINDOW == start // _WINDOW
        alleles = reference[inside] @ (weights / weights.sum(axis=0))
        dosages[inside] = alleles[:, kind[::2]] + alleles[:, kind[1::2]]
    dosages[typed] = study[typed, ::2] + study[typed, 1::2]
    return dosages.clip(0, 2)


def marginal_log_odds(genotypes: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """Draws by variants: each one-variant logistic fit to the risks themselves."""
    copies = np.arange(3.0)[:, None, None]
    people = np.array([(genotypes == count).sum(axis=1) for count in range(3)])[:, None]
    risks = risks.astype(np.float32)
    cases = np.array([risks @ (genotypes == count).T.astype(np.float32) for count in range(3)])
    slope = np.zeros(cases.shape[1:])
    intercept = slope + logit(risks.mean(axis=1, keepdims=True))
    for _ in range(30):  # Newton's method, in steps of at most 1
        fitted = expit(intercept + slope * copies)
        weight, residual = people * fitted * (1 - fitted), cases - people * fitted
        centre = (weight * copies).sum(axis=0) / weight.sum(axis=0)
        centred = copies - centre
        step = ((residual * centred).sum(axis=0) / (weight * centred**2).sum(axis=0)).clip(-1, 1)
        intercept += (residual.sum(axis=0) / weight.sum(axis=0)).clip(-1, 1) - step * centre
        slope += step
    return slope


def _through_plink(
    truth: pl.DataFrame,
    region: Region,
    variants: np.ndarray,
    dosages: np.ndarray,
    traits: np.ndarray,
) -> Draws:
    """The file has PLINK's own columns and text, less those that say where a variant is."""
    with TemporaryDirectory() as scratch:
        rows = _glm(Path(scratch), region.variants[variants], dosages, traits)
    number = {name: pl.col(name).cast(pl.Float32, strict=False) for name in rows.columns}
    beta = number["BETA"] if "BETA" in number else number["OR"].log()
    se = number["SE" if "SE" in number else "LOG(OR)_SE"]
    sign = pl.when(pl.col("A1") == pl.col("ALT")).then(1).otherwise(-1)
    seen = rows.select("draw", "variant", beta=beta * sign, se=se)
    return Draws(truth.join(seen, on=["draw", "variant"], how="left"), (rows,))


def _glm(
    folder: Path, variants: pl.DataFrame, dosages: np.ndarray, traits: np.ndarray
) -> pl.DataFrame:
    count, people = dosages.shape
    exact = dosages.dtype == np.uint8
    with pgenlib.PgenWriter(
        bytes(folder / "study.pgen"), people, count, False, dosage_present=not exact
    ) as pgen:
        if exact:
            pgen.append_biallelic_batch(dosages.astype(np.int8))
        else:
            pgen.append_dosages_batch(dosages)
    variants.select(
        pl.lit(1).alias("#CHROM"),
        POS=pl.col("offset") + 1,
        ID="variant",
        REF="ancestral",
        ALT="derived",
    ).write_csv(folder / "study.pvar", separator="\t")
    names = pl.DataFrame({"#IID": [f"p{person}" for person in range(people)]})
    columns = {f"t{draw}": trait for draw, trait in enumerate(traits)}
    names.with_columns(**columns).write_csv(folder / "study.psam", separator="\t")
    command = "plink2 --pfile study --glm allow-no-covars cols=+a1freq,+machr2 --out gwas"
    command += " --threads 1 --memory 2000"
    subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    frames = []
    for draw in range(len(traits)):
        (path,) = folder.glob(f"gwas.t{draw}.glm.*")
        rows = pl.read_csv(path, separator="\t", infer_schema=False)
        keys = {"draw": pl.lit(draw, pl.UInt32), "variant": pl.col("ID").cast(pl.UInt32)}
        frames.append(rows.with_columns(**keys).drop("#CHROM", "POS", "ID"))
    return pl.concat(frames)
