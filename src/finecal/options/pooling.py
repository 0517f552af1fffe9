"""The options of a meta-analysis."""

from dataclasses import dataclass

from finecal.options.declare import Group, option


@dataclass(frozen=True, kw_only=True)
class PoolOptions(Group):
    pool: str | None = option(
        "text",
        "Pool several studies' effects by inverse variance, or their z-scores by sample size. "
        "By default, effects if every study has them.",
        choices=("beta", "z"),
    )
