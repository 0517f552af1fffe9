"""The options that say where to look, and what is known of the genome there."""

from dataclasses import dataclass

from finecal.options.declare import Group, option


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
    genes: str | None = option("path", "A GTF, GFF or BED file of genes, to draw in the report.")
