"""A locus's findings as rows of the result's tables. Signals are numbered from 0 within it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from finecal.arrays import BoolArray, FloatArray, IntArray
from finecal.effects.correct import effect_per_z
from finecal.finemap.conditioning import conditional_correlations, purity
from finecal.finemap.expected_z import conditional_size
from finecal.finemap.fit import Fit
from finecal.finemap.flags import mass_without_ld
from finecal.finemap.locus import Locus
from finecal.finemap.sets import CredibleSet
from finecal.io.frames import rows_at
from finecal.pipeline.candidates import Candidates
from finecal.pipeline.verdicts import Verdict
from finecal.regions import Region
from finecal.results.schema import EVIDENCE, PLOTS, TABLES
from finecal.results.thinning import thin_locus
from finecal.sumstats.complete import z_size

Tables = dict[str, pl.DataFrame]
Columns = dict[str, np.ndarray]
_SCHEMAS = TABLES | PLOTS | {"evidence": EVIDENCE}
_LOCUS_TABLES = "signals variants shortlist excluded evidence points curves rivals"
# A variant is listed for a signal from the first chance, and for none from the second. That is
# about ten times the chance that any variant has before the data are seen.
_LISTED, _LISTED_ALONE = 0.001, 0.01
_MOST_RIVALS = 150
_STATISTICS = ("beta", "se", "z", "neglog10p")


def locus_tables(
    region: Region, candidates: Candidates, fit: Fit, verdicts: Sequence[Verdict]
) -> Tables:
    """Each has only the columns that this locus fills. `join_loci` gives them their schemas."""
    table, excluded = _sound_and_excluded(candidates.table, fit)
    tested, signed = table["tested"].to_numpy(), table["z"].is_not_null().to_numpy()
    seen, positions = np.flatnonzero(tested), candidates.locus.positions
    heights, listed_for = table["neglog10p"].to_numpy()[seen], np.full(len(table), np.nan)
    signals: list[dict[str, object]] = []
    parts: dict[str, list[Columns]] = defaultdict(list)
    rivals: list[pl.DataFrame] = []

    def add(name: str, variants: IntArray, **own: np.ndarray) -> None:
        parts[name].append({"row": variants, "signal": np.full(len(variants), number), **own})

    for number, verdict in enumerate(verdicts):
        finding, r = verdict.finding, _correlations(fit, verdict.finding.top)
        standard, adjusted = np.zeros((2, len(table)), dtype=np.bool_)
        standard[finding.standard.indices] = adjusted[finding.adjusted.indices] = True
        is_listed = standard | adjusted | (finding.pip >= _LISTED)
        listed = np.flatnonzero(is_listed)
        listed = listed[np.argsort(-finding.pip[listed], kind="stable")]
        listed_for[is_listed & np.isnan(listed_for)] = number
        conditional = np.where(tested & signed, finding.conditional.z, np.nan)

        lead = table.row(finding.top, named=True)
        own = _signal_columns(candidates.locus, fit, verdict, lead, tested)
        signals.append(lead | _place(region, number) | own)
        add(
            "variants", listed, pip=finding.pip[listed], r2=(r[listed] ** 2).round(5),
            z_conditional=conditional[listed], in_standard=standard[listed],
            **{"in_adjusted": adjusted[listed]} if candidates.locus.studies else {},
        )  # fmt: skip
        evidence = {"lbf": finding.log_bayes_factors, "z_conditional": conditional.round(2)}
        evidence["r"] = r.round(2)
        add("evidence", np.arange(len(r)), **{k: v.astype(np.float32) for k, v in evidence.items()})
        kept = np.flatnonzero(is_listed[seen])
        shown = seen[thin_locus(positions[seen], heights, r[seen] ** 2, kept)]
        add("points", shown, r2=(r[shown] ** 2).round(3))
        if verdict.has_coverage and finding.curve is not None:
            thresholds, coverage = finding.curve
            add("curves", np.zeros(len(coverage), int), threshold=thresholds, coverage=coverage)
        if fit.prepared and len(best := listed[np.isin(listed, fit.prepared.core)][:_MOST_RIVALS]):
            rivals.append(_rivals(fit, verdict, best, number))
    ranked = np.flatnonzero(np.isfinite(listed_for) | (fit.chances >= _LISTED_ALONE))
    parts["shortlist"] = [{"row": ranked, "signal": listed_for[ranked], "pip": fit.chances[ranked]}]
    tables = {name: _rows(name, table, each) for name, each in parts.items()}
    tables |= {"rivals": pl.concat(rivals)} if rivals else {}
    return tables | {"signals": _signal_rows(signals), "excluded": excluded}


def failed_tables(region: Region, rows: pl.DataFrame) -> Tables:
    """A locus that could not be analysed still has a row, for its lead variant."""
    lead = rows.row(int(z_size(rows).argmax()), named=True)
    return {"signals": _signal_rows([lead | _place(region, 0) | {"flags": "failed"}])}


def join_loci(loci: Sequence[Tables]) -> Tables:
    """All loci's rows, with their signals numbered from 1 throughout."""
    firsts = np.cumsum([1, *(len(locus["signals"]) for locus in loci)])
    joined = {}
    for name in _LOCUS_TABLES.split():
        having = [number for number, locus in enumerate(loci) if name in locus]
        parts, empty = [loci[number][name] for number in having], _SCHEMAS[name].to_frame()
        table = pl.concat(parts, how="diagonal_relaxed") if parts else empty
        table = table if name == "evidence" else table.rechunk()  # That one is too large to copy.
        table = pl.concat(
            [empty, table.cast({c: empty[c].dtype for c in table.columns})], how="diagonal"
        )
        if "signal" in table and parts:
            offsets = np.repeat(firsts[having], [len(part) for part in parts])
            table = table.with_columns(table["signal"] + pl.Series(offsets))
        joined[name] = table
    return joined


def _signal_rows(signals: Sequence[Mapping[str, object]]) -> pl.DataFrame:
    known = [{key: value for key, value in row.items() if value == value} for row in signals]
    return pl.from_dicts(known, TABLES["signals"])


def _rows(name: str, table: pl.DataFrame, parts: Sequence[Columns]) -> pl.DataFrame:
    """One table from each signal's own columns, and the candidates' at each part's `row`."""
    own = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    rows, others = own.pop("row"), set(table.columns) - set(own)
    columns = [pl.Series(key, values, nan_to_null=True) for key, values in own.items()]
    taken = [key for key in _SCHEMAS[name] if key in others]
    return rows_at(table, rows, taken).hstack(columns) if taken else pl.DataFrame(columns)


def _sound_and_excluded(table: pl.DataFrame, fit: Fit) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The candidates without contradicted statistics, and the rows that the model did not use."""
    unused = np.flatnonzero(table["reason"].is_not_null().to_numpy())
    excluded = rows_at(table, unused, ["chrom", "pos", "id", "reason"])
    if not (fit.prepared and len((bad := fit.prepared.excluded).variants)):
        return table, excluded
    reasons = np.where(bad.flipped, "its sign", "its z") + " contradicts its proxies'"
    own = {"row": bad.variants, "reason": reasons, "z": bad.z, "z_expected": bad.expected}
    return (
        _untested(table, bad.variants[~fit.prepared.observed.usable[bad.variants]]),
        pl.concat([excluded, _rows("excluded", table, [own])], how="diagonal"),
    )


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


def _rivals(fit: Fit, verdict: Verdict, rivals: IntArray, number: int) -> pl.DataFrame:
    """The top variants' evidence and LD, which is what planning a larger study needs."""
    assert fit.prepared
    finding, given = verdict.finding, verdict.finding.conditional
    r = conditional_correlations(fit.prepared, rivals, given.others)
    signs = np.where(r[0] < 0, -1, 1)
    mean_z = conditional_size(fit.prepared.locus, finding, verdict.effect)
    columns = {
        "signal": np.full(len(r), number),
        "pip": finding.pip[rivals],
        "z": np.abs(given.z[rivals]),
        "mean_z": np.full(len(r), mean_z),
        "r": pl.Series((r * signs * signs[:, None]).round(4).astype(np.float32)).arr.to_list(),
        "weight": fit.prepared.locus.weights[rivals].astype(np.float64),
    }
    return pl.DataFrame(columns)


def _signal_columns(
    locus: Locus, fit: Fit, verdict: Verdict, lead: Mapping[str, float], tested: BoolArray
) -> dict[str, object]:
    finding, top, given = verdict.finding, verdict.finding.top, verdict.finding.conditional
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
