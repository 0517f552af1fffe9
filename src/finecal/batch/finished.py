"""Whether a trait's folder holds the results of the inputs and options that it has now."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from finecal import defaults
from finecal.errors import Notes
from finecal.io.files import replacing
from finecal.options.run import RunOptions
from finecal.pipeline.context import Context
from finecal.pipeline.inputs import open_inputs
from finecal.results.contents import PAGE
from finecal.results.folder import RECORD
from finecal.results.provenance import fingerprint
from finecal.sumstats.ssf import metadata_files

_MARK = ".finecal-inputs"


class _Unsaid(Notes):
    def add(self, message: str) -> None:
        """The run itself will say it."""


def state_of(sources: Sequence[str], options: RunOptions) -> str:
    """It changes when an option does, or when a file is added, edited or put in another's place.

    The inputs are opened afresh, since a pattern or a folder may hold other files than before.
    """
    files = open_inputs(sources, options, Context(_Unsaid(), 1)).files()
    files += [file for source in sources for file in metadata_files(source)]
    places = [(str(file.resolve()), file.stat().st_size) for file in files if file.is_file()]
    return fingerprint([defaults.VERSION, sources, options.record(), places], files, ())


def mark_finished(out: Path, state: str) -> None:
    """`state` is from before the run, so that an input that changed meanwhile is read again."""
    with replacing(out / _MARK) as file:
        file.write(_mark(out, state))


def is_finished(out: Path, state: str, report: bool) -> bool:
    with suppress(OSError, ValueError, KeyError):
        record = json.loads((out / RECORD).read_bytes())
        return (
            (out / _MARK).read_bytes() == _mark(out, state)
            and not record["failures"]
            and all((out / name).exists() for name in [*record["files"], *[PAGE] * report])
        )
    return False


def _mark(out: Path, state: str) -> bytes:
    """It is of one run alone, and does not vouch for a later one into the same folder."""
    return fingerprint([state, (out / RECORD).read_text("utf-8")], (), ()).encode()
