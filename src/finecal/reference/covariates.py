"""A study's own genotypes, with the covariates that it was mapped with regressed out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.linalg import orth

from finecal.arrays import FloatArray, IntArray
from finecal.errors import counted, listed, require
from finecal.io.delimited import TextTable
from finecal.io.files import PathLike
from finecal.io.frames import MISSING, as_numbers, plain_name, tidy_numbers
from finecal.ld import LD, standardize
from finecal.ld.calls import as_dosages
from finecal.reference.genotypes import Genotypes
from finecal.reference.samples import everyone
from finecal.reference.source import Source, nothing
from finecal.regions import Region, RegionSet

_MOST_PEOPLE = 1_000_000
_ID_COLUMNS = {"fid", "iid", "sid", "id", "sample", "sampleid", "samples"}
# A covariate that others give to within this share of its SD is the same, as files round it.
_COLLINEAR = 1e-5
# With less of its variance left than this, a variant is itself a covariate.
_LEAST_LEFT = 1e-4


@dataclass(frozen=True, slots=True, eq=False)
class Covariates:
    name: str
    people: Sequence[str]
    basis: FloatArray
    """People × covariates: orthogonal to the mean and to each other, and each of length 1."""


def read_covariates(path: PathLike, samples: Sequence[str]) -> Covariates:
    """A table with a row for each covariate, as QTL mappers take it, or for each of `samples`."""
    known = set(samples)

    def score(fields: list[str]) -> int:
        people = len(known.intersection(fields))
        return people if people > 2 else int(plain_name(fields[0]) in _ID_COLUMNS)

    text = TextTable(path, score, most_columns=_MOST_PEOPLE)
    table, name = text.read(), text.name
    table = table[[column.name for column in table if column.count()]]
    require(len(table) and table.width > 1, f"{name}: it holds no covariates.")
    matches = [len(known.intersection(column)) for column in table[:, :2]]
    if len(known.intersection(table.columns)) > max(matches):
        people = table.columns[table.columns[0] not in known :]
        names = table[:, 0] if len(people) < table.width else range(1, len(table) + 1)
        columns = [
            pl.Series(str(n), row) for n, row in zip(names, table[people].rows(), strict=True)
        ]
    else:
        place = len(matches) - 1 - int(np.argmax(matches[::-1]))
        people = table[:, place].to_list()
        columns = [c for c in table[:, place + 1 :] if plain_name(c.name) not in _ID_COLUMNS]
    absent = [person for person in people if person not in known]
    require(
        not absent,
        f"{name}: the panel lacks {counted(len(absent), 'sample')} of its {len(people):,} "
        f"({listed(absent, 3)}). The panel's IDs look like {listed(samples, 3)}. `covariates` "
        "needs the study's own genotypes as `ld`.",
    )
    require(len(set(people)) == len(people), f"{name}: a sample is listed more than once.")
    values = np.column_stack([np.zeros(len(people)), *(_values(c, name) for c in columns)])
    values = values[:, np.ptp(values, axis=0) > 0]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    basis = orth(values, _COLLINEAR) if values.size else values
    require(
        basis.shape[1] < len(people) - 3,
        f"{name}: {basis.shape[1]:,} covariates leave nothing of {len(people):,} samples.",
    )
    return Covariates(name, people, basis.astype(np.float32))


def _values(column: pl.Series, source: str) -> FloatArray:
    """A covariate's numbers or, if it has none, a column for each of its levels."""
    require(
        not column.str.to_uppercase().fill_null("").is_in(MISSING).any(),
        f"{source}: covariate {column.name} has missing values. Leave those samples out, as the "
        "mapping did.",
    )
    if tidy_numbers(column).cast(pl.Float64, strict=False).count() < len(column) / 2:
        return column.to_dummies().to_numpy().astype(np.float64)
    values = as_numbers(column, source).to_numpy()
    require(np.isfinite(values).all(), f"{source}: covariate {column.name} is not finite.")
    return values


class Adjusted(Source):
    """The LD of the people who have covariates, in what the covariates leave of their genotypes."""

    has_frequencies = True

    def __init__(self, genotypes: Genotypes, covariates: Covariates) -> None:
        self.genotypes, self.covariates = genotypes, covariates
        self.name, self.build, self.samples = (
            genotypes.name,
            genotypes.build,
            len(covariates.people),
        )
        self.files = [*genotypes.files, Path(covariates.name)]

    def variants(self, chroms: set[str] | None = None) -> Iterator[pl.DataFrame]:
        return self.genotypes.variants(chroms)

    def prepared(self, regions: RegionSet) -> "Adjusted":
        return Adjusted(self.genotypes.prepared(regions), self.covariates)

    def listed(self, region: Region) -> pl.DataFrame:
        return self.genotypes.listed(region)

    def read(self, region: Region, positions: IntArray | None = None) -> tuple[pl.DataFrame, LD]:
        found, people = self.genotypes.file(region), self.covariates.people
        if not found:
            return nothing(self.samples)
        file, basis = found[0], self.covariates.basis
        places = {file.samples[sample]: place for place, sample in enumerate(everyone(found[1]))}
        require(
            places.keys() >= set(people),
            f"{file.name}: it lacks some samples of {self.covariates.name}.",
        )
        variants, genotypes = file.read(region, positions)
        dosages = as_dosages(genotypes).take([places[person] for person in people], axis=1)
        np.copyto(dosages, _means(dosages)[:, None], where=np.isnan(dosages))
        frequency, variance = dosages.mean(axis=1, dtype=np.float64) / 2, dosages.var(axis=1)
        dosages -= (dosages @ basis) @ basis.T
        dosages[dosages.var(axis=1) <= np.maximum(_LEAST_LEFT * variance, 1e-10)] = 0
        return variants.with_columns(eaf=pl.Series(frequency)), standardize(dosages)[0]


def _means(dosages: FloatArray) -> FloatArray:
    """QTL mappers put a missing call at its variant's mean."""
    called = ~np.isnan(dosages)
    return dosages.sum(axis=1, where=called) / np.maximum(called.sum(axis=1), 1)
