"""The checks of a meta-analysis, for a discovery and the study that is to replicate it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from finecal.alleles import shared_key
from finecal.io.frames import as_numbers
from finecal.meta.checks import FALSE_STOPS, compare, stop_if_unfit
from finecal.meta.lineup import line_up
from finecal.meta.pairs import STRONG_Z, in_sample, worth_comparing
from finecal.meta.pooling import Statistics
from finecal.options.checks import stop_unless_trusted
from finecal.options.reading import ReadOptions

_NAMES = ("the discovery", "the replication")
_NUMBERS = ("pos", "eaf", "beta", "se", "z", "n", "n_effective")
_TEXTS = ("chrom", "id", "effect_allele", "other_allele")


def check_replication(
    discovery: pl.DataFrame, replication: pl.DataFrame, trust: str | Sequence[str] = ()
) -> None:
    """Stop unless the two look like independent studies of one trait, on one scale.

    Without positions or IDs they are paired by row, and without alleles as they stand.
    """
    trust = ReadOptions.of({"trust": trust}).trust
    key = shared_key(discovery, replication)
    studies = [
        _canonical(table, name, by_row=not key)
        for table, name in zip((discovery, replication), _NAMES, strict=True)
    ]
    sizes, key = list(map(len, studies)), key or ["id"]
    if key == ["id"]:
        studies[1] = studies[1].with_columns(pos=pl.lit(None, pl.Int64))
    # Only what will be compared is aligned.
    studies[0] = studies[0].filter(
        in_sample(studies[0], min(sizes)) | (studies[0]["z"].abs() > STRONG_Z).to_numpy()
    )
    studies[1] = studies[1].join(studies[0], on=key, how="semi", maintain_order="left")
    by_effects = all(study["se"].count() > len(study) / 2 for study in studies)
    if not by_effects:
        studies = [study.with_columns(beta="z", se=1.0) for study in studies]
    lineup = line_up(studies, [0, 1])
    compared = worth_comparing(lineup.variants, Statistics.of(lineup, by_effects=True), sizes)
    found = compare(compared, _NAMES, [0, 1], by_effects=by_effects)
    stop_if_unfit(found, trust)
    for both in [] if found.copies else found.overlapping(FALSE_STOPS):
        stop_unless_trusted(
            "overlap",
            trust,
            f"{found.shared(both)} They then share the winner's curse. Use an independent study, "
            "or leave `replication` out.",
        )


def _canonical(table: pl.DataFrame, source: str, *, by_row: bool) -> pl.DataFrame:
    """The usable rows of a caller's frame, with every column that is compared."""
    numbers = {
        name: as_numbers(table[name], source) if name in table else pl.lit(None, pl.Float64)
        for name in _NUMBERS
    }
    texts = {
        name: pl.col(name).cast(pl.String) if name in table else pl.lit(None, pl.String)
        for name in _TEXTS
    }
    rows = table.select(**numbers, **texts).cast({"pos": pl.Int64}, strict=False)
    if by_row:
        rows = rows.with_columns(id=pl.Series(np.arange(len(rows))).cast(pl.String))
    if not rows["effect_allele"].count():
        rows = rows.with_columns(effect_allele=pl.lit("A"), other_allele=pl.lit("G"))
    se = pl.when(pl.col("se") > 0).then("se")
    rows = rows.with_columns(se=se, z=pl.coalesce(pl.col("beta") / se, "z"))
    return rows.filter(pl.col("z").is_finite())
