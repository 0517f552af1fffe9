"""Genes to draw under the regional plots, from a GTF, GFF or BED file."""

import polars as pl

from finecal.errors import require
from finecal.io.delimited import TextTable
from finecal.io.files import PathLike
from finecal.io.frames import as_positions
from finecal.regions import chromosomes, read_bed

GENES = pl.Schema(
    {"chrom": pl.String, "start": pl.Int64, "end": pl.Int64, "name": pl.String, "strand": pl.String}
)
_NAMES = (r'gene_name[ =]"*([^";]+)', r"Name=([^;]+)", r'gene_id[ =]"*([^";]+)')


def read_genes(path: PathLike | None) -> pl.DataFrame:
    if path is None:
        return GENES.to_frame()
    annotated = any(ending in str(path).lower() for ending in (".gtf", ".gff"))
    return (_read_gtf(path) if annotated else read_bed(path)).unique(maintain_order=True)


def _read_gtf(path: PathLike) -> pl.DataFrame:
    table = TextTable(
        path, lambda fields: len(fields) == 9 and fields[3].isdecimal(), has_header=False
    )
    require(
        len(table.columns) == 9, f"{path}: a GTF or GFF file has nine columns, separated by tabs."
    )
    types = dict.fromkeys("134579", pl.String)
    # A file with no rows for genes has their transcripts or exons, whose extent serves.
    kinds = pl.col("3").is_in(["gene", "transcript", "mRNA"]) | pl.col("3").str.ends_with("_gene")
    rows = pl.concat(table.parse(chunk, types).filter(kinds) for chunk in table.chunks())
    if (rows["3"] == "gene").any():
        rows = rows.filter(pl.col("3").str.ends_with("gene"))
    require(len(rows), f"{path}: it has no rows for genes or transcripts.")
    genes = rows.select(
        chrom=chromosomes(rows["1"]),
        start=as_positions(rows["4"], table.name),
        end=as_positions(rows["5"], table.name),
        name=pl.coalesce(pl.col("9").str.extract(pattern) for pattern in _NAMES),
        strand="7",
    )
    same_gene = genes.group_by(
        "chrom", "name", "strand", pl.col("start").alias("near") // 10**7, maintain_order=True
    )
    return same_gene.agg(pl.col("start").min(), pl.col("end").max()).select(GENES.names())
