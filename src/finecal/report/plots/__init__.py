"""Every plot, as a function that returns a `Figure`. Reach them as `finecal.plots`."""

from finecal.report.figure import Figure
from finecal.report.plots.across import corrected_effects, mass_and_coverage, set_sizes, shortlist
from finecal.report.plots.genome import manhattan, qq
from finecal.report.plots.signal import coverage_curve, regional, study_effects
from finecal.report.plots.studies import calibration, effect_densities, errors_by_method, plan

__all__ = [
    "Figure",
    "calibration",
    "corrected_effects",
    "coverage_curve",
    "effect_densities",
    "errors_by_method",
    "manhattan",
    "mass_and_coverage",
    "plan",
    "qq",
    "regional",
    "set_sizes",
    "shortlist",
    "study_effects",
]
