"""What earlier formats of the results folder lack, and how they are read as today's."""

import polars as pl

# What each format added: whole tables, and columns of earlier ones.
_ADDED_TABLES = {2: {"studies", "evidence"}}
_ADDED_COLUMNS = {
    2: {
        "signals": "mass_untested purity set_start set_end nearest_gene gene_distance "
        "odds_ratio odds_ratio_low odds_ratio_high "
        "odds_ratio_corrected odds_ratio_corrected_low odds_ratio_corrected_high",
        "variants": "tested eaf z_conditional odds_ratio odds_ratio_low odds_ratio_high",
        "shortlist": "effect_allele other_allele tested",
        "excluded": "z z_expected",
    }
}


def has_table(name: str, version: int) -> bool:
    return not any(name in tables for added, tables in _ADDED_TABLES.items() if added > version)


def stored_schema(name: str, schema: pl.Schema, version: int) -> pl.Schema:
    """The columns of today's table that a folder of this format has."""
    later = (tables.get(name, "") for added, tables in _ADDED_COLUMNS.items() if added > version)
    lacking = " ".join(later).split()
    return pl.Schema({column: kind for column, kind in schema.items() if column not in lacking})


def widened(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The table with every column of the schema, null where it had none."""
    return table.match_to_schema(schema, missing_columns="insert")
