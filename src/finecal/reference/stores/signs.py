"""Which allele of each variant a matrix counts.

Unless told otherwise, PLINK signs a correlation by the major alleles (or the minor ones, which
is the same), and does not record which those were. Two alleles can be strongly correlated only
if their frequencies are alike, so the GWAS's frequencies show whether a matrix was made that way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import log_ndtr

from finecal.alleles import align, shared_key
from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.errors import Notes, require
from finecal.reference.stores.cells import Reader

# The test takes runs of neighbours, since it needs pairs in strong LD.
_RUN, _RUNS = 400, 5
# How far a frequency differs between two samples of one ancestry, apart from chance.
_FREQUENCY_SD = 0.02
# Beyond so many of those from a half, frequency alone says which allele is the major one.
_SURE = 5
# A correlation counts from this size, and is impossible when it passes its bound by this much.
_LINKED, _MARGIN = 0.3, 0.15
# A reading is wrong when it makes so many variants impossible, and so many times the other's.
_WITNESSES, _ODDS = 3, 3
# Without frequencies: proxies this close, with z this large, have the signs that LD gives them.
_CLOSE, _LARGE_Z = 0.8, 3.0
_REMAKE = "Make the matrix with --r-unphased square ref-based, and pass its .pvar as `ld_variants`."


@dataclass(frozen=True, slots=True)
class Signs:
    stated: str | None
    """`listed` for one column of the list throughout, `major`, or None if it is to be found."""
    plink2: bool
    """PLINK 2 lists no alleles, and follows the major ones by default."""


def oriented(
    variants: pl.DataFrame, reader: Reader, gwas: pl.DataFrame, signs: Signs, notes: Notes
) -> pl.DataFrame:
    """The variants, with the allele that the matrix counts as their effect allele."""
    unlisted = not variants["effect_allele"].count()
    if (signs.stated == "listed" or (unlisted and not signs.stated)) and not signs.plink2:
        return variants
    if unlisted:
        require(signs.stated != "listed", f"{reader.name}: it lists no alleles. {_REMAKE}")
        variants = _with_alleles(variants, gwas)
    rows, frequency, z = _statistics(variants, gwas)
    if signs.stated == "listed" or not len(rows):
        return variants
    if np.isnan(frequency).mean() > 0.5:
        require(
            not (signs.stated or unlisted or (signs.plink2 and _contradicts(reader, rows, z))),
            f"{reader.name}: its signs may follow each variant's major allele, and the GWAS has "
            f"no effect allele frequencies to say which that is. {_REMAKE} If it was made so, "
            'pass `ld_signs="listed"`.',
        )
        return variants
    if not signs.stated:
        as_listed, as_major = _impossible(reader, rows, frequency)
        if as_major >= max(_WITNESSES, _ODDS * as_listed):
            require(
                not unlisted,
                f"{reader.name}: its signs do not follow the major alleles, and it lists no "
                "alleles. Pass the .pvar or .bim that it was made from as `ld_variants`, or "
                '`ld_signs="major"` if they do.',
            )
            return variants
        if not (signs.plink2 or as_listed >= max(_WITNESSES, _ODDS * as_major)):
            return variants
    swapped = np.zeros(len(variants), np.bool_)
    swapped[rows] = _is_major(reader, rows, frequency, z)
    if swapped.any():
        notes.add(
            f"{reader.name}: its signs were taken to follow each variant's major allele, which "
            "was found from the GWAS's frequencies."
        )
    pair = ("effect_allele", "other_allele")
    return variants.with_columns(
        variants[other].zip_with(pl.Series(swapped), variants[own]).alias(own)
        for own, other in (pair, pair[::-1])
    )


def _with_alleles(variants: pl.DataFrame, gwas: pl.DataFrame) -> pl.DataFrame:
    pairs = align(variants, gwas, shared_key(variants, gwas) or ["id"])
    return variants.with_columns(
        variants[name].clone().scatter(pairs.rows, gwas[name].cast(pl.String).gather(pairs.targets))
        for name in ("effect_allele", "other_allele")
    )


def _statistics(
    variants: pl.DataFrame, gwas: pl.DataFrame
) -> tuple[IntArray, FloatArray, FloatArray]:
    """The matrix's rows that the GWAS has, with frequency and z for their listed effect alleles."""
    pairs = align(variants, gwas, shared_key(variants, gwas) or ["pos"])
    z = gwas["z"].to_numpy()[pairs.targets] * pairs.signs
    return pairs.rows, pairs.frequencies(gwas["eaf"].to_numpy()), np.nan_to_num(z)


def _runs(count: int) -> Sequence[IntArray]:
    runs = np.array_split(np.arange(count), -(-count // _RUN))
    return runs[:: -(-len(runs) // _RUNS)]


def _impossible(reader: Reader, rows: IntArray, frequency: FloatArray) -> tuple[int, int]:
    """The variants with a correlation that their frequencies rule out: as listed, and as major."""
    counts = [0, 0]
    for run in _runs(len(rows)):
        run = run[np.abs(frequency[run] - 0.5) < 0.5]
        r, listed = reader.ld(rows[run]).matrix(), np.log(frequency[run] / (1 - frequency[run]))
        telling = (listed[:, None] * listed < 0) & (np.abs(r) > _LINKED)
        for reading, logit in enumerate((listed, np.abs(listed))):
            bound = np.exp(-np.abs(logit[:, None] - np.sign(r) * logit) / 2)
            counts[reading] += int((telling & (np.abs(r) > bound + _MARGIN)).any(axis=1).sum())
    return counts[0], counts[1]


def _contradicts(reader: Reader, rows: IntArray, z: FloatArray) -> bool:
    """Whether the signs of the largest z are at odds with the matrix as it is listed."""
    top = np.argsort(-np.abs(z), kind="stable")[:_RUN]
    top = top[np.abs(z[top]) > _LARGE_Z]
    expected = reader.ld(rows[top]).matrix() * np.sign(z[top, None] * z[top])
    return bool((expected < -_CLOSE).any(axis=1).sum() >= _WITNESSES)


def _is_major(reader: Reader, rows: IntArray, frequency: FloatArray, z: FloatArray) -> BoolArray:
    """Whether each listed allele was the major one. Near a half, z and its proxies help to tell.

    The surest is settled first, and is then a witness for its neighbours.
    """
    distance = np.nan_to_num(frequency - 0.5) / np.sqrt(1 / (8 * reader.samples) + _FREQUENCY_SD**2)
    major, prior = distance > 0, log_ndtr(distance) - log_ndtr(-distance)
    for start in range(0, len(rows), _RUN):
        near = np.arange(max(start - _RUN, 0), min(start + 2 * _RUN, len(rows)))
        waiting = (np.abs(distance[near]) < _SURE) & (near >= start)
        doubtful = near[waiting]
        r = reader.ld(rows[near]).between(np.flatnonzero(waiting), slice(None))
        noise = (1 - r**2) * (1 + z[near] ** 2 / reader.samples) + 0.01
        # The log odds that two listed alleles are both major or both minor.
        alike = np.where(np.abs(r) > _LINKED, 2 * r * z[doubtful, None] * z[near] / noise, 0)
        votes = alike * np.where(major[near], 1, -1) * ~waiting
        evidence = np.take_along_axis(votes, np.abs(votes).argmax(axis=1)[:, None], 1)[:, 0]
        unsettled = np.ones(len(doubtful), np.bool_)
        for _ in doubtful:
            odds = prior[doubtful] + evidence
            surest = int(np.where(unsettled, np.abs(odds), -1).argmax())
            major[doubtful[surest]], unsettled[surest] = odds[surest] > 0, False
            vote = alike[:, doubtful[surest] - near[0]] * (1 if odds[surest] > 0 else -1)
            evidence = np.where(np.abs(vote) > np.abs(evidence), vote, evidence)
    return major
