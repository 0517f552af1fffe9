"""Finding the files that `ld` names, and opening them as the source that they are."""

import glob
import re
from pathlib import Path

from finecal.errors import InputError, Notes, require
from finecal.options.panel import PanelOptions
from finecal.reference.genotypes import FORMATS, Genotypes, format_of
from finecal.reference.matrix import open_matrix
from finecal.reference.source import Source
from finecal.regions import chromosome

_COMPANION = re.compile(r"\.(bim|fam|psam|pvar(\.zst)?|tbi|csi)$")


def open_source(options: PanelOptions, notes: Notes, threads: int | None = None) -> Source:
    paths = _find_files(str(options.ld))
    first = next(iter(paths.values()))
    if format_of(first):
        return Genotypes(paths, options, notes, threads)
    source = open_matrix(first, options, notes)
    require(
        None in paths and not (options.keep or options.panel),
        f"{options.ld}: an LD matrix is one file, and has no samples to choose from.",
    )
    return source


def _find_files(name: str) -> dict[str | None, Path]:
    """The file for each chromosome, or under None the one for all. The ending may be left off."""
    stem = _COMPANION.sub("", name)
    for pattern in (stem, *(stem + suffix for suffix in FORMATS)):
        if "{chrom}" not in pattern:
            if Path(pattern).is_file():
                return {None: Path(pattern)}
            continue
        parts = str(Path(pattern)).split("{chrom}")
        shape = re.compile(re.escape(parts[0]) + r"(\w+)" + r"\1".join(map(re.escape, parts[1:])))
        paths = sorted(glob.glob("*".join(map(glob.escape, parts))))  # noqa: PTH207
        found = {chromosome(at[1]): Path(at[0]) for at in map(shape.fullmatch, paths) if at}
        found.pop(None, None)
        if found:
            return found
    raise InputError(f"{name}: there is no such file, with or without a panel's ending.")
