"""What the sources of LD that are fetched by name have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from finecal.reference.remote.cache import Downloads
from finecal.reference.remote.rsids import known_rsids
from finecal.reference.source import Source
from finecal.regions import Region


class Named(Source):
    """All are on GRCh37. Preparing one downloads whatever the cache lacks."""

    build = "GRCh37"
    downloads: Downloads

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        """Only `chrom`, `pos` and `id`, from one list that serves every named source."""
        return known_rsids(self.downloads)

    @abstractmethod
    def covers(self, region: Region) -> bool:
        """Whether it may have any LD there."""

    @abstractmethod
    def fetch(self, loci: Sequence[Region], windows: Sequence[Region] = ()) -> None:
        """Download what reading these regions needs."""

    @abstractmethod
    def lists(self, regions: Sequence[Region]) -> list[pl.DataFrame]:
        """Each region's variants, for as little download as may be."""

    @abstractmethod
    def has_list(self, region: Region) -> bool:
        """Whether that needs no download."""
