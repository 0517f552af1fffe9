import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.results.thinning import manhattan_points, thin_locus

TITLES = {
    "manhattan": "Chromosome 20", "qq": "Expected", "regional": "rs6040753", "coverage_curve": "Threshold",
    "mass_and_coverage": "Mass", "set_sizes": "adjusted set", "corrected_effects": "Raw effect",
    "shortlist": "Variants tested", "errors_by_method": "fiqt", "effect_densities": "corrected",
    "calibration": "Share observed", "plan": "Success",
}  # fmt: skip


@pytest.mark.parametrize("name", fc.plots.__all__)
def test_every_plot_shows_and_saves(example, haplotypes, tmp_path, name):
    arguments = [example[1]]
    if name in ("errors_by_method", "effect_densities"):
        arguments = [fc.correct_effects(fc.simulate_variants(30_000), method=["default", "fiqt"])]
    elif name == "calibration":
        arguments = [[0.1, 0.2, 0.9], [False, True, True]]
    elif name == "plan":
        arguments = [
            fc.plan_study(
                haplotypes.take(np.arange(200)),
                beta=0.1,
                frequency=0.3,
                n=[5000, 9000],
                replicates=20,
            )
        ]
    figure = getattr(fc.plots, name)(*arguments)
    assert TITLES[name] in figure._repr_svg_()
    for ending, start in (("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")):
        figure.save(tmp_path / f"plot.{ending}")
        assert (tmp_path / f"plot.{ending}").read_bytes().startswith(start)


def test_results_and_sets_show_themselves(example, locus):
    assert "rs6040753" in example[1]._repr_html_()
    assert "coverage 0.9" in repr(fc.adjust(locus.z(), locus.se, locus.ld))


def test_thinning_keeps_every_point_that_stands_alone():
    rng = np.random.default_rng(0)
    size = np.abs(rng.standard_normal(10**6)).astype(np.float32)
    size[[10, 500_000]] = 9, 200
    light = pl.DataFrame(
        {"chrom": "1", "pos": np.arange(10**6), "size": size},
        schema_overrides={"chrom": pl.Categorical},
    )
    points = manhattan_points(light, {"1": (0, 10**6)})
    assert {10, 500_000} <= set(points["pos"])
    assert len(points) < 25_000
    r2 = np.where(np.arange(10**6) == 77, 0.9, 0.0)
    assert {5, 77, 500_000} <= set(thin_locus(np.arange(10**6), size, r2, np.array([5])))
