"""A locus's findings as rows of the result's tables. Signals are numbered from 0 within it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from finecal.arrays import FloatArray, IntArray
from finecal.effects.correct import effect_per_z
from finecal.effects.estimate import Estimate
from finecal.finemap.conditioning import conditional_correlations, purity
from finecal.finemap.fit import Fit
from finecal.finemap.flags import mass_without_ld
from finecal.finemap.locus import Finding
from finecal.finemap.sets import CredibleSet
from finecal.pipeline.candidates import Candidates
from finecal.regions import Region
from finecal.results.schema import EVIDENCE, PLOTS, TABLES
from finecal.results.thinning import thin_locus
from finecal.sumstats.complete import z_size

Tables = dict[str, pl.DataFrame]
_SCHEMAS = TABLES | PLOTS | {"evidence": EVIDENCE}
_LOCUS_TABLES = "signals variants shortlist excluded evidence points curves rivals"
# A variant is listed for a signal from the first chance, and for none from the second. That is
# about ten times the chance that any variant has before the data are seen.
_LISTED, _LISTED_ALONE = 0.001, 0.01
_MOST_RIVALS = 150
_STATISTICS = ("beta", "se", "z", "neglog10p")


@dataclass(frozen=True, slots=True, eq=False)
class Verdict:
    """A finding, with what the rest of the run adds to it."""

    finding: Finding
    effect: Estimate
    flags: Sequence[str]
    has_coverage: bool


def locus_tables(
    region: Region, candidates: Candidates, fit: Fit, verdicts: Sequence[Verdict]
) -> Tables:
    table, parts = candidates.table, dict[str, list[pl.DataFrame]]()

    def add(name: str, variants: IntArray | None, **own: object) -> None:
        parts.setdefault(name, []).append(_rows(name, table, variants, own))

    add("excluded", table["reason"].is_not_null().arg_true().to_numpy(), z=None)
    if fit.prepared and len((bad := fit.prepared.excluded).variants):
        reasons = np.where(
            bad.flipped, "its sign contradicts its proxies'", "its z contradicts its proxies'"
        )
        add("excluded", bad.variants, reason=reasons, z=bad.z, z_expected=bad.expected)
        table = _untested(table, bad.variants[~fit.prepared.observed.usable[bad.variants]])
    tested = table["tested"].to_numpy()
    seen, positions = np.flatnonzero(tested), candidates.locus.positions
    heights, listed_for = table["neglog10p"].to_numpy()[seen], np.full(len(table), np.nan)
    for number, verdict in reversed([*enumerate(verdicts)]):
        finding, r = verdict.finding, _correlations(fit, verdict.finding.top)
        standard, adjusted = np.zeros((2, len(table)), dtype=np.bool_)
        standard[finding.standard.indices] = adjusted[finding.adjusted.indices] = True
        listed = np.flatnonzero(standard | adjusted | (finding.pip >= _LISTED))
        listed = listed[np.argsort(-finding.pip[listed], kind="stable")]
        listed_for[listed] = number
        conditional = np.where(
            tested & table["z"].is_not_null().to_numpy(), finding.conditional.z, np.nan
        )

        own = _signal_columns(candidates, fit, verdict, tested)
        add("signals", np.array([finding.top]), **_place(region, number), **own)
        add(
            "variants", listed, signal=number, pip=finding.pip[listed],
            r2=(r[listed] ** 2).round(5), z_conditional=conditional[listed],
            in_standard=standard[listed],
            in_adjusted=adjusted[listed] if candidates.locus.studies else None,
        )  # fmt: skip
        add(
            "evidence",
            None,
            signal=number,
            lbf=finding.log_bayes_factors,
            z_conditional=conditional.round(2),
            r=r.round(2),
        )
        kept = np.flatnonzero(np.isin(seen, listed))
        shown = seen[thin_locus(positions[seen], heights, r[seen] ** 2, kept)]
        add("points", shown, signal=number, r2=(r[shown] ** 2).round(3))
        if verdict.has_coverage and finding.curve is not None:
            thresholds, coverage = finding.curve
            add(
                "curves",
                np.zeros(len(coverage), int),
                signal=number,
                threshold=thresholds,
                coverage=coverage,
            )
        if fit.prepared and len(
            rivals := listed[np.isin(listed, fit.prepared.core)][:_MOST_RIVALS]
        ):
            add("rivals", rivals, signal=number, **_rival_columns(fit, verdict, rivals))
    ranked = np.flatnonzero(np.isfinite(listed_for) | (fit.chances >= _LISTED_ALONE))
    add("shortlist", ranked, signal=listed_for[ranked], pip=fit.chances[ranked])
    return {name: pl.concat(frames[::-1]) for name, frames in parts.items()}


def failed_tables(region: Region, rows: pl.DataFrame) -> Tables:
    """A locus that could not be analysed still has a row, for its lead variant."""
    lead = np.array([z_size(rows).argmax()])
    return {"signals": _rows("signals", rows, lead, _place(region, 0) | {"flags": "failed"})}


def join_loci(loci: Sequence[Tables]) -> Tables:
    """All loci's rows, with their signals numbered from 1 throughout."""
    firsts = np.cumsum([1, *(len(locus["signals"]) for locus in loci)])
    joined = {}
    for name in _LOCUS_TABLES.split():
        parts = [
            (locus[name], first)
            for locus, first in zip(loci, firsts, strict=False)
            if name in locus
        ]
        table = pl.concat([_SCHEMAS[name].to_frame(), *(part for part, _ in parts)], rechunk=True)
        if "signal" in table and parts:
            offsets = np.repeat([first for _, first in parts], [len(part) for part, _ in parts])
            table = table.with_columns(table["signal"] + pl.Series(offsets))
        joined[name] = table
    return joined


def _rows(
    name: str, table: pl.DataFrame, variants: IntArray | None, own: Mapping[str, object]
) -> pl.DataFrame:
    """A row for each of these candidates, or for all. Columns not in `own` are the table's."""
    schema, present = _SCHEMAS[name], set(table.columns)
    taken = table[[key for key in schema if key in present and key not in own] or ["pos"]]
    taken = taken if variants is None else taken[variants]
    columns, given = [], taken.to_dict()
    for key, kind in schema.items():
        value = own.get(key, given.get(key))
        if isinstance(value, np.ndarray):
            value = pl.Series(key, value, nan_to_null=True)
        elif not isinstance(value, pl.Series):
            value = pl.Series(key, [value if value == value else None] * min(len(taken), 1), kind)
            value = value.new_from_index(0, len(taken)) if len(taken) > 1 else value
        columns.append(value if value.dtype == kind else value.cast(kind))
    return pl.DataFrame(columns)


def _untested(table: pl.DataFrame, variants: IntArray) -> pl.DataFrame:
    """The table without these variants' statistics."""
    sound = ~pl.int_range(pl.len()).is_in(variants.tolist())
    return table.with_columns(pl.when(sound).then(pl.col(_STATISTICS)), pl.col("tested") & sound)


def _correlations(fit: Fit, top: int) -> FloatArray:
    if not (fit.prepared and fit.prepared.observed.usable[top]):
        return np.full(len(fit.chances), np.nan)
    r = np.clip(fit.prepared.observed.linkage(np.array([top]))[0], -1, 1)
    return np.where(r == 0, np.nan, r)


def _place(region: Region, number: int) -> dict[str, object]:
    ends = {"locus_start": region.start, "locus_end": region.end}
    return {"signal": number, "locus": str(region), **ends}


def _rival_columns(fit: Fit, verdict: Verdict, rivals: IntArray) -> dict[str, object]:
    """The top variants' evidence and LD, which is what planning a larger study needs."""
    assert fit.prepared
    finding, given = verdict.finding, verdict.finding.conditional
    r = conditional_correlations(fit.prepared, rivals, given.others)
    signs = np.where(r[0] < 0, -1, 1)
    curse = abs(fit.prepared.locus.z[finding.top]) - abs(verdict.effect.mean[0])
    mean_z = float(max(abs(given.z[finding.top]) - max(curse, 0), 0))
    r = (r * signs * signs[:, None]).round(4)
    return {"pip": finding.pip[rivals], "z": np.abs(given.z[rivals]), "mean_z": mean_z, "r": r}


def _signal_columns(
    candidates: Candidates, fit: Fit, verdict: Verdict, tested: np.ndarray
) -> dict[str, object]:
    finding, locus, top = verdict.finding, candidates.locus, verdict.finding.top
    lead, given = candidates.table.row(top, named=True), finding.conditional
    mean, sd, low, high = (float(part[0]) for part in verdict.effect.parts())
    members = finding.adjusted.indices
    columns = _set_columns("standard", finding.standard, verdict.has_coverage) | {
        "pip": finding.pip[top],
        "flags": ";".join(verdict.flags) or None,
        "standard_coverage_given_size": finding.standard.coverage_given_size
        if verdict.has_coverage
        else None,
        "prior_sd": lead["se"] and finding.prior_sd,
        "z": locus.z[top],
        "z_joint": given.z[top],
        "z_corrected": mean,
        "se_z_corrected": sd,
        "set_start": int(locus.positions[members].min()),
        "set_end": int(locus.positions[members].max()),
    }
    if locus.studies:
        columns |= _set_columns("adjusted", finding.adjusted, verdict.has_coverage) | {
            "adjusted_threshold": finding.adjusted.threshold,
            "mass_without_ld": mass_without_ld(locus, finding),
            "mass_untested": min(finding.pip[~tested].sum(), 1.0),
            "purity": fit.prepared and purity(fit.prepared, members),
        }
    if lead["beta"] is not None and lead["se"] is not None:
        unit = float(effect_per_z(lead["beta"], lead["se"], lead["z"]))
        columns |= {
            "beta_corrected": mean * unit,
            "beta_corrected_low": low * unit,
            "beta_corrected_high": high * unit,
            "beta_joint": given.z[top] * given.se[top] * unit / lead["se"],
            "se_joint": given.se[top],
        }
    return columns


def _set_columns(name: str, credible: CredibleSet, has_coverage: bool) -> dict[str, object]:
    values: dict[str, object] = {"size": len(credible), "mass": credible.mass}
    if has_coverage and credible.coverage_interval:
        low, high = credible.coverage_interval
        values |= {"coverage": credible.coverage, "coverage_low": low, "coverage_high": high}
    return {f"{name}_{key}": value for key, value in values.items()}
