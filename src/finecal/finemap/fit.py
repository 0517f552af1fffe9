"""One locus from its candidates to its signals, their sets and their effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finecal.arrays import BoolArray, FloatArray
from finecal.finemap.candidates.misfit import too_erratic
from finecal.finemap.conditioning import conditional_ld, conditionals
from finecal.finemap.expected_z import sampled_effect
from finecal.finemap.locus import Conditional, Finding, Locus
from finecal.finemap.model.causes import Cause, sample
from finecal.finemap.model.coverage import Coverage
from finecal.finemap.model.prior import CAUSES_PER_MB, Prior
from finecal.finemap.off_panel import odds_of_being_cause, unexplained
from finecal.finemap.posterior import SingleEffect, single_effect
from finecal.finemap.preparation import Prepared, prepare
from finecal.finemap.published.coverage import simulate_coverage
from finecal.finemap.sets import set_at
from finecal.normal import critical_z
from finecal.options.model import ModelOptions

THRESHOLDS = 1 - np.concatenate([np.linspace(0.5, 0.22, 8), np.geomspace(0.2, 0.001, 32)])
"""Those at which the coverage curve is kept."""


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    findings: Sequence[Finding]
    chances: FloatArray
    """That each candidate is causal, whichever signal it belongs to, if any."""
    prepared: Prepared | None = None
    """None if the locus has no LD, or none that can serve."""
    mismatch: str | None = None
    """The test that the panel failed."""


def prior_for(options: ModelOptions) -> Prior:
    """The built-in prior, with one normal in place of the mixture if its SD is given."""
    if options.prior_sd is None:
        return Prior()
    return Prior(np.array([CAUSES_PER_MB]), np.ones(1))


def fine_map(locus: Locus, prior: Prior, options: ModelOptions, rng: np.random.Generator) -> Fit:
    has_ld = any(study.usable.any() for study in locus.studies) and not locus.mismatch
    prepared = prepare(locus, prior, options.uneven) if has_ld else None
    mismatch = too_erratic(prepared.observed.error) if prepared else locus.mismatch
    if mismatch or not (prepared and (locus.weights * prepared.observed.usable).any()):
        alone = _without_ld(locus, np.isfinite(locus.z), options)
        return Fit([alone], alone.pip, mismatch=mismatch)
    if locus.one_signal:
        lead = int(np.abs(prepared.observed.z).argmax())
        findings = [_finding(prepared, None, conditionals(prepared, [lead])[0], prior, options)]
        chances = findings[0].pip
    else:
        findings, chances = _sampled(prepared, prior, options, rng)
    if options.coverage_model == "published":
        findings = [_published(prepared, finding, options, rng) for finding in findings]
    if options.coverage_model == "published" or options.max_signals == 1:
        chances = _in_any(findings, len(chances))
    return Fit(findings, chances, prepared)


def _sampled(
    prepared: Prepared, prior: Prior, options: ModelOptions, rng: np.random.Generator
) -> tuple[list[Finding], FloatArray]:
    locus, off_panel, most = prepared.locus, prepared.off_panel, options.max_signals
    posterior = sample(prepared, prior, options, rng)
    tops = [cause.top for cause in posterior.causes]
    each = zip(
        posterior.causes, conditionals(prepared, [c.lead for c in posterior.causes]), strict=True
    )
    findings = [_finding(prepared, cause, given, prior, options) for cause, given in each]
    chances = posterior.chances
    for cause, finding in zip(posterior.causes, findings, strict=True):
        chances[cause.candidates] *= 1 - finding.pip[off_panel].sum()

    # A significant variant that no signal can account for is a signal of its own.
    spare = off_panel & (locus.weights > 0)
    if prepared.tops:
        lead = int(np.abs(prepared.observed.z).argmax())
        spare = unexplained(locus, spare, [lead, *tops, *(finding.top for finding in findings)])
        spare &= np.sum([finding.pip for finding in findings], axis=0) < 0.5
    alone: list[Finding] = []
    while most > 1 and (np.abs(locus.z[spare]) >= critical_z(options.alpha)).any():
        top = int(np.where(spare, np.abs(locus.z), 0).argmax())
        rest = unexplained(locus, spare, [top])
        alone.append(_without_ld(locus, spare & ~rest, options))
        spare = rest
    # What made this a locus may be a row with no LD, or a bad one, and then the rest has no signal.
    was_bad = (np.abs(prepared.excluded.z) >= critical_z(options.alpha)).any()
    if (alone or was_bad) and not prepared.tops:
        findings = []
    findings = sorted([*findings, *alone], key=lambda f: -abs(f.conditional.z[f.top]))[:most]
    return findings, np.where(off_panel, _in_any(findings, len(chances)), chances)


def _in_any(findings: Sequence[Finding], candidates: int) -> FloatArray:
    return 1 - np.prod([np.ones(candidates), *(1 - finding.pip for finding in findings)], axis=0)


def _without_ld(locus: Locus, among: BoolArray, options: ModelOptions) -> Finding:
    conditional = Conditional(z=np.where(among, locus.z, np.nan), se=locus.se)
    plain = _wakefield(conditional, locus.weights * among, options)
    standard = set_at(plain.pip, options.level)
    return Finding(
        top=int(plain.pip.argmax()), pip=plain.pip, log_bayes_factors=plain.log_bayes_factors,
        conditional=conditional, prior_sd=plain.prior_sd, standard=standard, adjusted=standard,
    )  # fmt: skip


def _wakefield(given: Conditional, weights: FloatArray, options: ModelOptions) -> SingleEffect:
    weights = weights * np.isfinite(given.z)
    return single_effect(np.nan_to_num(given.z), given.se, weights, options.prior_sd)


def _finding(
    prepared: Prepared, cause: Cause | None, given: Conditional, prior: Prior, options: ModelOptions
) -> Finding:
    """Without a sampled `cause`, the signal is taken to be the only one."""
    locus, tested = prepared.locus, prepared.tested
    coverage = Coverage(np.zeros(len(tested)), cause)
    if cause and prepared.off_panel.any():
        coverage, given = _with_off_panel(prepared, coverage, cause.top, given, prior)
    textbook = _wakefield(given, locus.weights * tested, options)
    if cause and options.max_signals > 1:
        pip, factor = coverage.pip, cause.log_bayes_factor
        # The top variant does not depend on the seed, so only the textbook can unseat it.
        top = int(textbook.pip.argmax())
        top = top if prepared.off_panel[top] else cause.top
        factors = _log_bayes_factors(pip, factor, prepared, textbook)
    else:  # Wakefield's posterior as it is, with the untested candidates too.
        top = int(textbook.pip.argmax())
        whole = _wakefield(given, locus.weights, replace(options, prior_sd=textbook.prior_sd))
        pip, factors = whole.pip, whole.log_bayes_factors
        coverage = coverage if cause else Coverage(pip)
    if not pip.any():  # No sweep gave it a cause.
        pip = textbook.pip * np.finfo(np.float32).tiny
    adjusted, capped = coverage.adjusted(pip, options.level)
    thresholds = np.union1d(THRESHOLDS, [options.level])
    return Finding(
        top=top,
        pip=pip,
        log_bayes_factors=factors,
        conditional=given,
        prior_sd=textbook.prior_sd,
        standard=coverage.judged(set_at(textbook.pip, options.level)),
        adjusted=adjusted,
        curve=np.array([thresholds, coverage.curve(textbook.pip, thresholds)]),
        effect=sampled_effect(prepared, cause) if cause and top == cause.top else None,
        capped=capped,
    )


def _with_off_panel(
    prepared: Prepared, coverage: Coverage, top: int, given: Conditional, prior: Prior
) -> tuple[Coverage, Conditional]:
    """Let the variants with no LD compete, and give them a conditional z to match."""
    locus, off_panel, pip = prepared.locus, prepared.off_panel, coverage.pip
    share, strength = max(pip[top], 1e-9) / max(pip.sum(), 1e-9), abs(given.z[top])
    r = prepared.observed.linkage(np.array([top]))[0]
    odds = odds_of_being_cause(locus, off_panel, top, r, strength, share, prior)
    if given.others:
        relative = odds / share * locus.weights[top] / np.maximum(locus.weights, 1e-300)
        squares = np.maximum(strength**2 + 2 * np.log(np.maximum(relative, 1e-300)), 0)
        z = np.where(off_panel, np.copysign(np.sqrt(squares), locus.z), given.z)
        se = np.where(off_panel, locus.se * given.se[top] / locus.se[top], given.se)
        given = replace(given, z=z, se=se)
    odds *= pip.sum()
    return replace(coverage, exact=odds / (1 + odds.sum())), given


def _log_bayes_factors(
    pip: FloatArray, mean: float, prepared: Prepared, textbook: SingleEffect
) -> FloatArray:
    """Those that give back this pip, and whose mean over the locus is the signal's.

    A candidate that the sampler did not score for it keeps its place behind the best one. One with
    no LD has no z given the other signals, and gets no more than the mean.
    """
    scored, weights = pip > 1e-20, prepared.locus.weights
    behind = textbook.log_bayes_factors - textbook.log_bayes_factors.max()
    if not scored.any():
        return textbook.log_bayes_factors
    logs = mean + np.log(pip[scored] / pip.sum() * weights.sum() / weights[scored])
    factors = np.minimum(behind + logs.max(), np.where(prepared.off_panel, mean, np.inf))
    factors[scored] = logs
    return factors


def _published(
    prepared: Prepared, finding: Finding, options: ModelOptions, rng: np.random.Generator
) -> Finding:
    """The same signal, with Wakefield's posterior and Hutchinson's coverage in place of ours."""
    given, tested = finding.conditional, prepared.tested
    plain = _wakefield(given, prepared.locus.weights * tested, options)
    ld = conditional_ld(prepared, given.others, options.uneven)
    simulated = simulate_coverage(
        plain, np.nan_to_num(given.z), given.se, ld, level=options.level,
        replicates=options.replicates, seed=rng, given_size=True, threads=1,
    )  # fmt: skip
    thresholds = np.union1d(THRESHOLDS, [options.level, simulated.adjusted.threshold])
    known = simulated.standard.coverage is not None
    return replace(
        finding,
        pip=plain.pip,
        log_bayes_factors=plain.log_bayes_factors,
        standard=simulated.standard,
        adjusted=simulated.adjusted,
        curve=np.array([thresholds, simulated.coverage_at(thresholds)]) if known else None,
        capped=False,
    )
