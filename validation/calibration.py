"""Whether sets, coverage, pip and corrected effects are true, in every rough world."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan

import polars as pl

import finecal as fc
from validation.pages import percent, rate, table
from validation.peers import susie
from validation.peers.released import released
from validation.worlds import running
from validation.worlds.catalogue import WORLDS
from validation.worlds.genotypes import SPLITS
from validation.worlds.instances import Instance, instance
from validation.worlds.scoring import Scored, agreement, figures, flags, score

LEVEL = 0.95
QUICK_WORLDS = ("some", "strong", "missing", "bad_rows", "qtl")
# A sound method is this many standard errors short about once in 500 tries.
CLEARLY = 3
CLEAN_WORLDS = ("few", "some", "many")
# Other options are tried on the first share of a world's traits, and another seed on the second.
PART, RESEEDED = 0.25, 0.1
GROUPS = {
    "abs. z under 6.5": pl.col("z_joint").abs() < 6.5,
    "abs. z over 20": pl.col("z_joint").abs() > 20,
    "one variant": pl.col("adjusted_size") == 1,
    "two or three variants": pl.col("adjusted_size").is_between(2, 3),
    "smaller than the standard set": pl.col("adjusted_size") < pl.col("standard_size"),
    "flagged": pl.col("flags").is_not_null(),
    "not flagged": pl.col("flags").is_null(),
}
SUSIE_SETTINGS = {"finite": "`R_finite`", "eb": "`R_finite`, `eb`", "exact": "exact LD"}

Row = dict[str, object]


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """What came of one world, or of all."""

    default: Scored
    at_99: Scored
    released: Scored | None
    seeds: dict[str, float]
    susie: dict[str, pl.DataFrame]
    """Counts by locus, for each of susieR's settings."""


def for_released(made: Instance) -> Instance:
    return made if made.world.name in CLEAN_WORLDS else made.part(PART)


def measure(name: str, split: str) -> Outcome:
    made, peers = instance(WORLDS[name], SPLITS[split]), split != "quick"
    tables, part = running.kept(made), made.part(PART)
    default = score(tables, made.truth())
    before, fits = (released(for_released(made)), susie.susie(made)) if peers else (None, None)
    return Outcome(
        default=default,
        at_99=score(running.kept(part, level=0.99), part.truth()),
        released=before and score(before, for_released(made).truth()),
        seeds=agreement(tables.of(made.part(RESEEDED)), running.kept(made.part(RESEEDED), seed=1)),
        susie={
            setting: susie.by_locus(default, fits[0], fits[1].filter(setting=setting))
            for setting in (susie.settings(made) if fits else ())
        },
    )


def _together(outcomes: list[Outcome]) -> Outcome:
    before = [outcome.released for outcome in outcomes]
    counts = {
        setting: [outcome.susie[setting] for outcome in outcomes if setting in outcome.susie]
        for setting in SUSIE_SETTINGS
    }
    return Outcome(
        default=Scored.stack([outcome.default for outcome in outcomes]),
        at_99=Scored.stack([outcome.at_99 for outcome in outcomes]),
        released=Scored.stack(before) if all(before) else None,
        seeds=pl.DataFrame([outcome.seeds for outcome in outcomes]).mean().row(0, named=True),
        susie={setting: pl.concat(parts) for setting, parts in counts.items() if len(parts) > 1},
    )


def _share(value: float) -> str:
    return "" if isnan(value) else percent(value)


def _sets(outcome: Outcome) -> Row:
    now = figures(outcome.default)
    return {
        "signals": now["signals"],
        "**95% sets that held a cause**": rate(outcome.default.signals["holds"]),
        "claimed": _share(now["claimed"]),
        "no claim": _share(now["no_claim"]),
        "99% sets": rate(outcome.at_99.signals["holds"]),
        "95% sets, version 0.1": outcome.released and rate(outcome.released.signals["holds"]),
    }


def _claims(outcome: Outcome) -> Row:
    now = figures(outcome.default)
    return {
        "standard sets that held a cause": rate(outcome.default.signals["standard_holds"]),
        "`standard_mass`": _share(now["standard_mass"]),
        "`standard_coverage`": _share(now["standard_claimed"]),
        "variants with `pip` over 0.9": now["confident"],
        "of which causal": now["confident"] and percent(now["confident_causal"], now["confident"]),
    }


def _sizes(outcome: Outcome) -> Row:
    row = {}
    for ending, scored in (("", outcome.default), (", version 0.1", outcome.released)):
        found = scored and figures(scored)
        for name, form in (
            ("median and mean size", "{median_size:g}, {mean_size:.0f}"),
            ("causes in a set", "{found:,} ({recall:.1%})"),
        ):
            row[name + ending] = found and form.format(**found)
    return row


def _rows(outcome: Outcome) -> Row:
    return {
        "loci that lost a sound row": rate(outcome.default.loci["lost"] > 0),
        "corrupted rows caught": rate(outcome.default.corrupted["caught"]),
        "flags": ", ".join(f"`{flag}` {count:,}" for flag, count in flags(outcome.default).items()),
    }


def _effects(outcome: Outcome) -> Row:
    now = figures(outcome.default)
    return {
        "bias, raw and corrected": "{raw_bias:+.2f} and {bias:+.2f}".format(**now),
        "RMSE, raw": f"{now['raw_rmse']:.2f}",
        "**RMSE, corrected**": f"{now['rmse']:.2f}",
        "RMSE, version 0.1": outcome.released and f"{figures(outcome.released)['rmse']:.2f}",
        "intervals that cover": rate(outcome.default.signals["covers"].drop_nulls()),
    }


def _seeds(outcome: Outcome) -> Row:
    return {
        "signals with the same top variant": _share(outcome.seeds["same_signals"]),
        "of which `pip` is within 0.05": _share(outcome.seeds["same_pip"]),
    }


def _against_susie(counts: pl.DataFrame) -> Row:
    gap = susie.differences(counts)
    held, found = gap["held"] - gap["held_susie"], gap["found"] - gap["found_susie"]
    return {
        "loci": len(counts),
        "held: finecal, susieR": f"{percent(gap['held'])}, {percent(gap['held_susie'])}",
        "difference in held": f"{100 * held:+.1f} ± {100 * gap['held_se']:.1f}",
        "causes found: finecal, susieR": f"{gap['found']}, {gap['found_susie']}",
        "difference in found": f"{found:+d} ± {gap['found_se']:.1f}",
    }


def _groups(signals: pl.DataFrame) -> Iterator[Row]:
    for name, rule in GROUPS.items():
        group = signals.filter(rule)
        claimed = group["adjusted_coverage"].mean()
        row = {"group": name, "signals": len(group), "held a cause": rate(group["holds"])}
        yield row | {"claimed": claimed and percent(claimed)}


def check(holds: pl.Series) -> None:
    """Stop, with a failing status, if these sets held a cause clearly less often than promised."""
    if holds.is_empty():
        raise SystemExit("No signal was found.")
    if holds.mean() < LEVEL - CLEARLY * (LEVEL * (1 - LEVEL) / len(holds)) ** 0.5:
        raise SystemExit(f"Only {holds.mean():.1%} of {len(holds)} {LEVEL:.0%} sets held a cause.")


def run(options: Namespace) -> Iterator[tuple[str, str]]:
    split = "quick" if options.quick else "report"
    worlds = [WORLDS[name] for name in (QUICK_WORLDS if options.quick else WORLDS)]
    yield "worlds", table({"world": f"`{w.name}`", "what it is": w.description} for w in worlds)
    outcomes = {f"`{w.name}`": measure(w.name, split) for w in worlds}
    everything = outcomes["all"] = _together(list(outcomes.values()))
    for describe in (_sets, _claims, _sizes, _rows, _effects, _seeds):
        rows = ({"world": name} | describe(outcome) for name, outcome in outcomes.items())
        yield describe.__name__.replace("_", "calibration-"), table(rows)
    yield "calibration-groups", table(_groups(everything.default.signals))
    if rows := [
        {"world": name, "susieR with": SUSIE_SETTINGS[setting]} | _against_susie(counts)
        for name, outcome in outcomes.items()
        for setting, counts in outcome.susie.items()
    ]:
        yield "calibration-susie", table(rows)
    shortlist = everything.default.shortlist
    fc.plots.calibration(shortlist["pip"], shortlist["causal"]).save(options.figures / "pip.svg")
    if options.quick:
        check(everything.default.signals["holds"])
