"""The options of fine-mapping itself."""

from dataclasses import dataclass

from finecal import defaults
from finecal.errors import require, require_fraction
from finecal.options.declare import Group, option

MOST_REPLICATES = 100_000


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Group):
    level: float = option("number", "The coverage that sets should have.", defaults.LEVEL)
    alpha: float = option("number", "The significance threshold.", defaults.ALPHA)
    max_signals: int = option("whole", "The most signals in one locus.", defaults.MAX_SIGNALS)
    prior_sd: float | None = option(
        "number", "The SD of a causal effect. By default, effects' sizes are learned from the file."
    )
    coverage_model: str = option(
        "text",
        "`selection` is finecal's posterior, and `published` Hutchinson's simulated repeats.",
        defaults.COVERAGE_MODELS[0],
        choices=defaults.COVERAGE_MODELS,
    )
    replicates: int = option(
        "whole",
        "The Monte Carlo error is about that of so many independent draws.",
        defaults.REPLICATES,
    )
    uneven: str = option(
        "text",
        "What to do about variants that some samples lack.",
        defaults.UNEVEN_RULES[0],
        choices=defaults.UNEVEN_RULES,
    )
    seed: int = option("whole", "The same input and seed give the same tables.", defaults.SEED)

    def __post_init__(self) -> None:
        require_fraction("`level`", self.level)
        require_fraction("`alpha`", self.alpha)
        require(self.max_signals >= 1, "`max_signals` must be 1 or more.")
        require(self.prior_sd is None or 0 < self.prior_sd < 1e100, "`prior_sd` must be above 0.")
        require(self.seed >= 0, "`seed` cannot be negative.")
        check_replicates(self.replicates)


def check_replicates(replicates: int) -> None:
    require(100 <= replicates <= MOST_REPLICATES, f"Use 100 to {MOST_REPLICATES:,} replicates.")
