"""studies.tsv: what each study of a meta-analysis says of each signal's top variant."""

import polars as pl

from finecal.meta.pooling import STUDY_COLUMNS
from finecal.pipeline.gwas import Gwas
from finecal.regions import RegionSet
from finecal.results.schema import TABLES

_VARIANT = ["chrom", "pos", "effect_allele", "other_allele"]


def studies_table(signals: pl.DataFrame, gwas: Gwas) -> pl.DataFrame:
    """Empty for one study. A study that lacks the variant has a row with no numbers."""
    schema = TABLES["studies"]
    if gwas.pooling is None or signals.is_empty():
        return schema.to_frame()
    rows = gwas.store.within(RegionSet(signals.select("chrom", start="pos", end="pos")))
    tops = signals.select("signal", *_VARIANT).join(rows, on=_VARIANT, how="left", nulls_equal=True)
    each = (
        tops.unique("signal").select(
            "signal", study=pl.lit(name), **{column: f"{column}_{k}" for column in STUDY_COLUMNS}
        )
        for k, name in enumerate(gwas.pooling.names)
    )
    return pl.concat(each).sort("signal", maintain_order=True).cast(schema)
