from itertools import permutations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import finecal as fc
from tests.builders import flip_strand, p_text, swap_alleles


def test_glucose_studies_give_metals_printed_digits(data, cli, tmp_path):
    folder = data / "gwas" / "glucose"
    studies = [folder / name for name in ("dgi.txt.gz", "fusion.txt.gz", "sardinia.tbl.gz")]
    assert cli("meta", *studies, "--out", tmp_path / "meta.tsv").status == 0
    ours = pl.read_csv(
        tmp_path / "meta.tsv", separator="\t", null_values="NA", infer_schema_length=None
    )
    metal = pl.read_csv(folder / "metal_result.tbl.gz", separator="\t", infer_schema_length=None)
    both = ours.join(metal, left_on="id", right_on="MarkerName")
    assert len(both) == len(ours) == len(metal)
    same = pl.col("effect_allele") == pl.col("Allele1").str.to_uppercase()
    turned = pl.col("direction").str.replace_many({"+": "-", "-": "+"})
    gaps = both.select(
        effect=(pl.col("beta") * (2 * same - 1) - pl.col("Effect")).abs().max() * 1e4,
        error=(pl.col("se") - pl.col("StdErr")).abs().max() * 1e4,
        q=(pl.col("het_q") - pl.col("HetChiSq")).abs().max() * 1e3,
        i2=(pl.col("het_i2") - pl.col("HetISq")).abs().max() * 10,
        p=(10 ** -pl.col("neglog10p") / pl.col("P-value") - 1).abs().max() * 1e3,
        het_p=(pl.col("het_p") / pl.col("HetPVal") - 1).abs().max() * 1e3,
        direction=(pl.when(same).then("direction").otherwise(turned) != pl.col("Direction")).sum(),
    )
    assert max(gaps.row(0)) <= 0.501, gaps


def test_swapped_and_flipped_studies_pool_the_same(locus):
    first, second = locus.gwas(seed=1), locus.gwas(seed=2)
    rng = np.random.default_rng(0)
    changed = flip_strand(swap_alleles(second, rng.random(400) < 0.5), np.ones(400, bool))
    expected = fc.meta_analyse([first, second])
    assert_frame_equal(
        fc.meta_analyse([first, changed.sample(fraction=1, shuffle=True, seed=0)]), expected
    )
    assert np.allclose(expected["beta"], (first["beta"] + second["beta"]) / 2)
    assert np.allclose(expected["se"], first["se"] / 2**0.5)


def test_each_variant_counts_the_samples_that_have_it(locus):
    pooled = fc.meta_analyse([locus.gwas(seed=1)[1:], locus.gwas(seed=2)]).sort("pos")
    assert pooled["n"][:2].to_list() == [40_000, 80_000]
    assert pooled["direction"][0][0] == "?"


def test_z_scores_are_weighted_by_sample_size(locus):
    studies = [locus.variants.with_columns(z=locus.z(seed=seed)) for seed in (1, 2)]
    pooled = fc.meta_analyse(studies, n=[9000, 16_000])
    assert np.allclose(pooled["z"], 0.6 * studies[0]["z"] + 0.8 * studies[1]["z"])
    assert pooled["beta"].count() == 0
    with pytest.raises(fc.InputError, match="sample size"):
        fc.meta_analyse(studies)


def test_effects_with_p_and_no_se_keep_their_units(locus):
    studies = [locus.gwas(seed=seed).with_columns(pl.col("beta", "se") * 7) for seed in (1, 2)]
    studies[0][0, "beta"] = 0.0
    bare = [
        study.with_columns(p=pl.Series(p_text((study["beta"] / study["se"]).to_numpy()))).drop(
            "se", "n"
        )
        for study in studies
    ]
    pooled, expected = fc.meta_analyse(bare), fc.meta_analyse(studies)
    assert np.allclose(pooled["beta"][1:], expected["beta"][1:], rtol=1e-4)
    assert np.allclose(pooled["se"], expected["se"], rtol=0.1)


def test_another_build_is_matched_by_rsid(locus, caplog):
    first, second = locus.gwas(seed=1), locus.gwas(seed=2)
    moved = second.with_columns(pl.col("pos") + 123_456)
    assert_frame_equal(fc.meta_analyse([first, moved]), fc.meta_analyse([first, second]))
    assert "another genome build" in caplog.text
    with pytest.raises(fc.InputError, match="different genome builds"):
        fc.meta_analyse([first.drop("id"), moved.drop("id")])


def test_the_order_of_the_studies_changes_nothing_but_signs(locus):
    rng = np.random.default_rng(1)
    studies = [
        swap_alleles(locus.gwas(seed=seed), rng.random(400) < 0.5).filter(rng.random(400) < 0.8)
        for seed in range(3)
    ]
    # With half its SNPs on each strand and no frequencies, its A/T variants are in doubt.
    studies[1] = flip_strand(studies[1], rng.random(len(studies[1])) < 0.5).drop("eaf")
    studies[2] = studies[2].with_columns(id=pl.format("20:{}", "pos"))
    sizes = pl.col("pos", "id", "se", "n", "het_q", "studies"), pl.col("beta", "z").abs()
    first, *others = (fc.meta_analyse(list(each)).select(*sizes) for each in permutations(studies))
    for other in others:
        assert_frame_equal(other, first, rel_tol=1e-9)


def test_rows_with_no_position_are_still_pooled_by_id(locus):
    first, second = locus.gwas(seed=1), locus.gwas(seed=2)
    unplaced = pl.when(pl.int_range(400) >= 5).then("pos")
    pooled = fc.meta_analyse([study.with_columns(unplaced) for study in (first, second)])
    assert_frame_equal(
        pooled.drop("pos").sort("id"), fc.meta_analyse([first, second]).drop("pos").sort("id")
    )


def test_pieces_of_a_chromosome_pool_as_the_whole_does(locus, monkeypatch):
    studies = [locus.gwas(seed=1)[::2], locus.gwas(seed=2).reverse()]
    whole = fc.meta_analyse(studies)
    monkeypatch.setattr("finecal.sumstats.pooled.ROWS_PER_PART", 150)
    assert_frame_equal(fc.meta_analyse(studies), whole)


@pytest.mark.parametrize("pool", ["beta", "z"])
def test_a_run_gives_each_studys_own_numbers_at_the_top_variant(locus, tmp_path, pool):
    first, second = locus.gwas(seed=1), locus.gwas(seed=2).with_columns(n=39_000)
    studies = [first, swap_alleles(second, np.ones(400, bool)), locus.gwas(seed=3)[-40:]]
    fc.run(studies, pool=pool, out=tmp_path, report=False)
    result, columns = fc.load(tmp_path), ["beta", "se", "eaf", "n"]
    expected = pl.concat(s.filter(id=result.signals["id"].item()) for s in (first, second))
    assert result.studies["study"].to_list() == [f"The table (study {k})" for k in (1, 2, 3)]
    assert np.allclose(result.studies[columns][:2], expected[columns], rtol=1e-4)
    assert result.studies[columns].row(2) == (None,) * 4
    assert result.record["pooling"]["pooled"] == pool
    assert [pair["allowed_for"] for pair in result.record["pooling"]["overlap"]] == [False] * 3
    assert fc.run(first).studies.is_empty()
