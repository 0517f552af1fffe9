"""The study that ships with finecal: a simulated trait on real 1000 Genomes haplotypes."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from finecal.arguments import checked
from finecal.errors import log, require
from finecal.io.files import PathLike, replacing
from finecal.pipeline.result import Result
from finecal.pipeline.run import run

GWAS, PANEL = "gwas.tsv.gz", "panel.vcf.gz"
_FILES = (GWAS, PANEL, f"{PANEL}.tbi", "truth.tsv", "ABOUT.txt")


@checked
def example(out: PathLike, **options: Any) -> Result:
    """Write the example's input files to a folder, and run them there.

    The example is a simulated trait on real haplotypes from the 1000 Genomes Project.

    Parameters
    ----------
    out
        The folder for the inputs and the results.
    **options
        Any options of `run`.

    Returns
    -------
    Result
        The tables and the record of the run.

    Examples
    --------
    >>> result = fc.example("example", report=False)
    >>> result.record["options"]["level"]
    0.95
    """
    contents = {
        Path(out) / name: (files("finecal") / "example_data" / name).read_bytes() for name in _FILES
    }
    require(Path(out).is_dir() or not Path(out).exists(), f"{out} is a file. Give `out` a folder.")
    for path, content in contents.items():
        require(
            not path.exists() or (path.is_file() and path.read_bytes() == content),
            f"{path} exists, and is not the example's. Move it, or choose another `out`.",
        )
    for path, content in contents.items():
        if not path.exists():
            with replacing(path) as file:
                file.write(content)
    log.warning("The trait is simulated, on real haplotypes from the 1000 Genomes Project.")
    return run(Path(out) / GWAS, ld=Path(out) / PANEL, out=out, **options)
