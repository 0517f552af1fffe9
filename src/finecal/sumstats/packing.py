"""A batch of rows in about half the memory, for a file that is too large to hold as it is."""

from dataclasses import dataclass

import polars as pl

_FEW_VALUES = ("chrom", "effect_allele", "other_allele")


@dataclass(frozen=True, slots=True, eq=False)
class Packing:
    """What was done to a batch: columns of one value were dropped, and alleles were numbered."""

    first: pl.DataFrame
    """Its first row, as it was."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> tuple["Packing", pl.DataFrame]:
        numbered = pl.Categorical(pl.Categories.random())
        kept = [
            column.cast(numbered) if column.name in _FEW_VALUES else column
            for column in rows
            if column.name == "pos" or not _has_one_value(column)  # One must keep the length.
        ]
        return cls(pl.DataFrame(rows.head(1).rows(), rows.schema, orient="row")), pl.DataFrame(kept)

    def undone(self, packed: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            [
                packed[own.name].cast(own.dtype)
                if own.name in packed
                else own.new_from_index(0, len(packed))
                for own in self.first
            ]
        )


def _has_one_value(column: pl.Series) -> bool:
    if column.has_nulls():
        return column.null_count() == len(column)
    return column[0] == column[-1] and bool((column == column[0]).all())
