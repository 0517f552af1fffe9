"""Credible sets with checked coverage, and effects freed of the winner's curse.

Names load on first use, so that `finecal --help` needs none of the numerical libraries.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from finecal.defaults import VERSION as __version__

_HOMES = {
    "errors": ("InputError",),
    "ld": ("LD",),
    "effects.correct": ("correct_effects",),
    "effects.scoring": ("score_effects",),
    "finemap.posterior": ("posterior",),
    "finemap.sets": ("Adjustment", "CredibleSet", "credible_set"),
    "finemap.signals": ("Signal", "adjust", "find_signals"),
    "sumstats.reader": ("read_sumstats",),
    "sumstats.studies": ("meta_analyse",),
    "reference.haplotypes": ("Haplotypes", "read_haplotypes"),
    "simulate.genome": ("Genome", "simulate_genome"),
    "simulate.draws": ("Draws",),
    "simulate.independent": ("simulate_variants",),
    "simulate.association": ("linear_regression", "logistic_regression"),
    "simulate.design": ("Array", "Cause", "Study"),
    "simulate.follow_up": ("plan_follow_up",),
    "simulate.planning": ("plan_study",),
    "simulate.power": ("power",),
    "simulate.strategies": ("summarise_strategies", "try_strategies"),
    "simulate.studies": ("Design",),
    "batch.qtl.run": ("run_qtl",),
    "batch.traits": ("batch",),
    "pipeline.coloc": ("colocalise",),
    "pipeline.fetch": ("fetch",),
    "pipeline.example": ("example",),
    "pipeline.result": ("Result", "load"),
    "pipeline.run": ("run",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = ["__version__", "plots", *_HOME_OF]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("finecal.report.plots")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'finecal' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"finecal.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the subpackage `batch` must not hide the function of that name."""
        if not (name in _HOME_OF and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
