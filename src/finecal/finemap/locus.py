"""One locus from z-scores to its signals, their sets, corrected effects and verdicts."""

from dataclasses import dataclass

import numpy as np

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.effects.estimate import Estimate
from finecal.effects.mixture import Mixture
from finecal.finemap import trust
from finecal.finemap.coverage import Adjustment, adjust
from finecal.finemap.lead import assess_lead, marginal_effect
from finecal.finemap.posterior import as_locus
from finecal.finemap.signals import TO_REPORT, Signal, dispersed, separate, single_signal
from finecal.ld import LD
from finecal.normal import critical_z
from finecal.options.model import ModelOptions

_MASS_TO_FLAG = 0.1
_HETEROGENEOUS = 1e-3
_UNEVEN = 0.9
_FEWEST_VARIANTS = 10
# A variant competes for a signal if, with all the samples, its z would come this close.
_COMPETING = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Trait:
    """What the whole file says of the trait."""

    background: float = 0.0
    effects: Mixture | None = None
    top_hits: bool = False
    """Whether the file is a table of top hits."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Locus:
    """Arrays over a locus's variants. NaN is unknown."""

    z: FloatArray
    se: FloatArray
    weights: FloatArray
    ld: LD | None
    signed: BoolArray
    """Whether z's sign is known to be for the allele that the LD counts."""
    other_ancestry: bool
    sample_shares: FloatArray
    reported_z: FloatArray
    """z as the file has it, before any variant was completed from its proxies."""
    het_p: FloatArray
    in_mhc: bool


@dataclass(frozen=True, slots=True, eq=False)
class Finding:
    signal: Signal
    sets: Adjustment
    effect: Estimate
    """Of the top variant's marginal z."""
    flags: list[str]


def trusted_signals(
    locus: Locus, settings: ModelOptions
) -> tuple[list[Signal], list[str], IntArray]:
    """The signals, flags on the LD, and flipped variants. Doubtful LD gives one signal."""
    se = locus.se
    known = np.isfinite(se)
    if not known.all():
        se = np.where(known, se, np.median(se[known]) if known.any() else 1.0)
    z, se, log_weights = as_locus(locus.z, se, locus.weights)
    ld = locus.ld
    flags = ["mhc"] * locus.in_mhc + ["ld_mismatch"] * locus.other_ancestry
    if ld is None or locus.other_ancestry:
        return [single_signal(z, se, log_weights, settings.prior_sd)], flags, np.empty(0, int)
    most = 1 if locus.in_mhc else settings.max_signals
    signals, contradicted = separate(z, se, log_weights, ld, locus.signed, most, settings.prior_sd)
    flipped = trust.flipped_variants(z, ld, locus.signed, [signal.top for signal in signals])
    if contradicted or len(flipped):
        flags += ["ld_mismatch"] + ["allele_flip"] * bool(len(flipped))
        # Coverage needs no signs, so a flipped allele leaves it sound.
        usable = ld if len(flipped) else None
        signals = [single_signal(z, se, log_weights, settings.prior_sd, usable)]
    return signals, flags, flipped


def fine_map(
    locus: Locus, settings: ModelOptions, trait: Trait, seed: np.random.SeedSequence
) -> tuple[list[Finding], IntArray]:
    """Each signal's finding, and the variants whose alleles seem flipped."""
    signals, flags, flipped = trusted_signals(locus, settings)
    flags += ["few_variants"] * (trait.top_hits or len(locus.z) < _FEWEST_VARIANTS)
    critical = critical_z(settings.alpha)
    findings: list[Finding] = []
    selection = settings.coverage_model == "selection"
    # Asking for one signal, or for a fixed prior, is asking for Wakefield's posterior as it is.
    polygenic = selection and settings.max_signals > 1 and settings.prior_sd is None
    for signal, own_seed in zip(signals, seed.spawn(len(signals)), strict=True):
        lead = assess_lead(signal, trait.effects, critical, trait.background)
        has_ld = signal.ld is not None and signal.ld.known.any()
        dispersion = lead.dispersion if polygenic and has_ld else 1.0
        flatter = dispersed(signal, dispersion)
        if findings and flatter.log_bayes_factor <= TO_REPORT:
            continue
        if flatter.top != signal.top:
            lead = assess_lead(flatter, trait.effects, critical, trait.background)
        sets = adjust(
            signal.z,
            signal.se,
            signal.ld,
            level=settings.level,
            prior_sd=signal.prior_sd,
            weights=signal.weights,
            model=settings.coverage_model,
            replicates=settings.replicates,
            seed=own_seed,
            alpha=settings.alpha,
            mean_z=lead.mean_z if selection else None,
            background=lead.background,
            blended=lead.blended,
            dispersion=dispersion,
            given_size=True,
            threads=1,
        )
        effect = marginal_effect(lead, flatter, locus.reported_z, locus.se)
        findings.append(
            Finding(flatter, sets, effect, flags + _flags(locus, flatter, sets, critical))
        )
    return findings, flipped


def _flags(locus: Locus, signal: Signal, sets: Adjustment, critical: float) -> list[str]:
    known = np.ones(len(locus.z), dtype=np.bool_) if locus.ld is None else locus.ld.known
    size, top = np.abs(signal.z), signal.top
    competing = size / np.sqrt(locus.sample_shares) > size[top] - _COMPETING
    raised = {
        "outside_panel": signal.pip[~known].sum() > _MASS_TO_FLAG,
        "uneven_n": (locus.sample_shares[competing] < _UNEVEN).any(),
        "heterogeneity": locus.het_p[top] < _HETEROGENEOUS,
        "no_signs": signal.pip[known & ~locus.signed].sum() > 0.5,
        "weak": size.max() < critical * (1 - 1e-6),
        "capped": sets.capped,
    }
    return [name for name, holds in raised.items() if holds]
