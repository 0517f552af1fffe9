"""Where each rsID of 1000 Genomes lies on GRCh37, for a file that has no positions."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from finecal.errors import require
from finecal.io.delimited import TextTable
from finecal.reference.remote.cache import Downloads, RemoteFile, reading

SITE = "https://1000genomes.s3.amazonaws.com/release/20130502"
_ROWS_AT_ONCE = 4_000_000


def _compact(path: Path) -> bytes:
    """Numbers in place of text, which takes a quarter of the room and is read in seconds."""
    table = TextTable(path, lambda fields: fields[:3] == ["#CHROM", "POS", "ID"])
    require(table.found, f"{path}: it is not a VCF.")
    number = pl.col("ID").str.extract(r"\brs(\d+)").cast(pl.UInt32)
    types = {"#CHROM": pl.String, "POS": pl.UInt32, "ID": pl.String}
    parts = (
        table.parse(chunk, types).select(
            chrom=pl.col("#CHROM").cast(pl.Categorical), pos="POS", number=number
        )
        for chunk in table.chunks()
    )
    packed = io.BytesIO()
    pl.concat(parts).drop_nulls().write_parquet(packed)
    return packed.getvalue()


RSIDS = RemoteFile(
    f"{SITE}/ALL.wgs.phase3_shapeit2_mvncall_integrated_v5b.20130502.sites.vcf.gz",
    "rsids/GRCh37.parquet",
    keep=_compact,
)


def fetch_rsids(downloads: Downloads) -> Path:
    return downloads.files("the positions of 1000 Genomes' rsIDs", [RSIDS])[0]


def known_rsids(downloads: Downloads) -> Iterator[pl.DataFrame]:
    path = fetch_rsids(downloads)
    sites = pl.scan_parquet(path, glob=False).select(
        chrom=pl.col("chrom").cast(pl.String),
        pos=pl.col("pos").cast(pl.Int64),
        id="rs" + pl.col("number").cast(pl.String),
    )
    with reading(path, pl.exceptions.PolarsError):
        for start in range(0, sites.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
            yield sites.slice(start, _ROWS_AT_ONCE).collect()
