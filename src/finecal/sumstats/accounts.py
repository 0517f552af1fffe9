"""What became of a file's rows: as a note for the user, and as a part of the run's record."""

from collections import Counter

from finecal.errors import Notes, counted, require
from finecal.io.files import Input
from finecal.sumstats.canonical import LOW_CONFIDENCE
from finecal.sumstats.layout import Layout

# Editors often leave off the last line end. Programs, which write the longer files, do not.
_MOST_TYPED_ROWS = 1000


def note_if_cut(file: Input | None, used: int, notes: Notes) -> None:
    if file and file.ends_mid_line and used > _MOST_TYPED_ROWS:
        notes.add(
            f"{file.name}: its last line has no line end, so the file may have been cut short."
        )


def account_for(name: str, used: int, left_out: Counter[str], notes: Notes) -> None:
    """Say which rows were left out and why, and stop if that was all of them."""
    counts = ", ".join(f"{count:,} ({reason})" for reason, count in left_out.items())
    way = ' To keep those of low confidence, pass `trust="low_confidence"`.'
    reasons = f"{counts}.{way if LOW_CONFIDENCE in left_out else ''}"
    require(used, f"{name}: no row is usable. Left out: {reasons}")
    if left_out:
        notes.add(f"{name}: {counted(used, 'row')} used. Left out: {reasons}")


def file_record(name: str, layout: Layout, used: int, left_out: Counter[str]) -> dict[str, object]:
    return {
        "file": name,
        "format": layout.format.name,
        "columns": layout.columns,
        "rows": used + left_out.total(),
        "rows_used": used,
        "rows_left_out": dict(left_out),
    }
