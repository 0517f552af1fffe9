"""Each candidate's z given a locus's other signals, from the deterministic fit."""

from collections.abc import Sequence

import numpy as np

from finecal.arrays import FloatArray, IntArray
from finecal.finemap.candidates.study import with_ld
from finecal.finemap.locus import Conditional
from finecal.finemap.model.chain import completed_se
from finecal.finemap.model.stepwise import Regression
from finecal.finemap.preparation import Prepared, noise_of
from finecal.ld import LD

_FARTHEST = 200


def conditionals(prepared: Prepared, tops: Sequence[int]) -> list[Conditional]:
    """For each of these variants, every candidate's statistics given the others."""
    locus, observed, core = prepared.locus, prepared.observed, prepared.core
    z, se = np.where(observed.usable, observed.z, np.nan), completed_se(prepared)
    z[core] = prepared.completed.z

    def correlations(variants: IntArray) -> FloatArray:
        rows = observed.correlations(variants)
        rows[:, core] = prepared.completed.r[core.searchsorted(variants)]
        return rows

    marginal = prepared.scale.back(z)
    # With nothing to condition on, a row that is not known to lack samples stays as it is.
    imputed = np.all([study.maybe_imputed & study.usable for study in observed.studies], axis=0)
    noise, as_filed = noise_of(observed, locus), prepared.off_panel | imputed
    regression, each = Regression(z, correlations, noise, observed.usable), []
    for signal in range(len(tops)):
        others = [*tops[:signal], *tops[signal + 1 :]]
        rest = regression.given(others)
        level = max(1 - rest.fitted * noise.per_person, 0.01) + rest.fitted * noise.error
        left = np.maximum(rest.left, noise.least_left)
        own = prepared.scale.back(rest.z / np.sqrt(left * level))
        # A marginal se is of what its variant leaves of the trait, and a joint one of what all do.
        shrunk = (1 + marginal**2 * noise.per_person) / (1 + own**2 * noise.per_person)
        error = se * np.sqrt(level * np.nan_to_num(shrunk, nan=1) / left)
        if not others:
            own, error = np.where(as_filed, locus.z, own), np.where(as_filed, locus.se, error)
        each.append(Conditional(z=own, se=error, others=others))
    return each


def conditional_ld(prepared: Prepared, others: Sequence[int], uneven: str) -> LD:
    """The candidates' LD with these variants regressed out."""
    studies = prepared.observed.studies
    ld = studies[0].ld
    if len(studies) > 1:
        whole = np.array([study.weight for study in studies])
        tested = whole * [study.usable for study in studies]
        weights = (whole, None) if uneven == "impute" else (tested, whole)
        ld = LD.combine([study.ld for study in studies], *weights)
    return ld.given(ld.rows(np.array(others))) if others else ld


def purity(prepared: Prepared, members: IntArray) -> float | None:
    """The least |r| between members of a set that have LD, in the panels."""
    members = members[with_ld(prepared.observed.studies)[members]]
    if not len(members):
        return None
    # In a large set, the least is nearly always to one of the variants that are least like the top.
    far = members[
        np.argsort(np.abs(prepared.observed.linkage(members[:1], members)[0]))[:_FARTHEST]
    ]
    return min(float(np.abs(prepared.observed.linkage(far, members)).min()), 1.0)


def conditional_correlations(
    prepared: Prepared, variants: IntArray, others: Sequence[int]
) -> FloatArray:
    """R among a few of the sampler's candidates, with these variants regressed out."""
    places = prepared.core.searchsorted([*variants, *others])
    both, count = prepared.completed.r[np.ix_(places, places)].astype(np.float64), len(variants)
    cross, among = both[count:, :count], both[count:, count:] + 1e-6 * np.eye(len(others))
    left = both[:count, :count] - cross.T @ np.linalg.solve(among, cross)
    lengths = np.sqrt(np.maximum(left.diagonal(), 1e-6))
    return left / lengths / lengths[:, None]
