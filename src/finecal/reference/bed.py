"""BED files of intervals: regions, annotations and genes."""

import re

import polars as pl

from finecal.errors import InputError, require
from finecal.io.delimited import TextTable
from finecal.io.files import PathLike
from finecal.io.frames import as_positions
from finecal.regions import HUMAN, Species


def read_bed(path: PathLike, species: Species = HUMAN) -> pl.DataFrame:
    """A BED file's `chrom`, `start` and `end`, counted from 1, and `name` if it has one."""

    def is_interval(fields: list[str]) -> int:
        numbers = (re.fullmatch(r"\d[\d.,\s]*([eE]\+?\d+)?", field) for field in fields[1:3])
        return len(fields) >= 3 and all(numbers) and not re.search(r"^#|\t", fields[0])

    table = TextTable(path, is_interval, has_header=False)
    require(table.found, f"{path}: it is not BED, whose rows begin with chromosome, start and end.")
    above = re.findall(r"[^\s,;#]+", table.preamble.rstrip().rpartition("\n")[2].lower())
    require(
        len(above) != len(table.columns) or "start" not in above[2],
        f"{path}: a BED file's first three columns must be chromosome, start and end.",
    )
    raw = table.read(dict.fromkeys(table.columns[:6], pl.String))
    start, end = (as_positions(raw[column], table.name) for column in "23")
    bed = raw.select(
        chrom=species.chromosomes(raw["1"]), start=start + 1, end=end,
        name=raw["4"] if raw.width > 3 else pl.lit(None, pl.String),
        strand=raw["6"] if raw.width > 5 else pl.lit(None, pl.String),
    )  # fmt: skip
    # An empty interval is an insertion, which touches a base on each side. A file of nothing else
    # is more likely a list of positions counted from 1.
    if not (empty := (start == end).fill_null(False)).all():
        bed = bed.with_columns((pl.col("start") - empty).clip(1), pl.col("end") + empty)
    broken = bed.filter(
        (pl.col("start") > pl.col("end")).fill_null(True) | pl.col("chrom").is_null()
    )
    if len(broken):
        chrom, start, end = broken.row(0)[:3]
        raise InputError(
            f"{path}: the interval on {chrom} that ends at {end} is empty or incomplete. BED "
            "counts from 0 and leaves the end out, so position 100 alone is 99 to 100."
        )
    return bed
