"""A locus's findings as rows of the result's tables. Signals are numbered from 0 within it.

They are plain lists, which cost little to make for each locus, and go into JSON as they are.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from finecal.arrays import IntArray
from finecal.effects.correct import effect_per_z
from finecal.finemap.locus import Finding
from finecal.finemap.sets import CredibleSet
from finecal.pipeline.candidates import Gathered
from finecal.regions import Region
from finecal.results.schema import PLOTS, TABLES
from finecal.results.thinning import thin_locus
from finecal.sumstats.complete import z_size

Columns = dict[str, list[Any]]
LocusRows = dict[str, Columns]
LOCUS_TABLES = ("signals", "variants", "excluded", "points", "curves", "rivals")
_SCHEMAS = TABLES | PLOTS
_LISTED_PIP = 0.001
_MOST_RIVALS = 150
_THRESHOLDS = 1 - np.concatenate([np.linspace(0.5, 0.22, 8), np.geomspace(0.2, 0.001, 32)])


class _Rows(LocusRows):
    def __init__(self, rows: pl.DataFrame) -> None:
        super().__init__({name: defaultdict(list) for name in LOCUS_TABLES})
        self._rows, self._names = rows, set(rows.columns)

    def add(self, table: str, variants: Any, own: Mapping[str, Any]) -> None:
        """A row for each of these variants. Columns that are not in `own` come from the GWAS."""
        wanted = [name for name in _SCHEMAS[table] if name not in own and name in self._names]
        taken = (
            self._rows[wanted][variants].to_dict(as_series=False)
            if wanted and len(variants)
            else {}
        )
        for name in _SCHEMAS[table]:
            values = taken.get(name, own.get(name))
            values = values.tolist() if isinstance(values, np.ndarray | np.generic) else values
            self[table][name] += values if isinstance(values, list) else [values] * len(variants)


def join_loci(loci: Sequence[LocusRows]) -> dict[str, pl.DataFrame]:
    """All loci's rows, with their signals numbered from 1 throughout."""
    parts: dict[str, list[Columns]] = {name: [] for name in LOCUS_TABLES}
    first = 1
    for found in loci:
        for name, columns in found.items():
            numbers = [first + own for own in columns.get("signal", ())]
            parts[name].append(columns | {"signal": numbers})
        first += len(found["signals"]["signal"])
    return {name: _as_table(name, parts[name]) for name in parts}


def _as_table(name: str, parts: Sequence[Columns]) -> pl.DataFrame:
    columns = {key: [*chain(*(part.get(key, ()) for part in parts))] for key in _SCHEMAS[name]}
    return pl.DataFrame(columns, _SCHEMAS[name]).fill_nan(None)


def locus_rows(
    region: Region,
    rows: pl.DataFrame,
    gathered: Gathered,
    findings: Sequence[Finding],
    flipped: IntArray,
) -> LocusRows:
    ld, tables = gathered.locus.ld, _Rows(rows)
    positions, heights = rows["pos"].to_numpy(), rows["neglog10p"].to_numpy()
    for number, finding in enumerate(findings):
        sets, top = finding.sets, finding.signal.top
        r2 = np.full(len(rows), np.nan)
        if ld is not None and ld.known[top]:
            r2[ld.known] = np.minimum(ld.correlations(top)[ld.known] ** 2, 1)
        standard, adjusted = np.zeros((2, len(rows)), dtype=np.bool_)
        standard[sets.standard.indices] = adjusted[sets.adjusted.indices] = True
        listed = np.flatnonzero(standard | adjusted | (sets.pip >= _LISTED_PIP))
        listed = listed[np.argsort(-sets.pip[listed], kind="stable")]
        shown = thin_locus(positions, heights, r2, listed)

        own = _place(region, number) | _signal_columns(rows.row(top, named=True), finding, gathered)
        tables.add("signals", [top], own)
        own = {"signal": number, "pip": sets.pip[listed], "r2": r2[listed].round(5)}
        own |= {"in_standard": standard[listed], "in_adjusted": ld and adjusted[listed]}
        tables.add("variants", listed, own)
        tables.add("points", shown, {"signal": number, "r2": r2[shown].round(3)})
        if sets.standard.coverage is not None:
            at = np.union1d(_THRESHOLDS, [sets.standard.threshold, sets.adjusted.threshold])
            own = {"signal": number, "threshold": at, "coverage": sets.coverage_at(at)}
            tables.add("curves", [top] * len(at), own)
            _add_rivals(tables, number, finding, listed[:_MOST_RIVALS])
    reasons = gathered.reasons.copy()
    reasons[flipped] = "its sign contradicts its proxies'"
    left_out = np.flatnonzero(reasons)
    tables.add("excluded", left_out, {"reason": reasons[left_out]})
    return tables


def failed_rows(region: Region, rows: pl.DataFrame) -> LocusRows:
    """A locus that could not be analysed still has a row, for its lead variant."""
    tables = _Rows(rows)
    tables.add("signals", [z_size(rows).argmax()], _place(region, 0) | {"flags": "failed"})
    return tables


def _place(region: Region, number: int) -> dict[str, Any]:
    ends = {"locus_start": region.start, "locus_end": region.end}
    return {"signal": number, "locus": str(region), **ends}


def _add_rivals(tables: _Rows, number: int, finding: Finding, listed: IntArray) -> None:
    """The top variants with their LD, which is what planning a larger study needs."""
    signal = finding.signal
    assert signal.ld is not None
    listed = listed[signal.ld.known[listed]]
    factor = signal.ld.rows(listed)
    factor *= np.where(factor @ factor[0] < 0, -1, 1)[:, None]
    own = {"signal": number, "pip": signal.pip[listed], "z": np.abs(signal.z[listed])}
    r = (factor @ factor.T).astype(np.float64).round(4)
    tables.add("rivals", listed, own | {"mean_z": finding.sets.mean_z, "r": r})


def _signal_columns(lead: dict[str, Any], finding: Finding, gathered: Gathered) -> dict[str, Any]:
    signal, sets, locus, top = finding.signal, finding.sets, gathered.locus, finding.signal.top
    mean, sd, low, high = (part[0] for part in finding.effect.parts())
    columns = _set_columns("standard", sets.standard) | {
        "pip": sets.pip[top],
        "flags": ";".join(finding.flags) or None,
        "standard_coverage_given_size": sets.standard.coverage_given_size,
        "prior_sd": lead["se"] and sets.prior_sd,
        "z": locus.reported_z[top],
        "z_joint": signal.z[top],
        "z_corrected": mean,
        "se_z_corrected": sd,
    }
    if locus.ld is not None:
        columns |= _set_columns("adjusted", sets.adjusted)
        columns["adjusted_threshold"] = sets.adjusted.threshold
        columns["mass_without_ld"] = min(sets.pip[~locus.ld.known].sum(), 1.0)
    if lead["beta"] is not None and lead["se"] is not None:
        unit = effect_per_z(lead["beta"], lead["se"], lead["z"])[()]
        columns |= {
            "beta_corrected": mean * unit,
            "beta_corrected_low": low * unit,
            "beta_corrected_high": high * unit,
            "beta_joint": signal.z[top] * signal.se[top] * unit / lead["se"],
            "se_joint": signal.se[top],
        }
    return columns


def _set_columns(name: str, credible: CredibleSet) -> dict[str, Any]:
    low, high = credible.coverage_interval or (None, None)
    values = {"size": len(credible), "mass": credible.mass, "coverage": credible.coverage}
    values |= {"coverage_low": low, "coverage_high": high}
    return {f"{name}_{key}": value for key, value in values.items()}
