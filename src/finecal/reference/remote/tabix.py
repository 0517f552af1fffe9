"""Regions of a bgzipped, indexed file on a server, by the BGZF and tabix specifications.

htslib could read these itself, but not say how large a region is first, nor resume it.
"""

import gzip
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from isal import isal_zlib

from finecal.arrays import IntArray
from finecal.errors import InputError
from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.transfer import cut_short
from finecal.regions import chromosome

STEP = 2**14
"""The bases in each step of an index. No shorter stretch can be found in the file."""
_FIRST_LEAF, _LEAVES = 4681, 2**15
_BLOCK_START, _BLOCK_HEADER = b"\x1f\x8b\x08\x04", 18
# An index gives where a block begins, not where it ends. One of genotypes is a kilobyte or two.
_LAST_BLOCK = 2**13
_TEXT_AT_ONCE = 2**23


@dataclass(frozen=True, slots=True, eq=False)
class Index:
    marks: IntArray
    """For each step, and for the end, a place before every record that starts there or later.

    A place is a block's offset in the file × 2¹⁶ + an offset in the block's text.
    """

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The place before these positions' records, and about where they end."""
        steps = np.clip([(start - 1) // STEP, (end - 1) // STEP + 1], 0, len(self.marks) - 1)
        return int(self.marks[steps[0]]), int(self.marks[steps[1]])

    def size(self, start: int, end: int) -> int:
        first, last = self.span(start, end)
        return (last >> 16) - (first >> 16) + _LAST_BLOCK * bool(first < self.marks[-1])


def read_index(path: Path, chrom: str) -> Index:
    try:
        data = gzip.decompress(path.read_bytes())
        magic, names_size = struct.unpack_from("<4s28xi", data)
        at = 36 + names_size
        for name in data[36 : at - 1].decode().split("\0") if magic == b"TBI\1" else ():
            marks, at = _marks(data, at)
            if chromosome(name) == chrom:
                return Index(marks)
    except (OSError, EOFError, ValueError, zlib.error, struct.error):
        pass
    raise InputError(f"{path}: it is not an index of chromosome {chrom}.")


def _marks(data: bytes, at: int) -> tuple[IntArray, int]:
    """One chromosome's marks, and where the next chromosome's part of the index begins."""
    (bins,) = struct.unpack_from("<i", data, at)
    at += 4
    after_leaf = np.zeros(_LEAVES + 1, dtype=np.int64)
    first, last = 2**62, 0
    for _ in range(bins):
        number, chunks = struct.unpack_from("<Ii", data, at)
        places = struct.unpack_from(f"<{2 * chunks}Q", data, at + 8)
        at += 8 + 16 * chunks
        if number < _FIRST_LEAF + _LEAVES:  # The bin after those holds counts, not places.
            first, last = min(first, *places), max(last, *places)
            if number >= _FIRST_LEAF:
                after_leaf[number - _FIRST_LEAF + 1] = max(places)
    (steps,) = struct.unpack_from("<i", data, at)
    linear = np.frombuffer(data, "<i8", steps, at + 4)
    # The linear index points back to any long deletion that reaches a step. The leaves do not.
    marks = np.append(np.maximum(linear, after_leaf[:steps]), last).clip(first)
    return np.maximum.accumulate(marks), at + 4 + 8 * steps


def sample_names(downloads: Downloads, url: str, index: Index) -> bytes:
    """The samples in a VCF's header, parted by tabs."""
    for lines in lines_from(downloads, url, 0, int(index.marks[0])):
        if found := re.search(rb"^#CHROM(?:\t\S+){8}\t(.+)", lines, re.MULTILINE):
            return found[1]
        if lines and not lines.startswith(b"#"):
            break
    raise cut_short(url)


def lines_from(downloads: Downloads, url: str, first: int, last: int) -> Iterator[bytes]:
    """Whole lines from the place `first` on, for as long as the caller takes them.

    One request reaches the place `last`. Only then is more asked for, a little at a time.
    """
    at, stop, step = first >> 16, (last >> 16) + _LAST_BLOCK, _LAST_BLOCK
    skip, packed, text, ended = first & 0xFFFF, bytearray(), bytearray(), False

    def whole_lines() -> bytes:
        lines = bytes(memoryview(text)[: text.rfind(b"\n") + 1])
        del text[: len(lines)]
        return lines

    while not ended:
        for chunk in downloads.stream(url, (at, stop)):
            at += len(chunk)
            packed += chunk
            for block in _inflated(packed, url):
                text += block[skip:]
                skip, ended = 0, not block  # An empty block marks the end of the file.
                if len(text) > _TEXT_AT_ONCE:
                    yield whole_lines()
        ended = ended and not packed
        if (at < stop and not ended) or (ended and text and not text.endswith(b"\n")):
            raise cut_short(url)
        yield whole_lines()
        stop, step = at + step, 2 * step


def _inflated(packed: bytearray, url: str) -> Iterator[bytes]:
    """The text of each whole block, checked against its CRC and taken off the front."""
    while len(packed) >= _BLOCK_HEADER:
        size = int.from_bytes(packed[16:18], "little") + 1
        if not packed.startswith(_BLOCK_START):
            raise cut_short(url)
        if len(packed) < size:
            return
        try:
            text = isal_zlib.decompress(packed[:size], wbits=31, bufsize=2**16)
        except isal_zlib.IsalError:  # type: ignore[misc]
            raise cut_short(url) from None
        del packed[:size]
        yield text
