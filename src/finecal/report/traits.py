"""What a page, a workbook and their methods say of a folder of molecular QTLs."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from finecal.errors import counted
from finecal.report.findings import file_name, percent
from finecal.results.contents import Contents
from finecal.results.provenance import Record

_MOST_LISTED = 1000


def drawn(result: Contents) -> Contents:
    """The result with only the traits whose figures the folder keeps, and one shortlist of them."""
    signals = result.signals.join(result.plots["points"], on="signal", how="semi")
    own = pl.col("trait").is_in(signals["trait"].implode())
    names = ("signals", "variants", "shortlist", "excluded", "lazy_evidence")
    tables = {name: getattr(result, name).filter(own) for name in names}
    best_first = tables["shortlist"].sort("pip", descending=True, maintain_order=True)
    tables["shortlist"] = best_first.with_columns(expected_causal=pl.col("pip").cum_sum())
    return replace(result, **tables)


def how_reported(record: Record) -> Iterator[str]:
    counts, options = record["counts"], record["options"]
    nearness = ", with the chance of a cause at each distance from the gene’s start,"
    yield (
        f"For each of {counted(counts['traits'], 'molecular trait')}, the probability of any cis "
        "signal came from its mean Bayes factor for one effect (Wen 2016). The share of traits "
        f"with a signal and the sizes of effects{nearness * bool(record['qtl']['distance'])} were "
        "fitted to all traits together."
    )
    yield (
        f"At a Bayesian false discovery rate of {percent(options['fdr'])}, "
        f"{counted(counts['reported'], 'trait')} went on to be fine-mapped, each over its whole "
        "window."
    )
    if count := record["panels"][0]["covariates"]:
        covariates = f"{counted(count, 'covariate')} of {file_name(options['covariates'])}"
        yield f"LD was measured after regressing the {covariates} out of the genotypes."


def listed_traits(result: Contents) -> list[dict[str, object]]:
    """The strongest, each with its first signal if the result has that."""
    firsts = result.signals.group_by("trait").agg(pl.col("signal").min())
    strongest = result.traits.sort("q_value", -pl.col("neglog10p"), maintain_order=True)
    return (
        strongest.head(_MOST_LISTED).join(firsts, "trait", "left", maintain_order="left").to_dicts()
    )
