import numpy as np
import pytest
from scipy.stats import norm

from finecal.results.thinning import qq_points


@pytest.mark.parametrize("count", [1, 2, 900, 300_000])
def test_the_qq_plot_has_exact_quantiles(count):
    size = np.abs(np.random.default_rng(0).standard_t(3, count)).round(3).astype(np.float32)
    points, inflation = qq_points(size)
    ordered = np.sort(size)[::-1].astype(float)
    ranks = np.rint(10 ** -points["expected"].to_numpy() * count + 0.5).astype(int)
    expected = -(norm.logsf(ordered[ranks - 1]) + np.log(2)) / np.log(10)
    assert points["observed"].to_numpy() == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert inflation == pytest.approx(ordered[count // 2] ** 2 / 0.454936)
