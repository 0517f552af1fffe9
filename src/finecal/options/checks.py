"""The checks that stop a run, each of which a user who knows better can go past."""

from collections.abc import Collection

from finecal.errors import InputError

CHECKS: dict[str, str] = {
    "statistics": "A file's statistics contradict each other, or their names.",
    "strongest_rows": "A file's strongest rows are unusable, or cannot be told apart.",
    "unread_columns": "A column that was not read seems to hold something that is needed.",
    "low_confidence": "A file's makers mark some rows as unreliable.",
    "frequencies": "A file's frequencies are not those of its effect alleles in the panel.",
    "repeats": "A file lists many variants twice, with different statistics.",
    "masks": "A file's rows are sets of variants.",
    "top_hits": "A file of molecular QTLs seems to hold only the significant pairs.",
    "copy": "Two studies are nearly the same.",
    "overlap": "Two studies seem to share people.",
    "signs": "One study's effects are opposite to another's.",
    "units": "One study's effects are on another scale than another's.",
    "variants": "A study shares hardly any variants with the others.",
    "manifest": "A column of a batch's manifest looks like a misspelt option.",
}
"""Each check's name, and what it found."""


def stop_unless_trusted(check: str, trust: Collection[str], message: str) -> None:
    """Stop with this message and the way past it, unless the user has taken that way."""
    assert check in CHECKS
    if check not in trust:
        raise InputError(f'{message} To go on all the same, pass `trust="{check}"`.')
