"""Ensembl's genes for each human build, and its chain between the two."""

import io
from functools import lru_cache
from pathlib import Path

import polars as pl

from finecal.errors import InputError
from finecal.reference.chain import Chain, read_chain
from finecal.reference.genes import read_features
from finecal.reference.remote.cache import Downloads, RemoteFile, reading

_SITE = "https://ftp.ensembl.org/pub"


def _compact(path: Path) -> bytes:
    """The genes alone, of a file that is mostly exons."""
    packed = io.BytesIO()
    read_features(path).write_parquet(packed)
    return packed.getvalue()


CHAIN = RemoteFile(
    f"{_SITE}/assembly_mapping/homo_sapiens/GRCh38_to_GRCh37.chain.gz",
    "chains/GRCh38_to_GRCh37.chain.gz",
    "6bee5bfdd6defc0fb2bd388ef51819c32bbfae1d3e7a3345aa5ebbdc3dd492b1",
)
GENES = {
    build: RemoteFile(
        f"{_SITE}/{folder}release-{release}/gtf/homo_sapiens/Homo_sapiens.{build}.{release}.chr.gtf.gz",
        f"ensembl/{build}.{release}.parquet",
        keep=_compact,
    )
    for build, folder, release in (("GRCh37", "grch37/", 87), ("GRCh38", "", 109))
}


def ensembl_chain(downloads: Downloads) -> Chain:
    """From GRCh38 to GRCh37."""
    (path,) = downloads.files("Ensembl's chain from GRCh38 to GRCh37", [CHAIN])
    with reading(path, InputError):
        return Chain("Ensembl's chain", _read_once(path, path.stat().st_mtime_ns).blocks)


@lru_cache(maxsize=1)
def _read_once(path: Path, age: int) -> Chain:
    return read_chain(path)


def ensembl_genes(build: str, downloads: Downloads) -> pl.DataFrame:
    (path,) = downloads.files(f"Ensembl's genes on {build}", [GENES[build]])
    with reading(path, pl.exceptions.PolarsError):
        return pl.read_parquet(path.read_bytes())
