"""What the terminal shows at the end of a run: its first signals, and what the page would say."""

from pathlib import Path
from typing import TYPE_CHECKING

from finecal.cli.terminal import show_table
from finecal.errors import counted, log

if TYPE_CHECKING:
    from finecal.pipeline.result import Result

_HEADINGS = {
    "signal": "signal", "chrom": "chrom", "pos": "pos", "id": "top variant",
    "nearest_gene": "gene", "pip": "pip", "beta": "beta", "beta_corrected": "corrected",
    "standard_size": "standard set", "adjusted_size": "adjusted set",
    "adjusted_coverage": "coverage", "flags": "flags",
}  # fmt: skip


def summarise(result: "Result", out: str, report: bool) -> None:
    import polars as pl

    from finecal.finemap.flags import FLAGS
    from finecal.report import headline
    from finecal.report.findings import Findings, describe_signals

    signals = describe_signals(result)
    found = Findings.of(signals)
    table = signals.with_columns(
        pl.col("pip", "adjusted_coverage").round(3),
        adjusted_size=pl.when("adjusted").then("adjusted_size"),
        flags=result.signals["flags"],
    )
    show_table(table.select(list(_HEADINGS)).rename(_HEADINGS))
    for flag, meaning in FLAGS.items():
        if count := signals["flags"].list.contains(flag).sum():
            log.warning(f"{flag} ({counted(int(count), 'signal')}): {meaning}")
    if found.signals:
        log.warning(
            " ".join([*headline.resolution(found), *headline.coverage(result.record, found)])
        )
    total = f"{counted(found.signals, 'signal')} in {counted(found.loci, 'locus', 'loci')}"
    page = Path(out) / "report.html"
    log.warning(f"{total}. Open {page}" if report else f"{total}. The tables are in {out}")
