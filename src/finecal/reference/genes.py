"""Genes from a GTF, GFF or BED file, and the nearest one to each signal."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from finecal.errors import require
from finecal.io.delimited import TextTable
from finecal.io.files import Chunk, Input, PathLike
from finecal.io.frames import as_positions, by_distinct
from finecal.reference.bed import read_bed
from finecal.regions import HUMAN, RegionSet, Species

GENES = pl.Schema(
    {"chrom": pl.String, "start": pl.Int64, "end": pl.Int64, "name": pl.String, "strand": pl.String}
)
NO_GENES = GENES.to_frame().with_columns(coding=False)
_SEQUENCES = re.compile(rb"\n(?:##FASTA|>)")
_FEATURE = re.compile(rb"^[^\t\n]+\t[^\t\n]*\t[A-Za-z][^\t\n]*\t\d+\t\d+\t", re.MULTILINE)
_KIND = pl.col("3").str.to_lowercase()
_IS_GENE = _KIND.str.contains(r"(^|_|pseudo)gene$")
_IS_PART = _KIND.str.contains(r"(transcript|rna|exon|cds)$")


def read_genes(path: PathLike | None, species: Species = HUMAN) -> pl.DataFrame:
    """`GENES`' columns, and `coding`, which is true where the file says so."""
    if path is None:
        return NO_GENES
    if _has_features(path):
        return read_features(path, species)
    return read_bed(path, species).with_columns(coding=False).unique(maintain_order=True)


def genes_in(regions: RegionSet, genes: pl.DataFrame) -> pl.DataFrame:
    """The genes to draw."""
    return regions.overlapping(genes).select(GENES.names())


def with_nearest_genes(signals: pl.DataFrame, genes: pl.DataFrame) -> pl.DataFrame:
    """Fill in `nearest_gene` and `gene_distance`, from each signal's `chrom` and `pos`.

    Where a chromosome has protein-coding genes, only those count. Of several genes that hold the
    variant, it is the one whose transcription starts nearest.
    """
    preferred = pl.col("coding") | ~pl.col("coding").any().over("chrom")
    usable = genes.drop_nulls("name").filter(preferred).sort("name", "start", "end")
    by_chromosome = usable.partition_by("chrom", as_dict=True)

    def nearest(chrom: str, pos: int) -> tuple[str | None, int | None]:
        if (own := by_chromosome.get((chrom,))) is None:
            return None, None
        starts, ends = own["start"].to_numpy(), own["end"].to_numpy()
        distances = np.maximum(starts - pos, pos - ends).clip(0)
        first_bases = np.where(own["strand"].eq_missing("-").to_numpy(), ends, starts)
        best = int(np.lexsort((np.abs(first_bases - pos), distances))[0])
        return own["name"][best], int(distances[best])

    found = [nearest(*site) for site in signals.select("chrom", "pos").rows()]
    columns = pl.Schema({"nearest_gene": pl.String, "gene_distance": pl.Int64})
    return signals.with_columns(pl.DataFrame(found, columns, orient="row"))


def _has_features(path: PathLike) -> bool:
    """Whether it is GTF or GFF. A pipe can be read only once, so there the name must tell."""
    if re.search(r"\.(gtf|gff\d?)(\.b?gz|\.zst)?$", str(path), re.IGNORECASE):
        return True
    return Path(path).is_file() and any(
        _FEATURE.search(chunk.data, 0, 2**20) for chunk in islice(Input(path).chunks(), 1)
    )


class _Features(Input):
    """A GFF3 file may end with the sequences themselves."""

    def chunks(self) -> Iterator[Chunk]:
        for chunk in super().chunks():
            if found := _SEQUENCES.search(b"\n" + chunk.data):
                yield Chunk(chunk.data[: found.start()], chunk.first_line)
                return
            yield chunk


def read_features(path: PathLike, species: Species = HUMAN) -> pl.DataFrame:
    """The genes of a GTF or GFF file."""
    table = TextTable(
        _Features(path), lambda fields: len(fields) == 9 and fields[3].isdecimal(), has_header=False
    )
    require(
        len(table.columns) == 9, f"{path}: a GTF or GFF file has nine columns, separated by tabs."
    )
    genes, parts = [], []
    for chunk in table.chunks():
        rows = table.parse(chunk, dict.fromkeys("134579", pl.String))
        if len(own := rows.filter(_IS_GENE)):
            genes.append(_described(own, table.name, species))
        elif not genes and len(own := rows.filter(_IS_PART)):
            parts.append(_transcripts(_described(own, table.name, species)))
    require(genes or parts, f"{path}: it has no rows for genes, transcripts or exons.")
    found = pl.concat(genes) if genes else _joined(_transcripts(pl.concat(parts)))
    named = found.with_columns(name=by_distinct(found["name"], unquote))
    return named.select(NO_GENES.columns).unique(maintain_order=True)


def _attribute(*keys: str) -> pl.Expr:
    """The first of these that a row has, written as `key "value"` or as `key=value`."""
    patterns = (rf'(?:^|;)\s*{key}[ =]\s*"*([^";]+)' for key in keys)
    return pl.coalesce(pl.col("9").str.extract(pattern) for pattern in patterns).str.strip_chars()


def _described(rows: pl.DataFrame, name: str, species: Species) -> pl.DataFrame:
    biotype = _attribute("gene_biotype", "gene_type", "biotype")
    genes = rows.select(
        chrom=species.chromosomes(rows["1"]),
        start=as_positions(rows["4"], name),
        end=as_positions(rows["5"], name),
        name=_attribute("gene_name", "gene", "Name", "gene_id", "Parent", "ID"),
        strand="7",
        coding=(biotype == "protein_coding").fill_null(_KIND.is_in(["protein_coding_gene", "cds"])),
        transcript=_attribute("transcript_id", "Parent", "ID"),
    )
    require(
        (genes["start"] <= genes["end"]).all(ignore_nulls=False),
        f"{name}: a row has no start or no end, or ends before it starts.",
    )
    return genes


def _spans(rows: pl.DataFrame, by: str | pl.Expr) -> pl.DataFrame:
    groups = rows.group_by("chrom", "name", "strand", by, maintain_order=True)
    return groups.agg(pl.col("start").min(), pl.col("end").max(), pl.col("coding").any())


def _transcripts(rows: pl.DataFrame) -> pl.DataFrame:
    """A file with no rows for genes has their transcripts or exons, whose extent serves."""
    return _spans(rows, "transcript")


def _joined(transcripts: pl.DataFrame) -> pl.DataFrame:
    """Transcripts of one name are one gene if they overlap, and copies of it if they do not."""
    reach = pl.col("end").cum_max().shift().fill_null(0)
    copy = (pl.col("start") > reach).cum_sum().over("chrom", "name", "strand")
    return _spans(transcripts.sort("chrom", "start", "name").with_columns(copy=copy), "copy")
