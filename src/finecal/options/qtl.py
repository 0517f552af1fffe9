"""The options of a run over many molecular traits."""

from dataclasses import dataclass, field
from typing import TypeVar, cast

from finecal import defaults
from finecal.errors import require
from finecal.options.declare import Group, option
from finecal.options.genome import GenomeOptions
from finecal.options.model import ModelOptions
from finecal.options.panel import PanelOptions
from finecal.options.reading import ReadOptions

Value = TypeVar("Value")


def _as_in(group: type[Group], name: str, kind: type[Value]) -> Value:
    declared = group.declarations()[name]
    return cast(Value, field(default=declared.default, metadata={"option": declared}))


@dataclass(frozen=True, kw_only=True)
class QtlOptions(Group):
    fdr: float = option(
        "number",
        "The false discovery rate at which traits are reported and fine-mapped. 1 takes them all.",
        defaults.FDR,
    )
    covariates: str | None = option(
        "path", "The covariates that the traits were mapped with, to regress out of in-sample LD."
    )
    level: float = _as_in(ModelOptions, "level", float)
    max_signals: int = _as_in(ModelOptions, "max_signals", int)
    replicates: int = _as_in(ModelOptions, "replicates", int)
    seed: int = _as_in(ModelOptions, "seed", int)
    genes: str | None = _as_in(GenomeOptions, "genes", str)
    build: str | None = _as_in(GenomeOptions, "build", str)

    def __post_init__(self) -> None:
        require(0 < self.fdr <= 1, f"`fdr` must be above 0 and at most 1, not {self.fdr:g}.")


QTL_GROUPS = (QtlOptions, PanelOptions, ReadOptions)
