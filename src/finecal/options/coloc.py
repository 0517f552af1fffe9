"""The options of a comparison of two traits."""

from collections.abc import Mapping
from dataclasses import dataclass

from finecal import defaults
from finecal.errors import require
from finecal.options.declare import Group, as_list, declared_in, option
from finecal.options.names import BUILDS
from finecal.options.panel import PanelOptions
from finecal.options.reading import ReadOptions


@dataclass(frozen=True, kw_only=True)
class ColocOptions(Group):
    p12: float | None = option(
        "number",
        f"A variant's prior of causing both signals. By default it is {defaults.P12:g}, or is "
        "estimated if there are enough pairs.",
        metavar="P",
    )
    lift: str | None = option("path", "A chain file between the two sides' builds, either way.")
    region: tuple[str, ...] = option(
        "text",
        "Compare only the first side's loci that overlap this region. Summary statistics are "
        "fine-mapped in it, significant or not.",
        (),
        metavar="CHR:START-END",
    )
    alpha: float = option(
        "number", "The significance threshold for summary statistics.", defaults.ALPHA
    )
    build: str | None = option(
        "text",
        "The summary statistics' genome build, for 1kg and ukb. By default, it is found.",
        choices=BUILDS,
    )
    seed: int = option("whole", "The same input and seed give the same table.", defaults.SEED)

    def __post_init__(self) -> None:
        require(
            self.p12 is None or 0 < self.p12 < 1,
            f"`p12` is a probability for one variant, such as {defaults.P12:g}, not {self.p12}.",
        )


COLOC_GROUPS = (ColocOptions, PanelOptions, ReadOptions)


def for_each_side(given: Mapping[str, object]) -> list[dict[str, object]]:
    """Each side's options for its file and panel, from values for both or for each in turn."""
    sides: list[dict[str, object]] = [{}, {}]
    for name, declared, per_side in declared_in((PanelOptions, ReadOptions)):
        values = as_list(given.get(name)) if per_side else [given.get(name)]
        require(len(values) <= 2, f"Give `{name}` once, or once for each of the two sides.")
        for side, value in zip(sides, values * 2, strict=False):
            is_empty = isinstance(value, str | dict | list | tuple | bool) and not value
            if value is not None and not is_empty:
                side[name] = declared.checked(name, value)
    return sides
