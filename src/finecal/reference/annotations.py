"""Functional priors: BED files whose variants are likelier to be causal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from finecal.arrays import FloatArray
from finecal.errors import InputError, Notes, require
from finecal.reference.bed import read_bed
from finecal.regions import HUMAN, Region, RegionSet, Species

MOST_ANNOTATIONS = 30


@dataclass(frozen=True, slots=True, eq=False)
class Annotation:
    path: str
    regions: RegionSet
    fold: float | None
    interval: tuple[float, float] | None = None
    """Set if the fold was estimated."""

    def record(self) -> dict[str, object]:
        low, high = self.interval or (None, None)
        return {
            "file": self.path,
            "fold": self.fold,
            "estimated": bool(self.interval),
            "low": low,
            "high": high,
        }


def read_annotations(given: Sequence[str], species: Species = HUMAN) -> list[Annotation]:
    """Each is given as BED or BED:FOLD."""
    pairs = [_parse(text) for text in given]
    require(len(pairs) <= MOST_ANNOTATIONS, f"Give at most {MOST_ANNOTATIONS} annotations.")
    for path, fold in pairs:
        require(fold is None or 0 < fold < math.inf, f"{path}: its fold must be above zero.")
    return [Annotation(str(path), RegionSet(read_bed(path, species)), fold) for path, fold in pairs]


def _parse(text: str) -> tuple[str, float | None]:
    path, colon, fold = text.rpartition(":")
    if not colon or Path(text).exists():
        return text, None
    try:
        return path, float(fold)
    except ValueError:
        raise InputError(
            f"{text}: write an annotation as FILE or FILE:FOLD, as in coding.bed:10."
        ) from None


def note_unused(annotations: Sequence[Annotation], loci: Sequence[Region], notes: Notes) -> None:
    for annotation in annotations if loci else ():
        if not any(annotation.regions.overlaps(at.chrom, at.start, at.end) for at in loci):
            notes.add(f"{annotation.path}: it overlaps no locus, and so changes nothing.")


def prior_weights(rows: pl.DataFrame, annotations: Sequence[Annotation]) -> FloatArray:
    """The file's own weights, times the fold of each annotation that has one so far."""
    weights = np.ones(len(rows))
    if "prior_weight" in rows and (mean := rows["prior_weight"].mean()):
        weights = rows["prior_weight"].fill_null(mean).to_numpy()
    for annotation in annotations:
        if annotation.fold:
            weights = weights * np.where(annotation.regions.holds(rows), annotation.fold, 1)
    return weights
