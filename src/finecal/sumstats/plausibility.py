"""Whether each statistic can be what its name says, given chance, frequency and sample size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from finecal.arrays import FloatArray
from finecal.errors import naming
from finecal.io.frames import as_text, plain_name
from finecal.normal import z_of
from finecal.sumstats.complete import first_known
from finecal.sumstats.layout import P_VALUES
from finecal.sumstats.measures import FEWEST_TO_JUDGE, FEWEST_TO_REFUSE, rounding
from finecal.sumstats.piece import Piece
from finecal.sumstats.samples import precision

# Enough different values to show how a column is distributed.
_MANY = 30
_FEWEST_PEOPLE = 10
# The median size of a null z is 0.67, and among many is hardly ever this small.
_FAR_TOO_WEAK = 0.3
# Against f(1 − f), on log scales, an se has a slope of −½, a variance −1 and a score's se +½.
_VARIANCE_SLOPE, _SCORE_SLOPE = -0.8, 0.25
_ORIENTED_ALLELES = ("riskallele", "incallele", "increasingallele")


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
    """A sample's statistics, each as its column has it."""

    sample: Piece
    described: dict[str, FloatArray]
    beta: FloatArray
    se: FloatArray
    size: FloatArray
    """Of z, from anything but beta and se."""

    @classmethod
    def of(cls, sample: Piece, described: dict[str, FloatArray]) -> "Evidence":
        with np.errstate(invalid="ignore"):
            stated = first_known(np.abs(sample.numbers("z")), np.sqrt(sample.numbers("chisq")))
            size = first_known(z_of(sample.p_values()[0]), stated)
        return cls(sample, described, *sample.effects(), np.where(np.isinf(size), np.nan, size))

    @property
    def frequency(self) -> FloatArray:
        return first_known(self.described["eaf"], self.described.get("maf", self.described["eaf"]))

    def implied_se(self) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(
                (self.size > 0.5) & (self.beta != 0), np.abs(self.beta) / self.size, np.nan
            )

    def error_scale(self) -> float:
        """The constant that makes 1/√(2Nf(1 − f)) an se in the units of the file's effects."""
        scales = self.implied_se() * precision(self.described)
        scales = scales[np.isfinite(scales) & (scales > 0)]
        lacks_se = not np.isfinite(self.se).any()
        return float(np.median(scales)) if lacks_se and len(scales) >= FEWEST_TO_JUDGE else np.nan


def misnamed(evidence: Evidence) -> Iterator[str]:
    """Each sign that a column is not what it was taken for, with the cure."""
    yield from _p_values(evidence.sample)
    yield from _effects(evidence)
    yield from _errors(evidence)
    yield from _too_weak(evidence)
    yield from _proportion(evidence)
    yield from _signs(evidence.sample)


def counts_studies(evidence: Evidence) -> bool:
    """Whether the column taken for N is too small to be a number of people."""
    sample = evidence.sample
    n = sample.positive("n")
    if np.isfinite(n).sum() < FEWEST_TO_JUDGE:
        return False
    studies = as_text(sample.column("direction")).str.len_chars().fill_null(0).to_numpy()
    carriers = 2 * n * np.minimum(evidence.frequency, 1 - evidence.frequency)
    too_few = np.count_nonzero((carriers > 0) & (carriers < 0.5)) > 0.1 * len(n) + FEWEST_TO_JUDGE
    return bool(
        np.nanmax(n) < _FEWEST_PEOPLE
        or (n <= studies).mean() > 0.9
        or (too_few and np.nanmax(n) < 200)
    )


def _p_values(sample: Piece) -> Iterator[str]:
    if "p" in sample:
        p, name = sample.numbers("p"), sample.name("p")
        p = p[np.isfinite(p) & (p != -9) & (p != -1)]  # Those are codes for missing.
        for outside, cure in ((p > 1.05, "neglog10p"), (p < 0, "ln_p")):
            # A few faulty rows are left out. These are too many, and would be the strongest.
            if len(np.unique(p[outside])) >= max(FEWEST_TO_JUDGE, 0.02 * len(p)):
                ways = " or ".join(dict.fromkeys(naming(**{k: name}) for k in ("neglog10p", cure)))
                yield f"{name} is often outside 0 to 1. If it is a logarithm of p, pass {ways}."
    alone = not any(key in sample for key in ("p", "z", "chisq", "se"))
    if "neglog10p" in sample and alone:
        logs, name = np.unique(sample.numbers("neglog10p")), sample.name("neglog10p")
        logs = logs[np.isfinite(logs)]
        # One true −log10 p in ten is above 1.
        if len(logs) >= 5 * _MANY and 0 <= logs.min() < 0.01 and 0.9 < logs.max() <= 1:
            yield f"{name} lies between 0 and 1, so it seems to be p itself. Pass {naming(p=name)}."


def _effects(evidence: Evidence) -> Iterator[str]:
    sample = evidence.sample
    effect, ratio = sample.numbers("beta"), sample.numbers("odds_ratio")
    rows = np.isfinite(effect)
    if not rows.any() and np.count_nonzero(ratio < 0) > 0.2 * np.isfinite(ratio).sum():
        name = sample.name("odds_ratio")
        yield (
            f"{name} has negative values, so it is not an odds ratio. Pass {naming(beta=name)} if "
            "it is a log odds ratio."
        )
    if rows.sum() < FEWEST_TO_REFUSE or effect[rows].min() < 0 or "model" in sample:
        return
    if np.isfinite(evidence.size + evidence.se).any():
        return  # Then beta/se has been compared with the test itself.
    # Some files give every effect for the allele that raises the trait, but those reach down to 0.
    weak = effect[rows & (evidence.size < 1)]
    low, middle = np.quantile(effect[rows], [0.1, 0.5])
    near_one = 0.8 < middle < 1.25 and low > 0.4 and np.ptp(effect[rows]) > 0
    if near_one or (len(weak) >= FEWEST_TO_JUDGE and np.abs(weak - 1).max() < 0.2):
        name = sample.name("beta")
        yield (
            f"{name} is always positive and close to 1, so it seems to be an odds ratio. Pass "
            f"{naming(odds_ratio=name)}."
        )


def _errors(evidence: Evidence) -> Iterator[str]:
    sample = evidence.sample
    effect = next((sample.name(key) for key in ("beta", "odds_ratio") if key in sample), None)
    error = sample.name("se") if "se" in sample else None
    slope = frequency_slope(evidence.frequency, first_known(evidence.se, evidence.implied_se()))
    cure = f"Name the effect and its own se, as in {naming(beta='NAME', se='NAME')}."
    unread = f"Pass {naming(se='')} to leave it unread."
    if slope > _SCORE_SLOPE:
        yield (
            f"{error or effect} is smaller for rare variants than for common ones, so it seems to "
            f"belong to a score, and not to an effect. {cure if effect else unread}"
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        wald = np.abs(evidence.beta / evidence.se)
    wald = np.unique(wald[np.isfinite(wald) & (wald > 0)])
    if (
        not (effect and error)
        or len(wald) < _MANY
        or any(key in sample for key in (*P_VALUES, "z", "chisq"))
    ):
        return
    typical = float(np.median(wald))
    found = f"{effect}/{error} is typically {typical:.2g}, where chance alone gives 0.67."
    if np.count_nonzero(evidence.se < 0) > 0.2 * len(wald) and not (evidence.beta < 0).any():
        yield f"{effect} and {error} seem to be swapped. Pass {naming(beta=error, se=effect)}."
    elif (typical > 2 and slope < _VARIANCE_SLOPE) or np.quantile(wald, 0.25) > 15:
        yield f"{found} If {error} is a variance, pass {naming(variance=error)}. Otherwise: {cure}"
    elif typical < 0.1 and wald.max() < 1.5:
        yield f"{found} They seem to be in different units. {cure}"


def _too_weak(evidence: Evidence) -> Iterator[str]:
    """A file's only z cannot be far smaller than chance alone would make it."""
    sample = evidence.sample
    if any(key in sample for key in (*P_VALUES, "chisq")):
        return
    if "z" in sample and not any(key in sample for key in ("beta", "odds_ratio")):
        if (typical := _typical(evidence.size)) < _FAR_TOO_WEAK / 2:
            name = sample.name("z")
            yield (
                f"{name} is typically {typical:.2g}, where chance alone gives 0.67. If it is an "
                f"effect, pass {naming(beta=name, z='')}."
            )
    elif "variance" in sample and "se" not in sample:
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes = np.abs(evidence.beta / evidence.se), np.abs(evidence.beta / evidence.se**2)
        if _typical(sizes[0]) < _FAR_TOO_WEAK < _typical(sizes[1]):
            name = sample.name("variance")
            yield f"{name} is too large for a variance, and fits as an se. Pass {naming(se=name)}."


def _typical(sizes: FloatArray) -> float:
    sizes = np.unique(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(np.median(sizes)) if len(sizes) >= _MANY else np.nan


def _proportion(evidence: Evidence) -> Iterator[str]:
    """With no se to compare, an effect must still grow in proportion to its z."""
    sample, size = evidence.sample, evidence.size
    key = next((key for key in ("beta", "odds_ratio") if key in sample), None)
    test = next((key for key in (*P_VALUES, "z", "chisq") if key in sample), None)
    if not (key and test) or np.isfinite(evidence.se).any():
        return
    # Among weak results z says nothing of frequency, as it does among the strong.
    effect, weak = np.abs(evidence.beta), (size > 0.2) & (size < 4) & np.isfinite(evidence.beta)
    coarse = effect < 3 * rounding(sample.numbers(key))
    if np.count_nonzero(weak & coarse) > 0.1 * weak.sum():
        return
    scaled = effect * precision(evidence.described)
    has_frequency = np.count_nonzero(weak & (scaled > 0)) > weak.sum() / 2
    effect = scaled if has_frequency else effect
    rows = weak & (effect > 0)
    if len(np.unique(size[rows])) < _MANY or (size[rows] < 1).mean() < 0.1:  # top hits alone
        return
    (power, _), covariance = np.polyfit(np.log(size[rows]), np.log(effect[rows]), 1, cov=True)
    unsigned = test == "z" and not (sample.numbers("z") < 0).any()
    slack = (0.25 if has_frequency or unsigned else 0.5) + 3 * np.sqrt(covariance[0, 0])
    if abs(power - 1) > slack:
        name = sample.name(test)
        cure = "They may belong to different traits or tests. Name the right columns, or pass "
        cure += f"{naming(**{key: ''})} to leave the effect unread."
        if unsigned and power > 0.25:
            cure = f"{name} seems to be a χ². Pass {naming(chisq=name)}."
        yield f"{sample.name(key)} does not grow in proportion to the z of {name}. {cure}"


def frequency_slope(frequency: FloatArray, se: FloatArray) -> float:
    """Of log se on log f(1 − f). It is NaN unless frequency explains most of se."""
    rows = (frequency > 0) & (frequency < 1) & (se > 0) & (se < np.inf)
    x, y = np.log(frequency[rows] * (1 - frequency[rows])), np.log(se[rows])
    if min(len(np.unique(x)), len(np.unique(y))) < _MANY // 2 or x.std() < 0.05 or y.std() < 1e-6:
        return np.nan
    r = np.corrcoef(x, y)[0, 1]
    return float(r * y.std() / x.std()) if abs(r) > 0.75 else np.nan


def _signs(sample: Piece) -> Iterator[str]:
    if "z" not in sample or "effect_allele" not in sample:
        return
    z, name = sample.numbers("z"), sample.name("z")
    z = np.unique(z[np.isfinite(z)])
    signed = any(key in sample for key in ("beta", "odds_ratio", "sign"))
    oriented = plain_name(sample.name("effect_allele")) in _ORIENTED_ALLELES
    if not (signed or oriented) and len(z) >= _MANY and 0 <= z.min() < 0.2:
        yield (
            f"{name} is never negative, so it seems to have no sign. Name a column that has one "
            f"with {naming(sign='NAME')}, or if {name} is a χ², pass {naming(chisq=name)}."
        )
