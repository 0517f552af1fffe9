"""Run finecal on a world, and stack its traits' tables.

As a program, `python -m validation.worlds.running SPLIT WORLD SHARE FOLDER` saves them, so that
another version of finecal can be run from its own source.
"""

import inspect
import logging
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import polars as pl

import finecal as fc
from validation.worlds.cache import cached
from validation.worlds.catalogue import WORLDS
from validation.worlds.genotypes import SPLITS
from validation.worlds.instances import Instance, instance


@dataclass(frozen=True, slots=True, eq=False)
class Tables:
    """A result's tables for all of a world's traits, each with a `trait` column."""

    signals: pl.DataFrame
    variants: pl.DataFrame
    shortlist: pl.DataFrame
    excluded: pl.DataFrame

    @classmethod
    def stack(cls, results: Iterable[tuple[int, fc.Result]]) -> "Tables":
        """From each trait's number and result."""
        parts = defaultdict(list)
        for trait, result in results:
            for table in fields(cls):
                rows = getattr(result, table.name).cast({pl.Categorical: pl.String})
                parts[table.name].append(rows.with_columns(trait=pl.lit(trait, pl.UInt32)))
        return cls(*(pl.concat(rows, how="diagonal_relaxed") for rows in parts.values()))

    def of(self, part: Instance) -> "Tables":
        """The rows of the traits that are in this part of the world."""
        inside = pl.col("trait") <= max(trait for trait, _ in part.traits())
        return Tables(*(getattr(self, table.name).filter(inside) for table in fields(self)))

    def save(self, folder: Path) -> None:
        for table in fields(self):
            getattr(self, table.name).write_parquet(folder / f"{table.name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Tables":
        return cls(*(pl.read_parquet(folder / f"{table.name}.parquet") for table in fields(cls)))


def run(made: Instance, **options: object) -> Tables:
    """With the world's own options, then `options`."""
    logging.getLogger("finecal").setLevel(logging.ERROR)
    parameters = inspect.signature(fc.run).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    def accepted(arguments: dict[str, object]) -> dict[str, object]:
        """Version 0.1 has no `in_sample`."""
        return {name: value for name, value in arguments.items() if takes_any or name in parameters}

    return Tables.stack((trait, fc.run(**accepted(own) | options)) for trait, own in made.traits())


def kept(made: Instance, label: str = "", **options: object) -> Tables:
    """What `run` gives, from the cache if this very source has made it before."""
    words = [f"{made.share:g}", label, *(f"{key}={options[key]}" for key in sorted(options))]
    name = "-".join(["finecal", _source_hash(), *filter(None, words)])
    return Tables.load(
        cached(made.folder / name, lambda to: run(made, threads=1, **options).save(to))
    )


@cache
def _source_hash() -> str:
    files = sorted(Path(fc.__file__).parent.rglob("*.py"))
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


if __name__ == "__main__":
    split, world, share, folder = sys.argv[1:]
    run(instance(WORLDS[world], SPLITS[split]).part(float(share)), threads=1).save(Path(folder))
