"""Small sound studies, with every statistic worked out here and not by finecal."""

import numpy as np
import polars as pl
from scipy.stats import norm


def study(rows=400, seed=0, top=12.0, n=20_000, sd=1.0):
    """The first tenth of the rows are a locus, whose strongest z is near `top`."""
    rng = np.random.default_rng(seed)
    eaf = rng.uniform(0.01, 0.99, rows)
    z = rng.normal(size=rows)
    z[: rows // 10] += top * np.linspace(1, 0.2, rows // 10) * rng.choice([-1, 1], rows // 10)
    se = sd / np.sqrt(2 * n * eaf * (1 - eaf))
    other, effect = np.array([list("AG"), list("CT"), list("GT"), list("CA")])[
        rng.integers(0, 4, rows)
    ].T
    return pl.DataFrame(
        {
            "chr": "1",
            "pos": 1_000_000 + 500 * np.arange(rows),
            "snp": [f"rs{row}" for row in range(rows)],
            "ea": effect,
            "oa": other,
            "eaf": eaf,
            "beta": z * se,
            "se": se,
            "z": z,
            "chisq": z**2,
            "p": 2 * norm.sf(np.abs(z)),
            "n": n,
        }
    )


def reads_as(table, truth, names=("z", "beta", "se"), rtol=1e-4):
    return len(table) == len(truth) and all(
        np.allclose(table[name].to_numpy(), truth[name].to_numpy(), rtol=rtol, atol=1e-7)
        for name in names
    )
