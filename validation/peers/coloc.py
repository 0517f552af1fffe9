"""coloc.abf and coloc.susie on the blocks of a genome with two traits."""

import subprocess
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from validation.peers import susie
from validation.worlds.cache import cached
from validation.worlds.catalogue import EUROPEAN
from validation.worlds.pairs import N, Pairs, variant_of

VERSION = "6.0.1"
BATCH = {"abf": 400, "susie": 20}
_H4 = {"block": pl.UInt32, "h4": pl.Float64}


@cache
def installed() -> bool:
    """Whether the `Rscript` on the path has these versions of coloc and susieR."""
    check = ["Rscript", "-e", f'stopifnot(packageVersion("coloc") == "{VERSION}")']
    return susie.installed() and not subprocess.run(check, capture_output=True).returncode


def highest_h4(made: Pairs, method: str, blocks: int) -> pl.DataFrame:
    """Each `block`'s highest `h4`, or null where the method gives no answer.

    The first so many blocks are run if R can, and any others in the cache are used too.
    """
    found = [pl.DataFrame(schema=_H4)]
    for number, batch in enumerate(made.blocks().select("block").iter_slices(BATCH[method])):
        name = f"coloc-{VERSION}-susieR-{susie.VERSION}"
        folder = made.folder / name / method / str(number)
        if folder.exists() or (number * BATCH[method] < blocks and installed()):
            cached(folder, partial(_run, made, method, batch))
            found.append(
                pl.read_csv(folder / "h4.tsv", separator="\t", has_header=False, schema=_H4)
            )
    return pl.concat(found)


def _run(made: Pairs, method: str, blocks: pl.DataFrame, folder: Path) -> None:
    block, variant = variant_of("id")
    files = {
        name: pl.scan_parquet(made.file(name))
        .select("id", "beta", "se", block=block, variant=variant)
        .join(blocks.lazy(), on="block", how="semi", maintain_order="left")
        .collect()
        .partition_by("block", as_dict=True)
        for name in ("first", "second")
    }
    with TemporaryDirectory() as name, (folder / "h4.tsv").open("wb") as out:
        scratch = Path(name)
        for number in blocks["block"]:
            rows = {name: file[number,] for name, file in files.items()}
            if method == "susie":
                rows = _with_panel(made, number, rows, scratch / f"{number}.bin")
            for name, own in rows.items():
                own.write_csv(scratch / f"{number}.{name}", separator="\t")
        sizes = blocks.with_columns(people=len(EUROPEAN.people), n=N)
        sizes.write_csv(scratch / "blocks.tsv", separator="\t")
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, scratch, method], stdout=out, check=True)


def _with_panel(
    made: Pairs, block: int, rows: dict[str, pl.DataFrame], path: Path
) -> dict[str, pl.DataFrame]:
    """Write the panel's genotypes, and give each row its `column` there, or 0 if it has none."""
    region = made.split.region(block)
    held, genotypes = EUROPEAN.genotypes(region)
    genotypes.astype(np.float32).tofile(path)
    columns = np.zeros(len(region.variants), int)
    columns[held] = np.arange(len(held)) + 1
    return {name: own.with_columns(column=columns[own["variant"]]) for name, own in rows.items()}
