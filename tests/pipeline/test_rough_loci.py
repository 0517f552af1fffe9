"""Files that lack variants or hold bad rows, and panels that do not quite fit."""

import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests import builders as b

CAUSES = {"rs6040753", "rs6036430", "rs73570281", "rs4813646"}


@pytest.fixture(scope="module")
def case(data):
    def run(name=None, **options):
        file = f"loci/{name}.tsv.gz" if name else "study.tsv.gz"
        return fc.run(data / "cases" / file, **{"ld": data / "cases" / "panel.bed"} | options)

    return run


@pytest.fixture(scope="module")
def bed(locus, tmp_path_factory):
    return b.write_bed(tmp_path_factory.mktemp("bed") / "panel", locus.variants, locus.genotypes)


def members(result):
    return set(result.variants.filter("in_adjusted")["id"])


def contradicted(result):
    return result.excluded.drop_nulls("z_expected")


def test_a_cause_that_the_panel_lacks_stays_in_its_set(case, data):
    assert members(case(ld=data / "cases" / "loci" / "panel_lacks_lead.bed")) >= CAUSES


def test_a_strong_variant_with_no_ld_is_a_signal_of_its_own(case):
    result = case("rare_off_panel")
    assert set(result.signals["id"]) == {*CAUSES, "rare"}
    assert result.signals.filter(id="rare")["flags"].to_list() == ["outside_panel"]


def test_a_rogue_row_is_excluded_and_makes_no_signal(case):
    result = case("rogue_row")
    assert result.signals["id"].to_list() == ["rs4813646"]
    ((name, z, expected),) = contradicted(result).select("id", "z", "z_expected").rows()
    assert (name, z, expected) == ("rs60466405", pytest.approx(10), pytest.approx(0, abs=2))


def test_a_locus_that_rests_on_one_bad_row_has_no_signal(case):
    result = case("lone_spike")
    assert "rs6036427" in contradicted(result)["id"]
    assert result.signals.is_empty()
    assert result.files(True)["report.html"]


def test_untested_variants_join_the_sets_and_have_no_statistics(case):
    result = case("every_fifth")
    assert members(result) >= CAUSES
    untested = result.variants.filter(~pl.col("tested"))
    assert untested["beta"].count() == untested["z_conditional"].count() == 0
    assert result.signals["beta"].null_count() == 0
    assert result.signals["mass_untested"].min() > 0.5
    standard = result.variants.filter("in_standard")
    assert standard["id"].is_unique().all()  # No set is drawn to what is left of another signal.


def test_a_panel_of_50_is_said_to_be_too_small(case, data):
    notes = case(keep=data / "cases" / "loci" / "keep50.txt").record["notes"]
    assert any("too small to separate signals" in note for note in notes)


def test_a_thinly_tested_row_is_no_signal(case, data):
    stem = data / "cases" / "loci" / "arthritis_ld"
    result = case("arthritis", ld=f"{stem}.npz", ld_variants=f"{stem}.tsv", ld_samples=981)
    assert result.signals["pos"].to_list() == [203874196]
    assert 203852821 not in result.shortlist.filter(pl.col("pip") > 0.1)["pos"]


def test_arthritis_has_a_coverage_with_1000_genomes(case, data):
    folder = data / "haplotypes"
    panel = {"ld": folder / "CTLA4.vcf.gz", "panel": folder / "samples.panel", "population": "EUR"}
    result = case("arthritis_b37", **panel)
    assert "rs3087243" in members(result)
    assert result.signals["adjusted_coverage"].null_count() == 0
    assert not result.signals["flags"].str.contains("ld_mismatch").any()


def test_a_file_with_few_variants_and_no_panel_to_fill_it_claims_no_coverage(locus, tmp_path):
    kept = np.arange(400) % 8 == 0
    panel = b.write_bed(tmp_path / "p", locus.variants.filter(kept), locus.genotypes[kept])
    for ld in (panel, None):
        signals = fc.run(locus.gwas((12.0,)).filter(kept), ld=ld).signals
        assert signals["flags"].str.contains("sparse").all()
        assert signals["standard_coverage"].count() == signals["adjusted_coverage"].count() == 0


@pytest.mark.parametrize(("people", "own"), [(300, True), (b.N, False)])
def test_a_studys_own_people_are_recognised(locus, bed, people, own):
    result = fc.run(locus.gwas().with_columns(n=people), ld=bed)
    assert result.record["panels"][0]["in_sample"] is own


def test_the_order_of_studies_changes_nothing_but_signs(locus, bed):
    first = locus.gwas((7.0, 5.0), 1).filter(np.arange(400) % 7 > 0)
    second = locus.gwas((7.0, 5.0), 2).filter(np.arange(400) % 3 > 0)
    second = b.swap_alleles(second, np.arange(len(second)) % 2 == 0)
    one, other = fc.run([first, second], ld=bed), fc.run([second, first], ld=bed)
    assert b.sets_of(one) == b.sets_of(other)
    for name in ("pip", "adjusted_coverage", "beta_corrected"):
        assert np.allclose(one.signals[name].abs(), other.signals[name].abs(), rtol=1e-3)


def test_a_seed_changes_no_signal(genome):
    one, other = (fc.run(genome[0], ld=genome[1], seed=seed).signals for seed in (1, 2))
    assert one["id"].to_list() == other["id"].to_list()
    assert ((one["pip"] - other["pip"]).abs() < 0.05).mean() >= 0.95


def test_a_named_region_gets_the_effects_of_the_same_locus_found_by_itself(genome):
    found = fc.run(genome[0], ld=genome[1]).signals.row(0, named=True)
    named = fc.run(genome[0], ld=genome[1], region=found["locus"]).signals.row(0, named=True)
    assert named["z_corrected"] == pytest.approx(found["z_corrected"], abs=0.15)
