from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import finecal as fc
from finecal.errors import Notes
from finecal.io import files
from finecal.options.reading import ReadOptions
from finecal.sumstats.complete import with_effects
from finecal.sumstats.reader import read
from tests.sumstats.studies import reads_as, study

BETA, SE, Z, P = map(pl.col, ("beta", "se", "z", "p"))
STATISTICS = {"beta", "se", "z", "chisq", "p"}


def with_only(rows, names):
    return rows.drop(STATISTICS - set(names.split()))


@pytest.mark.parametrize(
    ("kept", "change", "cause", "columns"),
    [
        ("beta se p", SE**2, "variance", {"variance": "se"}),
        ("beta se z", SE**2, "variance", {"variance": "se"}),
        ("beta se", SE**2, "variance", {"variance": "se"}),
        ("beta se p", BETA.exp(), "odds ratio", {"odds_ratio": "beta"}),
        ("beta se", BETA.exp(), "odds ratio", {"odds_ratio": "beta"}),
        ("beta p", BETA.exp(), "odds ratio", {"odds_ratio": "beta"}),
        ("beta z", BETA.exp(), "odds ratio", {"odds_ratio": "beta"}),
        ("beta p", Z.alias("beta"), "z-score", {"z": "beta"}),
        ("beta se p", (1 / SE).alias("se"), "score's se", {"se": ""}),
        ("beta se p", -P.log10(), "log10", {"neglog10p": "p"}),
        ("beta p", -P.log10(), "outside 0 to 1", {"neglog10p": "p"}),
        ("beta se p", P.log(), "natural log", {"ln_p": "p"}),
        ("beta se p", P / 2, "one-sided", {"p": ""}),
        ("beta se p", P.reverse(), "different traits", {"p": ""}),
        ("beta z", Z**2, "seems to be a χ²", {"chisq": "z"}),
        ("beta se z", Z * 0.6, "different traits", {"z": ""}),
        ("beta se z p", -Z, "opposite signs", {"z": ""}),
        ("beta se chisq", pl.col("chisq").reverse(), "different traits", {"chisq": ""}),
    ],
)
def test_a_contradiction_stops_with_its_cause_and_a_cure_that_works(kept, change, cause, columns):
    truth = study()
    rows = with_only(truth.with_columns(change), kept)
    with pytest.raises(fc.InputError, match=cause) as stop:
        fc.read_sumstats(rows)
    (key, name), *_ = columns.items()
    assert f'"{key}": "{name}"' in str(stop.value)
    assert 'trust="statistics"' in str(stop.value)
    assert reads_as(fc.read_sumstats(rows, columns=columns), truth, ["z"])


def test_a_user_who_knows_better_gets_z_from_p():
    truth = study()
    table = fc.read_sumstats(truth.with_columns(SE * 3), trust="statistics")
    assert reads_as(table, truth, ["z"])


@pytest.mark.parametrize("name", ["z", "chisq"])
def test_a_column_that_the_others_outvote_is_left_unread_and_named(name, caplog):
    truth = study(top=45)  # Where p is zero, that column would have been believed.
    assert reads_as(fc.read_sumstats(truth.with_columns(pl.col(name) * 0.5)), truth)
    assert f"{name} was left unread" in caplog.text


def test_an_input_z_gives_way_to_a_result_with_any_prefix():
    truth = study()
    rows = truth.drop("chisq").rename({name: f"joint_{name}" for name in ("beta", "se", "p")})
    assert reads_as(fc.read_sumstats(rows.with_columns(z=study(seed=1)["z"])), truth)


@pytest.mark.parametrize("dropped", [[], ["eaf"]])
def test_an_effect_from_another_trait_is_noticed_without_an_se(dropped):
    rows = with_only(study(), "beta p").with_columns(beta=study(seed=1)["beta"])
    with pytest.raises(fc.InputError, match="different traits"):
        fc.read_sumstats(rows.drop(dropped))


def test_top_hits_with_no_se_are_not_judged_by_how_effects_grow():
    hits = study(2000).filter(Z.abs().is_between(2.5, 4)).sort(Z.abs())
    hits = hits.with_columns(beta=Z * SE.sort(descending=True))  # the weakest are the rarest
    assert len(fc.read_sumstats(with_only(hits, "beta p").drop("eaf"))) == len(hits) > 30


def test_a_score_and_its_se_agree_with_p_but_not_with_frequency():
    rows = study().with_columns(beta=Z / SE, se=1 / SE)
    with pytest.raises(fc.InputError, match="belong to a score"):
        fc.read_sumstats(rows)


def test_a_scores_se_is_not_used_where_the_file_has_no_effect():
    truth = study()
    rows = with_only(truth, "z p")
    with pytest.raises(fc.InputError, match=r'belong to a score.*"se": ""'):
        fc.read_sumstats(rows.with_columns(se=1 / truth["se"]))
    scores = {"Score": truth["z"] / truth["se"], "Score.SE": 1 / truth["se"]}
    table = fc.read_sumstats(rows.rename({"z": "Score.Stat"}).with_columns(**scores))
    assert reads_as(table, truth, ["z"])
    assert not table["se"].count()


@pytest.mark.parametrize("power", [0, 1])
@pytest.mark.parametrize("test", ["p", "z", ""])
def test_an_se_is_of_the_odds_ratio_or_of_its_log_as_the_test_shows(test, power):
    truth = study()
    rows = with_only(truth, test).with_columns(OR=truth["beta"].exp())
    if not test:
        margin = (1.959964 * truth["se"]).exp()
        rows = rows.with_columns(L95=pl.col("OR") / margin, U95=pl.col("OR") * margin)
    rows = rows.with_columns(SE=truth["se"] * pl.col("OR") ** power)
    assert reads_as(fc.read_sumstats(rows), truth)


def test_a_z_with_no_sign_is_not_taken_for_a_signed_one():
    with pytest.raises(fc.InputError, match="never negative"):
        fc.read_sumstats(with_only(study().with_columns(Z.abs()), "z p"))


def test_a_test_with_several_degrees_of_freedom_is_named(caplog):
    rows = with_only(study(), "chisq")
    fc.read_sumstats(rows.with_columns(p=stats.chi2.sf(rows["chisq"], 3)))
    assert "3 degrees of freedom" in caplog.text


def test_a_column_that_counts_studies_is_not_the_sample_size(caplog):
    rows = study().with_columns(n=3)
    assert fc.read_sumstats(rows)["n"].count() == 0
    assert "may count studies" in caplog.text
    assert fc.read_sumstats(rows, n=500)["n"][0] == 500


@pytest.mark.parametrize("floor", [1e-200, 1e-50, 3.7e-120, 5e-8, 1e-4, 2.2e-16, 1e-300])
def test_a_floor_under_p_loses_nothing(floor):
    truth = study(top=40)
    assert reads_as(
        fc.read_sumstats(with_only(truth, "beta se p").with_columns(P.clip(floor))), truth
    )


def test_one_row_is_enough_to_show_a_round_floor():
    truth = study(top=8).with_row_index()
    truth = truth.with_columns(z=pl.when(index=0).then(30).otherwise(Z)).with_columns(beta=Z * SE)
    rows = with_only(truth, "beta se p").with_columns(p=pl.when(index=0).then(1e-100).otherwise(P))
    assert reads_as(fc.read_sumstats(rows), truth)


def test_a_floor_is_found_across_the_pieces_of_a_file(tmp_path, monkeypatch):
    truth = study(top=30).sample(fraction=1, shuffle=True, seed=1)
    rows = with_only(truth, "beta se p").with_columns(P.clip(1e-100))
    pl.concat([rows.tail(3).with_columns(se=-SE, chr=pl.lit("2")), rows]).write_csv(tmp_path / "g")
    monkeypatch.setattr(files, "_CHUNK", 5000)
    reading = read(tmp_path / "g", ReadOptions(), Notes(), rows_in_memory=100)
    assert reads_as(reading.store.frame(), truth)


def test_a_better_test_than_walds_is_not_taken_for_a_floor():
    rows = with_only(study(top=15), "beta se z")
    rows = pl.concat([rows, rows.head(1).with_columns(pos=pl.lit(5, pl.Int64))])  # a perfect proxy
    p = 2 * stats.t.sf(rows["z"].abs(), 80)
    table = fc.read_sumstats(rows.drop("z").with_columns(p=p))
    assert np.allclose(table["z"].abs(), stats.norm.isf(p / 2))


@pytest.mark.parametrize("floor", [0, 1e-200])
def test_without_an_se_the_strongest_rows_get_one_from_frequency_in_the_files_units(floor):
    truth = study(top=50, sd=6.5)
    assert reads_as(
        fc.read_sumstats(with_only(truth, "beta p").with_columns(P.clip(floor))), truth, ["z"]
    )


@pytest.mark.parametrize(
    ("kept", "change"),
    [
        ("p", P),
        ("p", P.clip(1e-200)),
        ("beta se p", pl.when(P == 0).then(0).otherwise(SE).alias("se")),
        ("z", pl.when(P == 0).then(np.inf).otherwise(Z).alias("z")),
        ("beta p", pl.when(P > 0).then(P)),
    ],
)
def test_a_run_never_goes_on_without_its_strongest_rows_unless_told_to(kept, change):
    rows = with_only(study(top=50).with_columns(change), kept)
    with pytest.raises(fc.InputError, match=r'strongest.*trust="strongest_rows"'):
        fc.read_sumstats(rows)
    assert len(fc.read_sumstats(rows, trust="strongest_rows")) > 300


def test_a_failed_test_far_from_any_signal_is_only_counted():
    rows = with_only(study(), "beta se p")
    failed = rows.tail(1).with_columns(chr=pl.lit("2"), se=0.0, p=0.0)
    assert len(fc.read_sumstats(pl.concat([rows, failed]))) == len(rows)


SETS = ["beta se", "beta p", "beta z", "z p", "beta se p", "beta se z", "beta se chisq",
        "beta se z p", "beta se chisq p", "beta se z chisq p"]  # fmt: skip


WRONG_NAMES = {
    "beta": ["OR", "z", "odd"],
    "se": ["variance", "odd"],
    "z": ["chisq", "beta", "odd"],
    "chisq": ["z", "odd"],
    "p": ["log10p", "ln_p", "odd"],
}


def corruptions(rows, size):
    """Each spoils one statistic, or its name. `size` is between 0 and 1."""
    noise = pl.Series(np.random.default_rng(1).normal(size=len(rows)))
    changes = [
        ("p", P.clip(10.0 ** -int(8 + 290 * size))),
        ("p", pl.when(P.gt(10.0 ** -int(16 + 290 * size))).then(P).otherwise(0)),
        ("p", -P.clip(1e-320).log10()),
        ("p", P.clip(1e-320).log()),
        ("chisq", (Z * size + 2 + noise) ** 2),  # how well a model fits
        ("z", Z * (0.5 + 0.3 * size) + 0.3 * noise),  # an input beside the result
        ("z", Z**2),
        ("se", 1 / SE),
        ("se", SE**2),
        ("beta", BETA.exp()),
        ("beta", Z / SE),
    ]
    for name, change in changes:
        yield name, name, change
    for name, others in WRONG_NAMES.items():
        yield from ((name, other, pl.col(name)) for other in others)


def corrupted(truth, kept, size):
    names = kept.split()
    for name, called, change in corruptions(truth, size):
        if name in names and (called == name or called not in names):
            yield with_only(truth.with_columns(change.alias(name)), kept).rename({name: called})


def is_unharmed(table, truth, kept):
    """A column that went unread takes nothing with it that the others cannot give."""
    names = ["z", "beta"] if "beta" in kept else ["z"]
    completed = with_effects(table)
    return reads_as(completed, truth, [*names, "se"] if "se" in kept else names, rtol=1e-3)


@settings(max_examples=200)
@given(
    st.sampled_from(SETS), st.integers(0, 10**6), st.floats(0, 1), st.sampled_from([0, 9, 25, 60]),
    st.data(),
)  # fmt: skip
def test_one_corrupt_statistic_gives_the_same_result_or_a_refusal(kept, seed, size, top, data):
    truth = study(200, seed, top, sd=0.5 + 3 * size)
    files = list(corrupted(truth, kept, size))
    with suppress(fc.InputError):
        table = fc.read_sumstats(files[data.draw(st.integers(0, len(files) - 1))])
        assert is_unharmed(table, truth, kept)


def sound_file(seed):
    """As programs write them: any size, units, rounding and kind of test, with signals or none."""
    rng = np.random.default_rng(seed)
    rows = study(
        int(10 ** rng.uniform(1, 3.3)), seed, rng.choice([0, 0, 7, 15, 30]),
        int(10 ** rng.uniform(2.3, 6)), 10 ** rng.uniform(-1, 1),
    )  # fmt: skip
    kept = rng.choice([*SETS, "z", "p"])
    if rng.random() < 0.3:  # imputation, and studies that lack some variants
        lost = pl.Series(rng.uniform(0.4, 1, len(rows)) ** -0.5)
        rows = rows.with_columns(BETA * lost, SE * lost)
    test = rng.choice(["wald", "wald", "t", "controlled"])
    if test == "t":
        rows = rows.with_columns(p=2 * stats.t.sf(rows["z"].abs(), rows["n"]))
    elif test == "controlled":
        rows = rows.with_columns(p=stats.chi2.sf(rows["chisq"] / rng.uniform(1, 1.4), 1))
    rows = rows.with_columns(pl.col(pl.Float64).round_sig_figs(int(rng.integers(2, 7))))
    if rng.random() < 0.3:
        decimals = int(2 - np.floor(np.log10(rows["se"].min())) - rng.integers(0, 2))
        rows = rows.with_columns(pl.col("beta", "se").round(decimals), Z.round(2))
    rows = with_only(rows, kept)
    if "beta" in kept and rng.random() < 0.3 and rows["beta"].abs().max() < 3:
        rows = rows.with_columns(BETA.exp().round(5)).rename({"beta": "or"})
    return rows.drop(*rng.choice(["eaf", "n", "snp"], rng.integers(0, 3), replace=False))


def test_under_one_sound_file_in_a_hundred_is_stopped():
    stopped = []
    for seed in range(200):
        try:
            fc.read_sumstats(sound_file(seed))
        except fc.InputError as error:
            stopped.append((seed, str(error)))
    assert len(stopped) < 2, stopped
