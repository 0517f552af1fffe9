"""The bundled example's numbers, for the page that explains `pip`, mass and coverage."""

from argparse import Namespace
from collections.abc import Iterator

import finecal as fc
from validation.pages import table

ALONE, CROWDED = 4, 3


def run(options: Namespace) -> Iterator[tuple[str, str]]:
    result = fc.example(options.work / "example", report=False)
    best = result.variants.filter(signal=ALONE).head(4)
    variants = (
        {
            "variant": row["id"],
            "−log10 p": f"{row['neglog10p']:.1f}",
            "r² with the top variant": f"{row['r2']:.2f}",
            "`pip`": f"{row['pip']:.2f}",
            "mass so far": f"{mass:.2f}",
        }
        for row, mass in zip(best.rows(named=True), best["pip"].cum_sum(), strict=True)
    )
    yield "worked-variants", table(variants)
    signals = result.signals.rows_by_key("signal", named=True, unique=True)
    sets = (
        {"signal": number, "set": kind, "variants": signals[number][f"{kind}_size"]}
        | {name: f"{signals[number][f'{kind}_{name}']:.2f}" for name in ("mass", "coverage")}
        for number in (ALONE, CROWDED)
        for kind in ("standard", "adjusted")
    )
    yield "worked-sets", table(sets)
