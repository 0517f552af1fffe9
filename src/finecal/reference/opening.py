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
from finecal.regions import HUMAN, Species

_COMPANION = re.compile(r"\.(bim|fam|psam|pvar(\.zst)?|tbi|csi)$")


def open_source(
    options: PanelOptions, notes: Notes, threads: int | None = None, species: Species = HUMAN
) -> Source:
    name = str(options.ld)
    paths = _find_files(name, species)
    first = next(iter(paths))
    if format_of(first) and first.is_file():
        return Genotypes(paths, options, species, notes, threads)
    require(
        paths[first] is None and not (options.keep or options.panel),
        f"{name}: an LD matrix is one file, and has no samples to choose from.",
    )
    if first.is_dir():
        folder = Folder(first.iterdir(), species)
        require(
            folder.files,
            f"{name}: this folder has no windows of LD, named like chr1_1_3000001.npz. "
            "For a panel of genotypes, name its file.",
        )
    elif (
        window_of(first, species) and first.with_suffix(".gz").exists() and not options.ld_variants
    ):
        folder = Folder([first], species)
    else:
        return open_matrix(first, options, species, notes)
    samples = require_samples(name, options.ld_samples)
    return Windows(name, folder, samples, notes, species, files=folder.files)


def _find_files(name: str, species: Species) -> dict[Path, str | None]:
    """Each file's chromosome, or None for one file of them all. The ending may be left off."""
    stem = _COMPANION.sub("", name)
    for pattern in (stem, *(stem + suffix for suffix in (*FORMATS, ".npz", ".bcor"))):
        if "{chrom}" not in pattern:
            if Path(pattern).is_file():
                return {Path(pattern): None}
            continue
        parts = str(Path(pattern)).split("{chrom}")
        first, *rest = map(re.escape, parts)
        shape = re.compile(rf"{first}(?P<chrom>\w+)" + "(?P=chrom)".join(rest))
        paths = sorted(glob.glob("*".join(map(glob.escape, parts))))  # noqa: PTH207
        named = {Path(at[0]): species.chromosome(at[1]) for at in map(shape.fullmatch, paths) if at}
        if any(named.values()):
            return {path: chrom for path, chrom in named.items() if chrom}
    if Path(name).is_dir():
        return {Path(name): None}
    raise InputError(f"{name}: there is no such file, with or without a panel's ending.")
