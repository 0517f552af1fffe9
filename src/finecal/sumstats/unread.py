"""What a file seems to lack, and the unread columns that might hold it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import listed, naming
from finecal.io.frames import as_text, plain_name
from finecal.regions import ANY_SPECIES
from finecal.sumstats.measures import FEWEST_TO_REFUSE
from finecal.sumstats.names import holds_alleles, numbers_in, written
from finecal.sumstats.piece import Piece
from finecal.sumstats.plausibility import Evidence, frequency_slope
from finecal.sumstats.variants import ALLELE_PAIR, SITE_IN_ID

# Columns that look like a sample size, a position or a sign, and are known to be something else.
_SOMETHING_ELSE = re.compile(
    "masamples|macount|mac|ac|an|ngt|nmiss|index|strand|column[0-9]+|.*(distance|dist|df)"
    "|(gene|tss|probe).*|.*(studies|cohorts?|hom|het)|.*isq.*|.*i2|logl.*|l(re)?mle"
    "|[ab]ic|q|.*chisq.*"
)
_FEWEST_PEOPLE, _LEAST_POSITION = 30, 10_000


@dataclass(frozen=True, slots=True)
class Unread:
    message: str
    matters: bool
    """Whether the answer is worse without it."""
    is_position: bool = False


def lacking(evidence: Evidence, variants: dict[str, pl.Series], waived: set[str]) -> list[str]:
    """The keys that no column gave, apart from those that the user or the format leaves out."""
    sample = evidence.sample
    sign = {"beta", "odds_ratio", "z", "sign"}
    absent = {
        "sign": not any(key in sample for key in sign) and not sign & waived,
        "beta": "z" in sample and not any(k in sample for k in ("beta", "odds_ratio", "se")),
        **{
            key: not variants[key].count()
            for key in ("effect_allele", "other_allele", "chrom", "pos")
        },
        "n": np.isnan(evidence.described["n"]).all() and "n_effective" not in evidence.described,
    }
    return [key for key, gone in absent.items() if gone and key not in waived]


def unread_columns(evidence: Evidence, lacks: list[str], unused: pl.DataFrame) -> Iterator[Unread]:
    """`unused` has the sample's rows, in the columns that were not read."""
    sample = evidence.sample
    columns = [c for c in unused if not _SOMETHING_ELSE.fullmatch(plain_name(c.name))]
    parsed = {c.name: numbers_in(c, decimal_comma=sample.habits.decimal_comma) for c in columns}
    numbers = {name: values for name, values in parsed.items() if values is not None}
    signed = "sign" not in lacks and any(k in sample for k in ("beta", "odds_ratio", "z", "sign"))

    def found(what: str, names: list[str], *keys: str) -> str:
        ways = naming(**dict(zip(keys, names, strict=False)))
        unread = f"{listed(names)} {'was' if len(names) == 1 else 'were'} not read"
        return f"{sample.source}: no {what} was found, but {unread}. To read it, pass {ways}."

    if "sign" in lacks:
        yield from _signs(evidence, columns, numbers)
    if "beta" in lacks and (names := [n for n, x in numbers.items() if _is_effect(x, evidence)]):
        # Without it, effects would be modelled in trait SDs, and not be in the file's units.
        yield Unread(found("effect", names, "beta"), matters=True)
    wanted = [key for key in ("effect_allele", "other_allele") if key in lacks]
    if wanted and (names := [c.name for c in columns if _is_partner(c, sample)]):
        what = wanted[0].replace("_", " ")
        order = " Check which is which." * (len(wanted) == 2 and len(names) > 1)
        yield Unread(found(what, names, *wanted) + order, signed)
    elif "effect_allele" in lacks and (names := [c.name for c in columns if _has_pairs(c)]):
        order = " That takes effects to be for the second of the two."
        yield Unread(found("effect allele", names, "ref_alt") + order, signed)
    elif "effect_allele" in lacks and signed:
        ids = [sample.column(key) for key in ("id", "site") if key in sample]
        if names := [c.name for c in (*ids, *columns) if _has_sites(c, alleles=True)]:
            yield Unread(
                f"{sample.source}: no effect allele was found. If {names[0]} reads "
                f"CHR:POS:REF:ALT, and effects are for ALT, pass {naming(ref_alt=names[0])}.",
                matters=False,
            )
    if "pos" in lacks and (names := [n for n, x in numbers.items() if _is_position(x)]):
        if len(names) > 1 and np.nanmedian(numbers[names[1]] - numbers[names[0]]) == 1:
            names[:2] = names[1::-1]  # BED's start counts from 0, so its end is the position.
        yield Unread(found("position", names, "pos"), matters=False, is_position=True)
    elif "pos" in lacks and (names := [c.name for c in columns if _has_sites(c, alleles=False)]):
        yield Unread(found("position", names, "site"), matters=False, is_position=True)
    if "chrom" in lacks and (names := [c.name for c in columns if _is_chromosome(c)]):
        yield Unread(found("chromosome", names, "chrom"), matters=False, is_position=True)
    if "n" in lacks and (names := [n for n, x in numbers.items() if _is_size(x)]):
        # With an se, N only shows which variants were tested in part of the sample.
        needed = np.isnan(evidence.beta).all() and np.isfinite(evidence.frequency).any()
        yield Unread(found("sample size", names, "n"), bool(needed))


def _signs(
    evidence: Evidence, columns: list[pl.Series], numbers: dict[str, FloatArray]
) -> Iterator[Unread]:
    """A column of effects or z-scores is large where p is small. An annotation is not."""
    ways: dict[str, str] = {}
    likely = [c.name for c in columns if {"+"} <= set(written(c)) <= {"+", "−", "?", "0"}]
    for name, values in numbers.items():
        key, known = "beta", values[np.isfinite(values)]
        if not len(known):
            continue
        if known.min() > 0 and 0.8 < np.median(known) < 1.25 and known.min() < 1 < known.max():
            key, values = "odds_ratio", np.log(values)
        elif not known.min() < 0 < known.max():
            continue
        rows = np.isfinite(values + evidence.size)
        size, test = np.abs(values[rows]), evidence.size[rows]
        if set(size) <= {0, 1}:
            key = "sign"
        elif len(size) and np.median(np.abs(size - test)) < 0.05:
            key = "z"
        ways[name] = key
        if key in ("sign", "z") or (
            len(size) >= FEWEST_TO_REFUSE and _rank_correlation(size, test) > 0.3
        ):
            likely.append(name)
    if names := likely or list(ways):
        key = ways.get(names[0], "sign")
        alone = f", or {naming(sign=names[0])} for its sign alone" * (key == "beta")
        yield Unread(
            f"{evidence.sample.source}: no effect or signed z was found, but {listed(names)} "
            f"{'was' if len(names) == 1 else 'were'} not read. To read it, pass "
            f"{naming(**{key: names[0]})}{alone}.",
            bool(likely),
        )


def _rank_correlation(first: FloatArray, second: FloatArray) -> float:
    """Less three standard errors, so that chance seldom lifts it above 0."""
    ranks = pl.DataFrame([first, second]).select(pl.corr(pl.nth(0), pl.nth(1), method="spearman"))
    r = float(ranks.item())
    return r if r * np.sqrt(len(first)) > 3 else 0.0


def _has_sites(column: pl.Series, *, alleles: bool) -> bool:
    text = written(column)
    return text.str.extract(SITE_IN_ID, 4 if alleles else 2).count() > len(text) / 2


def _is_effect(values: FloatArray, evidence: Evidence) -> bool:
    """Whether it is z times something that is larger for rare variants, as an se is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        se = values / evidence.sample.numbers("z")
    return bool((se < 0).sum() < 0.01 * len(se) and frequency_slope(evidence.frequency, se) < -0.25)


def _is_partner(column: pl.Series, sample: Piece) -> bool:
    """Whether it holds alleles, and never the one that was read."""
    if not holds_alleles(column):
        return False
    alleles = as_text(column).str.to_uppercase()
    same = sum((alleles == sample.alleles(key)).sum() for key in ("effect_allele", "other_allele"))
    return same < len(column) / 10


def _has_pairs(column: pl.Series) -> bool:
    text = written(column)
    return text.str.contains(ALLELE_PAIR).sum() > len(text) / 2


def _is_position(values: FloatArray) -> bool:
    values = values[np.isfinite(values)]
    distinct, whole = len(np.unique(values)) > 0.8 * len(values), (values == np.rint(values)).all()
    return bool(distinct and whole and np.median(values) > _LEAST_POSITION)


def _is_size(values: FloatArray) -> bool:
    values = values[np.isfinite(values)]
    if not len(values) or (
        _is_position(values) and len(values) > 1 and (np.diff(values) >= 0).mean() > 0.9
    ):
        return False
    low, middle, high = np.quantile(values, [0.25, 0.5, 1])
    return bool(middle >= _FEWEST_PEOPLE and low > high / 10 and high < 2e7)


def _is_chromosome(column: pl.Series) -> bool:
    names = ANY_SPECIES.chromosomes(written(column))
    in_runs = len(names) and names.rle().len() <= max(names.n_unique(), len(names) // 10)
    return bool(
        in_runs
        and names.str.contains("^([1-9]|[1-3][0-9]|[XY]|MT)$").all()
        and not names.has_nulls()
    )
