"""The tables' columns as a reader sees them: a heading, a meaning and a number format."""

from typing import NamedTuple


class Column(NamedTuple):
    heading: str
    meaning: str
    form: str
    """A spreadsheet's number format."""


_TEXT, _WHOLE, _SHARE, _TENTHS, _EFFECT = "@", "0", "0.000", "0.0", "0.0000"
_LOW, _HIGH = "The lower end of its 95% interval.", "The upper end of its 95% interval."

# In the order that a sheet shows them.
COLUMNS = {name: Column(*facts) for name, *facts in (
    ("rank", "Rank", "The variant’s place in the shortlist.", _WHOLE),
    ("trait", "Trait", "The molecular trait, as the summary statistics name it.", _TEXT),
    ("probability", "Chance of a signal", "The probability that the trait has any cis signal.",
     _SHARE),
    ("q_value", "Q-value", "The lowest false discovery rate at which it is reported.", _SHARE),
    ("reported", "Reported", "Whether it passed the false discovery rate, and so was fine-mapped.",
     _TEXT),
    ("signals", "Signals", "The number of its signals.", _WHOLE),
    ("error", "Error", "Why it could not be fine-mapped.", _TEXT),
    ("signal", "Signal", "The signal’s number. Empty for a variant outside every signal.", _WHOLE),
    ("study", "Study", "One study of the meta-analysis.", _TEXT),
    ("id", "Variant", "Its ID, or else chromosome:position:other allele:effect allele. For a "
     "signal, its top variant.", _TEXT),
    ("chrom", "Chromosome", "As in the summary statistics.", _TEXT),
    ("pos", "Position", "In base pairs, on the build of the summary statistics.", _WHOLE),
    ("nearest_gene", "Nearest gene", "The gene nearest to the top variant, which need not be the "
     "gene that it acts on.", _TEXT),
    ("gene_distance", "Distance to gene (bp)", "0 inside the gene.", _WHOLE),
    ("effect_allele", "Effect allele", "The allele that the effect is for.", _TEXT),
    ("other_allele", "Other allele", "The allele that it is compared with.", _TEXT),
    ("eaf", "Effect allele frequency", "The frequency of the effect allele.", _SHARE),
    ("in_adjusted", "In adjusted set", "Whether the signal’s adjusted set holds it.", _TEXT),
    ("in_standard", "In standard set", "Whether the signal’s standard set holds it.", _TEXT),
    ("pip", "PIP", "Posterior inclusion probability: the chance that the variant is the signal’s "
     "cause. In the shortlist, the chance that it is causal at all.", _SHARE),
    ("expected_causal", "Expected causal variants", "The running sum of PIP: the causal variants "
     "to expect if you test down to this row.", "0.00"),
    ("tested", "Tested", "No for a variant that is in the LD panel, but has no usable statistics. "
     "Its evidence comes from its proxies.", _TEXT),
    ("p", "P", "The p-value in the summary statistics.", "0.0E+00"),
    ("neglog10p", "−log10 P", "The same, as a logarithm.", _TENTHS),
    ("p_conditional", "Conditional P", "The p-value given the locus’s other signals.", "0.0E+00"),
    ("z_conditional", "Conditional z", "The z-score given the locus’s other signals.", "0.00"),
    ("beta", "Effect", "Of each copy of the effect allele, in the file’s units. For a disease, "
     "the log odds ratio.", _EFFECT),
    ("se", "Standard error", "Of the effect.", _EFFECT),
    ("beta_corrected", "Corrected effect", "The effect without the winner’s curse.", _EFFECT),
    ("beta_corrected_low", "Corrected effect, 95% low", _LOW, _EFFECT),
    ("beta_corrected_high", "Corrected effect, 95% high", _HIGH, _EFFECT),
    ("odds_ratio", "Odds ratio", "Of each copy of the effect allele.", _SHARE),
    ("odds_ratio_low", "Odds ratio, 95% low", _LOW, _SHARE),
    ("odds_ratio_high", "Odds ratio, 95% high", _HIGH, _SHARE),
    ("odds_ratio_corrected", "Corrected odds ratio", "The odds ratio without the winner’s curse.",
     _SHARE),
    ("odds_ratio_corrected_low", "Corrected odds ratio, 95% low", _LOW, _SHARE),
    ("odds_ratio_corrected_high", "Corrected odds ratio, 95% high", _HIGH, _SHARE),
    ("beta_joint", "Joint effect", "The effect given the locus’s other signals, not corrected.",
     _EFFECT),
    ("se_joint", "Joint standard error", "Of the joint effect.", _EFFECT),
    ("n", "Sample size", "The people that the variant was tested in.", "#,##0"),
    ("r2", "r² with top variant", "In the LD panel.", "0.00"),
    ("adjusted_size", "Adjusted set: variants", "The set to use: the fewest variants that hold "
     "the cause as often as was asked.", _WHOLE),
    ("adjusted_coverage", "Adjusted set: coverage", "The chance that this set holds the cause. "
     "Empty where it cannot be known.", _SHARE),
    ("adjusted_mass", "Adjusted set: mass", "The probabilities of its variants, added up.", _SHARE),
    ("set_start", "Adjusted set: first position", "In base pairs.", _WHOLE),
    ("set_end", "Adjusted set: last position", "In base pairs.", _WHOLE),
    ("purity", "Adjusted set: purity", "The least |r| between two of its variants.", "0.00"),
    ("standard_size", "Standard set: variants", "The textbook credible set, of tested variants.",
     _WHOLE),
    ("standard_coverage", "Standard set: coverage", "The chance that this set holds the cause.",
     _SHARE),
    ("standard_mass", "Standard set: mass", "The chance that the textbook method claims for it.",
     _SHARE),
    ("mass_untested", "Mass on untested variants", "The chance that the cause is a variant with "
     "no usable statistics.", _SHARE),
    ("mass_without_ld", "Mass without LD", "The chance that it is one that the panel lacks.",
     _SHARE),
    ("flags", "Flags", "Reasons for care, which are explained below.", _TEXT),
    ("locus", "Locus", "The region that was fine-mapped.", _TEXT),
)}  # fmt: skip
