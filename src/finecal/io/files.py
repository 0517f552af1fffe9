"""Bytes in and out: input that must be whole, and output that is whole or absent."""

import io
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from finecal.arrays import reuse_freed_memory
from finecal.errors import InputError

PathLike = str | os.PathLike[str]

LONGEST_LINE = 2**20
_CHUNK, _SLICE = 8 * 2**20, 2**18
_BGZIP_START, _BGZIP_FIELD = b"\x1f\x8b\x08\x04", b"BC"
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@dataclass(frozen=True, slots=True)
class Chunk:
    """Whole lines, each ended by a line feed."""

    data: bytes
    first_line: int


class _Watched(io.RawIOBase):
    """Remembers how a stream began and ended, since a pipe cannot be asked again."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream: Any = stream
        self.start = self.end = b""
        self.size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = int(self._stream.readinto(buffer))
        read = memoryview(buffer)[:count]
        self.start = self.start or bytes(read[:16])
        self.end = (self.end + bytes(read[-len(_BGZIP_END) :]))[-len(_BGZIP_END) :]
        self.size += count
        return count


class Input:
    """A file or pipe, read once from start to end. `-` is standard input."""

    def __init__(self, path: PathLike) -> None:
        self.name = str(path)
        self._file = sys.stdin.buffer if self.name == "-" else open_binary(path)
        self._watched = _Watched(self._file)
        self._stream = io.BufferedReader(self._watched, 2**20)
        self.ends_mid_line = False

    @property
    def bytes_read(self) -> int:
        return self._watched.size

    def starts_with(self, magic: bytes) -> bool:
        return self._stream.peek(len(magic)).startswith(magic)

    def read(self) -> bytes:
        with self._file:
            return self._stream.read()

    def lines(self) -> list[str]:
        return b"".join(chunk.data for chunk in self.chunks()).decode(errors="replace").split("\n")

    def chunks(self) -> Iterator[Chunk]:
        """The text, decompressed, with every style of line end made a line feed."""
        rest, line = b"", 1
        for block in self.blocks():
            if b"\0" in block:
                raise InputError(
                    f"{self.name}: this is not UTF-8 text. It is binary, damaged, or saved as "
                    "UTF-16 (Excel's 'Unicode Text'). Save it as CSV or tab-separated text."
                )
            end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
            data, rest = (rest + block[:end], block[end:]) if end else (b"", rest + block)
            if data:
                chunk = self._chunk(data, line)
                slices = cached_slices(np.frombuffer(chunk.data, np.uint8))
                line += sum(int(np.count_nonzero(part == ord("\n"))) for _, part in slices)
                yield chunk
            if len(rest) > LONGEST_LINE:
                raise line_too_long(self.name, line)
        _require_bgzip_end(self.name, self._watched.start, self._watched.end)
        if rest:
            self.ends_mid_line = not rest.endswith(b"\r")
            yield self._chunk(rest + b"\n", line)

    @staticmethod
    def _chunk(data: bytes, line: int) -> Chunk:
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not data.isascii():
            data = data.replace("\xa0".encode(), b" ")
        return Chunk(data.removeprefix(b"\xef\xbb\xbf"), line)

    def blocks(self) -> Iterator[bytes]:
        from xopen import xopen

        reuse_freed_memory()
        try:
            # Without threads=0, a zstd file that was cut short passes as a whole one.
            with self._file, xopen(self._stream, "rb", threads=0) as stream:
                while block := stream.read(_CHUNK):
                    # Unlike +, join lets other threads run while it copies.
                    yield b"".join((block, stream.readline(LONGEST_LINE)))
        except EOFError:
            raise truncated(self.name) from None
        except Exception as error:  # Each decompressor raises a kind of its own.
            raise InputError(f"{self.name}: it is damaged and cannot be read ({error}).") from None


def cached_slices(text: Any) -> Iterator[tuple[int, Any]]:
    """An array of bytes in slices that stay in the processor's cache, each with its start."""
    return ((start, text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))


def open_binary(path: PathLike) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}).") from None


def truncated(name: PathLike) -> InputError:
    return InputError(f"{name}: the file is truncated. Download or copy it again.")


def line_too_long(name: str, line: int) -> InputError:
    return InputError(f"{name}: line {line:,} is longer than the limit of {LONGEST_LINE:,} bytes.")


def require_whole_bgzip(path: PathLike) -> None:
    """A bgzip file cut between two blocks reads without error. Only its end marker tells."""
    with open_binary(path) as file:
        start = file.read(16)
        file.seek(max(file.seek(0, os.SEEK_END) - len(_BGZIP_END), 0))
        _require_bgzip_end(path, start, file.read())


def _require_bgzip_end(name: PathLike, start: bytes, end: bytes) -> None:
    if start.startswith(_BGZIP_START) and start[12:14] == _BGZIP_FIELD and end != _BGZIP_END:
        raise truncated(name)


@contextmanager
def writing(name: PathLike) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into a message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"{name}: it cannot be written ({error.strerror or error}). "
            "Earlier results are as they were."
        ) from None


def writing_scratch() -> AbstractContextManager[None]:
    """The same for temporary files."""
    return writing(f"The temporary folder {tempfile.gettempdir()} (set TMPDIR to move it)")


@contextmanager
def replacing(
    path: PathLike, *, durable: bool = False, called: PathLike | None = None
) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex[:8]}.partial")
    with writing(called or path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                if durable:  # Some file systems report a full disk only now.
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
