"""One locus from genotypes to sets, against susieR."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

import finecal as fc
from benchmarks.inputs import dosages, haplotypes
from benchmarks.timing import has_peer, peer, seconds
from tests.builders import write_bed
from validation.pages import table

VARIANTS, PEOPLE, PANEL = 2500, 100_000, 500
PEERS = {"finite": "susieR, `R_finite`", "eb": 'susieR, `R_finite` and `R_mismatch = "eb"`'}


def _locus(causes: int, rng: np.random.Generator) -> tuple[pl.DataFrame, np.ndarray]:
    """A GWAS with a population's LD, and a panel that is a separate draw from that population."""
    while True:
        start = rng.integers(len(haplotypes().variants) - VARIANTS)
        population = dosages(start, VARIANTS)
        panel = population[:, rng.integers(population.shape[1], size=PANEL)]
        if panel.std(axis=1).all():
            break
    ld, causal = fc.LD.from_genotypes(population), rng.choice(VARIANTS, causes, replace=False)
    z = rng.uniform(7, 20, causes) * rng.choice([-1, 1], causes) @ ld.correlations(causal)
    z += ld.factor @ rng.standard_normal(ld.factor.shape[1])
    se = 1 / (population.std(axis=1) * PEOPLE**0.5)
    columns = {"eaf": population.mean(axis=1) / 2, "beta": z * se, "se": se, "n": PEOPLE}
    return haplotypes().variants.slice(start, VARIANTS).with_columns(**columns), panel


def _plain_susie(z: np.ndarray, panel: np.ndarray) -> list[np.ndarray]:
    """The baseline without R: ten single effects, refitted in turn 10 times."""
    r, (means, pips) = np.corrcoef(panel), np.zeros((2, 10, len(z)))
    for effect in np.tile(range(10), 10):
        residual = z - r @ (means.sum(axis=0) - means[effect])
        pips[effect] = softmax(0.49 * residual**2)
        means[effect] = 0.98 * pips[effect] * residual
    return [fc.credible_set(pip).indices for pip in pips]


def _times(gwas: pl.DataFrame, panel: np.ndarray, work: Path) -> dict[str, float]:
    z, se = (gwas["beta"] / gwas["se"]).to_numpy(), gwas["se"].to_numpy()
    bed = write_bed(work / "locus", gwas, panel)

    def from_arrays() -> list[fc.CredibleSet]:
        signals = fc.find_signals(z, se, fc.LD.from_genotypes(panel))
        return [fc.credible_set(signal.pip) for signal in signals]

    times = {
        "`fc.find_signals`, from arrays": seconds(from_arrays),
        "`fc.adjust`, from arrays": seconds(lambda: fc.adjust(z, se, fc.LD.from_genotypes(panel))),
        "`fc.run`, from a frame and a `.bed`": seconds(lambda: fc.run(gwas, ld=bed)),
    }
    if not has_peer("susieR"):
        return {"plain NumPy": seconds(lambda: _plain_susie(z, panel), 1, warm=False)} | times
    z.tofile(work / "z")
    panel.astype(np.float64).tofile(work / "dosages")
    return {PEERS[name]: float(time) for name, time in peer("susie.R", work, PEOPLE)} | times


def run(options: Any) -> Iterator[tuple[str, str]]:
    rng, times = np.random.default_rng(2027), defaultdict(list)
    for number in range(1 if options.quick else 12):
        for name, time in _times(*_locus(1 + number % 3, rng), options.work).items():
            times[name].append(time)
    peers = np.min([times[name] for name in times if "fc." not in name], axis=0)
    rows = (
        {
            "method": name,
            "median time (ms)": 1000 * np.median(own),
            "times as fast as the faster peer": np.median(peers / own) if "fc." in name else None,
        }
        for name, own in times.items()
    )
    yield "speed-signals", table(rows)
