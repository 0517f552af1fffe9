"""Hard calls at two bits each, whose correlations are found exactly by counting bits.

A biobank's genotypes then take a sixteenth of the memory that floats would, and far less time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from numba import types
from numba.extending import intrinsic

from finecal.arrays import FloatArray, IntArray
from finecal.errors import require
from finecal.jit import kernel
from finecal.ld.dosages import MOST_DOSAGES, factor_of_dosages
from finecal.ld.forms import Index

# PLINK's codes: 0 is two copies, 1 is missing, 2 is one copy, and 3 is none.
_DOSAGES = np.array([2, np.nan, 1, 0], np.float32)[
    np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
]
_HETEROZYGOTES, _EVEN_BITS = 0b10101010, np.uint64(0x5555_5555_5555_5555)
_ONE = np.uint64(1)
# The columns of a variant's summary, for calls counted as −1, 0 and 1.
_SUM, _MISSING, _MEAN, _SCALE = range(4)
_LINE = 8  # words
_CACHED_WORDS = 2**15  # So many stay in the processor's cache while others stream past.
# Fewer rows do not repay the copying, and a wider tile leaves the fastest cache.
_ROWS_TO_TILE, _WIDEST = 16, 200


@dataclass(frozen=True, slots=True, eq=False)
class Packed:
    """Variants × bytes, with four people's calls in each, as in a PLINK .bed file."""

    codes: IntArray
    people: int

    @classmethod
    def of(cls, dosages: FloatArray) -> "Packed | None":
        """None unless every float32 dosage is 0, 1, 2 or NaN."""
        codes = np.empty((len(dosages), -(-dosages.shape[1] // 4)), np.uint8)
        return cls(codes, dosages.shape[1]) if _pack(np.ascontiguousarray(dosages), codes) else None

    def __len__(self) -> int:
        return len(self.codes)

    def among(self, people: IntArray) -> "Packed":
        """The calls of these people, who are in order."""
        if len(people) == self.people:
            return self
        return Packed(_choose(_fixed(self.codes), people.astype(np.int64)), len(people))

    def dosages(self) -> FloatArray:
        """Variants × people as float32, with NaN where a call is missing."""
        whole = _DOSAGES.take(self.codes, axis=0).reshape(len(self.codes), 4 * self.codes.shape[1])
        return np.ascontiguousarray(whole[:, : self.people])


Genotyped = Packed | FloatArray
"""Variants × people: hard calls, or float32 dosages with NaN for those that are missing."""


def as_dosages(genotypes: Genotyped) -> FloatArray:
    return genotypes.dosages() if isinstance(genotypes, Packed) else genotypes


@dataclass(frozen=True, slots=True, eq=False)
class Calls:
    """A form of LD. A missing call counts as the variant's mean."""

    planes: IntArray
    """Variants × 2 × words: who is homozygous, and who has no copy or else is missing."""
    summaries: FloatArray
    people: int
    places: IntArray
    signs: FloatArray
    _factors: list[FloatArray] = field(default_factory=list)

    def factor(self) -> FloatArray:
        if not self._factors:
            require(
                len(self.places) * self.people <= MOST_DOSAGES,
                f"This step can hold {MOST_DOSAGES:,} genotypes, and the locus has "
                f"{len(self.places):,} variants in {self.people:,} samples. Use fewer with `keep`.",
            )
            dosages = _dosages(self.planes, self.places, self.signs, self.people)
            self._factors.append(factor_of_dosages(dosages)[0])
        return self._factors[0]

    def between(self, rows: Index, columns: Index) -> FloatArray:
        down, across = self.places[rows], self.places[columns]
        block = _block(self.planes, self.summaries, self.people, down.ravel(), across.ravel())
        block *= self.signs[columns]
        block *= np.reshape(self.signs[rows], (-1, 1))
        return block.reshape(down.shape + across.shape)

    def paired(self, variants: IntArray, partners: IntArray) -> FloatArray:
        own, others = self.places[variants], np.ascontiguousarray(self.places[partners])
        cells = _pairs(self.planes, self.summaries, self.people, own, others)
        return cells * self.signs[variants, None] * self.signs[partners]

    def take(self, variants: IntArray, signs: FloatArray) -> "Calls":
        places, signs = self.places[variants], self.signs[variants] * signs
        return replace(self, places=places, signs=signs, _factors=[])


def count_calls(packed: Packed) -> tuple[Calls, FloatArray, FloatArray]:
    """The form, and the dosages' means and variances."""
    planes = _aligned(len(packed), -(-packed.people // (64 * _LINE)) * _LINE)
    summaries, variances = _fill_planes(_fixed(packed.codes), packed.people, planes)
    every = np.arange(len(planes))
    calls = Calls(planes, summaries, packed.people, every, np.ones(len(every), np.float32))
    called = summaries[:, _MISSING] < packed.people
    return calls, np.where(called, 1 + summaries[:, _MEAN], np.nan), variances


def _aligned(variants: int, words: int) -> IntArray:
    """Planes that each begin on a line of the cache, which doubles the speed of reading them."""
    room = np.empty(variants * 2 * words + _LINE, np.uint64)
    start = -(room.ctypes.data // room.itemsize) % _LINE
    return room[start : start + variants * 2 * words].reshape(variants, 2, words)


def _fixed(codes: IntArray) -> IntArray:
    """Read-only like a mapped file, so that a kernel is compiled once for both."""
    view = np.ascontiguousarray(codes).view()
    view.flags.writeable = False
    return view


def _population_count(context: object, word: object) -> tuple[object, object]:
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


_ones = cast(Callable[[np.integer], int], intrinsic(_population_count))
"""In a kernel, the number of bits that are set: one instruction, which can be vectorised."""


@kernel
def _pack(dosages: FloatArray, codes: IntArray) -> bool:
    spread = np.zeros(4 * codes.shape[1], np.uint8)
    for variant in range(len(dosages)):
        row, whole = dosages[variant], True
        for person in range(len(row)):
            dosage = row[person]
            none, one, missing = dosage == 0, dosage == 1, dosage != dosage
            whole &= none | one | missing | (dosage == 2)
            spread[person] = 2 * (none | one) + (none | missing)
        if not whole:
            return False
        fours = spread.view(np.uint32)
        for byte in range(len(fours)):
            four = fours[byte]
            codes[variant, byte] = (four | four >> 6 | four >> 12 | four >> 18) & 255
    return True


@kernel
def _choose(codes: IntArray, people: IntArray) -> IntArray:
    chosen = np.zeros((len(codes), -(-len(people) // 4)), np.uint8)
    for variant in range(len(codes)):
        row, own = codes[variant], chosen[variant]
        for place, person in enumerate(people):
            own[place >> 2] |= (row[person >> 2] >> 2 * (person & 3) & 3) << 2 * (place & 3)
    return chosen


@kernel
def _fill_planes(codes: IntArray, people: int, planes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each word of a plane takes its even bits from 32 people, and its odd bits from 32 more."""
    words, width, spare = planes.shape[2], codes.shape[1], 2 * (-people % 4)
    summaries, variances = np.zeros((len(codes), 4)), np.zeros(len(codes))
    padded = np.full(16 * words, _HETEROZYGOTES, np.uint8)  # who add nothing to any count
    halves = padded.view(np.uint64)
    for variant in range(len(codes)):
        row, plane = codes[variant], planes[variant]
        for byte in range(width):
            padded[byte] = row[byte]
        padded[width - 1] = padded[width - 1] & 255 >> spare | _HETEROZYGOTES & ~(255 >> spare)
        homozygotes = without = missing = 0
        for word in range(words):
            first, second = halves[word], halves[words + word]
            low = first & _EVEN_BITS | (second & _EVEN_BITS) << _ONE
            high = first >> _ONE & _EVEN_BITS | second & ~_EVEN_BITS
            plane[0, word], plane[1, word] = ~(low ^ high), low
            homozygotes += _ones(~(low ^ high))
            without += _ones(low & high)
            missing += _ones(low & ~high)
        total, called = homozygotes - 2 * without, max(people - missing, 1)
        spread = (homozygotes * called - total * total) / called
        summaries[variant, _SUM], summaries[variant, _MISSING] = total, missing
        summaries[variant, _MEAN] = total / called
        summaries[variant, _SCALE] = 1 / math.sqrt(spread) if spread > 0 else 0
        variances[variant] = spread / called
    return summaries, variances


@kernel
def _dosages(planes: IntArray, places: IntArray, signs: FloatArray, people: int) -> FloatArray:
    """Signed, and less one, which leaves their correlations as they are."""
    values, words = np.array([0, np.nan, 1, -1], np.float32), planes.shape[2]
    dosages = np.empty((len(places), people), np.float32)
    for row, variant in enumerate(places):
        for person in range(people):
            later = person >> 5 >= words
            word, bit = (person >> 5) - words * later, np.uint64(2 * (person & 31) + later)
            same, low = (
                planes[variant, 0, word] >> bit & _ONE,
                planes[variant, 1, word] >> bit & _ONE,
            )
            dosages[row, person] = values[same << _ONE | low] * signs[row]
    return dosages


@kernel
def _product(same_a: np.uint64, low_a: np.uint64, same_b: np.uint64, low_b: np.uint64) -> int:
    """The sum over a word's people of two variants' calls multiplied together."""
    return _ones(same_a & same_b) - 2 * _ones(same_a & same_b & (low_a ^ low_b))


@kernel
def _against(
    planes: IntArray, summaries: FloatArray, people: int, a: int, others: IntArray, r: FloatArray
) -> None:
    """Fill `r` with one variant's correlations with these others."""
    words, mean_a = np.uint64(planes.shape[2]), summaries[a, _MEAN]
    for place in range(len(others)):
        b, total = np.uint64(others[place]), 0
        for word in range(words):
            total += _product(
                planes[a, 0, word], planes[a, 1, word], planes[b, 0, word], planes[b, 1, word]
            )
        sum_a, sum_b, mean_b = summaries[a, _SUM], summaries[b, _SUM], summaries[b, _MEAN]
        called = people - summaries[a, _MISSING] - summaries[b, _MISSING]
        if called < people:  # The sums must be over the people in whom both were called.
            lost_a = lost_b = neither = 0
            for word in range(words):
                same_a, low_a = planes[a, 0, word], planes[a, 1, word]
                same_b, low_b = planes[b, 0, word], planes[b, 1, word]
                no_a, no_b = low_a & ~same_a, low_b & ~same_b
                lost_a += _ones(no_b & same_a) - 2 * _ones(no_b & same_a & low_a)
                lost_b += _ones(no_a & same_b) - 2 * _ones(no_a & same_b & low_b)
                neither += _ones(no_a & no_b)
            sum_a, sum_b, called = sum_a - lost_a, sum_b - lost_b, called + neither
        product = total - mean_b * sum_a - mean_a * sum_b + mean_a * mean_b * called
        r[place] = product * summaries[a, _SCALE] * summaries[b, _SCALE]


@kernel
def _tile(
    planes: IntArray, summaries: FloatArray, across: IntArray, left: int, tile: IntArray,
    terms: FloatArray,
) -> bool:  # fmt: skip
    """Lay variants side by side with their sums and scales, unless one has a missing call."""
    for place in range(min(tile.shape[2], len(across) - left)):
        b = across[left + place]
        if summaries[b, _MISSING]:
            return False
        terms[0, place], terms[1, place] = summaries[b, _SUM], summaries[b, _SCALE]
        for word in range(tile.shape[1]):
            tile[0, word, place], tile[1, word, place] = planes[b, 0, word], planes[b, 1, word]
    return True


@kernel
def _against_tile(
    own: IntArray, summary: FloatArray, tile: IntArray, terms: FloatArray, counts: IntArray,
    r: FloatArray,
) -> None:  # fmt: skip
    """As `_against`, for whole calls and a tile, counting for many variants at once."""
    for place in range(len(r)):
        counts[place] = 0
    for word in range(tile.shape[1]):
        same, low = own[0, word], own[1, word]
        for place in range(len(r)):
            counts[place] += _product(same, low, tile[0, word, place], tile[1, word, place])
    mean, scale = summary[_MEAN], summary[_SCALE]
    for place in range(len(r)):
        r[place] = (counts[place] - mean * terms[0, place]) * scale * terms[1, place]


@kernel
def _block(
    planes: IntArray, summaries: FloatArray, people: int, down: IntArray, across: IntArray
) -> FloatArray:
    block = np.empty((len(down), len(across)), np.float32)
    square, step = len(down) == len(across), min(_CACHED_WORDS // planes.shape[2] + 1, _WIDEST)
    for i in range(len(down)):
        square = square and down[i] == across[i]
    tile = np.empty((2, planes.shape[2], min(step, len(across))), np.uint64)
    counts, terms = np.empty(tile.shape[2], np.int64), np.empty((2, tile.shape[2]))
    for left in range(0, len(across), step):
        tiled = len(down) >= _ROWS_TO_TILE and _tile(planes, summaries, across, left, tile, terms)
        for i in range(left if square else 0, len(down)):
            right = min(left + step, i + 1 if square else len(across))
            a, r = down[i], block[i, left:right]
            if tiled and not summaries[a, _MISSING]:
                _against_tile(planes[a], summaries[a], tile, terms, counts, r)
            else:
                _against(planes, summaries, people, a, across[left:right], r)
    for i in range(len(down) if square else 0):
        for j in range(i):
            block[j, i] = block[i, j]
    return block


@kernel
def _pairs(
    planes: IntArray, summaries: FloatArray, people: int, own: IntArray, others: IntArray
) -> FloatArray:
    cells = np.empty(others.shape, np.float32)
    for i in range(len(own)):
        _against(planes, summaries, people, own[i], others[i], cells[i])
    return cells
