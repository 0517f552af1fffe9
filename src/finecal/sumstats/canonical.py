"""One piece of a file, as rows of the canonical table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.alleles import VARIANT, trim_alleles
from finecal.arrays import BoolArray, FloatArray
from finecal.io.frames import as_text, by_distinct
from finecal.normal import SIGNIFICANT_Z, neglog10p_of
from finecal.options.reading import ReadOptions
from finecal.sumstats.complete import first_known, minor_frequency
from finecal.sumstats.formats import CANONICAL
from finecal.sumstats.layout import P_VALUES
from finecal.sumstats.piece import Piece
from finecal.sumstats.samples import describe_rows, precision
from finecal.sumstats.statistics import own_z
from finecal.sumstats.strongest import Strongest, strongest_rows
from finecal.sumstats.variants import read_variants

COLUMNS = (*VARIANT, "eaf", "beta", "se", "z", "neglog10p", "n", "info")
TEXT_KEYS = (
    "chrom", "id", "site", "effect_allele", "other_allele", "ref", "alt", "ref_alt",
    "frequency_allele", "direction", "sign", "trait", "test", "model", "failure", "low_confidence",
)  # fmt: skip
LOW_CONFIDENCE = "marked as low confidence"
# PLINK's and REGENIE's names for a variant's own additive test. The latter's htp adds the model.
_ADDITIVE = re.compile(r"ADD(-CONDTL|-WGR|-LR|-LOG|-FIRTH|-SPA|-POISSON|-COX)*")
_TOTALS, _TOTALS_ROW = ("total", "totals", "sum", "grand total"), "a row of totals"
_NOT_VARIANTS = (_TOTALS_ROW, "another trait", "another test", "not the additive test")


@dataclass(frozen=True, slots=True)
class Batch:
    rows: pl.DataFrame
    rejected: pl.DataFrame
    """Variants that were left out, with a `reason`."""
    left_out: Counter[str]
    traits: list[str]
    tests: list[str]
    strongest: Strongest


@dataclass(frozen=True, slots=True)
class _Statistics:
    columns: dict[str, FloatArray]
    faults: dict[str, BoolArray]
    printed: FloatArray
    """The statistic that z rests on, as the file has it: −log10 p, or else the size of z."""
    rivals: list[FloatArray]
    """The other estimates of z."""
    modelled: BoolArray
    """Where p is too small for the file, and se came from frequency and sample size."""


def canonical(piece: Piece, options: ReadOptions, carried: Sequence[pl.Series] = ()) -> Batch:
    """`carried` are further columns, which stay with their rows."""
    variants = read_variants(piece)
    described = describe_rows(piece, options, variants)
    statistics = _statistics(piece, described)
    if "direction" in piece:
        variants["direction"] = as_text(piece.column("direction"))
    numbers = statistics.columns | described
    table = variants | {key: pl.Series(x, nan_to_null=True) for key, x in numbers.items()}
    frame = trim_alleles(pl.DataFrame({key: table.pop(key) for key in COLUMNS} | table))
    frame = frame.hstack(list(carried))

    unwanted = other_analyses(piece, options)
    if len(piece) and str(piece.raw[-1, _leftmost(piece)]).strip().lower() in _TOTALS:
        unwanted[_TOTALS_ROW] = np.arange(len(piece)) == len(piece) - 1
    if "failure" in piece:
        unwanted["failed test"] = _among(piece.column("failure"), "TEST_FAIL")
    if "low_confidence" in piece and "low_confidence" not in options.trust:
        unwanted[LOW_CONFIDENCE] = _among(piece.column("low_confidence"), "TRUE", "T", "1", "YES")
    if piece.layout.format.needs_alleles:
        unwanted["not harmonised"] = variants["effect_allele"].is_null().to_numpy()
    filtered: dict[str, BoolArray] = {}
    if options.min_info:
        filtered["below `min_info`"] = numbers["info"] < options.min_info
    if options.min_maf:
        filtered["below `min_maf`"] = minor_frequency(frame) < options.min_maf - 1e-12

    keep, left_out = np.ones(len(piece), dtype=np.bool_), Counter[str]()
    rejected = [frame.clear().with_columns(reason=pl.lit(""))]
    for reason, rows in (unwanted | statistics.faults | filtered).items():
        left_out[reason] = int(np.count_nonzero(rows & keep))
        if left_out[reason] and reason not in _NOT_VARIANTS:
            rejected.append(frame.filter(rows & keep).with_columns(reason=pl.lit(reason)))
        keep &= ~rows
    faulty = ~keep
    for rows in (unwanted | filtered).values():
        faulty &= ~rows
    lost = frame.filter(faulty & _seems_strong(statistics)) if faulty.any() else frame.clear()
    strongest = strongest_rows(
        statistics.printed, statistics.rivals, keep, lost, int((statistics.modelled & keep).sum())
    )
    traits, tests = (_distinct(piece, key) for key in ("trait", "test"))
    kept = frame if keep.all() else frame.filter(keep)
    return Batch(kept, pl.concat(rejected), +left_out, traits, tests, strongest)


def other_analyses(piece: Piece, options: ReadOptions) -> dict[str, BoolArray]:
    """The rows that are of another trait or test than the one asked for, by reason."""
    others = {}
    if "trait" in piece and options.select:
        traits = by_distinct(piece.column("trait"), lambda trait: trait.strip().lower())
        others["another trait"] = (traits != options.select.lower()).fill_null(False).to_numpy()
    if "test" in piece:
        tests = by_distinct(piece.column("test"), str.upper)
        names = [options.test.upper()] if options.test else additive(tests)
        reason = "another test" if options.test else "not the additive test"
        others[reason] = (~tests.is_in(names)).fill_null(False).to_numpy()
    return others


def additive(tests: pl.Series) -> list[str]:
    return [
        name for name in as_text(tests).unique().drop_nulls() if _ADDITIVE.fullmatch(name.upper())
    ]


def _statistics(piece: Piece, described: dict[str, FloatArray]) -> _Statistics:
    beta, se = piece.effects()
    neglog10p, bound = piece.p_values()
    stated = piece.numbers("z")
    with np.errstate(divide="ignore", invalid="ignore"):
        rivals = [stated] if "z" in piece else []
        rivals += [np.sqrt(piece.numbers("chisq"))] if "chisq" in piece else []
        rivals += [beta / se]
        size = np.abs(stated) if piece.layout.format is CANONICAL else np.full(len(beta), np.nan)
        if np.isnan(size).any():
            valid = np.where(neglog10p < 0, np.nan, neglog10p)
            size = first_known(size, own_z(valid, bound, "p" not in piece, rivals))
        modelled = np.zeros(len(size), dtype=np.bool_)
        if np.isfinite(piece.habits.error_scale):
            rivals.append(np.abs(beta) * precision(described) / piece.habits.error_scale)
            modelled = (np.isinf(size) & (rivals[-1] > 0)) | (bound & (rivals[-1] > size))
            size[modelled] = rivals[-1][modelled]
    printed = neglog10p.copy() if any(key in piece for key in P_VALUES) else size
    direction = np.where((beta != 0) | np.isnan(stated), first_known(beta, stated), stated)
    if "sign" in piece:
        direction = first_known(piece.numbers("sign"), direction)
        beta = np.where(np.isnan(direction), beta, np.copysign(beta, direction))
    # BOLT-LMM writes a failed test as beta 0, p 1 and no se.
    failed = (beta == 0) & np.isnan(se) & ("se" in piece) & ~(neglog10p > 0)
    faults = {
        "se is zero or negative": se <= 0,
        "p outside 0 to 1": neglog10p < 0,
        "p is zero, with no other statistic": np.isinf(neglog10p) & ~np.isfinite(size),
        "infinite statistic": np.isinf(beta) | np.isinf(se) | (size > 1e6),
        "no statistic": np.isnan(size) | failed,
    }
    unknown = np.flatnonzero(~(neglog10p < 15) | bound)
    from_z = neglog10p_of(size[unknown])
    superseded = ~np.isfinite(neglog10p[unknown]) | (from_z > neglog10p[unknown] + 0.5)
    neglog10p[unknown[superseded]] = from_z[superseded]
    z = np.where(np.isnan(direction), np.nan, np.copysign(size, direction))
    columns = {"beta": beta, "se": se, "z": z, "neglog10p": neglog10p}
    return _Statistics(columns, faults, printed, rivals, modelled)


def _seems_strong(statistics: _Statistics) -> BoolArray:
    """Whether any of a row's statistics says that it is significant."""
    significant = statistics.columns["neglog10p"] > neglog10p_of(SIGNIFICANT_Z)
    sizes = (np.isfinite(z) & (np.abs(z) > SIGNIFICANT_Z) for z in statistics.rivals)
    infinite_z = np.isinf(statistics.rivals[0]) & ~(statistics.columns["se"] <= 0)
    return np.logical_or.reduce([significant, infinite_z, *sizes])


def _leftmost(piece: Piece) -> str:
    return min(piece.raw.columns, key=piece.layout.header.index)


def _among(values: pl.Series, *names: str) -> BoolArray:
    return by_distinct(values, str.upper).is_in(names).fill_null(False).to_numpy()


def _distinct(piece: Piece, key: str) -> list[str]:
    if key not in piece:
        return []
    names = as_text(piece.column(key)).unique(maintain_order=True).drop_nulls()
    return [*dict.fromkeys(name.strip() for name in names)]
