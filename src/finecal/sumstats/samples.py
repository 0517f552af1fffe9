"""The columns that describe a row's sample: its size, frequency and imputation quality."""

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import InputError, naming
from finecal.options.reading import ReadOptions
from finecal.sumstats.complete import first_known
from finecal.sumstats.piece import Piece
from finecal.sumstats.statistics import read_p


def describe_rows(
    piece: Piece, options: ReadOptions, variants: dict[str, pl.Series]
) -> dict[str, FloatArray]:
    """`info`, `n` and `eaf`, and those of the optional columns that the file gives."""
    numbers = {"info": piece.numbers("info")} | _sizes(piece, options)
    n = numbers["n"]
    if options.n:
        numbers["n"] = first_known(n, np.full(len(n), options.n, dtype=float))

    eaf = _frequencies(piece, "eaf")
    if "frequency_allele" in piece:
        allele = piece.alleles("frequency_allele")
        effect, other = (
            (allele == variants[key]).fill_null(False).to_numpy()
            for key in ("effect_allele", "other_allele")
        )
        eaf = np.select([effect, other], [eaf, 1 - eaf], np.nan)
    if "effect_count" in piece:
        eaf = first_known(eaf, piece.numbers("effect_count") / (2 * n))
    if "homozygotes" in piece:
        copies = piece.numbers("heterozygotes") + 2 * piece.numbers("homozygotes")
        eaf = first_known(eaf, copies / (2 * n))
    numbers["eaf"] = eaf
    if "maf" in piece and piece.habits.lacks_eaf:
        maf = _frequencies(piece, "maf")
        numbers["maf"] = np.minimum(maf, 1 - maf)
    if "het_p" in piece:
        logs = read_p(piece.column("het_p"), piece.source, piece.habits.decimal_comma)[0]
        numbers["het_p"] = 10**-logs
    elif "log10_het_p" in piece:
        numbers["het_p"] = 10 ** -np.abs(piece.numbers("log10_het_p"))
    if "weight" in piece:
        numbers["prior_weight"] = weight = piece.numbers("weight")
        if ((weight < 0) | np.isinf(weight)).any():
            raise InputError(f"{piece.source}: prior weights must be finite, and not negative.")
    return numbers


def precision(numbers: dict[str, FloatArray]) -> FloatArray:
    """√(2Nf(1 − f)), to which 1/se is proportional. N and imputation quality count where known."""
    frequency = first_known(numbers["eaf"], numbers.get("maf", numbers["eaf"]))
    n = first_known(numbers.get("n_effective", numbers["n"]), numbers["n"])
    n = np.ones(len(n)) if np.isnan(n).all() else n
    info = np.where(numbers["info"] > 0, np.minimum(numbers["info"], 1), 1)
    with np.errstate(invalid="ignore"):
        return np.sqrt(2 * n * frequency * (1 - frequency) * info)


def _sizes(piece: Piece, options: ReadOptions) -> dict[str, FloatArray]:
    """`n`, and for a binary trait `n_effective`."""
    n = piece.positive("n")
    if "allele_number" in piece:
        n = first_known(n, piece.positive("allele_number") / 2)
    effective: FloatArray | None = None
    counts = (options.cases, options.controls) if options.cases else piece.layout.cases_and_controls
    if counts or "cases" in piece:
        cases, controls = piece.positive("cases"), piece.positive("controls")
        if "model" in piece:  # A linear model's cases are all its people.
            n = np.where(piece.is_linear() & np.isnan(controls), first_known(n, cases), n)
        controls = first_known(controls, np.where(n > cases, n - cases, np.nan))
        n = first_known(n, cases + controls)
        if counts:
            cases, controls = (
                first_known(own, np.full(len(n), given, dtype=float))
                for own, given in zip((cases, controls), counts, strict=True)
            )
            n = first_known(n, cases + controls)
        effective = 4 * n * cases * controls / (cases + controls) ** 2
    # A meta-analysis sums its studies' effective sizes, which its total counts overstate.
    for key, factor in (("half_n_effective", 2), ("n_effective", 1)):
        if key in piece:
            stated = piece.positive(key) * factor
            effective = stated if effective is None else first_known(stated, effective)
    return {"n": n} if effective is None else {"n_effective": effective, "n": n}


def _frequencies(piece: Piece, key: str) -> FloatArray:
    values = piece.numbers(key)
    if np.count_nonzero(values > 1) > len(values) / 2:
        raise InputError(
            f"{piece.source}: {piece.name(key)} is mostly above 1, so it holds percentages or "
            f"counts. Make them fractions, or pass {naming(**{key: ''})} to leave it unread."
        )
    return np.where((values >= 0) & (values <= 1), values, np.nan)
