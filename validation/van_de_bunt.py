"""van de Bunt et al. (2015): how well credible sets do in a meta-analysis of ten studies."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

import finecal as fc
from validation.data import REGIONS, region
from validation.pages import percent, rate, table

FREQUENCIES, ODDS_RATIOS = (0.05, 0.1, 0.2, 0.5), (1.0, 1.1, 1.2, 1.5)
GENOTYPING = {"sequence": None, "array": fc.Array(), "failure": fc.Array(failure=0.05)}
PUBLISHED = {"prior_sd": 0.2, "coverage_model": "published", "uneven": "rescale"}
REPLICATES, PREVALENCE, CODING = 1000, 0.0055, 0.02
SMALL, HOLDS = pl.col("size") < 10, pl.col("holds") > 0


def studies(african: int = 0, european: str | None = "CEU") -> list[fc.Study]:
    populations = [european] * (10 - african) + ["YRI"] * african
    return [fc.Study(population=name, cases=1000, controls=1000) for name in populations]


def cause_at(frequency: float, odds_ratio: float, **more: Any) -> fc.Cause:
    return fc.Cause(frequency=frequency, odds_ratio=odds_ratio, prevalence=PREVALENCE, **more)


def _coding(haplotypes: fc.Haplotypes, rng: np.random.Generator) -> np.ndarray:
    """A random few variants, which include one that can be the cause at a frequency of 10%."""
    people = haplotypes.alleles.reshape(-1, 2, len(haplotypes.variants))[haplotypes.members("CEU")]
    coding = rng.random(len(haplotypes.variants)) < CODING
    coding[rng.choice(np.flatnonzero(np.abs(people.mean(axis=(0, 1)) - 0.1) < 0.01))] = True
    return coding


def _experiments(name: str, seed: int) -> Iterator[tuple[tuple, fc.Design, fc.Cause, dict]]:
    """One region's share of every experiment: its key, design, cause and options."""
    haplotypes, design = region(name), None
    coding = _coding(haplotypes, np.random.default_rng(seed))
    for kind, array in GENOTYPING.items():
        design = fc.Design(haplotypes, studies(), array=array, like=design)
        for cell in product(FREQUENCIES, ODDS_RATIOS):
            strategies = ["lead", "r2>0.9", "standard"]
            yield ("grid", kind, *cell), design, cause_at(*cell), {"strategies": strategies}
            yield ("99%", kind, *cell), design, cause_at(*cell), {"level": 0.99}
        if kind == "failure":
            for cell in product(FREQUENCIES, ODDS_RATIOS[1:]):
                yield ("completed", *cell), design, cause_at(*cell), {"uneven": "impute"}
            continue
        yield ("wide prior", kind), design, cause_at(0.1, 1.2), {"prior_sd": 0.4**0.5}
        for fold in (1, 10):
            weights = {"weights": np.where(coding, fold, 1.0)}
            yield ("coding", kind, fold), design, cause_at(0.1, 1.2, among=coding), weights
        two = cause_at(0.1, 1.2, count=2, r2=(0, 0.05))
        yield ("two", kind), design, two, {"strategies": ["standard", "separated"]}
    for african, frequency in product((1, 3, 5, 10), (0.1, 0.2)):
        design = fc.Design(haplotypes, studies(african), array=fc.Array(), like=design)
        strategies = {"strategies": ["lead", "standard"]}
        yield ("YRI", african, frequency), design, cause_at(frequency, 1.2), strategies


class Trials:
    """Every experiment's replicates, spread evenly over the regions."""

    def __init__(self, regions: list[str], replicates: int) -> None:
        parts = defaultdict(list)
        for number, name in enumerate(regions):
            shared = PUBLISHED | {"strategies": ["standard"], "seed": number}
            own = len(range(number, replicates, len(regions)))
            for key, design, cause, options in _experiments(name, number):
                parts[key].append(
                    fc.try_strategies(design, cause, replicates=own, **shared | options)
                )
        self._frames = {key: pl.concat(frames) for key, frames in parts.items()}

    def of(self, *key: Any, strategy: str = "standard") -> pl.DataFrame:
        return self._frames[key].filter(strategy=strategy)

    def share(self, event: pl.Expr, *key: Any, strategy: str = "standard") -> str:
        return rate(self.of(*key, strategy=strategy).select(event).to_series())

    def figure(self, name: str, *key: Any, strategy: str = "standard") -> tuple[float, float]:
        summary = fc.summarise_strategies(self.of(*key, strategy=strategy))
        return summary[name][0], summary[f"{name}_error"][0]

    def size(self, name: str, *key: Any, strategy: str = "standard") -> str:
        return "{:.0f} ± {:.1f}".format(*self.figure(name, *key, strategy=strategy))

    def ratio(self, name: str, above: tuple, below: tuple) -> str:
        (top, top_error), (bottom, bottom_error) = (self.figure(name, *k) for k in (above, below))
        ratio = top / bottom if bottom else np.nan
        return f"{ratio:.2f} ± {np.hypot(top_error, ratio * bottom_error) / (bottom or 1):.2f}"


def _grid(trials: Trials) -> pl.DataFrame:
    return pl.concat(
        fc.summarise_strategies(trials.of("grid", kind, *cell)).with_columns(
            genotyping=pl.lit(kind),
            ancestry=pl.lit(None, pl.String),
            power=fc.power(studies(), cause_at(*cell)),
            log_size=trials.of("grid", kind, *cell)["size"].log().implode(),
            coverage_99=trials.of("99%", kind, *cell).select(HOLDS.mean()).item(),
        )
        for kind, cell in product(GENOTYPING, product(FREQUENCIES, ODDS_RATIOS[1:]))
    )


def _rows(t: Trials, grid: pl.DataFrame) -> Iterator[tuple[str, str, str]]:
    """What was measured, the published figure and ours."""
    published = {"sequence": "98.5, 99.8", "array": "97.8, 99.6", "failure": "little less"}
    for (kind,), cells in grid.group_by("genotyping", maintain_order=True):
        count = len(t.of("grid", kind, 0.1, 1.2))
        medians = (percent(cells[name].median(), count) for name in ("coverage", "coverage_99"))
        label = kind.replace("failure", "array with 5% failure")
        yield f"Median coverage of 95% and 99% sets, {label}", published[kind], ", ".join(medians)
    cells = product(FREQUENCIES, ODDS_RATIOS[1:])
    completed = np.median([t.of("completed", *cell).select(HOLDS.mean()).item() for cell in cells])
    yield "The same for 95% sets, with finecal's `--uneven impute`", "", percent(completed, count)

    def both(figure: Any) -> str:
        return " and ".join(figure(kind) for kind in ("sequence", "array"))

    def lead(*key: Any) -> str:
        return t.share(HOLDS, *key, strategy="lead")

    weakest = [t.share(HOLDS, "grid", kind, 0.05, 1.1) for kind in ("array", "failure")]
    yield "Coverage at 5%, OR 1.1, without and with failure", "lower with", " and ".join(weakest)
    yield "50%, OR 1.5: lead is causal", "79 and 70", both(lambda k: lead("grid", k, 0.5, 1.5))
    yield "5%, OR 1.1: lead is causal", "2.4", lead("grid", "array", 0.05, 1.1)
    for cell, median, small in (
        ((0.5, 1.5), "1 and 2", "88.4 and 85.5"),
        ((0.1, 1.2), "15 and 24", "36.9 and 28.4"),
    ):
        name = "{:.0%}, OR {}".format(*cell)
        yield (
            f"{name}: median set",
            median,
            both(lambda k, c=cell: t.size("median_size", "grid", k, *c)),
        )
        yield (
            f"{name}: under ten variants",
            small,
            both(lambda k, c=cell: t.share(SMALL, "grid", k, *c)),
        )
    yield (
        "10%, OR 1.2: 90th percentile",
        "96 and 183",
        both(lambda k: t.size("size_90", "grid", k, 0.1, 1.2)),
    )
    yield "10%, OR 1.2: power", "58.5", percent(fc.power(studies(), cause_at(0.1, 1.2)))
    yield (
        "10%, OR 1.2: median set with W = 0.4",
        "",
        both(lambda k: t.size("median_size", "wide prior", k)),
    )
    yield "50%, OR 1.2: under ten variants", "about 60", t.share(SMALL, "grid", "array", 0.5, 1.2)
    yield (
        "5%, OR 1.1: over 500 variants",
        "95.3",
        t.share(pl.col("size") > 500, "grid", "array", 0.05, 1.1),
    )
    yield "OR 1, at 10%: median set", "", t.size("median_size", "grid", "array", 0.1, 1.0)

    def r2(kind: str) -> str:
        trials = grid.filter(genotyping=kind).explode("log_size")
        return f"{trials.select(pl.corr('log_size', 'power')).item() ** 2:.2f}"

    yield "r² of log set size with power", "0.61 and 0.68", both(r2)
    proxies = t.of("grid", "array", 0.1, 1.2, strategy="r2>0.9").filter(SMALL)
    yield "10%, OR 1.2: r² > 0.9 sets under ten that miss", "24", rate(proxies["holds"] == 0)

    for frequency, leads, gain in ((0.1, "27 and 46", "1.5"), (0.2, "45 and 60", "1.3")):
        name, none, five = (
            f"{frequency:.0%}, OR 1.2",
            ("grid", "array", frequency, 1.2),
            ("YRI", 5, frequency),
        )
        yield (
            f"{name}: lead is causal, with 0 and 5 YRI studies",
            leads,
            f"{lead(*none)} and {lead(*five)}",
        )
        yield (
            f"{name}: the same with 1, 3 and 10",
            "",
            ", ".join(lead("YRI", k, frequency) for k in (1, 3, 10)),
        )
        yield f"{name}: gain in success with 5", gain, t.ratio("success", five, none)

    shrink = both(lambda k: t.ratio("median_size", ("coding", k, 1), ("coding", k, 10)))
    yield "Tenfold coding prior: times smaller", "1.4 and 1.5", shrink
    success = (t.share(SMALL & HOLDS, "coding", "array", fold) for fold in (1, 10))
    yield "Tenfold coding prior: success", "26.9 to 35.8", " to ".join(success)
    yield "Two causes: median set", "19 and 35", both(lambda k: t.size("median_size", "two", k))
    for held, label, figure in ((1, "one", "30.5"), (2, "both", "5.2")):
        event = SMALL & (pl.col("holds") == held)
        yield f"Two causes: a set under ten holds {label}", figure, t.share(event, "two", "array")
    caught = (
        t.share(pl.col("holds") == 2, "two", "array", strategy=s) for s in ("standard", "separated")
    )
    yield "Two causes: both are held, before and after separating signals", "", " to ".join(caught)
    yield (
        "Two causes: median of the separated sets together",
        "",
        t.size("median_size", "two", "array", strategy="separated"),
    )


def run(options: Any) -> Iterator[tuple[str, str]]:
    regions = ["TYK2"] if options.quick else REGIONS
    trials = Trials(regions, 10 if options.quick else REPLICATES)
    grid = _grid(trials)
    fc.plots.plan(grid).save(options.figures / "van-de-bunt.svg")
    names = ("experiment", "published", "finecal")
    yield "van-de-bunt", table(dict(zip(names, row, strict=True)) for row in _rows(trials, grid))
