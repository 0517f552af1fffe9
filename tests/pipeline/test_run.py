import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import finecal as fc
from finecal.pipeline import fitting, loci
from tests import builders as b


@pytest.fixture(scope="module")
def bed(locus, tmp_path_factory):
    return b.write_bed(tmp_path_factory.mktemp("bed") / "panel", locus.variants, locus.genotypes)


def flags_of(result):
    return {flag for flags in result.signals["flags"].drop_nulls() for flag in flags.split(";")}


def holds(result, locus, cause=0):
    return locus.variants["id"][locus.causal[cause]] in result.variants.filter("in_adjusted")["id"]


def test_the_example_finds_what_was_planted(example):
    folder, result = example
    truth = pl.read_csv(folder / "truth.tsv", separator="\t")
    assert set(truth["id"]) <= set(result.variants.filter("in_adjusted")["id"])
    assert (len(result.signals), result.record["counts"]["loci"]) == (4, 3)
    assert sum(path.stat().st_size for path in b.EXAMPLE.iterdir()) < 2_000_000


def test_tables_agree_with_each_other(example):
    result = example[1]
    sets = result.variants.group_by("signal", maintain_order=True).agg(
        adjusted_size=pl.col("in_adjusted").sum().cast(int),
        adjusted_mass=pl.col("pip").filter("in_adjusted").sum(),
    )
    assert_frame_equal(sets, result.signals.select(sets.columns))
    tops = result.signals.join(result.variants, on=["signal", "id"])
    assert tops["pip"].to_list() == tops["pip_right"].to_list()
    assert result.shortlist["pip"].is_sorted(descending=True)
    in_signals = result.shortlist.drop_nulls("signal")["pip"].sum()
    assert in_signals == pytest.approx(4, abs=0.3)
    assert result.shortlist["expected_causal"][-1] == pytest.approx(result.shortlist["pip"].sum())


def test_threads_change_nothing(genome):
    one, three = (
        fc.run(genome[0], ld=genome[1], threads=threads).files(True) for threads in (1, 3)
    )
    assert one == three


def test_the_traits_unit_only_scales_the_effects(genome):
    plain = fc.run(genome[0], ld=genome[1])
    scaled = fc.run(genome[0].with_columns(pl.col("beta", "se") * 250), ld=genome[1])
    assert b.sets_of(scaled) == b.sets_of(plain)
    assert np.allclose(
        scaled.signals["beta_corrected"], plain.signals["beta_corrected"] * 250, rtol=1e-3
    )


def test_the_published_settings_give_wakefields_posterior(locus, bed):
    gwas = locus.gwas()
    result = fc.run(
        gwas.to_pandas(), ld=bed, coverage_model="published", prior_sd=0.2, max_signals=1
    )
    expected = gwas.select("id", expected=fc.posterior(locus.z(), locus.se, prior_sd=0.2))
    both = result.variants.join(expected, on="id")
    assert np.allclose(both["pip"], both["expected"])


def test_joint_effects_recover_the_causes_own(locus, bed):
    first = locus.causal[0]
    second = int(np.argmin(np.abs(locus.ld.correlations(first) - 0.4)))
    signals = fc.run(locus.gwas((20.0, 15.0), causal=[first, second]), ld=bed).signals
    joint, marginal = (signals[name].abs() / signals["se"] for name in ("beta_joint", "beta"))
    assert joint.to_numpy() == pytest.approx([20, 15], abs=3)
    assert marginal.to_numpy() == pytest.approx([26, 23], abs=3)


def test_a_z_of_200_gets_a_set(locus, bed):
    (signal,) = fc.run(locus.gwas((200.0,)), ld=bed).signals.rows(named=True)
    assert signal["neglog10p"] > 8000
    assert signal["beta_corrected"] == pytest.approx(signal["beta"], abs=0.05 * signal["se"])
    assert signal["adjusted_coverage"] > 0.95


def test_nothing_significant_is_a_result_and_a_region_is_analysed_anyway(locus, bed):
    gwas = locus.gwas((3.0,))
    assert fc.run(gwas, ld=bed).signals.is_empty()
    assert flags_of(fc.run(gwas, ld=bed, region="chr20:1-9,000,000")) == {"weak", "capped"}
    with pytest.raises(fc.InputError, match="no variant in 7:1-9"):
        fc.run(gwas, region="7:1-9")


def test_a_variant_that_the_panel_lacks_keeps_its_place(locus, tmp_path):
    gwas, kept = locus.gwas((25.0,)), np.arange(400) != locus.causal[0]
    result = fc.run(
        gwas, ld=b.write_bed(tmp_path / "p", locus.variants.filter(kept), locus.genotypes[kept])
    )
    assert holds(result, locus)
    assert result.signals["id"].to_list() == fc.run(gwas).signals["id"].to_list()
    assert flags_of(result) == {"outside_panel"}
    assert result.excluded.select("id", "reason").rows() == [
        (gwas["id"][locus.causal[0]], "not in the LD panel")
    ]


def test_rows_that_the_reader_left_out_are_listed_inside_loci(locus, bed):
    gwas = locus.gwas().with_columns(se=pl.when(pl.int_range(400) == 9).then(0).otherwise("se"))
    assert fc.run(gwas, ld=bed).excluded["reason"].to_list() == ["se is zero or negative"]


def test_a_flipped_allele_is_flagged_and_makes_no_signal(locus, bed):
    proxy = np.argsort(-np.abs(locus.z((15.0,))))[4]
    gwas = locus.gwas((15.0,)).with_columns(
        pl.col("beta") * np.where(np.arange(400) == proxy, -1, 1)
    )
    result = fc.run(gwas, ld=bed)
    assert flags_of(result) == {"allele_flip"}
    assert len(result.signals) == 1
    assert holds(result, locus)
    assert gwas["id"][int(proxy)] in result.excluded["id"]


def test_the_mhc_is_one_flagged_signal(locus, tmp_path):
    moved = {"chrom": pl.lit("6"), "pos": pl.col("pos") + 28_000_000}
    panel = b.write_bed(tmp_path / "p", locus.variants.with_columns(**moved), locus.genotypes)
    assert fc.run(locus.gwas((12.0, 9.0)).with_columns(**moved), ld=panel).signals[
        "flags"
    ].to_list() == ["mhc"]


def test_a_cause_that_a_study_lacks_stays_in_the_set(locus, bed):
    held, cause = {"impute": [], "none": []}, locus.causal[0]
    for seed in range(12):
        studies = [locus.gwas((5.0,), 4 * seed + k) for k in range(4)]
        studies[3] = studies[3].filter(np.arange(400) != cause)
        for rule in held:
            result = fc.run(studies, ld=bed, uneven=rule, region="20:1-9000000")
            held[rule].append(holds(result, locus))
            assert "uneven_n" in flags_of(result) or rule == "none"
    assert sum(held["impute"]) >= 10
    assert sum(held["none"]) <= 5


@pytest.mark.parametrize(("other", "flagged"), [(2.0, False), (-3.0, True)])
def test_studies_are_flagged_if_they_disagree_in_sign(locus, bed, other, flagged):
    studies = [locus.gwas((20.0,)), locus.gwas((other,), 1)]
    result = fc.run(studies, ld=[bed, b.PANEL], trust=["signs", "units"])
    assert ("heterogeneity" in flags_of(result)) == flagged


def test_a_table_of_top_hits_claims_no_small_sets(tmp_path):
    hits = {"chrom": ["1"] * 40, "pos": np.arange(1, 41) * 3_000_000, "se": [0.01] * 40}
    result = fc.run(pl.DataFrame(hits).with_columns(beta=np.linspace(0.06, 0.2, 40)))
    assert result.signals["flags"].to_list() == ["sparse;few_variants"] * 40
    assert any("which allele" in note for note in result.record["notes"])
    result.write(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "their sets may well miss the cause" in page
    assert "fewer than ten variants." not in page


def test_a_file_cut_at_a_p_value_is_not_taken_for_a_sparse_study():
    rng = np.random.default_rng(0)
    z = stats.norm.isf(rng.uniform(0, 1e-3, 3000) / 2)
    z[1500] = 9
    rows = {"chrom": "1", "pos": np.arange(1, 3001) * 50_000, "beta": z / 100, "se": 0.01}
    result = fc.run(pl.DataFrame(rows))
    assert result.record["estimates"]["extent"] == "only rows with p < 0.001"
    assert result.signals.filter(pl.col("z") > 8)["flags"].to_list() == [None]


def test_a_panel_with_none_of_the_files_ids_is_named():
    rows = pl.DataFrame({"id": ["rs1", "rs2"], "beta": [0.1, 0.01], "se": [0.01, 0.01]})
    with pytest.raises(fc.InputError, match=r"panel\.vcf\.gz has none of them"):
        fc.run(rows, ld=b.PANEL)


def test_a_panel_that_lacks_a_whole_locus_leaves_it_as_it_was(haplotypes, tmp_path):
    polygenic = fc.simulate_genome(haplotypes, blocks=120, causal=3000, heritability=0.01, seed=3)
    gwas, panel = polygenic.sumstats, polygenic.write_panel(tmp_path / "panel")
    moved = gwas.with_columns(chrom=pl.lit("X")).unique("pos", maintain_order=True)
    both = pl.concat([gwas, moved.with_columns(id=pl.lit(None, pl.String))])
    own = (
        fc.run(both, ld=ld, alpha=1e-5).variants.filter(chrom="X").select("pos", "pip")
        for ld in (panel, None)
    )
    assert_frame_equal(*own)


def test_annotations_and_weights_multiply_the_prior(locus, bed, tmp_path):
    gwas = locus.gwas((7.0,))
    plain = fc.run(gwas, prior_sd=0.1).variants
    top, second = plain.rows(named=True)[:2]
    (tmp_path / "a.bed").write_text(f"chr20\t{second['pos'] - 1}\t{second['pos']}\n")
    weighted = gwas.with_columns(w=pl.when(pos=second["pos"]).then(10).otherwise(1))
    for result in (
        fc.run(gwas, ld=bed, prior_sd=0.1, max_signals=1, annotation=f"{tmp_path / 'a.bed'}:10"),
        fc.run(weighted, prior_sd=0.1, columns={"weight": "w"}),
    ):
        pip = dict(result.variants.select("id", "pip").rows())
        assert pip[second["id"]] / pip[top["id"]] == pytest.approx(10 * second["pip"] / top["pip"])


def test_an_annotation_that_reaches_no_locus_is_named(locus, tmp_path):
    for chrom in ("20", "21"):
        (tmp_path / f"{chrom}.bed").write_text(f"{chrom}\t0\t90000000\n")
    result = fc.run(locus.gwas((7.0,)), annotation=dict.fromkeys(tmp_path.glob("*.bed"), 10))
    (note,) = (note for note in result.record["notes"] if "overlaps no locus" in note)
    assert "21.bed" in note


def test_a_long_chain_is_split_in_its_gaps():
    positions = np.arange(1, 1500) * 10_000
    z = np.where(positions % 900_000 < 50_000, 9.0, 0.1)
    signals = fc.run({"chrom": ["1"] * len(z), "pos": positions, "z": z}).signals
    assert (signals["locus_end"] - signals["locus_start"]).max() <= 3_000_000
    assert (signals["locus_start"][1:] == signals["locus_end"][:-1] + 1).all()
    assert (signals["locus_end"][:-1] % 900_000).is_between(400_000, 550_000).all()


def test_an_error_in_one_locus_spares_the_others(genome, monkeypatch):
    whole, fit_locus = fc.run(genome[0], ld=genome[1]).signals, fitting.fit_locus
    unlucky = whole.row(0, named=True)

    def faulty(*arguments):
        return fit_locus(*arguments) if unlucky["locus"] not in map(str, arguments) else 1 / 0

    monkeypatch.setattr(fitting, "fit_locus", faulty)
    result = fc.run(genome[0], ld=genome[1])
    assert result.signals["flags"][0] == "failed"
    assert "ZeroDivisionError" in result.record["failures"][unlucky["locus"]]
    assert "in faulty" in result.record["tracebacks"][unlucky["locus"]]
    others = pl.col("locus") != unlucky["locus"]
    assert_frame_equal(
        result.signals.filter(others).drop("signal"), whole.filter(others).drop("signal")
    )


def test_a_bug_in_every_locus_comes_out_as_itself(genome, monkeypatch):
    monkeypatch.setattr(fitting, "fine_map", lambda *arguments: [][0])
    with pytest.raises(IndexError):
        fc.run(genome[0], ld=genome[1])


def test_a_region_over_the_limit_is_refused(locus, monkeypatch):
    monkeypatch.setattr(loci, "MOST_VARIANTS", 399)
    with pytest.raises(fc.InputError, match="400 variants, and the limit"):
        fc.run(locus.gwas(), region="20:1-9000000")
