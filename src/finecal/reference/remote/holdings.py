"""What the cache holds."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from finecal.errors import counted, listed
from finecal.reference.remote.cache import cache_folder
from finecal.reference.remote.thousand_genomes import cached_bases

HOLDINGS = pl.Schema({"reference": pl.String, "holds": pl.String, "bytes": pl.Int64})


def holdings() -> pl.DataFrame:
    """One row for each of the cache's folders that has anything in it."""
    root = cache_folder()

    def names(folder: str) -> str:
        return listed(sorted(path.name.split(".")[0] for path in (root / folder).glob("[!.]*")))

    bases = cached_bases()
    contents = {
        "1kg": f"{sum(bases.values()) / 1e6:,.1f} Mb of {counted(len(bases), 'chromosome')}",
        "ukb": counted(len([*(root / "ukb").glob("*.npz")]), "window"),
        "ensembl": f"genes on {names('ensembl')}",
        "chains": names("chains"),
        "rsids": f"positions on {names('rsids')}",
    }
    rows = [(name, held, _size(root / name)) for name, held in contents.items()]
    return pl.DataFrame([row for row in rows if row[2]], HOLDINGS, orient="row")


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # Another run may have just renamed it.
            total += path.stat().st_size if path.is_file() else 0
    return total
