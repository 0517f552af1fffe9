"""Whether a GWAS and a panel share a genome build, and placing variants by rsID if not."""

from collections.abc import Iterable

import polars as pl

from finecal.alleles import align
from finecal.errors import InputError, Notes, counted
from finecal.reference.moved import Moved
from finecal.reference.panel import Panel
from finecal.regions import Region

# Another build shares a few positions by chance, and well under this share of them.
_LEAST_SHARED = 0.1
# This many variants that could have matched settle the question.
_ENOUGH_TO_TELL = 20


def positions_by_id(panel: Panel, ids: pl.Series, chroms: set[str] | None = None) -> pl.DataFrame:
    """`id`, `chrom` and `pos` for those IDs that name one site of the panel."""
    wanted = ids.drop_nulls().filter(ids.drop_nulls() != ".").unique().to_frame("id")
    sites = []
    waiting: list[pl.DataFrame] = []

    def look_up() -> None:
        sites.append(pl.concat(waiting).join(wanted, on="id", how="semi"))
        waiting.clear()

    for variants in panel.source.variants(chroms):
        waiting.append(variants.select("id", "chrom", "pos"))
        if sum(map(len, waiting)) >= len(wanted):  # Each join hashes all the wanted IDs anew.
            look_up()
    waiting.append(pl.DataFrame(schema={"id": pl.String, "chrom": pl.String, "pos": pl.Int64}))
    look_up()
    return pl.concat(sites).drop_nulls().unique().unique("id", keep="none")


def shares_positions(panel: Panel, loci: Iterable[pl.DataFrame]) -> bool | None:
    """Whether the panel has the loci's variants where it should. None if it lies elsewhere."""
    matched = possible = 0
    for rows in loci:
        if not len(rows):
            continue
        there = panel.source.listed(Region.spanning(rows))
        matched += len(align(rows, there, ["pos"]).rows)
        possible += min(len(there), len(rows))
        if matched >= max(_LEAST_SHARED * possible, _ENOUGH_TO_TELL):
            break
    return matched >= _LEAST_SHARED * possible if possible else None


def match_by_id(
    panel: Panel, name: str, rows: pl.DataFrame, overlap: bool, notes: Notes, cause: str = ""
) -> Panel:
    """Positions failed, so give a panel that is placed by these rows' rsIDs, or say why not.

    Unless another `cause` is known, it is the genome build.
    """
    named = rows.filter(pl.col("id").str.contains(r"^rs\d+$"))
    found = (
        positions_by_id(panel, named["id"], set(rows["chrom"].unique())) if len(named) else named
    )
    both = named.with_columns(pl.col("chrom").cast(pl.String)).join(
        found.cast({"chrom": pl.String}), on=["id", "chrom"], suffix="_panel"
    )
    moved = both.filter(pl.col("pos") != pl.col("pos_panel"))
    of_panel = f" The panel's header says {panel.source.build}." if panel.source.build else ""
    if len(moved) > len(both) / 2:
        example = moved.sort("chrom", "pos", "id").row(0, named=True)
        cause = cause or (
            f"{name} and {panel.name} are on different genome builds: {example['id']} is at "
            f"{example['pos']:,} in one and {example['pos_panel']:,} in the other.{of_panel}"
        )
        notes.add(
            f"{cause} {counted(len(both), 'variant')} were matched by rsID. Results keep the "
            "GWAS's positions."
        )
        return Panel(Moved(panel.source, both))
    if cause:
        raise InputError(cause)
    if len(both):
        raise InputError(
            f"{panel.name}: it has the positions of {name}, but not its alleles. "
            "Check that the right columns were read as alleles."
        )
    where = (
        "share almost no variants where they overlap"
        if overlap
        else "have no variant in common in the loci"
    )
    other = "" if overlap else ", or the panel covers other regions"
    raise InputError(
        f"{name} and {panel.name} {where}. They are probably on different genome builds "
        f"(GRCh37 and GRCh38){other}.{of_panel} Pass a `chain` from the file's build to the "
        'panel\'s, or use `ld="1kg:EUR"` or another population, which finds the build by itself.'
    )
