"""The tables that finecal writes: tab-separated, missing as NA, and never a formula."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl

from finecal.errors import InputError, require
from finecal.io.files import Chunk, Input, PathLike, replacing, writing

# A spreadsheet runs text that starts like this. Directions such as +-? can run nothing.
_FORMULA = r"^'*\s*(?:[=@]|[+\-].*[^+\-?0])"
_ROWS_AT_ONCE = 100_000
_STANDARD_OUTPUT = ("-", "/dev/stdout")
COMPRESSIONS = {".gz": "gz", ".zst": "zst", ".bz2": "bz2", ".xz": "xz"}


def write_tsv(
    frame: pl.DataFrame, file: IO[bytes], *, header: bool = True, missing: str = "NA"
) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    for column in frame.select(pl.col(pl.String)):
        formula = column.str.contains(_FORMULA)
        if formula.any():
            frame = frame.with_columns(("'" + column).zip_with(formula, column).alias(column.name))
    frame = frame.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
    # Given the file itself, Polars would write to its descriptor, behind any compressor's back.
    for number, rows in enumerate(
        [frame] if frame.is_empty() else frame.iter_slices(_ROWS_AT_ONCE)
    ):
        text = io.BytesIO()
        rows.write_csv(
            text, separator="\t", null_value=missing, include_header=header and not number
        )
        file.write(text.getbuffer())


def read_tsv(path: Path, schema: pl.Schema) -> pl.DataFrame:
    """Undo `write_tsv`."""
    try:
        frame = pl.read_csv(
            Input(path).read(), separator="\t", null_values="NA", infer_schema=False
        ).select(
            pl.col(name).str.to_lowercase() == "true"
            if kind == pl.Boolean
            else pl.col(name).cast(kind)
            for name, kind in schema.items()
        )
    except pl.exceptions.PolarsError:
        raise InputError(f"{path}: it is damaged, or was changed since finecal wrote it.") from None
    text = pl.col(pl.String)
    return frame.with_columns(
        pl.when(text.str.contains(_FORMULA))
        .then(text.str.strip_prefix("'"))
        .otherwise(text)
        .name.keep()
    )


def check_output(
    path: PathLike,
    first_columns: Sequence[str],
    inputs: Iterable[object],
    *,
    marker: str | None = None,
) -> None:
    """Refuse a path that holds an input, or anything but an earlier table of the same kind.

    Such a table starts with `first_columns`, and has the column `marker`.
    """
    path = Path(path)
    require(not path.is_dir(), f"{path} is a folder. Give `out` the name of a file.")
    if not path.is_file() or not path.stat().st_size:
        return
    for source in map(str, inputs):
        if Path(source).exists() and path.samefile(source):
            raise InputError(f"{path} is an input, and finecal never overwrites one.")
    columns: list[str] = []
    with suppress(InputError, pl.exceptions.PolarsError):
        if path.suffix == ".parquet":
            columns = list(pl.read_parquet_schema(path))
        else:
            first = next(Input(path).chunks(), Chunk(b"", 1))
            columns = first.data.partition(b"\n")[0].decode("latin-1").split("\t")
    require(
        columns[: len(first_columns)] == list(first_columns) and marker in (None, *columns),
        f"{path} exists, and is not this command's own output. Remove it, or choose another `out`.",
    )


def write_table(batches: Iterable[pl.DataFrame], path: PathLike, *, missing: str = "NA") -> None:
    """Write text, compressed text or Parquet, by the name's ending. `-` is standard output."""
    suffix = Path(path).suffix
    with _opened(path) as file:
        if suffix == ".parquet":
            content = io.BytesIO()
            pl.concat(batches).write_parquet(content)
            file.write(content.getbuffer())
            return
        with _compressed(file, COMPRESSIONS.get(suffix)) as stream:
            for number, batch in enumerate(batches):
                write_tsv(batch, stream, header=number == 0, missing=missing)


def is_stream(path: PathLike) -> bool:
    """Whether it is standard output, a pipe or a device, which cannot be replaced as a file is."""
    return str(path) in _STANDARD_OUTPUT or (Path(path).exists() and not Path(path).is_file())


@contextmanager
def _opened(path: PathLike) -> Iterator[IO[bytes]]:
    if str(path) in _STANDARD_OUTPUT:
        with writing("Standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    elif is_stream(path):
        with writing(path), Path(path).open("wb") as file:
            yield file
    else:
        with replacing(path) as file:
            yield file


@contextmanager
def _compressed(file: IO[bytes], compression: str | None) -> Iterator[IO[bytes]]:
    if compression is None:
        yield file
        return
    from xopen import xopen

    with xopen(file, "wb", compresslevel=2, threads=0, format=compression) as stream:
        yield stream
