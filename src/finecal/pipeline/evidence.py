"""A result's stored evidence, locus by locus: for a comparison, or for other tools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from finecal.alleles import VARIANT
from finecal.arrays import FloatArray
from finecal.coloc.evidence import Evidence, Place, Side, Signal
from finecal.coloc.pairs import LOCI_AT_ONCE
from finecal.coloc.published import EFFECTS, published_rows
from finecal.errors import InputError, listed, log, require
from finecal.io.files import PathLike
from finecal.io.tables import check_output, write_table
from finecal.regions import Region
from finecal.results.contents import Contents
from finecal.results.migration import has_table


def stored_side(result: Contents, name: str) -> Side:
    require(
        has_table("evidence", int(result.record["format_version"]))
        and (result.signals.is_empty() or len(result.lazy_evidence.head(1).collect())),
        f"{name}: it was written by an earlier finecal, which kept no evidence for each variant. "
        "Run it again.",
    )
    rows_in: dict[Place, list[dict[str, object]]] = defaultdict(list)
    failed = []
    for row in result.signals.sort("signal").iter_rows(named=True):
        if row["flags"] == "failed":
            failed.append(row["locus"])
            continue
        region = Region(row["chrom"], row["locus_start"], row["locus_end"])
        rows_in[Place(row.get("trait"), region)].append(row)
    if failed:
        log.warning(f"{name}: the loci that failed are left out: {listed(failed)}.")

    def read(places: Sequence[Place]) -> list[Evidence]:
        numbers = [row["signal"] for place in places for row in rows_in[place]]
        try:
            rows = result.lazy_evidence.filter(pl.col("signal").is_in(numbers)).collect()
        except (pl.exceptions.PolarsError, OSError):
            raise InputError(f"{name}: its evidence.parquet is damaged.") from None
        found = {own["signal"][0]: own for own in rows.partition_by("signal")}
        require(
            len(found) == len(numbers),
            f"{name}: its evidence.parquet does not belong with its signals.tsv. Run it again.",
        )
        return [
            _evidence(place, rows_in[place], [found[row["signal"]] for row in rows_in[place]])
            for place in places
        ]

    sites = result.lazy_evidence.select("chrom", "pos", "id")
    return Side(name=name, places=list(rows_in), read=read, sites=sites)


def _evidence(
    place: Place, signals: Sequence[dict[str, object]], tables: Sequence[pl.DataFrame]
) -> Evidence:
    def matrix(column: str) -> FloatArray:
        return np.array([table[column].to_numpy() for table in tables], dtype=np.float64)

    z, r = matrix("z_conditional"), matrix("r")
    # A candidate that was not tested takes its direction from the top variant, through their LD.
    at_top = np.nansum(z * (r == 1), axis=1, keepdims=True)
    direction = np.sign(np.nan_to_num(np.where(np.isnan(z), r * at_top, z)))
    # A signal has no alleles if its file did not settle which one the effects are for.
    settled = np.array([[row["effect_allele"] is not None] for row in signals])
    return Evidence(
        place=place,
        signals=[Signal(row["signal"], row["id"], row["flags"]) for row in signals],  # type: ignore[arg-type]
        variants=tables[0].select(VARIANT),
        lbf=matrix("lbf"),
        z=np.where(settled, z, np.nan),
        r=r,
        direction=direction * settled,
    )


def write_lbf(result: Contents, out: PathLike) -> None:
    """Within a locus, signals take the columns in the order of their numbers."""
    inputs = [source["file"] for source in result.record["inputs"]]
    side = stored_side(result, "This result")
    check_output(out, _FIRST_COLUMNS, inputs, marker="lbf_variable1")
    require(side.places, "This result has no signals, so it has no log Bayes factors to write.")
    loci = result.signals.group_by(pl.col("^(trait|locus)$")).len()
    effects = max(EFFECTS, *loci["len"])

    def batches() -> Iterator[list[Evidence]]:
        for start in range(0, len(side.places), LOCI_AT_ONCE):
            yield side.read(side.places[start : start + LOCI_AT_ONCE])

    write_table(published_rows(chain.from_iterable(batches()), trait_name(result), effects), out)


_FIRST_COLUMNS = ("molecular_trait_id", "region", "variant", "chromosome", "position")


def trait_name(result: Contents) -> str:
    """What was selected from the file, or else the file's name."""
    selected = result.record["options"].get("select")
    if selected and isinstance(selected, str):
        return selected
    return Path(result.record["sumstats"][0]["file"]).name.partition(".")[0]
