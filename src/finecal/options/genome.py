"""The options that say where to look, and what is known of the genome there."""

from dataclasses import dataclass

from finecal.options.declare import Group, option
from finecal.options.names import BUILDS


@dataclass(frozen=True, kw_only=True)
class GenomeOptions(Group):
    region: tuple[str, ...] = option(
        "text", "Analyse this region, significant or not.", (), metavar="CHR:START-END"
    )
    regions: str | None = option(
        "path", "Analyse the regions in this BED file, significant or not.", metavar="BED"
    )
    annotation: tuple[str, ...] = option(
        "weighted path",
        "Favour the variants in a BED file, by a fold that is given (coding.bed:10) or estimated.",
        (),
        metavar="BED[:FOLD]",
    )
    genes: str | None = option(
        "path",
        "Genes, to name the nearest to each signal and draw them: a GTF, GFF or BED file, or "
        "ensembl to download them.",
        metavar="FILE|ensembl",
    )
    build: str | None = option(
        "text",
        "The GWAS's genome build, for 1kg, ukb and ensembl. By default, it is found.",
        choices=BUILDS,
    )
