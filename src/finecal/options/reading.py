"""The options that apply wherever summary statistics are read."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from finecal.errors import InputError, require
from finecal.options.checks import CHECKS
from finecal.options.declare import Group, option


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Group):
    per_study = True

    columns: Mapping[str, str] | None = option(
        "columns",
        'Which column holds a key, as in `columns={"p": "P_VALUE"}`. An empty name leaves the key '
        "unread.",
    )
    select: str | None = option(
        "text", "The trait, gene, ancestry or sheet, in a file with several."
    )
    test: str | None = option(
        "text", "Which rows to use, in a file with several tests. By default, the additive test."
    )
    species: str | None = option(
        "text",
        "Only in humans is chromosome 23 X. By default, a file is human unless it cannot be.",
        choices=("human", "other"),
    )
    n: float | None = option("people", "The sample size, where the file gives none.")
    cases: float | None = option("people", "The number of cases.")
    controls: float | None = option("people", "The number of controls.")
    min_info: float | None = option("number", "Leave out variants with lower imputation quality.")
    min_maf: float | None = option("number", "Leave out variants with a rarer minor allele.")
    trust: tuple[str, ...] = option(
        "text", "Go on past a check that stopped the run.", (), metavar="CHECK", choices=(*CHECKS,)
    )

    def __post_init__(self) -> None:
        names = (self.columns or {}).values()
        require(all(isinstance(name, str) for name in names), "`columns` must give names as text.")
        require((self.cases is None) == (self.controls is None), "Give `cases` with `controls`.")
        for name in ("n", "cases", "controls"):
            value = getattr(self, name)
            require(value is None or 0 < value < 1e10, f"`{name}` must be a number of people.")
        require(0 <= (self.min_maf or 0) <= 0.5, "`min_maf` must lie between 0 and 0.5.")
        require(0 <= (self.min_info or 0) <= 1, "`min_info` must lie between 0 and 1.")


def parse_columns(texts: Iterable[str], files: int) -> list[dict[str, str]]:
    """Each file's columns, from `KEY=NAME` for all files, and `2:KEY=NAME` for the second."""
    columns: list[dict[str, str]] = [{} for _ in range(files)]
    for text in texts:
        found = re.fullmatch(r"(?:(\d+):)?([\w-]+)\s*=(.*)", text.strip(), re.DOTALL)
        if not found or int(found[1] or 1) not in range(1, files + 1):
            raise InputError(
                f"`columns` {text}: write KEY=NAME, as in p=P_VALUE, or 2:KEY=NAME for the second "
                "of several files."
            )
        for own in [columns[int(found[1]) - 1]] if found[1] else columns:
            own[found[2].lower().replace("-", "_")] = found[3].strip()
    return columns
