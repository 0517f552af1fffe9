"""Several studies side by side, on the union of their variants."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.alleles import align, shared_key
from finecal.arrays import FloatArray, IntArray
from finecal.io.frames import only_value

_SITE = ["chrom", "pos", "id"]
_ALLELES = ["effect_allele", "other_allele"]


@dataclass(frozen=True, slots=True, eq=False)
class Lineup:
    """Arrays are studies by variants. Each variant has the alleles of the first study with it."""

    variants: pl.DataFrame
    studies: Sequence[pl.DataFrame]
    rows: IntArray
    """The variant's row in each study, or −1."""
    signs: FloatArray
    """What turns a study's effect to the variant's effect allele; NaN if the study lacks it."""
    unsettled: Sequence[int]
    """The studies that lost variants whose strand cannot be told."""

    def values(self, *columns: str) -> FloatArray:
        """From the first of these columns that is filled, and NaN where none is."""
        values = np.full(self.rows.shape, np.nan)
        for own, study, rows in zip(values, self.studies, self.rows, strict=True):
            if filled := [name for name in columns if name in study and study[name].count()]:
                column = study.select(pl.coalesce(filled).cast(pl.Float64)).to_series()
                np.append(column.to_numpy(), np.nan).take(rows, out=own, mode="wrap")
        return values

    def frequencies(self) -> FloatArray:
        return (self.signs < 0) + self.signs * self.values("eaf")


def line_up(studies: Sequence[pl.DataFrame], order: Sequence[int]) -> Lineup:
    """Match each study, in `order`, to those before it. An earlier one settles any doubt."""
    variants = studies[order[0]].select(*_SITE, *_ALLELES, "eaf").clear()
    placed, unsettled = {}, []
    for number in order:
        study = studies[number].select(variants.columns)
        places, signs = np.full(len(study), -1), np.ones(len(study))
        # Whatever positions the studies have are on one build, so IDs need not be compared.
        if key := shared_key(study.drop("id"), variants) or shared_key(study, variants):
            pairs = align(study, variants, key)
            places[pairs.rows] = pairs.targets
            signs[pairs.rows] = np.where(pairs.settled, pairs.signs, np.nan)
            unsettled += [number] * (not pairs.settled.all())
            variants = _filled(variants, study, pairs.rows, pairs.targets)
        new = places < 0
        places[new] = len(variants) + np.arange(new.sum())
        variants = pl.concat([variants, study.filter(new)], rechunk=True)
        placed[number] = places, signs

    rows = np.full((len(studies), len(variants)), -1)
    turns = np.full(rows.shape, np.nan)
    for number, (places, signs) in placed.items():
        rows[number, places] = np.where(np.isnan(signs), -1, np.arange(len(places)))
        turns[number, places] = signs
    sites = variants.select(_SITE)
    if not sites["pos"].has_nulls() and only_value(sites["chrom"]):
        along = sites["pos"].to_numpy().argsort(kind="stable")
        sites, rows, turns = sites[along], rows.take(along, axis=1), turns.take(along, axis=1)

    # Where each variant is among all studies' rows, in the first study that has it.
    source, turn = np.zeros(len(sites), dtype=np.int64), np.ones(len(sites))
    starts = np.cumsum([0, *map(len, studies)])
    for number in reversed(range(len(studies))):
        has = rows[number] >= 0
        np.copyto(source, starts[number] + rows[number], where=has)
        np.copyto(turn, turns[number], where=has)
    alleles = pl.concat([study.select(_ALLELES) for study in studies], rechunk=True)[source]
    return Lineup(sites.hstack(alleles), studies, rows, turns * turn, unsettled)


def _filled(
    variants: pl.DataFrame, study: pl.DataFrame, rows: IntArray, places: IntArray
) -> pl.DataFrame:
    """Take from a later study the positions and IDs that are lacking, and its rsIDs over others."""
    for name in _SITE:
        ours = variants[name]
        poor = ~ours.str.starts_with("rs").fill_null(False) if name == "id" else ours.is_null()
        if poor.any():
            wanted = poor.to_numpy()[places]
            at, theirs = places[wanted], study[name].gather(rows[wanted])
            better = ours.gather(at).is_null()
            if name == "id":
                better |= theirs.str.starts_with("rs").fill_null(False)
            if better.any():
                filled = ours.clone().scatter(at[better.to_numpy()], theirs.filter(better))
                variants = variants.with_columns(filled)
    return variants
