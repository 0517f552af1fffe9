"""The options that say where a study's LD comes from."""

from dataclasses import dataclass

from finecal.errors import listed, require
from finecal.options.declare import Group, option


@dataclass(frozen=True, kw_only=True)
class PanelOptions(Group):
    per_study = True

    ld: str | None = option(
        "path",
        "The LD panel: PLINK, VCF, BCF, BGEN, a matrix or a folder of them. {chrom} in its name is "
        "each chromosome. 1kg:EUR, a mix such as 1kg:EUR:0.7,EAS:0.3, and ukb are downloaded.",
        metavar="REF",
    )
    chain: str | None = option("path", "A chain file from the GWAS's genome build to the panel's.")
    keep: str | None = option("path", "The panel's samples to use, one ID per line.")
    panel: str | None = option("path", "The panel's samples and their populations.")
    population: str | None = option(
        "text", "A population in `panel`, or a mix such as EUR:0.7,EAS:0.3."
    )
    ld_variants: str | None = option("path", "The variants of an LD matrix, in its order.")
    ld_samples: float | None = option("people", "The number of people behind an LD matrix.")
    ld_signs: str | None = option(
        "text",
        "The alleles that a matrix's signs follow: one column of its list, or the major ones. "
        "By default, found from the GWAS's frequencies.",
        choices=("listed", "major"),
    )
    in_sample: bool = option("switch", "The panel is the study's own people.", False)

    def __post_init__(self) -> None:
        given = [f"`{name}`" for name in self.declarations() if getattr(self, name)]
        require(self.ld or not given, f"{listed(given)} describes an LD panel, so it needs `ld`.")
