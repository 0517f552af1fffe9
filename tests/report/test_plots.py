import subprocess
import sys

import altair
import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.report.plots.locus import gene_lanes
from finecal.results.thinning import manhattan_points, thin_locus, thin_signals

TITLES = {
    "manhattan": "Chromosome 20", "qq": "Expected", "regional": "rs6040753", "coverage_curve": "Threshold",
    "mass_and_coverage": "Mass", "set_sizes": "adjusted set", "corrected_effects": "Raw effect",
    "shortlist": "Variants followed up", "study_effects": "All studies",
    "errors_by_method": "fiqt", "effect_densities": "corrected",
    "calibration": "Share observed", "plan": "Success",
}  # fmt: skip


@pytest.mark.parametrize("name", [name for name in fc.plots.__all__ if name.islower()])
def test_every_plot_shows_and_is_valid_for_altair(example, haplotypes, meta, name):
    arguments = [example[1]]
    if name in ("errors_by_method", "effect_densities"):
        arguments = [fc.correct_effects(fc.simulate_variants(30_000), method=["default", "fiqt"])]
    elif name == "study_effects":
        arguments = [meta[1]]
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
    spec = figure.to_dict()
    altair.Chart.from_dict(spec | {"datasets": {name: [] for name in spec["datasets"]}})


def test_a_figure_saves_in_each_kind(example, tmp_path):
    figure = fc.plots.regional(example[1], 3)
    for ending, start in (("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")):
        figure.save(tmp_path / f"plot.{ending}")
        assert (tmp_path / f"plot.{ending}").read_bytes().startswith(start)


def test_a_plot_with_nothing_to_show_says_why(example, locus):
    plain = fc.run(locus.gwas())
    for plot in (fc.plots.coverage_curve, fc.plots.mass_and_coverage, fc.plots.set_sizes):
        with pytest.raises(fc.InputError, match="LD"):
            plot(plain)
    with pytest.raises(fc.InputError, match="meta-analysis"):
        fc.plots.study_effects(plain)
    with pytest.raises(fc.InputError, match="no signal 9"):
        fc.plots.regional(example[1], 9)


def test_a_page_whose_layouts_are_kept_does_not_import_altair(example):
    script = (
        "import sys, finecal; finecal.load(sys.argv[1]).page(); assert 'altair' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, example[0]], check=True)


def test_genes_that_share_a_lane_do_not_touch():
    rng = np.random.default_rng(0)
    starts = rng.integers(0, 10**6, 30)
    genes = pl.DataFrame(
        {
            "chrom": "1",
            "start": starts,
            "end": starts + rng.integers(1, 10**5, 30),
            "name": "GENE",
            "strand": "+",
        }
    )
    lanes = gene_lanes(genes, pl.DataFrame({"chrom": ["1", "2"], "first": 0, "last": 1_100_000}))
    assert len(lanes) == 30
    crowd = genes.with_columns(
        start=0, end=pl.int_range(30) + 1000, name=pl.format("G{}", pl.int_range(30))
    )
    region = pl.DataFrame({"chrom": "1", "first": 0, "last": 10**6, "nearest_gene": "G0"})
    assert gene_lanes(crowd, region).filter(pl.col("wide_lane") < 2)["name"].to_list() == [
        "G0",
        "G29",
    ]
    for lane in lanes.filter(pl.col("wide_lane") < 6).sort("start").partition_by("wide_lane"):
        assert (lane["start"][1:] > lane["end"][:-1]).all()
        assert (lane["wide_middle"].diff().drop_nulls() > 1_100_000 / 90 * 6).all()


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
    points = pl.DataFrame({"signal": 1, "pos": np.arange(10**6), "neglog10p": size, "r2": r2})
    few = thin_signals(points, pl.DataFrame({"signal": [1, 2], "pos": [5, 6]}), coarseness=4)
    assert {5, 77, 500_000} <= set(few["pos"])
    assert len(few) < 60
