"""Every named correction, and what each needs of the file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from finecal.arrays import FloatArray, Rows
from finecal.effects import ranks, replication, tweedie
from finecal.effects.conditional import conditional_mle, conditional_posterior
from finecal.effects.discovery import Discovery
from finecal.effects.estimate import Estimate
from finecal.effects.extent import FEWEST_PLACES
from finecal.effects.replication import Pair
from finecal.errors import InputError, require

_FEWEST_TO_SMOOTH = 50


@dataclass(frozen=True, slots=True)
class Method:
    compute: Callable[[Discovery, Rows], Estimate]
    needs: Literal["significance", "spread", "ranks", "histogram", "replication"]
    significant_only: bool = False


def _conditional(mle_share: float) -> Method:
    def compute(study: Discovery, rows: Rows) -> Estimate:
        z = study.z[rows]
        estimate = conditional_posterior(z, study.critical)
        gap = conditional_mle(z, study.critical).mean - estimate.mean if mle_share else 0
        return replace(estimate, mean=estimate.mean + mle_share * gap)

    return Method(compute, "significance", significant_only=True)


def _mixture(study: Discovery, rows: Rows) -> Estimate:
    return study.mixture.posterior(study.z[rows], study.mixture.scale(study.se[rows]))


def _tweedie(log_density: Callable[[tweedie.Histogram], FloatArray]) -> Method:
    return Method(lambda study, rows: tweedie.tweedie(study.z, log_density)[rows], "histogram")


def _spline(freedoms: range, *, converge: bool) -> Method:
    return _tweedie(partial(tweedie.natural_spline, freedoms=freedoms, converge=converge))


def _paired(estimator: Callable[[Pair, float], Estimate]) -> Method:
    def compute(study: Discovery, rows: Rows) -> Estimate:
        assert study.pair
        pair = study.pair(rows)
        found = np.isfinite(pair.replicated)
        return estimator(pair[found], study.critical).spread(found, len(found))

    return Method(compute, "replication", significant_only=True)


def _mse_minimizer(study: Discovery, rows: Rows) -> Estimate:
    assert study.pair
    pair = study.pair(slice(None))
    found = np.isfinite(pair.replicated)
    return replication.mse_minimizer(pair[found], study.se[found]).spread(found, len(found))[rows]


METHODS = {
    "mixture": Method(_mixture, "spread"),
    "conditional_mle": _conditional(1.0),
    "conditional_mean": _conditional(0.0),
    "conditional_compromise": _conditional(0.5),
    "spline_aic": _spline(range(3, 31), converge=False),
    "spline_fixed": _spline(range(7, 8), converge=False),
    "spline_aic_converged": _spline(range(3, 31), converge=True),
    "spline_fixed_converged": _spline(range(7, 8), converge=True),
    "shape_constrained": _tweedie(tweedie.shape_constrained),
    "gam_poisson": _tweedie(tweedie.gam_poisson),
    "gam_negative_binomial": _tweedie(tweedie.gam_negative_binomial),
    "fiqt": Method(lambda study, rows: ranks.fiqt(study.z)[rows], "ranks"),
    "bootstrap": Method(
        lambda study, rows: ranks.bootstrap(study.z, study.seed)[rows], "histogram"
    ),
    "combined": _paired(lambda pair, _: Estimate(pair.pooled()[0])),
    "replication_mle": _paired(replication.replication_mle),
    "replication_mse": _paired(replication.replication_mse),
    "umvcue": _paired(replication.umvcue),
    "mse_minimizer": Method(_mse_minimizer, "replication", significant_only=True),
    "mse_minimizer_raw": _paired(lambda pair, _: replication.mse_minimizer(pair, None)),
}


def check_valid(name: str, study: Discovery) -> None:
    """Refuse a method whose assumptions the file breaks, with the reason."""
    needs = METHODS[name].needs
    require(
        not study.selected_elsewhere or name == "combined",
        f"{name} corrects for selection in this sample, and `selected_elsewhere` says "
        "there was none.",
    )
    if needs == "replication":
        require(study.pair, f"{name} needs a replication study. Pass `replication`.")
    elif needs == "spread" and not study.learnable:
        raise InputError(
            f"{name} needs {FEWEST_PLACES} or more independent variants across the genome, and "
            f"this is {study.extent if not study.extent.whole else 'too short'}. Use the default."
        )
    elif needs in ("ranks", "histogram"):
        require(
            study.extent.whole,
            f"{name} needs every variant of a GWAS, and this file holds {study.extent}, so it "
            "would correct too little. Use the default, or give the whole file.",
        )
        require(
            needs == "ranks" or (len(study.z) >= _FEWEST_TO_SMOOTH and np.ptp(study.z[:1000]) > 0),
            f"{name} needs at least {_FEWEST_TO_SMOOTH} variants to smooth over.",
        )
