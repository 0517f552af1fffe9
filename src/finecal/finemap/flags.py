"""The verdicts that a signal can carry, each with its cause and cure."""

FLAGS = {
    "ld_mismatch": "The panel's LD cannot explain these z-scores, so the locus was treated as one "
    "signal. Use a panel of the study's ancestry, or the study's own genotypes.",
    "allele_flip": "A variant's sign contradicts its proxies'; excluded.tsv names it. "
    "Correct its alleles, or remove it.",
    "outside_panel": "Over a tenth of the posterior mass is on variants with no LD in the panel, "
    "so coverage rests on the others, or is unknown. Use a denser panel.",
    "few_variants": "The file is a table of top hits, or has under ten variants here, so it may "
    "lack the causal one and pip is too high. Use the full summary statistics.",
    "uneven_n": "Variants that compete for this signal were tested in fewer samples than others. "
    "Give finecal run the studies' own files, or impute them to one panel.",
    "heterogeneity": "The studies disagree on the top variant's effect (p < 0.001), so they may "
    "not share a cause. Fine-map them apart.",
    "no_signs": "Effects have no signs, or no alleles to align with a panel, so further signals "
    "cannot be separated. Supply signed effects and both alleles, for an LD matrix too "
    "(`ld_variants`).",
    "weak": "Given any other signals in its locus, it is not significant, so there may be no "
    "causal variant to find. Replicate it first.",
    "capped": "Even the highest threshold allowed falls short of the level in simulation. "
    "Read adjusted_coverage, not the level.",
    "mhc": "LD in the MHC is too long and varied for a panel, so the locus was treated as one "
    "signal. Use HLA imputation.",
    "failed": "The locus could not be analysed; run.json gives the error. Mend that and run again.",
}
