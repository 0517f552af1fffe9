"""The names that stand for public references, where an option otherwise takes a path."""

import os
import re
from pathlib import Path

BUILDS = ("GRCh37", "GRCh38")
NAMED = ("1kg", "ukb", "ensembl")
_NAMES = {"ld": r"(1kg)(?::.*)?|(ukb)", "genes": r"(ensembl)"}
# A panel of the user's own may be given without its ending, or as a folder of windows.
_OWN_FILES = (".bed", ".pgen", ".bgen", ".bcf", ".vcf*", "/chr*.npz")


def reference_named(option: str, value: object, base: str | os.PathLike[str] = "") -> str | None:
    """The reference that an option's value names. A file of that name in `base` comes first.

    >>> reference_named("ld", "1kg:EUR"), reference_named("ld", "./ukb")
    ('1kg', None)
    """
    found = option in _NAMES and re.fullmatch(_NAMES[option], str(value).strip(), re.IGNORECASE)
    if not found or Path(base, found[0]).is_file():
        return None
    name = found[found.lastindex or 0]
    bare = option == "ld" and name == found[0]
    if bare and any(any(Path(base).glob(name + ending)) for ending in _OWN_FILES):
        return None
    return name.lower()
