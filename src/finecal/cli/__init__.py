"""The command: parse options, call, print. Commands import what they need when they run."""

import atexit
import errno
import gc
import os
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from finecal import defaults
from finecal.cli import coloc, export, fetch, plan, qtl, run, simulate, tables
from finecal.cli.terminal import show_messages
from finecal.errors import InputError, log

app = typer.Typer(
    help="Credible sets with checked coverage, and effects freed of the winner's curse.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.example,
    run.run,
    tables.effects,
    tables.convert,
    tables.meta,
    coloc.coloc,
    plan.plan,
    run.report,
    export.export,
    run.batch,
    qtl.qtl,
    fetch.fetch,
):
    app.command()(command)
app.add_typer(simulate.app, name="simulate")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"finecal {defaults.VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    show_messages()


def main() -> None:
    # finecal holds BLAS to one thread anyway, and starting its pool takes time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing the libraries makes a million objects, none of them garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="finecal")
    except InputError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _stop(f"{error.filename or 'The output'}: it cannot be written ({error.strerror}).")
    except MemoryError:
        _stop(
            "there is not enough memory. Try --threads 1, --min-maf, or fewer samples with --keep."
        )


def _stop(message: str) -> NoReturn:
    log.error(f"Error: {message}")
    try:
        sys.stdout.flush()
    except OSError:  # Left open, it would fail again as Python exits.
        with suppress(OSError):
            sys.stdout.close()
    sys.exit(2)
