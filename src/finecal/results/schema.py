"""The tables of a result, and their columns."""

import polars as pl

from finecal.reference.genes import GENES

FORMAT_VERSION = 2


def _schema(columns: str) -> pl.Schema:
    """Columns are floats, unless marked as short, text, int, bool or list."""
    kinds: dict[str, pl.DataType | type[pl.DataType]] = {
        "": pl.Float64,
        "short": pl.Float32,
        "text": pl.String,
        "int": pl.Int64,
        "bool": pl.Boolean,
        "list": pl.List(pl.Float32),
    }
    parts = (column.partition(":") for column in columns.split())
    return pl.Schema({name: kinds[kind] for name, _, kind in parts})


_SITE = "chrom:text pos:int id:text"
_VARIANT = f"{_SITE} effect_allele:text other_allele:text"
_ODDS = "odds_ratio odds_ratio_low odds_ratio_high"

TABLES = {
    "signals": _schema(
        f"""signal:int locus:text {_VARIANT} eaf beta se neglog10p pip
        beta_corrected beta_corrected_low beta_corrected_high beta_joint se_joint
        standard_size:int standard_mass standard_coverage
        adjusted_size:int adjusted_mass adjusted_coverage adjusted_threshold
        mass_without_ld flags:text
        standard_coverage_low standard_coverage_high standard_coverage_given_size
        adjusted_coverage_low adjusted_coverage_high
        z z_joint z_corrected se_z_corrected n n_effective prior_sd locus_start:int locus_end:int
        mass_untested purity set_start:int set_end:int nearest_gene:text gene_distance:int
        {_ODDS} odds_ratio_corrected odds_ratio_corrected_low odds_ratio_corrected_high"""
    ),
    "variants": _schema(
        f"""signal:int {_VARIANT} beta se neglog10p pip r2 in_standard:bool in_adjusted:bool
        tested:bool eaf z_conditional {_ODDS}"""
    ),
    "shortlist": _schema(
        f"{_SITE} signal:int pip expected_causal effect_allele:text other_allele:text tested:bool"
    ),
    "excluded": _schema(f"{_SITE} reason:text z z_expected"),
    "studies": _schema("signal:int study:text beta se eaf n"),
}
# One row for each signal and each candidate of its locus. `lbf` is the natural log of the Bayes
# factor for the candidate being the signal's cause, given the locus's other signals. `z` (marginal)
# and `z_conditional` are for the effect allele, and are null for a candidate that was not tested.
# `r` is the correlation of its effect allele with the top variant's.
EVIDENCE = _schema(
    f"signal:int {_VARIANT} tested:bool lbf:short z:short z_conditional:short r:short"
)
PLOTS = {
    "manhattan": _schema("chrom:text pos:int neglog10p"),
    "qq": _schema("expected observed"),
    "points": _schema("signal:int pos:int id:text neglog10p r2"),
    "curves": _schema("signal:int threshold coverage"),
    "rivals": _schema("signal:int pip z mean_z r:list weight"),
    "genes": GENES,
}

# A folder of molecular QTLs also has this table: one row for each trait that was read, in order of
# position. Only those that are `reported` have signals, which are numbered throughout the folder.
TRAITS = _schema(
    """trait:text chrom:text start:int end:int variants:int lead:text neglog10p
    probability q_value reported:bool signals:int error:text"""
)


def with_trait(schema: pl.Schema) -> pl.Schema:
    """A table's columns in a folder of molecular QTLs."""
    return pl.Schema([("trait", pl.String()), *schema.items()])
