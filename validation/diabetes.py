"""Real loci, in type 1 diabetes (Onengut-Gumuscu 2015), with the published settings."""

from collections.abc import Iterator
from typing import Any

import polars as pl

import finecal as fc
from validation.data import DATA, HAPLOTYPES, REGIONS, SAMPLES, region
from validation.pages import table

PUBLISHED = {"coverage_model": "published", "prior_sd": 0.2, "max_signals": 1}
FLANK = 250_000


def _working_sets(gwas: pl.DataFrame) -> pl.DataFrame:
    """The author's regions, by their index variant, and the standard set of each."""
    sheet = pl.read_excel(DATA / "gwas" / "t1d_working_sets.xlsx", read_options={"header_row": 1})
    sets = sheet.select(id=pl.nth(0), theirs=pl.nth(2).str.extract_all(r"[^,\s]+"))
    # An index variant that this file lacks is placed by the first of its set that the file has.
    sites = sets.with_columns(own=pl.concat_list("id", "theirs")).explode("own")
    sites = sites.join(gwas, left_on="own", right_on="id", maintain_order="left")
    span = pl.format("{}:{}-{}", "chrom", pl.col("pos") - FLANK, pl.col("pos") + FLANK)
    sites = sites.unique("id", keep="first", maintain_order=True)
    return sites.select("id", "theirs", "chrom", "pos", locus=span)


def _adjusted(gwas: pl.DataFrame, regions: pl.DataFrame, level: float) -> pl.DataFrame:
    """The regions that have haplotypes. A set stays as it is if its interval holds the level."""
    found = []
    for name in sorted(REGIONS):
        sites = region(name).variants
        near = pl.col("pos").is_between(sites["pos"][0], sites["pos"][-1])
        if len(inside := regions.filter(near, chrom=sites["chrom"][0])):
            panel = {"ld": HAPLOTYPES / f"{name}.vcf.gz", "panel": SAMPLES, "population": "EUR"}
            result = fc.run(gwas, region=[*inside["locus"]], level=level, **panel, **PUBLISHED)
            found.append(result.signals)
    fine = pl.lit(level).is_between("standard_coverage_low", "standard_coverage_high")
    after = pl.when(fine).then("standard_size").otherwise("adjusted_size")
    return pl.concat(found).with_columns(after=after)


def run(options: Any) -> Iterator[tuple[str, str]]:
    gwas = fc.read_sumstats(
        DATA / "gwas" / "t1d_immunochip.tsv.gz",
        columns={"chrom": "CHR19", "pos": "BP19", "p": "T1D_pval"},
        cases=6670,
        controls=12262,
    )
    sizes = fc.run(gwas, **PUBLISHED).signals["standard_size"]
    rows = [
        (
            "Significant loci with under ten variants (van de Bunt, in another disease)",
            "7 of 26",
            f"{(sizes < 10).sum()} of {len(sizes)}",
        )
    ]
    regions = _working_sets(gwas)
    for level, counts, totals in (
        (0.95, "27 and 0 of 39", "658 to 582"),
        (0.99, "27 and 0 of 39", ""),
    ):
        every = _adjusted(gwas, regions[:8] if options.quick else regions, level)
        sets = every.drop_nulls("standard_coverage")
        before, after = sets["standard_size"], sets["after"]
        changed = f"{(after < before).sum()} and {(after > before).sum()} of {len(sets)}"
        rows.append((f"{level:.0%} sets that shrank and grew", counts, changed))
        rows.append(("Variants in them", totals, f"{before.sum()} to {after.sum()}"))
    rows.append(
        ("Regions whose mass is mostly on variants with no haplotypes", "", len(every) - len(sets))
    )

    result = fc.run(gwas, region=[*regions["locus"]], **PUBLISHED)
    ours = result.variants.filter("in_standard").group_by("signal").agg(ours="id")
    both = regions.join(result.signals.join(ours, on="signal"), on="locus").select(
        pl.col("ours", "theirs").list.len(),
        shared=pl.col("ours").list.set_intersection("theirs").list.len(),
        top=pl.col("theirs").list.contains(pl.col("id_right")),
    )
    rows += [
        ("Working table: variants in standard sets", both["theirs"].sum(), both["ours"].sum()),
        ("Working table: variants in both", "", both["shared"].sum()),
        (
            "Working table: sets that overlap ours",
            "",
            f"{(both['shared'] > 0).sum()} of {len(both)}",
        ),
        (
            "Working table: sets that hold our top variant",
            "",
            f"{both['top'].sum()} of {len(both)}",
        ),
    ]
    names = ("", "published", "finecal")
    yield "diabetes", table(dict(zip(names, row, strict=True)) for row in rows)
