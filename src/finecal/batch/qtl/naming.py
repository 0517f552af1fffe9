"""Positions and alleles for a file that has only variants' IDs, from the genotypes it came from."""

from itertools import chain

import numpy as np
import polars as pl

from finecal.errors import Notes
from finecal.reference.genotypes import Genotypes
from finecal.reference.source import VARIANTS, Source

_SITE, _ALLELES = ["chrom", "pos"], ["effect_allele", "other_allele"]


class Lookup:
    """tensorQTL and QTLtools copy each ID from the genotypes, and count the allele that those do.

    The first rows settle what is looked up.
    """

    def __init__(self, panel: Source) -> None:
        self._panel = panel
        self._lacking: list[str] | None = None
        self._known = pl.DataFrame()

    @property
    def gave_alleles(self) -> bool:
        return _ALLELES[0] in (self._lacking or ())

    def completed(
        self, rows: pl.DataFrame, name: str, counts_alt: bool, notes: Notes
    ) -> pl.DataFrame:
        if self._lacking is None and len(rows):
            groups = [_SITE, _ALLELES][: (1 + counts_alt) * isinstance(self._panel, Genotypes)]
            lacking = [group for group in groups if rows[group[1]].count() < len(rows) / 2]
            self._lacking = [column for group in lacking for column in group]
            if self._lacking:
                self._known = self._listed()
            if self.gave_alleles:
                notes.add(
                    f"{name}: it names no alleles, so each effect was taken to be for the allele "
                    f"that {self._panel.name} counts: ALT, or the first in a .bim."
                )
        if self._known.is_empty():
            return rows
        keys, wanted = self._known["key"].to_numpy(), self._keys(rows).to_numpy()
        places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        found, same = self._known[places], pl.Series(keys[places] == wanted)
        return rows.with_columns(
            pl.coalesce(column, pl.when(same).then(found[column].cast(rows[column].dtype)))
            for column in self._lacking or ()
        )

    def _listed(self) -> pl.DataFrame:
        """In about 30 bytes for each of the panel's variants. An ID that two share is no use."""
        parts = [
            part.select(pl.col("chrom", *_ALLELES).cast(pl.Categorical), "pos", self._keys(part))
            for part in chain([VARIANTS.to_frame()], self._panel.variants())
        ]
        return pl.concat(parts).unique("key", keep="none").sort("key")

    def _keys(self, rows: pl.DataFrame) -> pl.Series:
        ids = pl.col("id").fill_null(".")
        if "pos" in (self._lacking or ()):
            return rows.select(key=ids.hash()).to_series()
        site = pl.struct(ids, pl.col("chrom").cast(pl.String), "pos")
        return rows.select(key=site.hash()).to_series()
