"""The tables behind the signals' figures, for all signals at once. Each has a `signal` column."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from finecal.normal import neglog10p_of
from finecal.report.findings import locus_key, study_names
from finecal.report.plots.locus import gene_lanes
from finecal.results.contents import Contents
from finecal.results.derived import Z_95, variant_name, with_derived
from finecal.results.thinning import thin_signals

# Signals closer than this share of the plot's width share one label.
_LABEL_ROOM = 0.09
_MOST_IN_LABEL = 3
_POINT = ("signal", "id", "pos", pl.col("neglog10p").round(2), pl.col("r2").round(2))


def only(result: Contents, signals: Collection[int]) -> Contents:
    """The result with these signals' rows alone. `signals` keeps the others of their loci too."""
    own = pl.col("signal").is_in(list(signals))
    plots = {name: t.filter(own) if "signal" in t else t for name, t in result.plots.items()}
    tables = {
        name: getattr(result, name).filter(own) for name in ("variants", "studies", "lazy_evidence")
    }
    if result.is_qtl:  # The folder keeps points for its strongest traits alone.
        lacking = pl.Series(list({*signals} - {*plots["points"]["signal"]}), dtype=pl.Int64)
        marginal = replace(
            result, lazy_evidence=result.lazy_evidence.with_columns(z_conditional="z")
        )
        points = _given_others(marginal, lacking, tables["variants"].select("signal", "pos"), 1)
        plots["points"] = pl.concat([plots["points"], points], how="diagonal_relaxed")
    neighbours = result.signals.filter(own.any().over(locus_key(result.signals)))
    return with_derived(replace(result, signals=neighbours, plots=plots, **tables))


def signal_values(result: Contents) -> pl.DataFrame:
    """The single values that each signal's layouts read."""
    signals = result.signals
    of_trait = pl.format(" of {}", "trait") if "trait" in signals else pl.lit("")
    return signals.select(
        "signal",
        heading=pl.format("Signal {}{}: {}, chromosome {}", "signal", of_trait, "id", "chrom"),
        caption=pl.format("Signal {}: {}", "signal", "id"),
        first="locus_start",
        last="locus_end",
        level=pl.lit(result.record["options"]["level"]),
        standard=pl.col("standard_coverage").round(4),
        adjusted=pl.col("adjusted_coverage").round(4),
    )


def signal_tables(result: Contents, coarseness: float = 1) -> dict[str, pl.DataFrame]:
    """With a `coarseness` above 1, plots keep fewer of the variants that no signal lists."""
    signals, listed = result.signals, result.variants.select("signal", "pos")
    points = result.plots["points"].select(*_POINT)
    if coarseness > 1:
        points = thin_signals(points, listed, coarseness)
    tops = _tops(signals)
    conditional = _given_others(result, tops.filter(~pl.col("own"))["signal"], listed, coarseness)
    # Given the other signals, their own top variants have no evidence left.
    conditional_tops = tops.join(conditional, on="signal", how="semi").with_columns(
        neglog10p=pl.when("own").then("conditional").otherwise(0)
    )
    regions = signals.select(
        "signal", "chrom", "nearest_gene", first="locus_start", last="locus_end"
    )
    return {
        "points": points,
        "tops": tops.drop("conditional"),
        "conditional": conditional,
        "conditional_tops": conditional_tops.drop("conditional"),
        "genes": gene_lanes(result.plots["genes"], regions).drop("nearest_gene"),
        "curve": result.plots["curves"].select("signal", pl.col("threshold", "coverage").round(4)),
        "studies": _studies(result),
    }


def _given_others(
    result: Contents, signals: pl.Series, listed: pl.DataFrame, coarseness: float
) -> pl.DataFrame:
    """Points are thinned by z², which goes nearly as −log10 p and costs far less."""
    z, r = (pl.col(name).cast(pl.Float64) for name in ("z_conditional", "r"))
    rows = result.lazy_evidence.filter(pl.col("signal").is_in(signals.implode()), z.is_not_null())
    points = thin_signals(rows.with_columns(neglog10p=z**2, r2=r**2).collect(), listed, coarseness)
    heights = neglog10p_of(points.select(z).to_series().to_numpy())
    return points.with_columns(variant_name(), neglog10p=heights).select(*_POINT)


def _tops(signals: pl.DataFrame) -> pl.DataFrame:
    """For each signal, the top variants of its locus. The others have their numbers as labels."""
    key = locus_key(signals)
    conditional = pl.Series(neglog10p_of(signals["z_joint"].to_numpy()), nan_to_null=True)
    each = signals.select(*key, "id", "pos", "neglog10p", opens="signal", conditional=conditional)
    room = (pl.col("locus_end") - pl.col("locus_start")) * _LABEL_ROOM
    pairs = (
        signals.select(*key, "signal", room=room).join(each, on=key).sort("signal", "pos", "opens")
    )
    pairs = pairs.with_columns(own=pl.col("signal") == pl.col("opens"))
    apart = (pl.col("pos").diff() > pl.col("room")).fill_null(True).cum_sum()
    pairs = pairs.with_columns(cluster=apart.over("signal", "own"))
    numbers = pl.col("opens").sort().cast(pl.String).str.join(", ")
    label = (
        pl.when(pl.len() > _MOST_IN_LABEL)
        .then(pl.format("{} signals", pl.len()))
        .otherwise(numbers)
    )
    in_middle = pl.int_range(pl.len()) == pl.len() // 2
    return pairs.select(
        "signal", "opens", "own", "id", "pos", pl.col("neglog10p", "conditional").round(2),
        label=pl.when(in_middle & ~pl.col("own")).then(label).over("signal", "own", "cluster"),
        label_pos=pl.col("pos").mean().over("signal", "own", "cluster").round(),
    ).sort("signal", "own", maintain_order=True)  # fmt: skip


def _studies(result: Contents) -> pl.DataFrame:
    """Each study's effect at the top variant, and then the pooled one."""
    pooled = result.signals.join(result.studies, on="signal", how="semi")
    columns = ("signal", "study", "beta", "se", "eaf", "n")
    return (
        pl.concat(
            [
                result.studies.select(columns).with_columns(study_names(result), pooled=False),
                pooled.with_columns(study=pl.lit("All studies")).select(*columns, pooled=True),
            ]
        )
        .sort("signal", maintain_order=True)
        .with_columns(
            low=pl.col("beta") - Z_95 * pl.col("se"), high=pl.col("beta") + Z_95 * pl.col("se")
        )
    )
