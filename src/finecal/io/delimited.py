"""Delimited text as people save it. Every text table that finecal reads comes through here."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.errors import InputError, counted, require
from finecal.io.files import LONGEST_LINE, Chunk, Input, PathLike, cached_slices, line_too_long

MOST_COLUMNS = 10_000
Types = Mapping[str, type[pl.DataType]]
Score = Callable[[list[str]], int]

# In order of preference. A space stands for any run of blanks, if single spaces do not fit.
_SEPARATORS = "\t;,| "
_LINES_TO_SEARCH = 300
_ROWS_TO_MEASURE = 50
_FILLER = ' \t,;|"\xa0\x1a'
_COMMENT = re.compile(rb'\s*"?#(?!N/?A\b)', re.IGNORECASE)


class TextTable:
    """A table, found below any titles and comments, and parsed a chunk at a time.

    `score` says how much a line's fields look like the header. With `has_header` false, the
    table starts at the first line that scores, and its columns are named "1", "2" and so on.
    `implied` names the columns from a first row, for a program that is known to write no header.
    """

    def __init__(
        self,
        source: Input | PathLike,
        score: Score,
        *,
        has_header: bool = True,
        most_columns: int = MOST_COLUMNS,
        implied: Callable[[list[str]], list[str]] = lambda row: [],
    ) -> None:
        self._most_columns = most_columns
        self.input = source if isinstance(source, Input) else Input(source)
        self.name = self.input.name
        self._chunks = self.input.chunks()
        first = next(self._chunks, Chunk(b"", 1))
        lines = list(islice(self._meaningful_lines(first.data), _LINES_TO_SEARCH))
        require(lines, f"{self.name}: the file is empty.")
        texts = [text for _, _, text in lines]
        place, self._separator, self.found = _find_start(texts, score, has_header)
        start, end, text = lines[place]
        known = implied(_split(text, self._separator))
        has_header &= not known
        self.preamble = first.data[:start].decode(errors="replace")
        below = texts[place + has_header :][:_ROWS_TO_MEASURE]
        # One published file has "#CHR" in every row, where it is plainly not a comment.
        self._has_comments = len(below) < 3 or not all(row.startswith("#") for row in below)
        rows = [row for row in below if not (self._has_comments and _COMMENT.match(row.encode()))]
        names = _split(text, self._separator) if has_header else known
        self.columns = self._column_names(names, rows)
        self._header = first.data[start:end] if has_header else None
        offset = end + 1 if has_header else start
        self.first = Chunk(first.data[offset:], first.data.count(b"\n", 0, offset) + 1)

    def chunks(self) -> Iterator[Chunk]:
        return chain([self.first], self._chunks)

    def read(self, types: Types | None = None) -> pl.DataFrame:
        """The whole table as text. For files that are small by nature."""
        types = types or dict.fromkeys(self.columns, pl.String)
        return pl.concat([self.parse(chunk, types) for chunk in self.chunks()])

    def parse(self, chunk: Chunk, types: Types) -> pl.DataFrame:
        """These columns, with these types if all their values allow it, and otherwise as text."""
        data, quoted = self._regular(chunk)
        if not data:
            return pl.DataFrame(schema=dict(types))

        # Polars guesses compression from the first bytes, which a row's text could imitate.
        guarded = not data[:1].isascii() or data[:1] in b"x("

        def read(types: Types, encoding: Any) -> pl.DataFrame:
            table = pl.scan_csv(
                b"\n" + data if guarded else data,
                has_header=False,
                skip_lines=int(guarded),
                separator=self._separator,
                quote_char='"' if quoted else None,
                schema={name: types.get(name, pl.String) for name in self.columns},
                encoding=encoding,
            )
            return table.select(pl.nth(self.columns.index(name)) for name in types).collect()

        frame = None
        with suppress(pl.exceptions.ComputeError):
            frame = read(types, "utf8")
        try:
            if frame is None:
                frame = read(dict.fromkeys(types, pl.String), "utf8-lossy")
        except pl.exceptions.ComputeError:
            raise InputError(f"{self.name}: a quotation mark is not closed.") from None
        if b'"' in data or (self._separator != " " and b" " in data):
            text = pl.col(pl.String).str.strip_chars(' "')
            frame = frame.with_columns(pl.when(text != "").then(text))
        return frame

    def cells(self, chunk: Chunk) -> pl.Series:
        """Every cell as text, row after row. For tables too wide to treat as columns."""
        text = self._regular(chunk)[0].decode(errors="replace").replace("\n", self._separator)
        return pl.Series([text]).str.split(self._separator)[0][:-1].str.strip_chars(' "')

    def _meaningful_lines(self, data: bytes) -> Iterator[tuple[int, int, str]]:
        for found in re.finditer(rb"^(?!##).+", data, re.MULTILINE):
            if len(found[0]) > LONGEST_LINE:
                raise line_too_long(self.name, data.count(b"\n", 0, found.start()) + 1)
            text = found[0].decode(errors="replace")
            if text.strip(_FILLER):
                yield found.start(), found.end(), text

    def _column_names(self, names: list[str], rows: list[str]) -> list[str]:
        """One distinct name per field of a row, which may hold more fields than the header."""
        written = len(names)
        while names and not names[-1]:
            names.pop()
        fields = [_split(row, self._separator) for row in rows]
        width = Counter(map(len, fields)).most_common(1)[0][0] if fields else written
        if not names:
            names = [str(column + 1) for column in range(width)]
        elif width == written + 1 and all(len(row) == width and row[0] for row in fields):
            filled = any(row[-1] for row in fields)
            numbered = all(row[0].isdecimal() for row in fields)
            distinct = len({row[0] for row in fields}) == len(fields)
            if filled and distinct and (numbered or len(fields) > 1):
                names = ["", *names]  # R writes row names, and no heading above them.
        if not any(any(row[max(len(names), written) :]) for row in fields):
            names += [""] * (width - len(names))
        require(
            len(names) <= self._most_columns,
            f"{self.name}: it has {len(names):,} columns, and the limit is {self._most_columns:,}.",
        )
        return distinct_names(names)

    def _regular(self, chunk: Chunk) -> tuple[bytes, bool]:
        """The chunk's rows, each with one field per column, and whether quotes hide separators.

        Polars pads short rows without a word, so every line's fields are counted here.
        """
        data, separator, quoted = chunk.data, ord(self._separator), False
        if not data:
            return data, quoted
        ends, counts = _field_counts(data, separator, False)
        if b'"' in data and (counts != len(self.columns)).any():
            # Quotes that hide separators or line breaks are told from stray ones by the result.
            other = _field_counts(data, separator, True)
            fits, fits_quoted = counts == len(self.columns), other[1] == len(self.columns)
            if fits_quoted.sum() >= fits.sum() and (~fits_quoted).sum() < (~fits).sum():
                quoted, (ends, counts) = True, other
        if self._separator == " " and (counts != len(self.columns)).mean() > 0.5:
            data = _squeeze(data)
            ends, counts = _field_counts(data, separator, quoted)
        starts = np.append(0, ends[:-1] + 1)
        lengths = ends - starts
        if lengths.max() > LONGEST_LINE:
            raise line_too_long(self.name, chunk.first_line + int(lengths.argmax()))
        initials = np.frombuffer(data, np.uint8)[starts]
        odd = (counts != len(self.columns)) | (lengths < len(self.columns))
        odd |= (initials == ord("#")) & self._has_comments
        if self._header:
            header = self._header if data is chunk.data else _squeeze(self._header + b"\n")[:-1]
            alike = np.flatnonzero((initials == header[0]) & (lengths == len(header)))
            odd[alike] |= np.frombuffer(data, np.uint8)[ends[alike] - 1] == header[-1]
        pieces, done = [], 0
        for line in np.flatnonzero(odd).tolist():
            start, end = starts[line], ends[line]
            row = self._mended(data[start:end], int(counts[line]), chunk.first_line + line)
            pieces += [data[done:start], row]
            done = end + 1
        return (b"".join([*pieces, data[done:]]) if pieces else data), quoted

    def _mended(self, line: bytes, count: int, number: int) -> bytes:
        """An odd line as a row; nothing if it is empty, a comment or the header again."""
        if not line.decode(errors="replace").strip(_FILLER):
            return b""
        if self._has_comments and _COMMENT.match(line):
            return b""
        if self._header and line.split() == self._header.split():
            return b""
        width, separator = len(self.columns), self._separator.encode()
        if count != width and separator == b" ":
            line = b" ".join(line.split())
            count = line.count(b" ") + 1
        if count > width and line.rstrip(b" ").endswith(separator * (count - width)):
            return line.rstrip(b" ")[: width - count] + b"\n"
        if count != width:
            raise InputError(
                f"{self.name}: line {number:,} has {counted(count, 'field')}, but the table has "
                f"{width}. The row is ragged, or the file was cut short: "
                f"{line[:60].decode(errors='replace')!r}"
            )
        return line + b"\n"


def distinct_names(names: list[str]) -> list[str]:
    """Blank names become "column 3", and a second "P" becomes "P#2"."""
    seen: Counter[str] = Counter()
    distinct = []
    for column, name in enumerate(names):
        name = name or f"column {column + 1}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct if len(set(distinct)) == len(distinct) else distinct_names(distinct)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"))
    except csv.Error:  # A field past the csv module's own limit.
        fields = line.split(separator)
    return [field.strip() for field in fields]


def _find_start(lines: list[str], score: Score, has_header: bool) -> tuple[int, str, bool]:
    """The line that heads or starts the table, its separator, and whether any line scored."""
    best = (-1, False, False, False), 0, "\t"
    for place, line in enumerate(lines):
        below = next((row for row in lines[place + 1 :] if not row.startswith("#")), line)
        for separator in _SEPARATORS:
            if separator not in line and separator != " ":
                continue
            fields = _split(line, separator)[: MOST_COLUMNS + 1]
            points = score(fields)
            if points < best[0][0]:
                continue
            fits = len(fields) > 1 and 0 <= len(_split(below, separator)) - len(fields) <= 1
            rank = points, fits, not line.startswith("#"), len(fields) > 1
            # Names with spaces in them would score more as separate words.
            outdone = best[1] == place and best[0][0] > 0 and best[0][1] and not fits
            if rank > best[0] and not outdone:
                best = rank, place, separator
        if not has_header and best[0][0] > 0:
            break
    rank, place, separator = best
    while not has_header and place and _is_like(lines[place - 1], lines[place], separator):
        place -= 1
    return place, separator, rank[0] > 0


def _is_like(line: str, row: str, separator: str) -> bool:
    """Whether a line is a row with a faulty cell, and not a title or a header."""
    fields = _split(line, separator)
    shaped = len(fields) == len(_split(row, separator)) and fields[0][:1] not in ("", "#")
    return shaped and any(re.fullmatch(r"[-−]?\d[\d.,]*", field) for field in fields[1:])


def _field_counts(data: bytes, separator: int, quoted: bool) -> tuple[IntArray, IntArray]:
    """Where each line ends, and its number of fields."""
    text = np.frombuffer(data, np.uint8)
    if quoted:
        text = text * ~np.logical_xor.accumulate(text == ord('"'))
        text[-1] = ord("\n")
    slices = list(cached_slices(text))
    ends = np.concatenate([start + np.flatnonzero(part == ord("\n")) for start, part in slices])
    # Separators are counted 64 bytes at a time, as the set bits of a word.
    bits = [np.packbits(part == separator, bitorder="little") for _, part in slices]
    words = np.concatenate([*bits, np.zeros(-len(bits[-1]) % 8, np.uint8)]).view("<u8")
    word, bit = ends >> 6, (ends & 63).astype(np.uint64)
    before = np.bitwise_count(words).cumsum(dtype=np.int32)[word]
    return ends, np.diff(before - np.bitwise_count(words[word] >> bit), prepend=0) + 1


def _squeeze(data: bytes) -> bytes:
    """Runs of blanks become one space, and vanish at the ends of a line."""
    text = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    keep = text != ord(" ")
    keep[1:] |= text[:-1] > ord(" ")
    return text[keep].tobytes().replace(b" \n", b"\n")
