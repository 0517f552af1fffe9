"""fc.adjust against corrcoverage's corrcov."""

from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

import numpy as np

import finecal as fc
from benchmarks.inputs import dosages, haplotypes
from benchmarks.timing import has_peer, peer, seconds
from tests import plain
from validation.pages import table

PUBLISHED = {"model": "published", "prior_sd": 0.2}
CANDIDATES = {"peaked": range(1, 4), "flat": range(15, 1000)}


def _locus(variants: int, shape: str, rng: np.random.Generator) -> tuple[Any, ...]:
    """A significant locus, with a z of 5 to 12, whose posterior has this shape."""
    while True:
        genotypes = dosages(rng.integers(len(haplotypes().variants) - variants), variants)
        ld, frequency = fc.LD.from_genotypes(genotypes), genotypes.mean(axis=1) / 2
        se = (2 * 10_000 * frequency * (1 - frequency) / 4) ** -0.5
        z = rng.uniform(5, 12) * ld.correlations(rng.integers(variants))
        z = z + ld.factor @ rng.standard_normal(ld.factor.shape[1])
        candidates = (fc.posterior(z, se, prior_sd=0.2) > 0.001).sum()
        if np.abs(z).max() > 5.45 and candidates in CANDIDATES[shape]:
            return z, se, ld, genotypes


def _corrcov_variance(z: np.ndarray, se: np.ndarray, ld: fc.LD) -> float:
    """The variance of corrcov at nrep = 1000: a mean over draws of noise that candidates share."""
    pip = fc.posterior(z, se, prior_sd=0.2)
    draws = min(2 * 10**7 // len(z), 30_000)
    noise = np.random.default_rng(0).standard_normal((draws, ld.factor.shape[1])) @ ld.factor.T
    candidates, held = np.flatnonzero(pip > 0.001), 0
    for causal in candidates:
        again = plain.posterior(pip @ np.abs(z) * ld.correlations(causal) + noise, se, 0.2)
        ahead = (again * (again > again[:, [causal]] * (1 + 1e-4))).sum(axis=1)
        held = held + pip[causal] / pip[candidates].sum() * (ahead <= 0.95)
    return np.var(held) / 1000


def run(options: Any) -> Iterator[tuple[str, str]]:
    rng, rows = np.random.default_rng(2027), []
    name = "corrcov" if has_peer("corrcoverage") else "plain NumPy"
    for variants, loci in ((200, 2),) if options.quick else ((200, 5), (1000, 5), (5000, 1)):
        for shape in CANDIDATES:
            ours, default, theirs, variances = [], [], [], []
            for _ in range(loci):
                z, se, ld, genotypes = _locus(variants, shape, rng)

                def adjust(seed: int = 0, locus: Any = (z, se, ld)) -> float:
                    return fc.adjust(*locus, seed=seed, **PUBLISHED).standard.coverage

                ours.append(seconds(adjust, 21))
                default.append(seconds(lambda locus=(z, se, ld): fc.adjust(*locus)))
                variances.append(
                    [np.var([adjust(seed) for seed in range(200)]), _corrcov_variance(z, se, ld)]
                )
                if name == "corrcov":
                    np.savetxt(options.work / "dosages", genotypes, fmt="%d")
                    np.savetxt(options.work / "z", z)
                    [[time]] = peer("corrcoverage.R", options.work / "dosages", options.work / "z")
                    theirs.append(float(time))
                else:
                    locus = z, se, np.corrcoef(genotypes)
                    theirs.append(
                        seconds(lambda locus=locus: plain.coverage(*locus), 1, warm=False)
                    )
            ratios, errors = np.divide(theirs, ours), np.sqrt(np.mean(variances, axis=0))
            rows.append(
                {
                    "variants": variants,
                    "posterior": shape,
                    "`published` (ms)": 1000 * geometric_mean(ours),
                    f"{name} (s)": geometric_mean(theirs),
                    "times as fast": geometric_mean(ratios),
                    "slowest locus": ratios.min(),
                    "Monte Carlo SD": f"{errors[0]:.4f}",
                    "corrcov's SD": f"{errors[1]:.4f}",
                    "default model (ms)": 1000 * geometric_mean(default),
                    "default, times as fast": geometric_mean(np.divide(theirs, default)),
                }
            )
    yield "speed-coverage", table(rows)
