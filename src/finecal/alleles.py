"""The one alignment of alleles: a file to a panel, to a replication, or to another study."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.io.frames import rows_at

VARIANT = ("chrom", "pos", "id", "effect_allele", "other_allele")
"""The columns that say which variant a row is of, in every table."""

# Alleles are compared by their hashes. The bases stand so that each is opposite its complement.
_BASES = pl.Series(["A", "C", "G", "T"]).hash().to_numpy()
_BASE_PAIRS = list(zip(_BASES, _BASES[::-1], strict=True))
_COMPARED = ("effect_allele", "other_allele", "eaf", "id")
_ROWS_TO_COMPARE = 5000
# An A/T or C/G variant is settled when one strand is this many times as likely as the other.
_SETTLING_ODDS = 20.0
# Most files are on one strand throughout, so before any evidence the odds are 24 to 1.
_PRIOR_FLIPS, _PRIOR_VARIANTS = 0.02, 0.5
_LEAST_FREQUENCY_SD = 0.03
# An indel whose frequency is this much closer when reversed is the opposite event.
_INDEL_FREQUENCY_GAP = 0.3
# A file lists alleles as reference and alternative if this share of enough SNPs agree.
_ORIENTED_SHARE, _ORIENTED_SNPS = 0.99, 20


@dataclass(frozen=True, slots=True, eq=False)
class Alignment:
    """Pairs of rows that are the same variant. No row of either table is used twice."""

    rows: IntArray
    targets: IntArray
    signs: IntArray
    """1 where the effect alleles are the same, and −1 where they are swapped."""
    settled: BoolArray
    """False where the variant is the same but the sign is a guess."""
    same_site: IntArray
    """Rows whose site the target has, whether or not the alleles fit."""

    def frequencies(self, of_target: FloatArray) -> FloatArray:
        """The target's frequency in each pair, for the row's effect allele."""
        frequency = of_target[self.targets]
        return np.where(self.signs > 0, frequency, 1 - frequency)


class _Side:
    """One table's part in each pair of rows. Arrays of two rows are effect and other allele."""

    def __init__(self, table: pl.DataFrame, rows: IntArray) -> None:
        present = [name for name in _COMPARED if name in table]
        self._taken = rows_at(table, rows, present)
        known = "eaf" in present
        self.frequency = self._taken["eaf"].to_numpy() if known else np.full(len(rows), np.nan)
        both = pl.concat([self.text("effect_allele"), self.text("other_allele")])
        self.codes = both.hash().to_numpy().reshape(2, -1)
        self.lengths = np.nan_to_num(both.str.len_bytes().to_numpy()).astype(int).reshape(2, -1)
        self.absent = self.lengths == 0
        self.complements = np.sum([(self.codes == a) * b for a, b in _BASE_PAIRS], axis=0)
        self.is_snp = ((self.complements != 0) | self.absent).all(axis=0)
        self.is_palindromic = self.complements[0] == self.codes[1]

    def text(self, name: str) -> pl.Series:
        if name in self._taken:
            return self._taken[name].cast(pl.String)
        return pl.Series(dtype=pl.String).clear(len(self._taken))

    def fits(self, codes: IntArray, target: "_Side") -> tuple[BoolArray, BoolArray]:
        """Whether these alleles are the target's in the same order, and in the opposite one."""
        named = ~self.absent[0] & ~target.absent[0]
        same = (codes == target.codes) | self.absent | target.absent
        swapped = (codes == target.codes[::-1]) | self.absent | target.absent[::-1]
        return named & same.all(axis=0), named & swapped.all(axis=0) & ~same[0]

    def lettered_signs(self, target: "_Side", rows: BoolArray) -> IntArray:
        """Some consortia write an indel's alleles as I and D, for the longer and the shorter."""
        signs = np.zeros(len(rows), dtype=int)
        if rows.any():
            letters = self.text("effect_allele").filter(rows).str.head(1).to_numpy()
            growth = np.sign(target.lengths[0] - target.lengths[1])[rows]
            signs[rows] = growth * ((letters == "I") * 1 - (letters == "D"))
        return signs


def trim_alleles(variants: pl.DataFrame) -> pl.DataFrame:
    """Drop the bases that both alleles share, so that a variant has one spelling in every file.

    A multi-allelic record pads its alleles to one length: CAA>CA is CA>C. The end is trimmed
    first, then the start, which moves `pos`. Each allele keeps at least one base.
    """
    names = ("effect_allele", "other_allele")
    if any(variants.schema.get(name) != pl.String for name in names):
        return variants
    effect, other = (variants[name] for name in names)
    padded = (effect.str.len_bytes() > 1) & (other.str.len_bytes() > 1)
    if not padded.any():
        return variants
    rows = padded.arg_true()
    *alleles, shifts = zip(*map(_shortest, effect.gather(rows), other.gather(rows)), strict=True)
    changes = dict(zip(names, map(list, alleles), strict=True))
    if "pos" in variants and any(shifts):
        changes["pos"] = (variants["pos"].gather(rows) + pl.Series(shifts)).to_list()
    return variants.with_columns(variants[n].clone().scatter(rows, changes[n]) for n in changes)


def trimmed(first: str, second: str) -> tuple[str, str]:
    """Two alleles without the bases that they share at the end, which leaves their position."""
    while min(len(first), len(second)) > 1 and first[-1] == second[-1] and first[-1] in "ACGTN":
        first, second = first[:-1], second[:-1]
    return first, second


def _shortest(first: str, second: str) -> tuple[str, str, int]:
    """Both alleles, and how many bases left their start."""
    if (first + second).strip("ACGTN"):  # Symbolic alleles, such as <DEL>, are not sequences.
        return first, second, 0
    start, (first, second) = 0, trimmed(first, second)
    while min(len(first), len(second)) > start + 1 and first[start] == second[start]:
        start += 1
    return first[start:], second[start:], start


def align(variants: pl.DataFrame, target: pl.DataFrame, on: list[str]) -> Alignment:
    """Match rows that share the columns `on`, by their alleles in either order, on either strand.

    Both frames need `effect_allele` and `other_allele`, which may be null. `eaf` helps.
    """
    variants, target = trim_alleles(variants), trim_alleles(target)
    rows, targets = _same_sites(variants, target, on)
    ours, theirs = _Side(variants, rows), _Side(target, targets)
    blind, partial = ours.absent | theirs.absent
    same, swapped = ours.fits(ours.codes, theirs)
    direct, snp = same | swapped, ours.is_snp & theirs.is_snp
    flipped_same, flipped_swapped = ours.fits(ours.complements, theirs)
    flipped = snp & ~direct & (flipped_same | flipped_swapped)
    indel = ~partial & (theirs.lengths[0] != theirs.lengths[1])
    lettered = ours.lettered_signs(theirs, indel & ~direct & ~blind)
    signs = np.where(same | (flipped & flipped_same) | blind | (lettered > 0), 1, -1)

    palindromic = snp & (ours.is_palindromic | theirs.is_palindromic)
    witnesses = snp & ~palindromic & (direct | flipped)
    frequency = np.where(signs > 0, theirs.frequency, 1 - theirs.frequency)
    gap, reversed_gap = np.abs(ours.frequency - frequency), np.abs(1 - ours.frequency - frequency)
    log_odds = _strand_log_odds(flipped[witnesses], gap, reversed_gap, gap[witnesses])
    settled = ~blind & ~(palindromic & (np.abs(log_odds) < np.log(_SETTLING_ODDS)))

    # A>AT and AT>A are different variants with the same two strings.
    usual = np.sign(signs[witnesses].sum()) or 1
    unusual = indel & direct & (signs != usual)
    opposite = indel & direct & (gap - reversed_gap > _INDEL_FREQUENCY_GAP)
    if witnesses.sum() >= _ORIENTED_SNPS and (signs[witnesses] == usual).mean() >= _ORIENTED_SHARE:
        opposite |= unusual & ~(reversed_gap - gap > _INDEL_FREQUENCY_GAP)

    best: IntArray = np.flatnonzero((direct | flipped | blind | (lettered != 0)) & ~opposite)
    rivals = np.bincount(rows[best], minlength=len(variants))[rows] > 1
    if rivals.any() or np.bincount(targets[best]).max(initial=0) > 1:
        other_id = ours.text("id").ne_missing(theirs.text("id"))
        doubt = flipped + np.nan_to_num(gap) + 0.05 * unusual + 2 * (blind & other_id.to_numpy())
        best = _one_to_one(best[np.argsort(doubt[best], kind="stable")], rows, targets)
    settled &= ~(rivals & partial)
    signs = np.where(palindromic & direct & (log_odds > 0), -signs, signs)
    return Alignment(rows[best], targets[best], signs[best], settled[best], rows)


def shared_key(variants: pl.DataFrame, target: pl.DataFrame) -> list[str]:
    """Positions, if both tables have them on one genome build; else IDs; else nothing."""

    def both_have(name: str) -> bool:
        return all(name in t and t[name].count() > len(t) / 2 for t in (variants, target))

    if not (both_have("chrom") and both_have("pos")):
        return ["id"] if both_have("id") else []
    if both_have("id"):
        sample = variants.select("id", "pos").gather_every(len(variants) // _ROWS_TO_COMPARE + 1)
        named = sample.filter(pl.col("id").cast(pl.String).str.starts_with("rs"))
        same = named.join(target.select("id", "pos"), on="id") if len(named) else named
        if len(same) and (same["pos"] != same["pos_right"]).sum() > len(same) / 2:
            return ["id"]
    return ["chrom", "pos"]


def _same_sites(
    variants: pl.DataFrame, target: pl.DataFrame, on: list[str]
) -> tuple[IntArray, IntArray]:
    """Every pair of rows that agree in the columns `on`."""
    if on == ["pos"] and _ascends(target["pos"]) and not variants["pos"].has_nulls():
        sites, own = target["pos"].to_numpy(), variants["pos"].to_numpy()
        firsts = sites.searchsorted(own)
        counts = sites.searchsorted(own, "right") - firsts
        rows = np.repeat(np.arange(len(own)), counts)
        return rows, np.arange(len(rows)) + (firsts - counts.cumsum() + counts)[rows]
    ours, theirs = (table.lazy().select(on).with_row_index() for table in (variants, target))
    pairs = ours.join(theirs, on=on).collect(engine="in-memory")
    rows, targets = pairs["index"].to_numpy(), pairs["index_right"].to_numpy()
    return np.divmod(np.sort(rows.astype(np.int64) * len(target) + targets), max(len(target), 1))


def _ascends(positions: pl.Series) -> bool:
    return not positions.has_nulls() and positions.is_sorted()


def _strand_log_odds(
    flips: BoolArray, gap: FloatArray, reversed_gap: FloatArray, usual_gaps: FloatArray
) -> FloatArray:
    """Log odds that an A/T or C/G variant is on the other strand.

    The prior is the share of the other SNPs that are. Frequencies weigh in through Student's t,
    scaled by how well they agree at those other SNPs.
    """
    share = (flips.sum() + _PRIOR_FLIPS) / (len(flips) + _PRIOR_VARIANTS)
    usual_gaps = usual_gaps[np.isfinite(usual_gaps)]
    sd = max(1.5 * np.median(usual_gaps) if len(usual_gaps) else 0, _LEAST_FREQUENCY_SD)
    evidence = 2.5 * (np.log1p((gap / sd) ** 2 / 4) - np.log1p((reversed_gap / sd) ** 2 / 4))
    return np.log(share / (1 - share)) + np.nan_to_num(evidence)


def _one_to_one(ranked: IntArray, rows: IntArray, targets: IntArray) -> IntArray:
    """The best pair for each row, then the best of those for each target."""
    for side in (rows, targets):
        ranked = ranked[np.sort(np.unique(side[ranked], return_index=True)[1])]
    return np.sort(ranked)
