"""Files of many molecular traits: each row with its trait, and one trait's rows made ready."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtridf, stdtrit

from finecal.errors import naming, require
from finecal.io.files import Chunk
from finecal.io.frames import by_distinct
from finecal.normal import neglog10p_of
from finecal.options.reading import ReadOptions
from finecal.parallel import in_order
from finecal.sumstats.canonical import Batch, canonical
from finecal.sumstats.complete import in_fixed_order, with_effects
from finecal.sumstats.reader import Opened
from finecal.sumstats.repeats import drop_repeats, fingerprints
from finecal.sumstats.store import Store

# The degrees of freedom are solved for in so many of the strongest rows whose p a float can hold.
_ROWS_TO_SOLVE, _LEAST_P = 9, 290
# Past this many, Student's t is the normal distribution to the digits that files have.
_MOST_FREEDOM = 1e6
# A t test gives the file's log p to within this share, even from numbers of three digits.
_SAME_P = 0.02


def trait_batches(opened: Opened, options: ReadOptions, threads: int) -> Iterator[Batch]:
    """The file's canonical rows, with `trait` and `distance`, in the file's own order."""
    require(
        "trait" in opened.survey.layout.columns,
        f"{opened.name}: no column says which trait each row is of. Name it with "
        f"{naming(trait='NAME')}.",
    )

    def convert(part: Chunk | int | None) -> Batch:
        piece = opened.parse(part)
        traits = by_distinct(piece.column("trait"), lambda name: name.strip() or None)
        distance = pl.Series("distance", piece.numbers("distance"), pl.Float32)
        batch = canonical(piece, options, [traits.alias("trait"), distance])
        require(
            not batch.rows["trait"].has_nulls(),
            f"{opened.name}: column {piece.name('trait')} is empty in some rows, so their trait is "
            "not known.",
        )
        return batch

    return in_order(convert, opened.pieces, threads)


def tidy(rows: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
    """One trait's rows in a fixed order and each variant once, and how many went and why."""
    left_out = Counter[str]()
    if not (np.diff(rows["pos"].to_numpy()) > 0).all():
        alleles = ["effect_allele", "other_allele"]
        count, rows = len(rows), in_fixed_order(rows)
        # The eQTL Catalogue repeats a row for each of a variant's rsIDs.
        rows = rows.filter(
            ~pl.all_horizontal(*_same("pos", *alleles, "z"), pl.col(alleles[1]).is_not_null())
        )
        left_out["repeated variant"] = count - len(rows)
        sites = rows.select(
            "pos", first=pl.min_horizontal(alleles), second=pl.max_horizontal(alleles)
        )
        if sites.select(pl.all_horizontal(_same(*sites.columns)).any()).item():
            store = Store(threads=1)
            store.add(rows)
            gone = drop_repeats(store, [fingerprints(rows, store.light())])["conflict"]
            left_out.update({"repeated variant": int((~gone).sum())})
            left_out.update({"conflicting repeats": int(gone.sum())})
            rows = store.frame()
    return with_effects(rows), +left_out


def _same(*columns: str) -> list[pl.Expr]:
    """Whether each column is as it was in the row before."""
    return [pl.col(name).eq_missing(pl.col(name).shift()) for name in columns]


def degrees_of_freedom(rows: pl.DataFrame) -> float | None:
    """Those of the t test that turns beta/se into the file's p, if there is one."""
    logs, t = rows["neglog10p"].to_numpy(), np.abs((rows["beta"] / rows["se"]).to_numpy())
    usable = np.flatnonzero((logs < _LEAST_P) & (logs > 1) & (t > 0))
    strongest = usable[np.argsort(logs[usable], kind="stable")[-_ROWS_TO_SOLVE:]]
    logs, t = logs[strongest], t[strongest]
    if not len(t) or (neglog10p_of(t) <= logs * (1 + 1e-6)).any():
        return None
    freedom = float(np.median(stdtridf(10**-logs / 2, -t)))
    if not 1 < freedom < _MOST_FREEDOM:
        return None
    implied = -np.log10(np.maximum(2 * stdtr(freedom, -t), 1e-320))
    return freedom if np.abs(implied / logs - 1).max() < _SAME_P else None


def with_t(rows: pl.DataFrame, freedom: float, *, from_p: bool) -> pl.DataFrame:
    """The rows with the t statistic as their z, which is what the model takes.

    It is beta/se, or else it comes `from_p`, and then the se follows from it.
    """
    t = rows["beta"] / rows["se"]
    if from_p:
        tail = np.maximum(10 ** -rows["neglog10p"].to_numpy() / 2, 1e-305)
        t = rows["z"].sign() * pl.Series(-stdtrit(freedom, tail))
        rows = rows.with_columns(se=pl.when(t != 0).then(pl.col("se") * pl.col("z") / t))
    return rows.with_columns(z=pl.coalesce(t.fill_nan(None), "z"))
