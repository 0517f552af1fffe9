"""One piece of a file, as rows of the canonical table."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray
from finecal.errors import InputError, naming
from finecal.io.frames import MISSING, as_numbers, as_positions, as_text, by_distinct
from finecal.normal import neglog10p_of
from finecal.options.reading import ReadOptions
from finecal.regions import ANY_SPECIES
from finecal.sumstats.complete import first_known, minor_frequency
from finecal.sumstats.formats import CANONICAL
from finecal.sumstats.layout import Layout
from finecal.sumstats.statistics import own_z, read_p

COLUMNS = (
    "chrom", "pos", "id", "effect_allele", "other_allele", "eaf",
    "beta", "se", "z", "neglog10p", "n", "info",
)  # fmt: skip
TEXT_KEYS = (
    "chrom", "id", "site", "effect_allele", "other_allele", "ref", "alt",
    "direction", "trait", "test", "failure",
)  # fmt: skip
SITE_IN_ID = (
    r"^(?:(?i)chr)?([0-9]{1,2}|[XYxy]|MT?)[:_](\d{1,10})(?:$|[:_](?:([A-Za-z]+)[:_/]([A-Za-z]+))?)"
)
_COUNTS = ("n", "n_effective", "cases", "controls", "effect_count", "allele_number")
_NOT_VARIANTS = ("another trait", "not the additive test")
_BASE_OF_DIGIT = dict(zip("1234", "ACGT", strict=True))
_NO_ID = [*{spelling for name in MISSING for spelling in (name, name.lower())}, "NaN", "None"]


@dataclass(frozen=True, slots=True)
class Habits:
    """How a file writes things, as its first rows show."""

    decimal_comma: bool = False
    digits_for_bases: bool = False
    negative_logs: bool = False
    lacks_eaf: bool = False


@dataclass(frozen=True, slots=True)
class Batch:
    rows: pl.DataFrame
    rejected: pl.DataFrame
    """Variants that were left out, with a `reason`."""
    left_out: Counter[str]
    traits: list[str]


class _Piece:
    """A piece's columns, by key, cleaned when asked for."""

    def __init__(self, source: str, raw: pl.DataFrame, layout: Layout, habits: Habits) -> None:
        self.source, self.raw, self.layout, self.habits = source, raw, layout, habits

    def __contains__(self, key: str) -> bool:
        return key in self.layout.columns

    def column(self, key: str) -> pl.Series:
        if key not in self:
            return pl.Series(key, dtype=pl.String).extend_constant(None, len(self.raw))
        values = self.raw[self.layout.columns[key]]
        missing = self.layout.format.missing
        if missing and key in ("chrom", "pos"):
            return as_text(values).replace(missing, None)
        return values

    def numbers(self, key: str) -> FloatArray:
        if key not in self:
            return np.full(len(self.raw), np.nan)
        comma = self.habits.decimal_comma
        return as_numbers(
            self.column(key), self.source, decimal_comma=comma, counts=key in _COUNTS
        ).to_numpy()

    def positive(self, key: str) -> FloatArray:
        values = self.numbers(key)
        return np.where((values > 0) & (values < np.inf), values, np.nan) if key in self else values

    def alleles(self, key: str) -> pl.Series:
        def clean(allele: str) -> str | None:
            allele = allele.strip().upper()
            if allele == "0" or (allele in MISSING and allele != "-"):
                return None
            if self.habits.digits_for_bases:
                return _BASE_OF_DIGIT.get(allele, allele)
            return "T" if allele == "TRUE" else allele  # R reads a column of T as true.

        return by_distinct(self.column(key), clean)


def canonical(
    source: str, raw: pl.DataFrame, layout: Layout, habits: Habits, options: ReadOptions
) -> Batch:
    piece = _Piece(source, raw, layout, habits)
    variants = _variants(piece)
    statistics, faults = _statistics(piece)
    numbers = statistics | _samples(piece, options)
    if "direction" in piece:
        variants["direction"] = as_text(piece.column("direction"))

    table = variants | {key: pl.Series(x, nan_to_null=True) for key, x in numbers.items()}
    frame = pl.DataFrame({key: table.pop(key) for key in COLUMNS} | table)

    traits = as_text(piece.column("trait")).str.strip_chars()
    unwanted: dict[str, pl.Series | BoolArray] = {}
    if "trait" in piece and options.select:
        unwanted["another trait"] = traits.str.to_lowercase() != options.select.lower()
    if "test" in piece:
        unwanted["not the additive test"] = by_distinct(piece.column("test"), str.upper) != "ADD"
    if "failure" in piece:
        unwanted["failed test"] = by_distinct(piece.column("failure"), str.upper) == "TEST_FAIL"
    if layout.format.needs_alleles:
        unwanted["not harmonised"] = variants["effect_allele"].is_null()
    unwanted |= faults
    if options.min_info:
        unwanted["below `min_info`"] = numbers["info"] < options.min_info
    if options.min_maf:
        unwanted["below `min_maf`"] = minor_frequency(frame) < options.min_maf - 1e-12

    keep, left_out = np.ones(len(raw), dtype=np.bool_), Counter[str]()
    rejected = [frame.clear().with_columns(reason=pl.lit(""))]
    for reason, rows in unwanted.items():
        rows = rows.fill_null(False).to_numpy() if isinstance(rows, pl.Series) else rows
        left_out[reason] = int(np.count_nonzero(rows & keep))
        if left_out[reason] and reason not in _NOT_VARIANTS:
            rejected.append(frame.filter(rows & keep).with_columns(reason=pl.lit(reason)))
        keep &= ~rows
    seen = traits.unique(maintain_order=True).drop_nulls().to_list() if "trait" in piece else []
    return Batch(frame if keep.all() else frame.filter(keep), pl.concat(rejected), +left_out, seen)


def _variants(piece: _Piece) -> dict[str, pl.Series]:
    ids = as_text(piece.column("id"))
    short = ids.str.len_bytes() <= max(map(len, _NO_ID))
    if short.any() and ids.filter(short).is_in(_NO_ID).any():
        ids = ids.replace(_NO_ID, None)
    chrom, pos = piece.column("chrom"), piece.column("pos")
    effect, other = piece.alleles("effect_allele"), piece.alleles("other_allele")
    in_id = piece.layout.format.alleles_in_id and "effect_allele" not in piece
    if in_id or "chrom" not in piece or "pos" not in piece:
        # A lone position column, such as chr_pos, holds both.
        both = "pos" in piece and "chrom" not in piece and not pos.dtype.is_numeric()
        both = both and as_text(pos).head(100).str.contains(SITE_IN_ID).any()
        named = as_text(piece.column("site")) if "site" in piece else ids
        site = (pos if both else named).str.extract_groups(SITE_IN_ID).struct.unnest()
        chrom = chrom if "chrom" in piece else site[:, 0]
        pos = pos if "pos" in piece and not both else site[:, 1]
        if in_id:
            other, effect = (site[:, column].str.to_uppercase() for column in (2, 3))
    if "other_allele" not in piece and "ref" in piece and "alt" in piece:
        ref, alt = piece.alleles("ref"), piece.alleles("alt")
        other = alt.zip_with(effect == ref, ref)
        other = other.scatter(other.str.contains(",", literal=True).arg_true(), None)
    pos = as_positions(pos, piece.source)
    chrom = ANY_SPECIES.chromosomes(chrom)  # The species is known only once all rows are read.
    # PLINK puts unplaced variants at 0.
    unplaced = (pos <= 0) | (pos >= 2**32)
    if unplaced.any():
        pos = pos.clone().scatter(unplaced.arg_true(), None)
    return {"chrom": chrom, "pos": pos, "id": ids, "effect_allele": effect, "other_allele": other}


def _effects(piece: _Piece) -> tuple[FloatArray, FloatArray]:
    beta, se = piece.numbers("beta"), piece.numbers("se")
    with np.errstate(divide="ignore", invalid="ignore"):
        from_ratio = np.isnan(beta) & ("odds_ratio" in piece)
        if from_ratio.any():
            beta = first_known(beta, np.log(np.maximum(piece.numbers("odds_ratio"), 0)))
        if "variance" in piece:
            se = first_known(se, np.sqrt(np.maximum(piece.numbers("variance"), 0)))
        if "ci_low" in piece and np.isnan(se).any():
            low, high = piece.numbers("ci_low"), piece.numbers("ci_high")
            # Limits that do not lie around beta are those of the odds ratio.
            ratio = from_ratio | (beta < low) | (beta > high)
            width = np.where(ratio, np.log(high / low), high - low)
            se = first_known(se, width / (2 * 1.96))
    return beta, se


def _p_values(piece: _Piece) -> tuple[FloatArray, BoolArray]:
    logged = piece.numbers("neglog10p") * (-1 if piece.habits.negative_logs else 1)
    if "ln_p" in piece:
        logged = first_known(logged, piece.numbers("ln_p") / -math.log(10))
    if "p" not in piece:
        return logged + 0.0, np.zeros(len(logged), dtype=np.bool_)
    neglog10p, bound = read_p(piece.column("p"), piece.source, piece.habits.decimal_comma)
    better = ~(neglog10p < 300) & ~np.isnan(logged) if "neglog10p" in piece else False
    return np.where(better, logged, neglog10p), bound


def _statistics(piece: _Piece) -> tuple[dict[str, FloatArray], dict[str, BoolArray]]:
    beta, se = _effects(piece)
    neglog10p, bound = _p_values(piece)
    stated = piece.numbers("z")
    with np.errstate(divide="ignore", invalid="ignore"):
        rivals = [stated] if "z" in piece else []
        rivals += [np.sqrt(piece.numbers("chisq"))] if "chisq" in piece else []
        rivals += [beta / se]
        size = np.abs(stated) if piece.layout.format is CANONICAL else np.full(len(beta), np.nan)
        if np.isnan(size).any():
            valid = np.where(neglog10p < 0, np.nan, neglog10p)
            size = first_known(size, own_z(valid, bound, "p" not in piece, rivals))
    direction = np.where((beta != 0) | np.isnan(stated), first_known(beta, stated), stated)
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
    return {"beta": beta, "se": se, "z": z, "neglog10p": neglog10p}, faults


def _samples(piece: _Piece, options: ReadOptions) -> dict[str, FloatArray]:
    """Sample sizes, frequencies and the other columns that describe a row."""
    n = piece.positive("n")
    numbers = {"info": piece.numbers("info")}
    if "allele_number" in piece:
        n = first_known(n, piece.positive("allele_number") / 2)
    counts = (options.cases, options.controls) if options.cases else piece.layout.cases_and_controls
    if counts or "cases" in piece:
        cases, controls = piece.positive("cases"), piece.positive("controls")
        controls = first_known(controls, np.where(n > cases, n - cases, np.nan))
        n = first_known(n, cases + controls)
        if counts:
            cases, controls = (
                first_known(own, np.full(len(n), given, dtype=float))
                for own, given in zip((cases, controls), counts, strict=True)
            )
            n = first_known(n, cases + controls)
        numbers["n_effective"] = 4 * n * cases * controls / (cases + controls) ** 2
    elif "n_effective" in piece:
        numbers["n_effective"] = piece.positive("n_effective")
    numbers["n"] = first_known(n, np.full(len(n), options.n, dtype=float)) if options.n else n

    eaf = _frequencies(piece, "eaf")
    if "effect_count" in piece:
        eaf = first_known(eaf, piece.numbers("effect_count") / (2 * n))
    if "homozygotes" in piece:
        eaf = first_known(
            eaf, (piece.numbers("heterozygotes") / 2 + piece.numbers("homozygotes")) / n
        )
    numbers["eaf"] = eaf
    if "maf" in piece and piece.habits.lacks_eaf:
        maf = _frequencies(piece, "maf")
        numbers["maf"] = np.minimum(maf, 1 - maf)
    if "het_p" in piece:
        numbers["het_p"] = (
            10 ** -read_p(piece.column("het_p"), piece.source, piece.habits.decimal_comma)[0]
        )
    if "weight" in piece:
        numbers["prior_weight"] = weight = piece.numbers("weight")
        if ((weight < 0) | np.isinf(weight)).any():
            raise InputError(f"{piece.source}: prior weights must be finite, and not negative.")
    return numbers


def _frequencies(piece: _Piece, key: str) -> FloatArray:
    values = piece.numbers(key)
    if np.count_nonzero(values > 1) > len(values) / 2:
        name = piece.layout.columns[key]
        raise InputError(
            f"{piece.source}: {name} is mostly above 1, so it holds percentages or counts. "
            f"Make them fractions, or pass {naming(**{key: ''})} to leave it unread."
        )
    return np.where((values >= 0) & (values <= 1), values, np.nan)
