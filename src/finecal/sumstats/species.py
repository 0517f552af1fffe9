"""Whether a file can be human, which decides what its chromosomes' numbers mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from finecal.errors import Notes
from finecal.regions import HUMAN, Species
from finecal.sumstats.store import Store

# Each chromosome's length in Mb: the longest of any build from NCBI35 to T2T-CHM13, rounded up.
_AUTOSOMES = (
    250, 244, 202, 194, 183, 173, 161, 147, 151, 136, 136, 134, 116, 108, 103, 97, 85, 81, 64, 67,
    49, 52,
)  # fmt: skip
_LENGTHS = {str(n): length for n, length in enumerate((*_AUTOSOMES, 157, 63, 157, 1), 1)}
_LENGTHS |= {"X": 157, "Y": 63, "MT": 1}
_MARGIN = 1_030_000  # base pairs allowed for each of those Mb
# PLINK's 25 is the parts of X that Y shares, and none of those lies here.
_NOT_SHARED_WITH_Y = (4_000_000, 88_000_000)
_MITOCHONDRIAL_LENGTH = 16_571
# As in wheat (1A), flies (2L), worms (II), birds (Z), fish (LG1) and other species' RefSeq.
# Some programs give 98 or 99 to variants that they could not place.
_FOREIGN = re.compile(r"(?!9[89]$)\d+[A-Z]{0,2}|[IVX]{2,}|[IVZW]|LG\d+|NC_(?!007605)[\d.]+")
# A few rows may be misplaced in any file. A mouse genome has over 1% of its rows out of range.
_MOST_MISPLACED = 0.002


@dataclass(frozen=True, slots=True)
class Recognised:
    species: Species
    renamed: Mapping[str, str]
    """The chromosomes whose names change, now that the species is known."""


def recognise_species(
    source: str, store: Store, asked: str | None, meaning_of_25: str | None, notes: Notes
) -> Recognised:
    """`store` has chromosomes as the file numbers them. `asked` is the user's `species`."""
    ends = {name: 0 for part in store.parts for name in part.chromosomes()}
    ends |= {name: end for name, (_, end) in store.spans().items()}
    reason = None if asked else _why_not_human(store, ends)
    if reason:
        notes.add(
            f"{source}: it cannot be human, since {reason}. Its chromosomes keep their names, and "
            'none has an MHC. If it is human, pass `species="human"`.'
        )
    if reason or asked == "other":
        species = Species(human=False, spellings=tuple(sorted(ends)))
        spelt = {name: species.chromosome(name) or name for name in ends}
        return Recognised(species, {name: new for name, new in spelt.items() if new != name})
    renamed = {name: new for name in ends if (new := HUMAN.chromosome(name)) != name and new}
    if "25" in ends:
        short = 0 < ends["25"] <= _MITOCHONDRIAL_LENGTH and "26" not in ends
        renamed["25"] = meaning_of_25 or ("MT" if short else "X")
    if not asked and {"23", "X"} <= set(ends):
        notes.add(
            f"{source}: it has both 23 and X, which were taken for one chromosome. If it is not "
            'human, pass `species="other"`.'
        )
    return Recognised(HUMAN, renamed)


def _why_not_human(store: Store, ends: Mapping[str, int]) -> str | None:
    if {"23", "24", "X"} <= set(ends):
        return "it has X as well as 23 and 24"
    on, pos = pl.col("chrom"), pl.col("pos")
    others = [name for name in ends if name not in _LENGTHS]
    foreign = sorted(name for name in others if _FOREIGN.fullmatch(name))
    beyond = [name for name, mb in _LENGTHS.items() if ends.get(name, 0) > mb * _MARGIN]
    signs: list[tuple[str, pl.Expr, float]] = []
    if foreign:
        signs.append((f"it has a chromosome {foreign[-1]}", on.is_in(foreign), _MOST_MISPLACED))
    if beyond:
        outside = pl.any_horizontal((on == n) & (pos > _LENGTHS[n] * _MARGIN) for n in beyond)
        reason = f"its chromosome {beyond[0]} reaches {ends[beyond[0]]:,}"
        signs.append((reason, outside, _MOST_MISPLACED))
    if "25" in ends:
        middle = (on == "25") & pos.is_between(*_NOT_SHARED_WITH_Y)
        signs.append(("its chromosome 25 is not the ends of X", middle, _MOST_MISPLACED))
    if others:  # A human file has few of its rows on unplaced contigs.
        signs.append((f"most of it is on contigs such as {min(others)}", on.is_in(others), 0.5))
    for reason, rows, most in signs:
        if sum(part.light.select(rows.sum()).item() for part in store.parts) > most * len(store):
            return reason
    return None
