import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import norm

import finecal as fc
from finecal.effects.methods import METHODS
from finecal.effects.splines import natural_basis, roughness
from finecal.normal import critical_z
from tests.builders import flip_strand, swap_alleles

Z = pl.col("beta") / pl.col("se")
SINGLE = [name for name, method in METHODS.items() if method.needs != "replication"]
SMOOTHED = [name for name, method in METHODS.items() if method.needs == "histogram"]


@pytest.fixture(scope="module")
def gwas():
    return fc.simulate_variants(200_000, causal_share=0.03, n=120_000, replication_n=60_000, seed=5)


def rmse(table, method="default"):
    return fc.score_effects(table).filter(method=method)["rmse_z"].item()


def replication_of(gwas):
    return gwas.select("id", beta="beta_replication", se="se_replication")


def test_the_default_beats_every_published_method_and_its_intervals_hold(gwas):
    table = fc.correct_effects(gwas, method=["default", *SINGLE], every_row=False)
    scores = fc.score_effects(table).filter(pl.col("method") != "mixture")
    assert scores.sort("rmse_z")["rmse_z"][0] > 0.99 * rmse(table)
    assert rmse(table) < 1.05 < rmse(table, "raw")
    assert abs(scores.filter(method="default")["bias_z"].item()) < 0.15
    held = table["true_beta"].is_between(table["beta_corrected_low"], table["beta_corrected_high"])
    assert 0.92 < held.mean() < 0.98


@pytest.mark.parametrize("cut", [5e-8, 1e-5, 0.05])
def test_a_cut_file_is_corrected_nearly_as_well_as_the_whole(gwas, cut):
    table = fc.correct_effects(gwas.filter(Z.abs() > critical_z(cut)))
    assert set(table["correction"]) == {"mixture_truncated"}
    assert rmse(table) < 1.05 * rmse(fc.correct_effects(gwas, every_row=False))


def test_few_hits_and_one_region_take_the_built_in_prior(gwas, locus):
    few = fc.correct_effects(gwas.filter(Z.abs() > critical_z(5e-8))[:20])
    region = fc.correct_effects(locus.gwas())
    assert set(few["correction"]) == set(region["correction"]) == {"built_in_prior"}
    assert (region["beta_corrected"] / region["beta"]).is_between(0, 1).all()


def test_the_built_in_posterior_is_that_of_the_stated_prior():
    z, grid = np.array([5.5, -7, 30]), np.linspace(-60, 60, 24_001)
    prior = sum(0.4**k * norm.pdf(grid, scale=np.sqrt(1.5 * 4**k)) for k in range(8))
    density = prior * norm.pdf(z[:, None] - grid)
    table = fc.correct_effects(pl.DataFrame({"beta": z, "se": 1.0}))
    assert np.allclose(table["beta_corrected"], density @ grid / density.sum(axis=1))


@pytest.mark.parametrize("count", [10, 40])
@pytest.mark.parametrize("spread", [1.5, 4, 12])
def test_with_few_hits_the_default_is_not_clearly_worse_than_no_correction(count, spread):
    rng = np.random.default_rng(0)
    truth = rng.logistic(0, spread * 0.55, 400_000)
    study = pl.DataFrame({"beta": rng.normal(truth), "se": 1.0, "true_beta": truth})
    hits = study.filter(Z.abs() > critical_z(5e-8))[:800]
    table = pl.concat(map(fc.correct_effects, hits.iter_slices(count)))
    assert rmse(table) < 1.05 * rmse(table, "raw")
    held = table["true_beta"].is_between(table["beta_corrected_low"], table["beta_corrected_high"])
    assert held.mean() > ((table["beta"] - table["true_beta"]).abs() < 1.96).mean() - 0.02


@pytest.mark.parametrize("method", ["fiqt", "bootstrap", "spline_aic"])
def test_a_method_that_needs_the_whole_file_refuses_a_cut_one(gwas, method):
    with pytest.raises(fc.InputError, match=r"needs every variant.*p < 0.05"):
        fc.correct_effects(gwas.filter(Z.abs() > 1.96), method=method)


def test_instruments_from_another_sample(gwas, caplog):
    chosen = gwas.filter((pl.col("beta_replication") / pl.col("se_replication")).abs() > 4)
    assert len(fc.correct_effects(chosen, every_row=False)) == len(chosen)
    assert "`selected_elsewhere`" in caplog.text
    kept = fc.correct_effects(chosen, selected_elsewhere=True)
    assert np.allclose(kept["beta_corrected"], kept["beta"])
    assert np.allclose(kept["se_corrected"], kept["se"])


def test_smoothed_estimates_never_change_sign_or_grow(gwas):
    table = fc.correct_effects(gwas, method=SMOOTHED)
    for name in SMOOTHED:
        assert (table[f"beta_{name}"] / table["beta"]).is_between(0, 1 + 1e-12).all(), name


def test_extreme_z_scores_are_ordinary(gwas):
    extreme = pl.DataFrame({"beta": [0.4, -1.0, 10.0], "se": 0.01})
    rest = gwas.select("beta", "se")
    table = fc.correct_effects(pl.concat([extreme, rest]), method=["default", *SINGLE])
    without = fc.correct_effects(rest, method=["default", *SINGLE], every_row=False)
    for name in ["corrected", *SINGLE]:
        assert table[f"beta_{name}"][:3].to_numpy() == pytest.approx([0.4, -1, 10], rel=0.05), name
        others = table[3:].filter(Z.abs() >= critical_z(5e-8))[f"beta_{name}"]
        assert ((others - without[f"beta_{name}"]) / without["se"]).abs().mean() < 0.2, name


def test_rows_keep_their_order_and_gaps_stay_null(gwas):
    holed = gwas.with_columns(pl.when(pl.int_range(pl.len()) != 1).then("beta"))
    table = fc.correct_effects(holed.to_pandas(), method="fiqt")
    assert table.columns == [*gwas.columns, "beta_fiqt"]
    assert table["id"].equals(gwas["id"])
    assert table["beta_fiqt"].is_null().arg_true().to_list() == [1]


def test_interpolation_agrees_with_the_exact_posterior(gwas):
    exact = fc.correct_effects(gwas, every_row=False)
    table = fc.correct_effects(gwas).join(exact, on="id", suffix="_exact")
    for name in ("beta_corrected", "beta_corrected_low", "se_corrected"):
        assert ((table[name] - table[f"{name}_exact"]) / table["se"]).abs().max() < 0.02


def test_the_unit_of_the_trait_only_scales_the_result(gwas):
    plain = fc.correct_effects(gwas, every_row=False)["beta_corrected"]
    scaled = fc.correct_effects(gwas.with_columns(pl.col("beta", "se") * 1e3), every_row=False)
    assert np.allclose(scaled["beta_corrected"], plain * 1e3, rtol=1e-4)


def test_the_bootstrap_follows_its_seed(gwas):
    first, again, other = (fc.correct_effects(gwas, method="bootstrap", seed=s) for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_bootstrap_standard_errors(gwas):
    table = fc.correct_effects(
        gwas,
        method=["fiqt", "combined"],
        replication=replication_of(gwas),
        standard_errors=30,
        every_row=False,
    )
    assert 0.6 < (table["se_fiqt"] / table["se"]).median() < 1.2
    exact = (table["se"] ** -2 + table["se_replication"] ** -2) ** -0.5
    assert (table["se_combined"] / exact).mean() == pytest.approx(1, abs=0.05)


def test_a_replication_improves_the_default(gwas):
    methods = ["default", "combined", "replication_mle"]
    table = fc.correct_effects(
        gwas, method=methods, replication=replication_of(gwas), every_row=False
    )
    assert rmse(table) < min(
        rmse(table, "combined"), rmse(fc.correct_effects(gwas, every_row=False))
    )
    held = table["true_beta"].is_between(
        table["beta_replication_mle_low"], table["beta_replication_mle_high"]
    )
    assert 0.92 < held.mean() < 0.98


def test_the_replication_is_aligned_by_allele(locus):
    discovery, again = locus.gwas(), locus.gwas(seed=1)
    changed = flip_strand(swap_alleles(again, np.arange(400) % 2 == 0), np.ones(400, bool))[::-1]
    assert_frame_equal(*(fc.correct_effects(discovery, replication=r) for r in (changed, again)))


def test_scoring_against_a_replication_estimates_the_true_error(gwas):
    table = fc.correct_effects(gwas, every_row=False)
    scores = fc.score_effects(table, replication=("beta_replication", "se_replication"))
    assert scores["mse_z"].to_numpy() == pytest.approx(
        fc.score_effects(table)["rmse_z"] ** 2, abs=0.45
    )


def test_real_halves_are_no_worse_for_the_correction(data):
    pairs = pl.read_csv(data / "replication" / "bmi.bmi.tsv.gz", separator="\t")
    table = fc.correct_effects(pairs.with_columns(beta="beta.exposure", se="se.exposure"))
    raw, default = fc.score_effects(table, replication=("beta.outcome", "se.outcome"))["mse_z"]
    assert default <= raw


def test_the_spline_basis_goes_on_straight_and_knows_its_roughness():
    knots, x = np.array([0, 1, 1.5, 4.0, 6]), np.linspace(-2, 8, 10_001)
    values = np.array([1, -2, 0.5, 3, 1])
    assert np.allclose(natural_basis(knots, knots) @ values, values)
    bends = np.diff(natural_basis(x, knots) @ values, 2) / 1e-3**2
    assert np.abs(bends[np.abs(x[1:-1] - 3) > 3]).max() < 0.01
    assert values @ roughness(knots) @ values == pytest.approx((bends**2).sum() * 1e-3, rel=1e-3)


@pytest.mark.parametrize("z", [Z.abs(), -Z])
def test_the_sign_is_that_of_beta_whatever_z_says(gwas, z):
    table = fc.correct_effects(gwas.with_columns(z=z), every_row=False)
    assert_frame_equal(table.drop("z"), fc.correct_effects(gwas, every_row=False))


@pytest.mark.parametrize("index", ["names", "numbers", "names and a column"])
def test_pandas_frames_are_paired_by_their_index(gwas, index):
    hits = gwas.filter(Z.abs() > 6)[:20]
    first, second = hits.select("id", "beta", "se").to_pandas(), replication_of(hits).to_pandas()
    if index == "numbers":
        first, second = first.drop(columns="id"), second.drop(columns="id")
    else:
        first, second = (
            first.set_index("id"),
            second.set_index("id") if index == "names" else second,
        )
    table = fc.correct_effects(first, replication=second[::-1])
    expected = fc.correct_effects(hits, replication=replication_of(hits))
    assert table["beta_corrected"].equals(expected["beta_corrected"])


def test_an_index_that_was_reset_in_one_frame_is_refused(gwas):
    hits = gwas.select("beta", "se").to_pandas().query("beta / se > 6")
    with pytest.raises(fc.InputError, match="indexes"):
        fc.correct_effects(hits, replication=hits.reset_index(drop=True))


def test_rows_paired_by_number_stay_paired_past_a_gap():
    first = pl.DataFrame({"beta": [None, 6.0, 9.0], "se": 1.0})
    second = pl.DataFrame({"beta": [1.0, 4.0, 7.0], "se": 1.0})
    table = fc.correct_effects(first, replication=second, method="combined")
    assert table["beta_combined"].to_list() == [None, 5, 8]
