"""The command that writes a results folder in another form."""

from typing import Annotated

from typer import Argument, Option

import finecal
from finecal import defaults
from finecal.errors import log


def export(
    folder: Annotated[str, Argument(metavar="DIR", help="A results folder.")],
    out: Annotated[str, Option(metavar="FILE", help="The file to write.")],
    layout: Annotated[
        str,
        Option(
            "--format",
            metavar="|".join(defaults.EXPORT_FORMATS),
            help="xlsx is a workbook of signals, variants, shortlist and methods. lbf is a table "
            "of log Bayes factors in the eQTL Catalogue's layout, for coloc and other tools.",
        ),
    ] = defaults.EXPORT_FORMATS[0],
) -> None:
    """Write a results folder as a workbook for a paper's supplement, or as log Bayes factors."""
    finecal.load(folder).export(out, format=layout)
    log.warning(f"Wrote {out}.")
