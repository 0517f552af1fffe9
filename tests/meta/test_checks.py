"""Studies that must not be pooled as they are, nor be taken to replicate one another."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import finecal as fc
from finecal.meta.agreement import truly_differ
from tests.meta.people import study, trait


def scaled(gwas, factor):
    return gwas.with_columns(pl.col("beta") * factor, pl.col("se") * abs(factor))


def replicate(studies, **options):
    return fc.correct_effects(studies[0], replication=studies[1], **options)


both_uses = pytest.mark.parametrize("use", [fc.meta_analyse, replicate])


@both_uses
@pytest.mark.parametrize(
    "kind", ["same", "rounded", "a few more people", "rescaled", "reversed", "top hits"]
)
def test_a_near_copy_is_refused_on_one_region(locus, kind, use):
    first = locus.gwas(seed=1)
    other = locus.gwas(seed=2)["beta"]
    if kind == "top hits":
        first = first.filter((pl.col("beta") / pl.col("se")).abs() > 5.45)
    copy = {
        "rounded": lambda: first.with_columns(pl.col("beta", "se").round(3)),
        "a few more people": lambda: first.with_columns(beta=0.995 * pl.col("beta") + 0.005 * other, se=pl.col("se") * 0.998),
        "rescaled": lambda: scaled(first, 7),
        "reversed": lambda: scaled(first, -1),
    }.get(kind, first.clone)()  # fmt: skip
    with pytest.raises(fc.InputError, match=r'nearly the same.*trust="copy"'):
        use([first, copy])


def test_a_copy_that_is_let_through_is_counted_once():
    first = study(trait(1), 0, 700)
    assert np.allclose(fc.meta_analyse([first, first], trust="copy")["se"], first["se"], rtol=0.01)


@both_uses
def test_a_reversed_study_is_refused_unless_trusted(locus, use):
    studies = [locus.gwas(seed=1), scaled(locus.gwas(seed=2), -1)]
    with pytest.raises(fc.InputError, match=r'opposite sign.*trust="signs"'):
        use(studies)
    assert len(use(studies, trust="signs")) == 400


def test_a_reversed_polygenic_study_shows_with_no_significant_variant():
    values = trait(2, causes=100, heritability=0.8)
    studies = [study(values, 0, 750), scaled(study(values, 750, 1500), -1)]
    studies = [s.filter(*((t["beta"] / t["se"]).abs() < 5 for t in studies)) for s in studies]
    with pytest.raises(fc.InputError, match="opposite sign"):
        fc.meta_analyse(studies)


@pytest.mark.parametrize(("factor", "words"), [(-1, "opposite sign"), (6.5, "about 6.5 times")])
@pytest.mark.parametrize("odd", range(3))
def test_the_odd_one_of_three_is_named(locus, cli, tmp_path, odd, factor, words):
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    for number, path in enumerate(paths):
        scaled(locus.gwas(seed=number), factor if number == odd else 1).write_csv(path)
    done = cli("meta", *paths, "--out", tmp_path / "meta.tsv")
    assert done.refused(f"The effects in {paths[odd]}", words, "--trust")


@both_uses
@pytest.mark.parametrize(
    ("factor", "size", "lacking"),
    [(6.5, 9, []), (0.5, 12, []), (6.5, 9, ["eaf"]), (6.5, 12, ["n"]), (10, 0, [])],
)
def test_other_units_are_refused_unless_trusted(locus, use, factor, size, lacking):
    studies = [locus.gwas([size], seed=1), scaled(locus.gwas([size], seed=2), factor).drop(lacking)]
    with pytest.raises(fc.InputError, match=r'other units.*trust="units"'):
        use(studies)
    assert len(use(studies, trust=["units"])) == 400


def test_pooling_z_scores_needs_no_common_unit(locus):
    first, second = locus.gwas(seed=1), locus.gwas(seed=2)
    pooled = fc.meta_analyse([first, scaled(second, 6.5)], pool="z")
    assert np.allclose(pooled["z"], fc.meta_analyse([first, second])["z"])
    with pytest.raises(fc.InputError, match="no effects to pool"):
        fc.meta_analyse([first, locus.variants.with_columns(z=locus.z(), n=100)], pool="beta")


@both_uses
@pytest.mark.parametrize(
    "kind", ["null", "one null", "fewer cases", "null, fewer cases", "weaker", "flipped lead"]
)
def test_sound_pairs_are_not_stopped(locus, kind, use):
    sizes = {"null": (0, 0), "null, fewer cases": (0, 0), "one null": (12, 0), "weaker": (20, 5)}
    first, second = (locus.gwas([size], seed=k) for k, size in enumerate(sizes.get(kind, (9, 9))))
    if "fewer cases" in kind:  # Log odds, and 25 times the people for the same information.
        first, second = scaled(first, 2), scaled(second, 2).with_columns(pl.col("n") * 25)
    if kind == "flipped lead":
        second[int((first["beta"] / first["se"]).abs().arg_max()), "beta"] *= -1
    assert len(use([first, second])) == 400


def test_top_hits_that_do_not_replicate_are_not_called_reversed():
    values = trait(3)
    discovery, replication = study(values, 0, 750)[::40], study(values, 750, 1500)[::40]
    discovery = discovery.with_columns(beta=pl.col("se") * 6)
    replication = replication.with_columns(
        beta=pl.when(pl.col("pos") == 1, pl.col("chrom") == "3").then(-3.5 * pl.col("se")).otherwise(pl.col("beta").clip(-0.1, 0.1))
    )  # fmt: skip
    assert len(replicate([discovery, replication])) == 500


def test_a_replication_that_shares_people_is_refused():
    values = trait(4, causes=5, heritability=0.4)
    studies = [study(values, 0, 800), study(values, 500, 1300)]
    with pytest.raises(fc.InputError, match=r'share people.*trust="overlap"'):
        replicate(studies)
    assert replicate(studies, trust="overlap")["beta_corrected"].count()
    with pytest.raises(fc.InputError, match="nearly the same"):
        replicate([studies[0].select("beta", "se")] * 2)


def test_the_discovery_file_is_no_replication(locus, cli, tmp_path):
    locus.gwas().write_csv(path := tmp_path / "gwas.csv")
    arguments = "effects", path, "--replication", path, "--out", tmp_path / "effects.tsv"
    assert cli(*arguments).refused("nearly the same", "--trust copy")
    assert cli(*arguments, "--trust", "copy").status == 0
    assert cli("meta", path, path, "--out", tmp_path / "m.tsv").refused("twice", "--trust copy")


def test_a_third_study_that_matches_nothing_is_named(locus):
    studies = [locus.gwas(seed=seed).drop("id") for seed in range(3)]
    studies[1] = studies[1].with_columns(pl.col("pos") + 5_000_000)
    with pytest.raises(fc.InputError, match=r"study 2.*only 0 variants"):
        fc.meta_analyse(studies)
    assert_frame_equal(
        fc.meta_analyse(studies, trust="variants").head(400).select("beta"),
        fc.meta_analyse(studies[::2]).select("beta"),
    )


def test_studies_that_differ_only_in_size_of_effect_do_not_truly_differ():
    rows = pl.DataFrame(
        {"het_p": [1e-9, 1e-9, 0.5, 1e-9, None], "direction": ["++?", "+-?", "+-+", None, "+-"]}
    )
    assert truly_differ(rows, 1e-3).tolist() == [False, True, False, True, False]
    assert not truly_differ(rows.drop("het_p"), 1e-3).any()
