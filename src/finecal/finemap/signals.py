"""One locus from arrays: its signals, and each one's sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from finecal import defaults
from finecal.arguments import checked
from finecal.arrays import FloatArray, Seed
from finecal.errors import require
from finecal.finemap.candidates.study import Study
from finecal.finemap.conditioning import conditional_ld
from finecal.finemap.fit import fine_map, prior_for
from finecal.finemap.flags import mass_without_ld
from finecal.finemap.locus import Locus
from finecal.finemap.posterior import as_locus, single_effect
from finecal.finemap.published.coverage import simulate_coverage
from finecal.finemap.sets import Adjustment
from finecal.ld import LD
from finecal.options.model import ModelOptions
from finecal.parallel import one_blas_thread

# Arrays have no positions, so variants are taken to lie as densely as common ones do in people.
_VARIANTS_PER_MB = 2500


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Signal:
    """One signal, with the statistics of every variant given the locus's other signals.

    Parameters
    ----------
    pip
        Wakefield's posterior on those statistics.
    z, se
        Each variant's conditional z and standard error.
    ld
        The LD that is left when the other signals are regressed out.
    weights
        The relative prior probabilities.
    prior_sd
        The prior SD of the effect that `pip` rests on.

    Examples
    --------
    >>> (signal,) = fc.find_signals([7.0, 1.0], 0.01, fc.LD.from_matrix(np.eye(2)))
    >>> signal.top, round(float(signal.z[signal.top]), 3)
    (0, 7.0)
    """

    pip: FloatArray
    z: FloatArray
    se: FloatArray
    ld: LD
    weights: FloatArray
    prior_sd: float

    @property
    def top(self) -> int:
        """The index of the likeliest variant."""
        return int(self.pip.argmax())

    def __repr__(self) -> str:
        top = self.top
        return f"Signal(top variant {top}, pip {self.pip[top]:.3f}, z {self.z[top]:.2f})"


@checked
def find_signals(
    z: ArrayLike,
    se: ArrayLike,
    ld: LD,
    *,
    max_signals: int = defaults.MAX_SIGNALS,
    prior_sd: float | None = None,
    weights: ArrayLike | None = None,
) -> list[Signal]:
    """Separate the signals of one locus.

    Parameters
    ----------
    z
        Each variant's z, signed for the allele that the LD counts.
    se
        Each variant's standard error, or one for all.
    ld
        Their LD. The panel's size, `ld.samples`, sets how much may be error in it.
    max_signals
        The most signals to report.
    prior_sd
        The SD of a causal effect, in the units of `se`. By default, a mixture of sizes.
    weights
        Relative prior probabilities.

    Returns
    -------
    list of Signal
        Strongest first. There is at least one, unless every significant z contradicts its proxies.

    Examples
    --------
    >>> fc.find_signals([9.0, 0.5, -7.0], 0.01, fc.LD.from_matrix(np.eye(3)))
    [Signal(top variant 0, pip 1.000, z 9.00), Signal(top variant 2, pip 1.000, z -7.00)]
    """
    options = ModelOptions(max_signals=max_signals, prior_sd=prior_sd, replicates=100)
    locus = _locus(*as_locus(z, se, weights), ld)
    with one_blas_thread():
        fit = fine_map(locus, prior_for(options), options, np.random.default_rng(0))
        signals = []
        for finding in fit.findings:
            given, known = finding.conditional, np.isfinite(finding.conditional.z)
            own, kept = np.nan_to_num(given.z), locus.weights * known
            pip = single_effect(own, given.se, kept, finding.prior_sd).pip
            left = conditional_ld(fit.prepared, given.others, "impute") if fit.prepared else ld
            signals.append(Signal(pip, own, given.se, left, kept, finding.prior_sd))
    return signals


@checked
def adjust(
    z: ArrayLike,
    se: ArrayLike,
    ld: LD | None,
    *,
    level: float = defaults.LEVEL,
    prior_sd: float | None = None,
    weights: ArrayLike | None = None,
    model: str = defaults.COVERAGE_MODELS[0],
    replicates: int = defaults.REPLICATES,
    seed: Seed = defaults.SEED,
    mean_z: float | None = None,
    given_size: bool = False,
    threads: int | None = None,
) -> Adjustment:
    """Check the coverage of one signal's credible set, and adjust the set.

    Parameters
    ----------
    z
        Each variant's z, signed for the allele that the LD counts.
    se
        Each variant's standard error, or one for all.
    ld
        Their LD. Without it, coverage is unknown.
    level
        The coverage that the sets should have.
    prior_sd
        The SD of a causal effect, in the units of `se`. By default it is estimated, and the
        `selection` model uses its built-in mixture of sizes.
    weights
        Relative prior probabilities.
    model
        `selection` samples the posterior, allows for other causes nearby, and describes the
        strongest signal. `published` is the simulation of Hutchinson, Watson and Wallace (2020).
    replicates
        The Monte Carlo error is about that of so many independent draws.
    seed
        The same input and seed give the same sets.
    mean_z
        For `published`: the cause's expected |z|, in place of its estimate.
    given_size
        For `published`: also measure coverage among repeats whose set has the observed size.
    threads
        For `published`. The result does not depend on it.

    Returns
    -------
    Adjustment
        The standard and the adjusted set, each with its coverage.

    Examples
    --------
    >>> ld = fc.LD.from_matrix([[1, 0.95, 0], [0.95, 1, 0], [0, 0, 1]])
    >>> fc.adjust([7.0, 6.9, 0.3], 0.02, ld).adjusted.indices
    array([0, 1])
    """
    options = ModelOptions.of(
        {"level": level, "prior_sd": prior_sd, "coverage_model": model, "replicates": replicates}
    )
    z, se, weights = as_locus(z, se, weights)
    locus = None if ld is None else _locus(z, se, weights, ld)
    if locus is None or model == "published":
        return simulate_coverage(
            single_effect(z, se, weights, prior_sd), z, se, ld, level=level, mean_z=mean_z,
            replicates=replicates, seed=seed, given_size=given_size, threads=threads,
        )  # fmt: skip
    require(mean_z is None, '`mean_z` is for `model="published"`. The default model needs none.')
    with one_blas_thread():
        found = fine_map(locus, prior_for(options), options, np.random.default_rng(seed)).findings
    require(
        found,
        "Every significant z contradicts those of its proxies in `ld`, so no signal is left. Check "
        "that z and the LD are for the same variants and alleles, in the same order.",
    )
    finding = found[0]
    expected = finding.effect.mean[0] if finding.effect else z[finding.top]
    kept = finding.curve
    curve = None if kept is None else lambda at: np.interp(at, kept[0], kept[1])
    without_ld = mass_without_ld(locus, finding) or 0.0
    return Adjustment(
        finding.pip, finding.prior_sd, finding.standard, finding.adjusted, without_ld,
        float(abs(expected)), finding.capped, curve,
    )  # fmt: skip


def _locus(z: FloatArray, se: FloatArray, weights: FloatArray, ld: LD) -> Locus:
    require(
        len(ld) == len(z),
        f"z has {len(z):,} variants, but the LD has {len(ld):,}. "
        "Genotypes go in as variants × samples.",
    )
    # The most precise variant is taken to be a common one.
    heterozygosity = np.maximum(0.5 * (se.min() / se) ** 2, 1e-6)
    study = Study(
        z=z, share=np.ones(len(z)), weight=heterozygosity, ld=ld, heterozygosity=heterozygosity,
        error=1 / ld.samples,
    )  # fmt: skip
    return Locus(
        z=z, se=se, weights=weights, heterozygosity=heterozygosity, studies=[study],
        positions=np.arange(len(z)) * (10**6 // _VARIANTS_PER_MB),
        megabases=len(z) / _VARIANTS_PER_MB,
    )  # fmt: skip
