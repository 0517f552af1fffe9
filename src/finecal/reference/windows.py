"""The windows that teach the prior. They are the same for every trait, so panels can cache them."""

import hashlib
from collections.abc import Iterable

from finecal.regions import Region

WINDOW = 1_000_000
WINDOWS = 60
"""At the usual few causes per Mb, so many windows give their rate to within about a fifth."""


def window(chrom: str, number: int) -> Region:
    return Region(chrom, number * WINDOW, (number + 1) * WINDOW - 1)


def fixed_sample(regions: Iterable[Region], count: int = WINDOWS) -> list[Region]:
    """Some of these regions, as if at random. Each one's chance depends on its start alone."""

    def rank(region: Region) -> bytes:
        return hashlib.sha256(f"{region.chrom}:{region.start}".encode()).digest()

    return sorted(sorted(regions, key=rank)[:count], key=Region.order)
