"""Plots of one signal. Their layouts hold no data, so the page keeps one copy of each."""

from functools import cached_property

import numpy as np
import polars as pl

from finecal.errors import listed, require
from finecal.report.figure import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    Figure,
    Spec,
    category,
    guide,
    marks,
    number,
    panel,
    tips,
)
from finecal.report.plots.genome import P_AXIS
from finecal.results.contents import Contents
from finecal.results.thinning import R2_STEPS

# ColorBrewer's blue to red, which stays in order for colour-blind readers.
_R2_COLOURS = {
    "0–.2": "#4575b4",
    ".2–.4": "#abd9e9",
    ".4–.6": "#fee090",
    ".6–.8": "#fc8d59",
    ".8–1": "#d73027",
}
SET_COLOURS = {"standard": BLUE, "adjusted": ORANGE}
_MOST_LANES = 8
_CHARACTERS_ACROSS = 90  # of gene names, in a plot of ordinary width


class SignalData:
    """The frames behind each signal's plots."""

    def __init__(self, result: Contents) -> None:
        self._result = result
        self._rows = {row["signal"]: row for row in result.signals.rows(named=True)}

    @cached_property
    def _parts(self) -> dict[str, dict[tuple[object, ...], pl.DataFrame]]:
        result, megabases = self._result, (pl.col("pos") / 1e6).alias("mb")
        height = pl.col("neglog10p").round(2)
        step = pl.sum_horizontal(pl.col("r2") >= edge for edge in R2_STEPS)
        linkage = pl.when(pl.col("r2").is_not_null()).then(
            step.replace_strict(dict(enumerate(_R2_COLOURS)), return_dtype=pl.String)
        )
        points = result.plots["points"].sort("signal", "r2", maintain_order=True)
        frames = {
            "points": points.select(
                "signal", "id", "pos", height, pl.col("r2").round(2), linkage=linkage
            ),
            "variants": result.variants.select(pl.exclude("chrom"), megabases).with_columns(
                pl.col(pl.Float64).exclude("mb").round_sig_figs(4)
            ),
            "curve": result.plots["curves"].with_columns(pl.col("threshold", "coverage").round(4)),
        }
        return {
            name: {(None,): frame.drop("signal").clear()}
            | frame.partition_by("signal", as_dict=True, include_key=False)
            for name, frame in frames.items()
        }

    def __getitem__(self, signal: int) -> dict[str, pl.DataFrame]:
        require(
            signal in self._rows,
            f"There is no signal {signal}. The signals are {listed(self._rows)}.",
        )
        row, level = self._rows[signal], self._result.record["options"]["level"]
        data = {name: parts.get((signal,), parts[None,]) for name, parts in self._parts.items()}
        sets = {
            "set": list(SET_COLOURS), "level": [level] * 2,
            "threshold": [level, row["adjusted_threshold"]],
            "coverage": [row["standard_coverage"], row["adjusted_coverage"]],
            "size": [row["standard_size"], row["adjusted_size"]],
        }  # fmt: skip
        top = {
            name: [row[name]]
            for name in ("id", "pos", "neglog10p", "chrom", "locus_start", "locus_end")
        }
        return data | {
            "sets": pl.DataFrame(sets),
            "top": pl.DataFrame(top),
            "genes": self._genes(row),
        }

    def _genes(self, row: dict[str, int]) -> pl.DataFrame:
        """The locus's genes, each in the first lane where it and its name have room."""
        genes, first, last = self._result.plots["genes"], row["locus_start"], row["locus_end"]
        if not len(genes):
            return genes
        genes = genes.filter(
            pl.col("end") >= first, pl.col("start") <= last, chrom=row["chrom"]
        ).sort("start")
        genes = genes.with_columns(
            pl.col("start", "end").clip(first, last), pl.col("name").fill_null("")
        )
        starts, ends = genes["start"].to_numpy(), genes["end"].to_numpy()
        half = (
            (genes["name"].str.len_chars().to_numpy() + 3) * (last - first) / _CHARACTERS_ACROSS / 2
        )
        middles = np.clip((starts + ends) / 2, first + half, last - half)
        free, lanes = np.full(len(genes), -np.inf), []
        for left, right in zip(
            np.minimum(starts, middles - half), np.maximum(ends, middles + half), strict=True
        ):
            lanes.append(int((free < left).argmax()))
            free[lanes[-1]] = right
        lane = pl.Series(lanes, dtype=pl.Int64)
        arrow = pl.col("strand").replace_strict({"+": "→", "-": "←"}, default="")
        # Genes that find no lane share the last one, and keep their name for the tooltip.
        label = pl.when(lane < _MOST_LANES).then(pl.col("name") + arrow).otherwise(pl.lit(""))
        return genes.with_columns(lane=lane.clip(0, _MOST_LANES), middle=middles, label=label)


def regional(result: Contents, signal: int = 1) -> Figure:
    """−log10 p by r² to the top variant, with `pip` and both sets beneath, and genes if given."""
    data = SignalData(result)[signal]
    return Figure(
        regional_layout(has_ld=data["points"]["r2"].count() > 0, has_genes=len(data["genes"]) > 0),
        data,
    )


def coverage_curve(result: Contents, signal: int = 1) -> Figure:
    """Coverage at every threshold, with the standard and the adjusted one."""
    data = SignalData(result)[signal]
    require(len(data["curve"]), f"Signal {signal} has no coverage: that needs LD for its variants.")
    return Figure(coverage_layout(), data)


def regional_layout(*, has_ld: bool, has_genes: bool) -> Spec:
    domain = [{"expr": f"data('top')[0].locus_{end}"} for end in ("start", "end")]

    def along(field: str, labelled: bool) -> Spec:
        title = {"expr": "'Chromosome ' + data('top')[0].chrom + ' (Mb)'"}
        axis = (
            {"labelExpr": "format(datum.value / 1e6, '.4~f')", "title": title}
            if labelled
            else {"labels": False, "title": None}
        )
        return number(
            field, scale={"domain": domain, "nice": False, "zero": False, "padding": 8}, axis=axis
        )

    x, height = along("pos", False), number("neglog10p", P_AXIS)
    colour: Spec = {"value": GREY}
    if has_ld:
        colour = category("linkage", _R2_COLOURS, "r²", legend={"offset": 18}) | {
            "condition": {"test": "!isValid(datum.r2)", "value": PALE}
        }
    dot = {"type": "point", "size": 34, "stroke": INK, "strokeWidth": 0.25, "invalid": None}
    tooltip = tips(
        id="Variant",
        pos="Position:,d",
        neglog10p=f"{P_AXIS}:.2f",
        **({"r2": "r²:.2f"} if has_ld else {}),
    )
    name = {"type": "text", "dy": -13, "fontSize": 11, "color": INK, "limit": 150}
    association = panel(
        marks("points", dot, x=x, y=height, color=colour, tooltip=tooltip),
        marks(
            "top",
            {
                "type": "point",
                "shape": "diamond",
                "size": 120,
                "color": "#6a3d9a",
                "opacity": 1,
                "stroke": "white",
            },
            x=x,
            y=height,
            tooltip=tooltip[:3],
        ),
        marks("top", name, x=x, y=height, text={"field": "id"}),
        width=620,
        height=220,
    )

    x, pip = along("pos", not has_genes), number("pip", "pip", axis={"tickCount": 3})
    sets = SET_COLOURS if has_ld else {"standard": BLUE}
    shapes: dict[str, Spec] = {
        "standard": {"size": 26},
        "adjusted": {"size": 95, "filled": False, "strokeWidth": 1.6},
    }
    tooltip = tips(id="Variant", pos="Position:,d", pip="pip:.3f")
    members = [
        marks(
            "variants",
            {"type": "point", **shapes[name]},
            x=x,
            y=pip,
            color=category("set", sets, "In the set"),
            tooltip=tooltip,
        )
        | {"transform": [{"filter": f"datum.in_{name}"}, {"calculate": f"'{name}'", "as": "set"}]}
        for name in reversed(sets)
    ]
    stems = marks("variants", {"type": "rule", "color": PALE}, x=x, y=pip, y2={"datum": 0})
    others = marks(
        "variants", {"type": "point", "size": 14, "color": GREY}, x=x, y=pip, tooltip=tooltip
    )
    panels = [association, panel(stems, others, *members, width=620, height=95)]
    if has_genes:
        lane = {"field": "lane", "type": "ordinal", "axis": None}
        bodies = marks(
            "genes",
            {
                "type": "rule",
                "strokeWidth": 4,
                "strokeCap": "square",
                "color": "#52606d",
                "yOffset": 6,
            },
            x=along("start", True),
            x2={"field": "end"},
            y=lane,
            tooltip=tips(name="Gene", strand="Strand"),
        )
        names = marks(
            "genes",
            {"type": "text", "fontSize": 10, "fontStyle": "italic", "dy": -3},
            x=along("middle", True),
            y=lane,
            text={"field": "label"},
        )
        panels.append(panel(bodies, names, width=620) | {"height": {"step": 22}})
    return {"vconcat": panels, "spacing": 6, "resolve": {"scale": {"color": "independent"}}}


def coverage_layout() -> Spec:
    x = number("threshold", "Threshold of mass", scale={"domain": [0.5, 1]})
    y = number("coverage", "Coverage", scale={"zero": False, "domainMax": 1})
    colour = category("set", SET_COLOURS)
    tooltip = tips(set="Set", size="Variants:d", threshold="Threshold:.3f", coverage="Coverage:.3f")
    size = {
        "field": "set",
        "type": "ordinal",
        "sort": list(SET_COLOURS),
        "scale": {"domain": list(SET_COLOURS), "range": [130, 50]},
        "legend": None,
    }
    return panel(
        marks("curve", {"type": "line", "color": INK, "strokeWidth": 1.5, "clip": True}, x=x, y=y),
        guide("sets", y=number("level")),
        marks("sets", {"type": "rule", "clip": True}, x=x, color=colour),
        marks(
            "sets",
            {"type": "point", "opacity": 1, "clip": True},
            x=x,
            y=y,
            color=colour,
            size=size,
            tooltip=tooltip,
        ),
        width=260,
    )
