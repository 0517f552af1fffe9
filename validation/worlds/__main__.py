"""One row of figures for each world, for use while changing the model."""

import argparse
import ast
import time
from contextlib import suppress
from math import isnan

from validation.peers.released import released
from validation.worlds.catalogue import WORLDS
from validation.worlds.genotypes import SPLITS
from validation.worlds.instances import instance
from validation.worlds.running import run
from validation.worlds.scoring import Scored, agreement, figures, flags, score

# Each figure's heading and format.
COLUMNS = {
    "signals": ("n", "5d"),
    "held": ("held", "6.1%"),
    "held_se": ("±", "4.1%"),
    "claimed": ("claim", "6.1%"),
    "no_claim": ("NA", "4.0%"),
    "standard_held": ("std", "6.1%"),
    "standard_claimed": ("claim", "6.1%"),
    "median_size": ("med", "4.0f"),
    "mean_size": ("mean", "4.0f"),
    "found": ("found", "5d"),
    "recall": ("recall", "6.1%"),
    "confident": ("pip>.9", "6d"),
    "confident_causal": ("true", "6.1%"),
    "loci_losing_a_row": ("lost", "5.1%"),
    "caught": ("caught", "6.1%"),
    "bias": ("bias", "5.2f"),
    "rmse": ("rmse", "5.2f"),
    "raw_rmse": ("raw", "5.2f"),
    "intervals": ("CI", "6.1%"),
}


def show(name: str, scored: Scored | None = None, remark: str = "") -> None:
    """A world's row, or with no figures the headings."""
    values, cells = figures(scored) if scored else {}, []
    for figure, (heading, form) in COLUMNS.items():
        value = values.get(figure)
        text = heading if value is None else "-" if isnan(value) else format(value, form)
        cells.append(text.rjust(int(form[0])))
    counts = (f"{flag}:{count}" for flag, count in flags(scored).items()) if scored else ()
    print(name.ljust(14), *cells, remark, *counts, flush=True)


def option(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    with suppress(ValueError, SyntaxError):
        return name, ast.literal_eval(value)
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser("python -m validation.worlds", description=__doc__)
    parser.add_argument("worlds", nargs="*", help=f"any of {', '.join(WORLDS)}; by default, all")
    parser.add_argument("--split", choices=SPLITS, default="develop")
    parser.add_argument(
        "--option", type=option, action="append", default=[], help="NAME=VALUE, for finecal.run"
    )
    parser.add_argument("--released", action="store_true", help="add the released version's rows")
    parser.add_argument("--seeds", action="store_true", help="compare a run with another seed")
    arguments = parser.parse_args()
    if unknown := set(arguments.worlds) - set(WORLDS):
        parser.error(f"no such world: {', '.join(sorted(unknown))}")
    options, everything = dict(arguments.option), []
    show("world")
    for name in arguments.worlds or WORLDS:
        made = instance(WORLDS[name], SPLITS[arguments.split])
        start = time.process_time()
        tables = run(made, **options)
        remark = f"{time.process_time() - start:4.0f}s"
        if arguments.seeds:
            shares = agreement(tables, run(made, **options | {"seed": 1}))
            remark += "".join(f" {name}:{share:.1%}" for name, share in shares.items())
        everything.append(score(tables, made.truth()))
        show(name, everything[-1], remark)
        if arguments.released and (before := released(made)):
            show("  released", score(before, made.truth()), "     ")
    if len(everything) > 1:
        show("all", Scored.stack(everything), "     ")


if __name__ == "__main__":
    main()
