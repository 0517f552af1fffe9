"""Column names that are in no list, understood from their parts: `SNPChr`, `EFFECT_A1`.

Names are as `plain_name` leaves them, so neither letter case nor punctuation matters. A name that
is understood in this way counts only if the column's values are of the right kind.
"""

import re

import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import InputError
from finecal.io.frames import MISSING, as_numbers, as_text

_VARIANT = "(?:snp|variant|var|marker|genomic|physical)?"
_BUILD = "(?:(?:b|hg|grch|build|ncbi)?(?:18|19|36|37|38))?"
_EFFECT = "(?:effect|effective|eff|tested|test|coded|coding|assessed|counted|risk|inc|increasing)"
_OTHER = f"(?:other|oth|baseline|dec|decreasing|(?:non|not|un){_EFFECT})"
_COUNT = "(?:total|tot)?(?:n|num|nr|no|number)(?:of)?"
_CASES, _CONTROLS = (
    "(?:cases?|cas|affected|events?)",
    "(?:controls?|ctrls?|unaffected|censor(?:ed)?)",
)
_ESTIMATE = "(?:beta|b|effect|effectsize|effsize|est|estimate|coef|coefficient|logor|loghr)"
_ERROR = "(?:se|stderr|stderror|standarderror)"
_FREQUENCY = "(?:allele)?(?:af|freqs?|frq|frequency)"
_TEST = "(?:wald|est|estimate|assoc|association)"
_SIDE = "a[012]|allele[012ab]|(?:alt|alternate|alternative|ref|reference|minor|major)(?:allele)?"
_ANY_SIDE = f"{_SIDE}|[012]|ea|nea|oa|(?:{_EFFECT}|{_OTHER})(?:allele)?"


def _of(statistic: str, allele: str) -> str:
    return f"(?:{statistic})(?:of|for)?({allele})|({allele})(?:{statistic})"


# The statistics whose names may say which allele they belong to.
_OWNED = {
    "beta": _of(_ESTIMATE, _SIDE),
    "odds_ratio": _of("or|oddsratio", _SIDE),
    "z": _of("z|zscore", _SIDE),
    "eaf": f"(?:pooled|mean)?(?:{_of(_FREQUENCY, _ANY_SIDE)}|(nea|oa)f)",
}
_PATTERNS = {
    "chrom": f"{_VARIANT}{_BUILD}(?:chr|chrom|chromosome|contig)(?:name|id|num|number|no)?"
    f"{_BUILD}{_VARIANT}",
    "pos": f"{_VARIANT}{_BUILD}(?:chr|chrom|chromosome)?(?:pos|position|bp|basepairs?)"
    f"(?:pos|position|bp|location)?{_BUILD}{_VARIANT}",
    "id": "(?:db)?(?:snp|variant|marker)?(?:rs|snp|rsid)(?:id|name|num|number)?",
    "effect_allele": f"(?:a1|allele1?){_EFFECT}(?:allele)?|{_EFFECT}(?:allele|all|al)?(?:a?1)?",
    "other_allele": f"(?:a2|allele2?){_OTHER}(?:allele)?|{_OTHER}(?:allele|all|al)?(?:a?2)?",
    "beta": f"{_ESTIMATE}(?:hat|estimate)?|{_OWNED['beta']}",
    "odds_ratio": _OWNED["odds_ratio"],
    "z": f"{_OWNED['z']}|z(?:score)?{_TEST}|{_TEST}z(?:score)?",
    "p": f"(?:p|pval|pvalue){_TEST}|{_TEST}(?:p|pval|pvalue)",
    "se": f"{_ESTIMATE}{_ERROR}|{_ERROR}(?:of)?{_ESTIMATE}|{_of(_ERROR, _SIDE)}",
    "eaf": _OWNED["eaf"],
    "n": f"{_COUNT}(?:total|tot|all|obs|observations|samples?|ind|indiv|individuals|people"
    "|subjects|participants|analy[sz]ed|used|informative)|totn|(?:total)?samplesizes?(?:total)?",
    "cases": f"{_COUNT}{_CASES}(?:total)?|{_CASES}(?:n|count|total)|total{_CASES}",
    "controls": f"{_COUNT}{_CONTROLS}(?:total)?|{_CONTROLS}(?:n|count|total)|total{_CONTROLS}",
    "n_effective": "(?:total)?(?:(?:n|samplesize)eff(?:ective)?|eff(?:ective)?(?:n|samplesize))",
}
_ANY_KEY = re.compile("|".join(_PATTERNS.values()))
_TEXT = ("chrom", "pos", "id")  # A position may be written 1:12345.
_MOSTLY, _ENOUGH_ROWS = 0.9, 1000


def could_be(name: str, key: str) -> bool:
    """Whether a name's parts spell this key."""
    return key in _PATTERNS and bool(re.fullmatch(_PATTERNS[key], name))


def is_known(name: str) -> bool:
    return bool(_ANY_KEY.fullmatch(name))


def suits(values: pl.Series, key: str) -> bool:
    """Whether a column holds what this key needs."""
    if "allele" in key:
        return holds_alleles(values)
    return key in _TEXT or numbers_in(values) is not None


def named_allele(name: str, key: str) -> str | None:
    """The allele that a statistic's name gives it to: a key, or the name of a column."""
    found = re.fullmatch(_OWNED[key], {"aaf": "altaf"}.get(name, name))
    if not found:
        return None
    allele = next(filter(None, found.groups()))
    for pattern, meaning in (
        (f"ea|{_EFFECT}(allele)?", "effect_allele"),
        (f"nea|oa|{_OTHER}(allele)?", "other_allele"),
        ("alt.*", "alt"),
        ("ref.*", "ref"),
        ("minor.*", "minorallele"),
        ("major.*", "majorallele"),
    ):
        if re.fullmatch(pattern, allele):
            return meaning
    return f"allele{allele[-1]}"


def holds_alleles(values: pl.Series) -> bool:
    text = written(values.head(_ENOUGH_ROWS))
    return bool(len(text)) and text.str.contains("^([ACGT]+|[IDR])$").sum() >= _MOSTLY * len(text)


def numbers_in(values: pl.Series, *, decimal_comma: bool = False) -> FloatArray | None:
    """A column's numbers, or None if it holds something else, or nothing."""
    if not values.dtype.is_numeric():
        cells = written(values)
        if not len(cells) or not re.fullmatch(r"[^A-Z:_]*(?:[EDX][^A-Z:_]+)?|-?INF", cells[0]):
            return None
    try:
        return as_numbers(values, "", decimal_comma=decimal_comma, counts=True).to_numpy()
    except InputError:
        return None


def written(values: pl.Series) -> pl.Series:
    """The cells that are not missing, in capitals."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(dtype=pl.String)
    text = as_text(values).drop_nulls().str.to_uppercase()
    return text.filter(~text.is_in(MISSING))
