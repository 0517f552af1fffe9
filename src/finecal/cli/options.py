"""Options that several commands share."""

import os
from typing import Annotated, Any

from typer import Argument, Option

from finecal.errors import InputError


def number(text: str) -> float:
    """A count as people type it: 50000, 50,000 or 5e4."""
    head, *groups = str(text).replace("_", ",").split(",")
    if any(len(group) != 3 for group in groups):
        raise ValueError(text)
    return float(head + "".join(groups))


def count(text: str) -> int:
    value = number(text)
    if not value.is_integer():
        raise ValueError(text)
    return int(value)


def _use_threads(threads: int | None) -> int:
    """Polars reads its thread count once, when it is imported."""
    from finecal.parallel import thread_count

    threads = thread_count(threads)
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


def whole(text: str) -> Any:
    return Option(parser=count, metavar="N", help=text)


def file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


Sumstats = Annotated[
    str,
    Argument(metavar="SUMSTATS", help="Summary statistics, in any common format; - for a pipe."),
]
SeveralSumstats = Annotated[
    list[str],
    Argument(metavar="SUMSTATS...", help="Summary statistics. Several files are meta-analysed."),
]
OutFolder = Annotated[str, Option(metavar="DIR", help="The folder to write.")]
OutFile = Annotated[
    str, file("The table to write: .tsv, .tsv.gz, .tsv.zst or .parquet; - for standard output.")
]

Alpha = Annotated[float, Option(help="The significance threshold.")]
Seed = Annotated[int, Option(min=0, help="The same input and seed give the same tables.")]
Threads = Annotated[
    int | None, Option(callback=_use_threads, help="By default, the cores that this job was given.")
]
Report = Annotated[bool, Option(help="Write report.html.")]
Genes = Annotated[str | None, file("A GTF, GFF or BED file of genes, or ensembl to download them.")]

SampleList = Annotated[str | None, file("Samples and their populations.")]
Span = Annotated[
    str | None, Option(metavar="CHR:START-END", help="The part of the haplotypes to use.")
]
GeneticMap = Annotated[str | None, file("Positions and centimorgans. By default, 1 cM per Mb.")]
Prevalence = Annotated[float, Option(help="The disease's prevalence.")]
Sites = Annotated[str | None, file("The array's sites: one position or ID per line.")]
Density = Annotated[float, Option(help="The array's sites per Mb, if they are not listed.")]


def split(values: list[str] | None, kind: Any, option: str) -> list[Any]:
    """Values from an option that may be repeated, or list them with commas."""
    try:
        parts = (
            [value] if kind is count and _is_grouped(value) else value.split(",")
            for value in values or ()
        )
        return [kind(part) for several in parts for part in several]
    except ValueError:
        raise InputError(
            f"{option} takes numbers, joined by commas, not {', '.join(values or ())}."
        ) from None


def _is_grouped(text: str) -> bool:
    """Whether commas part thousands, as in 20,000, and not values, as in 500,1000."""
    head, *groups = text.split(",")
    return (
        len(head) <= 3
        and all(len(group) == 3 for group in groups)
        and any(group[0] == "0" for group in groups)
    )
