"""Figures as Markdown, printed and, on request, put in their place in the manual."""

import argparse
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

DOCS = Path(__file__).parents[1] / "docs"


def table(rows: pl.DataFrame | Iterable[Mapping[str, Any]]) -> str:
    rows = rows.rows(named=True) if isinstance(rows, pl.DataFrame) else list(rows)

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def percent(share: float, count: int | None = None) -> str:
    """With `count`, its standard error follows."""
    error = f" ± {100 * (share * (1 - share) / count) ** 0.5:.1f}" if count else ""
    return f"{100 * share:.1f}{error}"


def rate(events: pl.Series) -> str:
    """How often they happened, in percent, with its standard error."""
    return percent(events.mean(), len(events)) if len(events) else ""


def mean_and_error(values: pl.Series, digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {(values.std() or 0) / len(values) ** 0.5:.{digits}f}"


def main(package: str, parts: Mapping[str, Callable[[Any], Iterable[tuple[str, str]]]]) -> None:
    """Run some parts. Each yields blocks of Markdown, by the name of their place in the manual."""
    parser = argparse.ArgumentParser(f"python -m {package}")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    parser.add_argument("--update-docs", action="store_true", help="write the figures into docs/")
    parser.add_argument("--work", type=Path, help="keep large inputs here, and reuse them")
    options = parser.parse_args()
    if options.quick and options.update_docs:
        parser.error("quick figures do not belong in the manual")
    logging.getLogger("finecal").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        options.work.mkdir(exist_ok=True)
        options.figures = DOCS / "figures" if options.update_docs else options.work
        for name in options.parts or parts:
            for block, text in parts[name](options):
                print(f"\n## {block}\n\n{text}", flush=True)
                if options.update_docs:
                    _put(block, text)


def _put(block: str, text: str) -> None:
    place = re.compile(rf"(?<=<!-- {block} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    (page,) = (page for page in DOCS.glob("*.md") if place.search(page.read_text()))
    page.write_text(place.sub(lambda _: f"\n{text}\n\n", page.read_text(), count=1))
