"""A run's tables beside the truth, and the figures that follow from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import nan, sqrt

import polars as pl

from validation.worlds.running import Tables
from validation.worlds.traits import SIGNIFICANT

SITE = ["trait", "chrom", "pos"]  # no two simulated variants share a position
SIGNAL = ["trait", "signal"]
CONFIDENT = 0.9
SAME_PIP = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    """Every frame has `trait` and `block`."""

    signals: pl.DataFrame
    """signals.tsv, with `holds` and `standard_holds`, and the top variant's truth: `causal`,
    `corrupted`, `true_z`, `raw_error` and `error` (in se, away from zero), and `covers`."""
    variants: pl.DataFrame
    """variants.tsv, with `causal`."""
    shortlist: pl.DataFrame
    """shortlist.tsv, with `causal`."""
    causes: pl.DataFrame
    """The truth of each causal variant, and whether it was `found` in an adjusted set."""
    corrupted: pl.DataFrame
    """The truth of each corrupted row, and whether it was `caught`."""
    loci: pl.DataFrame
    """Each block with a significant row, and the sound rows that it `lost` as contradicted."""

    @classmethod
    def stack(cls, parts: Sequence["Scored"]) -> "Scored":
        """Several worlds as one, for figures over all."""
        frames = ([getattr(part, table.name) for part in parts] for table in fields(cls))
        return cls(*(pl.concat(frame, how="diagonal_relaxed") for frame in frames))


def score(tables: Tables, truth: pl.LazyFrame) -> Scored:
    def beside(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        rows = rows.cast({"pos": pl.Int64})
        known = truth.select(*SITE, "block", *columns).join(rows.lazy(), on=SITE, how="semi")
        return rows.join(known.collect(), on=SITE, how="left", maintain_order="left")

    # A variant that is in the panel alone, being too rare in the study, is never a cause.
    causal = pl.col("causal").fill_null(False)
    variants = beside(tables.variants, "causal").with_columns(causal)
    held = variants.group_by(SIGNAL).agg(
        holds=(causal & pl.col("in_adjusted")).any(),
        standard_holds=(causal & pl.col("in_standard")).any(),
    )
    signals = (
        beside(tables.signals, "causal", "corrupted", "derived", "true_beta", "true_z")
        .join(held, on=SIGNAL, how="left", maintain_order="left")
        .with_columns(pl.col("holds", "standard_holds").fill_null(False))
    )
    contradicted = beside(_contradicted(tables.excluded), "corrupted")
    lost = contradicted.filter(pl.col("corrupted").is_null()).group_by("trait", "block").len("lost")
    hits = truth.filter(pl.col("z").abs() > SIGNIFICANT).select("trait", "block").unique().collect()
    corrupted = truth.filter(pl.col("corrupted").is_not_null()).collect()
    return Scored(
        signals=_with_errors(signals),
        variants=variants,
        shortlist=beside(tables.shortlist, "causal").with_columns(causal),
        causes=_marked(truth.filter("causal").collect(), variants.filter("in_adjusted"), "found"),
        corrupted=_marked(corrupted, contradicted, "caught"),
        loci=hits.join(lost, on=["trait", "block"], how="left").fill_null(0).sort("trait", "block"),
    )


def _contradicted(excluded: pl.DataFrame) -> pl.DataFrame:
    if "z_expected" in excluded.columns:
        return excluded.drop_nulls("z_expected").unique(SITE)
    return excluded.filter(pl.col("reason").str.contains("contradicts"))  # results format 1


def _marked(rows: pl.DataFrame, among: pl.DataFrame, name: str) -> pl.DataFrame:
    marks = among.select(SITE).unique().with_columns(pl.lit(True).alias(name))
    rows = rows.join(marks, on=SITE, how="left", maintain_order="left")
    return rows.with_columns(pl.col(name).fill_null(False))


def _with_errors(signals: pl.DataFrame) -> pl.DataFrame:
    sign = pl.when(pl.col("effect_allele") == pl.col("derived")).then(1).otherwise(-1)
    true, outward = pl.col("true_beta"), pl.col("beta").sign() / pl.col("se")
    return signals.with_columns(pl.col("true_beta", "true_z") * sign).with_columns(
        raw_error=(pl.col("beta") - true) * outward,
        error=(pl.col("beta_corrected") - true) * outward,
        covers=true.is_between("beta_corrected_low", "beta_corrected_high"),
    )


def _mean(values: pl.Series) -> float:
    return nan if (mean := values.mean()) is None else mean


def figures(scored: Scored) -> dict[str, float]:
    """Shares are from 0 to 1, and NaN where there is nothing to count."""
    signals = scored.signals
    held, confident = _mean(signals["holds"]), scored.shortlist.filter(pl.col("pip") > CONFIDENT)
    return {
        "signals": len(signals),
        "held": held,
        "held_se": sqrt(held * (1 - held) / max(len(signals), 1)),
        "claimed": _mean(signals["adjusted_coverage"]),
        "no_claim": _mean(signals["adjusted_coverage"].is_null()),
        "standard_held": _mean(signals["standard_holds"]),
        "standard_mass": _mean(signals["standard_mass"]),
        "standard_claimed": _mean(signals["standard_coverage"]),
        "median_size": signals["adjusted_size"].median() or nan,
        "mean_size": _mean(signals["adjusted_size"]),
        "found": scored.causes["found"].sum(),
        "recall": _mean(scored.causes["found"]),
        "confident": len(confident),
        "confident_causal": _mean(confident["causal"]),
        "loci_losing_a_row": _mean(scored.loci["lost"] > 0),
        "caught": _mean(scored.corrupted["caught"]),
        "bias": _mean(signals["error"]),
        "raw_bias": _mean(signals["raw_error"]),
        "rmse": sqrt(_mean(signals["error"] ** 2)),
        "raw_rmse": sqrt(_mean(signals["raw_error"] ** 2)),
        "intervals": _mean(signals["covers"]),
    }


def flags(scored: Scored) -> dict[str, int]:
    """How many signals carry each flag, commonest first."""
    names = (name for text in scored.signals["flags"].drop_nulls() for name in text.split(";"))
    return dict(Counter(names).most_common())


def agreement(first: Tables, second: Tables) -> dict[str, float]:
    """Of two runs' signals: the share that both have, and of those, with the same top `pip`."""
    one, other = (tables.signals.select(*SITE, "pip") for tables in (first, second))
    # Two signals can share a top variant, so each is told apart by its turn.
    one, other = (s.with_columns(turn=pl.int_range(pl.len()).over(SITE)) for s in (one, other))
    both = one.join(other, on=[*SITE, "turn"])
    return {
        "same_signals": len(both) / max(len(one) + len(other) - len(both), 1),
        "same_pip": _mean((both["pip"] - both["pip_right"]).abs() <= SAME_PIP),
    }
