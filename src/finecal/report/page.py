"""report.html, built from a result's tables alone."""

from collections.abc import Callable
from typing import Any

import polars as pl

from finecal.finemap.flags import FLAGS
from finecal.report import headline, plots
from finecal.report.document import render_document, templates
from finecal.report.figure import Figure
from finecal.report.findings import Findings, by_simulation, describe_signals, file_name
from finecal.report.methods import derivations, ld_source, methods_paragraph, references
from finecal.report.page_data import SIGNALS_IN_PART, page_data
from finecal.report.traits import drawn, listed_traits
from finecal.report.wording import without_folders
from finecal.results.contents import Contents
from finecal.results.derived import with_derived

_ROWS_IN_NOTEBOOK = 20
_FILES_IN_TITLE = 3


def render_page(result: Contents) -> str:
    found = Findings.of(describe_signals(result))
    result = with_derived(drawn(result) if result.is_qtl else result)
    signals = describe_signals(result)
    context = _context(result, signals, found)
    layouts, data = page_data(result, signals)
    methods = methods_paragraph(result.record, found)
    return render_document(
        "page.html",
        title=_title(result),
        figures=_figures(result, signals),
        layouts=layouts,
        data=data,
        signals_in_part=SIGNALS_IN_PART,
        traits=listed_traits(result) if result.is_qtl else [],
        listed=len(result.shortlist),
        methods=methods,
        references=references(methods),
        notes=without_folders(result.record["notes"], result.record),
        by_simulation=by_simulation(result.record),
        **context,
    )


def render_summary(result: Contents) -> str:
    """The findings and the first signals, for a notebook."""
    signals = describe_signals(with_derived(result))
    context = _context(result, signals, Findings.of(signals))
    return templates().get_template("summary.html").render(context, most=_ROWS_IN_NOTEBOOK)


def _title(result: Contents) -> str:
    names = [file_name(source["file"]) for source in result.record["sumstats"]]
    more = len(names) - _FILES_IN_TITLE
    return ", ".join(names[:_FILES_IN_TITLE]) + f" and {more} more" * (more > 0)


def _figures(result: Contents, signals: pl.DataFrame) -> dict[str, Figure]:
    """Those that have something to show. A plot across signals needs two."""
    checked = signals["adjusted_coverage"].count() > 1
    wanted: dict[str, tuple[Callable[[Contents], Figure], bool]] = {
        "manhattan": (plots.manhattan, len(result.plots["manhattan"]) > 0),
        "qq": (plots.qq, len(result.plots["qq"]) > 0),
        "coverage": (plots.mass_and_coverage, checked),
        "sizes": (plots.set_sizes, checked),
        "effects": (plots.corrected_effects, signals["beta_corrected"].count() > 1),
        "shortlist": (plots.shortlist, len(result.shortlist) > 1),
    }
    return {name: plot(result) for name, (plot, has_data) in wanted.items() if has_data}


def _context(result: Contents, signals: pl.DataFrame, found: Findings) -> dict[str, Any]:
    record, rows = result.record, signals.rows(named=True)
    flagged = {flag: [row["signal"] for row in rows if flag in row["flags"]] for flag in FLAGS}
    return {
        "record": record,
        "found": found,
        "signals": rows,
        "filled": {column.name for column in signals if column.count()},
        "resolution": " ".join(headline.resolution(found)),
        "outcome": " ".join([*headline.coverage(record, found), *headline.typical(found)]),
        "sources": " ".join([*ld_source(record), *derivations(record)]),
        "flags": FLAGS,
        "flagged": {flag: numbers for flag, numbers in flagged.items() if numbers},
        "short": [row["signal"] for row in rows if row["short"] and "capped" not in row["flags"]],
    }
