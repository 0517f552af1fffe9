"""Messages, progress and short tables, all on standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from finecal.cli.flags import as_flags
from finecal.errors import log
from finecal.progress import Progress, no_progress

if TYPE_CHECKING:
    import polars as pl

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_ROWS = 20


def _plain(text: str) -> str:
    """Text from a user's file, which must not steer their terminal."""
    return _CONTROL.sub("?", text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(_plain(as_flags(record.getMessage())), file=sys.stderr)


def show_messages() -> None:
    log.handlers = [_Handler()]


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total or done + 10**9
        )


def show_table(table: "pl.DataFrame") -> None:
    """The first rows, in aligned columns. Columns with nothing in them are left out."""

    def cell(value: object) -> str:
        return (
            ""
            if value is None
            else f"{value:.3g}"
            if isinstance(value, float)
            else _plain(str(value))[:40]
        )

    filled = [column for column in table if column.count()]
    columns = [[column.name, *map(cell, column.head(_MOST_ROWS))] for column in filled]
    for row in zip(*columns, strict=True):
        cells = (
            (text.rjust if series.dtype.is_numeric() else text.ljust)(max(map(len, column)))
            for text, column, series in zip(row, columns, filled, strict=True)
        )
        log.warning("  ".join(cells).rstrip())
    if len(table) > _MOST_ROWS:
        log.warning(f"... and {len(table) - _MOST_ROWS:,} more rows.")
