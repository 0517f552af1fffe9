"""Whether a file's frequencies are those of its effect alleles, given a panel's for the same."""

import numpy as np

from finecal.arrays import FloatArray
from finecal.errors import naming
from finecal.sumstats.layout import Layout

# A frequency tells the alleles apart if it is this far from ½, in both file and panel.
_TELLING = 0.15
# Variants in LD share a frequency, and drift together, so only different frequencies count.
_FEWEST_FREQUENCIES = 8
# Between continents, up to a third of a locus's variants change which allele is the commoner.
_THROUGHOUT = 0.75
# The typical gap between two frequencies of one allele: in two populations, and in one.
_NEAR, _SAME = 0.15, 0.03


def telling(pairs: FloatArray) -> FloatArray:
    """Those pairs of the file's and the panel's frequencies that tell the two alleles apart."""
    return pairs[:, (np.abs(pairs - 0.5) > _TELLING).all(axis=0)]


def clearly_agree(ours: FloatArray, theirs: FloatArray) -> bool:
    alike = (ours > 0.5) == (theirs > 0.5)
    return bool(_are_varied(ours[alike]) and alike.mean() > 0.5 and (ours > 0.5).any())


def frequency_problem(
    ours: FloatArray, theirs: FloatArray, layout: Layout, panel: str, *, pooled: bool
) -> str | None:
    crossed = (ours > 0.5) != (theirs > 0.5)
    if not _are_varied(ours[crossed]):
        return None
    gap = np.median(np.abs(1 - ours - theirs)[crossed])
    name = layout.columns.get("eaf")
    as_minor = naming(maf=name or "NAME")
    # Pooling turns a study's frequencies round, so that they no longer stay under ½.
    is_minor = not pooled and bool(ours.max() < 0.5)
    if crossed.mean() > _THROUGHOUT and gap < _NEAR:
        minor = f" If it is the minor allele's, pass {as_minor}." * is_minor
        return (
            f"{name or 'the frequency'} fits the other allele in {panel}, at {crossed.mean():.0%} "
            f"of the variants compared, so effects may be for that allele too. {_cure(layout)}"
            f"{minor}"
        )
    if is_minor and gap < _SAME and np.median(np.abs(ours - theirs)[~crossed]) < _SAME:
        return (
            f"{name or 'the frequency'} is never above 0.5, even where the effect allele is the "
            f"commoner one in {panel}, so it seems to be the minor allele's. Pass {as_minor}."
        )
    return None


def _cure(layout: Layout) -> str:
    effect, other, eaf = (layout.columns.get(k) for k in ("effect_allele", "other_allele", "eaf"))
    if not (effect and other and eaf):
        return f"Name the right columns, as in {naming(effect_allele='NAME', eaf='NAME')}."
    if layout.columns.get("frequency_allele") == other:
        own = naming(eaf=eaf)
    else:
        own = naming(frequency_allele=other)
    return (
        f"If they are for {other}, pass {naming(effect_allele=other, other_allele=effect, eaf=eaf)}"
        f". If they are for {effect}, and only the frequency is not, pass {own}."
    )


def _are_varied(frequencies: FloatArray) -> bool:
    return len(np.unique(np.round(frequencies, 2))) >= _FEWEST_FREQUENCIES
