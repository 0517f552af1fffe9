"""Finding the files that `ld` names, and opening them as the source that they are."""

import glob
import re
from pathlib import Path

from finecal.errors import InputError, Notes, require
from finecal.options.panel import PanelOptions
from finecal.reference.genotypes import FORMATS, Genotypes, format_of
from finecal.reference.source import Source
from finecal.reference.stores.matrix import open_matrix, require_samples
from finecal.reference.stores.windows import Folder, Windows, window_of
from finecal.regions import chromosome

_COMPANION = re.compile(r"\.(bim|fam|psam|pvar(\.zst)?|tbi|csi)$")


def open_source(options: PanelOptions, notes: Notes, threads: int | None = None) -> Source:
    name = str(options.ld)
    paths = _find_files(name)
    first = next(iter(paths.values()))
    if format_of(first) and first.is_file():
        return Genotypes(paths, options, notes, threads)
    require(
        None in paths and not (options.keep or options.panel),
        f"{name}: an LD matrix is one file, and has no samples to choose from.",
    )
    if first.is_dir():
        folder = Folder(first.iterdir())
        require(
            folder.files,
            f"{name}: this folder has no windows of LD, named like chr1_1_3000001.npz. "
            "For a panel of genotypes, name its file.",
        )
    elif window_of(first) and first.with_suffix(".gz").exists() and not options.ld_variants:
        folder = Folder([first])
    else:
        return open_matrix(first, options, notes)
    samples = require_samples(name, options.ld_samples)
    return Windows(name, folder, samples, notes, files=folder.files)


def _find_files(name: str) -> dict[str | None, Path]:
    """The file for each chromosome, or under None the one for all. The ending may be left off."""
    stem = _COMPANION.sub("", name)
    for pattern in (stem, *(stem + suffix for suffix in (*FORMATS, ".npz", ".bcor"))):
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
    if Path(name).is_dir():
        return {None: Path(name)}
    raise InputError(f"{name}: there is no such file, with or without a panel's ending.")
