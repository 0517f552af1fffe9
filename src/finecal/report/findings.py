"""What a run found, as the page, the workbook and the terminal all state it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from finecal.finemap.sets import SMALL_SET
from finecal.normal import neglog10p_of
from finecal.results.contents import Contents
from finecal.results.provenance import Record

# With these flags the cause may well be no candidate, so a small set says nothing.
UNRESOLVED = ("sparse", "few_variants")
# Coverage is printed to three decimals. A set that rounds to its level has reached it.
_ROUNDING = 0.0005


def describe_signals(result: Contents) -> pl.DataFrame:
    """`signals`, with `flags` as lists, and what is said of each signal in more than one place."""
    flags = pl.col("flags").str.split(";").fill_null([])

    def flagged(*names: str) -> pl.Expr:
        return pl.any_horizontal(flags.list.contains(name) for name in names)

    coverage, level = pl.col("adjusted_coverage"), result.record["options"]["level"]
    # The adjusted columns repeat the standard set where it could not be adjusted.
    adjusted = coverage.is_not_null() | (
        pl.col("adjusted_size").is_not_null() & flagged("sparse") & ~flagged("ld_mismatch")
    )
    conditional = pl.Series(neglog10p_of(result.signals["z_joint"].to_numpy()), nan_to_null=True)
    shared = pl.len().over(locus_key(result.signals)) > 1
    differs = (pl.lit(conditional) - pl.col("neglog10p")).abs() > 0.05
    return result.signals.with_columns(
        flags=flags,
        adjusted=adjusted,
        size=pl.when(adjusted).then("adjusted_size").otherwise("standard_size"),
        unresolved=flagged(*UNRESOLVED),
        short=flagged("capped") | (coverage < level - _ROUNDING).fill_null(False),
        sampled=adjusted & ~flagged("mhc", "no_signs") & (not is_first_model(result.record)),
        shared=shared,
        neglog10p_conditional=pl.when(shared | (flagged("weak") & differs)).then(conditional),
    )


@dataclass(frozen=True, slots=True)
class Findings:
    """Counts of signals. Sizes leave out the unresolved ones."""

    signals: int
    loci: int
    sized: int
    small: int
    """Sets that a lab can test. If any set was checked, only those that reached their level."""
    median_size: float | None
    unresolved: int
    adjusted: int
    sampled: int
    checked: int
    reached: int
    short: int
    shrinkage: float | None
    """The share that the winner's curse takes off the median effect."""

    @classmethod
    def of(cls, described: pl.DataFrame) -> Self:
        sized = described.filter(~pl.col("unresolved")).drop_nulls("size")
        sizes, checked = sized["size"].to_numpy(), described["adjusted_coverage"].count()
        reached = pl.col("adjusted_coverage").is_not_null() & ~pl.col("short")
        kept = (pl.col("beta_corrected") / pl.col("beta")).filter(pl.col("beta") != 0)
        return cls(
            signals=len(described),
            loci=described["locus"].n_unique(),
            sized=len(sizes),
            small=len(sized.filter(pl.col("size") < SMALL_SET, reached | (not checked))),
            median_size=float(np.median(sizes)) if len(sizes) else None,
            unresolved=int(described["unresolved"].sum()),
            adjusted=int(described["adjusted"].sum()),
            sampled=int(described["sampled"].sum()),
            checked=checked,
            reached=len(described.filter(reached)),
            short=int(described["short"].sum()),
            shrinkage=described.select((1 - kept).median()).item(),
        )


def locus_key(signals: pl.DataFrame) -> list[str]:
    """The columns that the signals of one fit have in common."""
    return [name for name in ("trait", "locus") if name in signals]


def by_simulation(record: Record) -> bool:
    """Whether coverage came from simulated repeats of the study, and not from a posterior."""
    return is_first_model(record) or record["options"]["coverage_model"] == "published"


def is_first_model(record: Record) -> bool:
    """Whether the model of version 0.1 made this result, whatever format it is stored in now."""
    return "background" in record["estimates"]


def file_name(path: str) -> str:
    """A page is sent to others, who need not learn where the files were kept."""
    return Path(path).name


def study_names(result: Contents) -> pl.Expr:
    """The studies' file names, or their numbers too where two files have one name."""
    paths = result.studies["study"].unique(maintain_order=True).to_list()
    names = [file_name(path) for path in paths]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return pl.col("study").replace(dict(zip(paths, names, strict=True)))


def some_signals(count: int, total: int) -> str:
    if count < total:
        return f"{count:,} of the {total:,} signals"
    return {1: "the signal", 2: "both signals"}.get(total, f"all {total:,} signals")


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def p_text(neglog10p: float) -> str:
    """A p-value to two digits, however small.

    >>> p_text(0.3), p_text(9.0001), p_text(400.5)
    ('0.5', '1.0e-9', '3.2e-401')
    """
    if neglog10p < 3:
        return f"{10**-neglog10p:.2g}"
    power = math.ceil(neglog10p)
    digits, _, carried = f"{10 ** (power - neglog10p):.1e}".partition("e")
    return f"{digits}e{int(carried) - power}"
