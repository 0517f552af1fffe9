import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.errors import Notes
from finecal.options.reading import ReadOptions
from finecal.sumstats.reader import read
from tests.sumstats.studies import reads_as, study

TRUTH = study().drop("z", "chisq")
CLEAN = fc.read_sumstats(TRUTH)


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize(
    "names",
    [
        {"chr": "SNPChr", "pos": "SNPPos", "ea": "AssessedAllele", "n": "NrSamples"},
        {"chr": "CHR19", "pos": "BP_hg19", "se": "Beta.SE", "n": "n_individuals"},
        {"ea": "A1", "oa": "A2", "beta": "EFFECT_A1", "eaf": "FREQ_A1"},
        {"ea": "EFFECT_A1", "oa": "OTHER_A2", "eaf": "FREQ_EFFECT"},
        {"ea": "A2", "oa": "A1", "beta": "BETA_A2", "eaf": "A2_FREQ"},
        {"ea": "Allele2", "oa": "Allele1", "beta": "Allele2_Effect", "eaf": "Freq2"},
        {"ea": "REF", "oa": "ALT", "beta": "beta_ref", "eaf": "ref_freq"},
        {"beta": "Est", "se": "StdErr_Est", "p": "Wald_P", "ea": "ALT", "eaf": "POOLED_ALT_AF"},
        {"se": "se_gc", "p": "p_gc"},
        {"ea": "Counted_Allele", "oa": "Non_Tested_Allele", "pos": "variant_pos"},
    ],
    ids=lambda names: " ".join(names.values()),
)
def test_names_are_understood_from_their_parts(names, case):
    rows = TRUTH.rename({old: case(new) for old, new in names.items()})
    assert fc.read_sumstats(rows).equals(CLEAN)


@pytest.mark.parametrize(
    ("pair", "frequency"),
    [
        ("REF ALT A1", "ALT_FREQ"),
        ("ref alt effect_allele", "AAF"),
        ("REF ALT A1", "ALT_FREQS"),
        ("A2 A1 CountedAllele", "A1FREQ"),
    ],
)
def test_a_frequency_belongs_to_the_allele_that_its_column_names(pair, frequency):
    second, first, effect = pair.split()
    swapped = pl.int_range(pl.len()) % 3 == 0
    rows = TRUTH.with_columns(
        pl.when(swapped).then("oa").otherwise("ea").alias(first),
        pl.when(swapped).then("ea").otherwise("oa").alias(second),
        pl.when(swapped).then(1 - pl.col("eaf")).otherwise("eaf").alias(frequency),
    )
    table = fc.read_sumstats(rows.drop("oa", "eaf").rename({"ea": effect}))
    assert table.drop("eaf").equals(CLEAN.drop("eaf"))
    assert np.allclose(table["eaf"], CLEAN["eaf"])


def test_naming_the_effect_allele_turns_the_frequency_round_too():
    rows = TRUTH.rename({"ea": "A2", "oa": "A1"}).with_columns(A1FREQ=1 - pl.col("eaf")).drop("eaf")
    assert np.allclose(fc.read_sumstats(rows, columns={"effect_allele": "A2"})["eaf"], CLEAN["eaf"])


@pytest.mark.parametrize(
    ("rows", "key"),
    [
        (TRUTH.rename({"ea": "odd"}), "effect_allele"),
        (TRUTH.rename({"oa": "odd"}), "other_allele"),
        (TRUTH.rename({"beta": "odd"}).drop("se"), "beta"),
        (TRUTH.with_columns(odd=pl.col("beta").exp()).drop("beta", "se"), "odds_ratio"),
        (TRUTH.with_columns(odd=pl.col("beta") / pl.col("se")).drop("beta", "se"), "z"),
        (TRUTH.with_columns(z=pl.col("beta") / pl.col("se")).drop("se").rename({"beta": "odd"}), "beta"),
        (TRUTH.with_columns(odd=pl.col("beta").sign()).drop("beta", "se"), "sign"),
        (TRUTH.with_columns(z=pl.col("beta") / pl.col("se")).drop("beta", "se").rename({"n": "odd"}), "n"),
    ],
)  # fmt: skip
def test_an_unread_column_that_the_answer_needs_stops_the_run(rows, key):
    with pytest.raises(fc.InputError, match=f'odd was not read.*"{key}": "odd".*unread_columns'):
        fc.read_sumstats(rows)
    table = fc.read_sumstats(rows, columns={key: "odd"})
    assert reads_as(table, CLEAN, ["z", "n"])
    assert table["effect_allele", "other_allele"].equals(CLEAN["effect_allele", "other_allele"])
    assert len(fc.read_sumstats(rows, trust="unread_columns")) == len(rows)


@pytest.mark.parametrize("key", ["n", "pos", "chr"])
def test_an_unread_column_that_only_might_help_is_named(key, caplog):
    fc.read_sumstats(TRUTH.rename({key: "odd"}))
    assert "odd was not read" in caplog.text


def test_a_run_with_no_positions_names_the_column_that_seems_to_hold_them():
    with pytest.raises(fc.InputError, match='"pos": "odd"'):
        fc.run(TRUTH.rename({"pos": "odd"}))


def test_a_lone_ref_is_named_and_a_second_copy_of_the_effect_allele_is_not():
    with pytest.raises(fc.InputError, match='"effect_allele": "REF"'):
        fc.read_sumstats(TRUTH.rename({"ea": "REF"}))
    assert reads_as(fc.read_sumstats(TRUTH.with_columns(ALT="ea").drop("oa")), CLEAN)


def test_both_alleles_in_one_column_are_named_and_can_be_read():
    rows = TRUTH.with_columns(odd=pl.format("{}/{}", "oa", "ea")).drop("ea", "oa")
    with pytest.raises(fc.InputError, match='"ref_alt": "odd"'):
        fc.read_sumstats(rows)
    assert fc.read_sumstats(rows, columns={"ref_alt": "odd"}).equals(CLEAN)


def test_of_a_start_and_an_end_the_one_that_counts_from_one_is_offered():
    with pytest.raises(fc.InputError, match='"pos": "end"'):
        fc.run(TRUTH.with_columns(start=pl.col("pos") - 1, end="pos").drop("pos"))


def test_an_annotation_with_both_signs_is_not_taken_for_an_effect():
    scores = np.random.default_rng(3).normal(size=len(TRUTH))
    assert not fc.read_sumstats(TRUTH.drop("beta", "se").with_columns(phylop=scores))["z"].count()


def test_one_studys_direction_is_its_sign():
    sign = pl.when(pl.col("beta") > 0).then(pl.lit("+")).otherwise(pl.lit("-"))
    assert reads_as(
        fc.read_sumstats(TRUTH.with_columns(direction=sign).drop("beta", "se")), CLEAN, ["z"]
    )


def test_a_p_value_and_a_position_give_standard_sets():
    result = fc.run(TRUTH.select("chr", "pos", "snp", "p"))
    assert result.signals["id"].to_list() == [TRUTH.sort("p")["snp"][0]]
    assert result.variants["in_standard"].any()


# Each row is 1:5000, with effect allele G, other allele A, eaf 0.75, beta 0.3, se 0.05 and N 800.
P = "1.9731753e-09"
HEADERS = {
    "MTAG": ("SNP CHR BP A1 A2 Z N FRQ mtag_beta mtag_se mtag_z mtag_pval", f"rs1 1 5000 G A 3 800 .75 .3 .05 6 {P}"),
    "GENESIS": ("chr pos ref alt n.obs freq Score Score.SE Score.Stat Score.pval Est Est.SE", f"1 5000 A G 800 .75 120 20 6 {P} .3 .05"),
    "Genomic SEM": ("SNP CHR BP A1 A2 eaf est se_c Z_Estimate Pval_Estimate chisq N", f"rs1 1 5000 G A .75 .3 .05 6 {P} 812 800"),
    "mtCOJO": ("SNP Chr bp A1 A2 freq b se p N bC bC_se bC_pval", f"rs1 1 5000 G A .75 .1 .05 .0455 800 .3 .05 {P}"),
    "Hail": ("locus alleles AF n beta standard_error t_stat", 'chr1:5000 ["A","G"] .75 800 .3 .05 6'),
    "PheWeb": ("chrom pos ref alt pval beta sebeta af num_samples", f"1 5000 A G {P} .3 .05 .75 800"),
    "FinnGen": ("chrom pos ref alt beta sebeta maf maf_cases n", "1 5000 A G .3 .05 .75 .8 800"),
    "SAIGE": ("CHR POS Allele1 Allele2 AF_Allele2 BETA SE N_event N_censor", "1 5000 A G .75 .3 .05 200 600"),
    "tensorQTL trans": ("variant_id phenotype_id b b_se af n", "chr1_5000_A_G_b38 g .3 .05 .75 800"),
    "BOLT-LMM": ("SNP CHROM BP GENPOS ALLELE1 ALLELE0 A1FREQ BETA SE P_BOLT_LMM_INF N", f"rs1 1 5000 .07 G A .75 .3 .05 {P} 800"),
    "REGENIE": ("CHR GENPOS SNP ALLELE0 ALLELE1 A1FREQ N TEST BETA SE LOG10P", "1 5000 rs1 A G .75 800 ADD-CONDTL .3 .05 8.70483"),
    "REGENIE htp": ("Name Chr Pos Ref Alt Cohort Model Effect LCI_Effect UCI_Effect AAF Num_Cases Num_Controls Info", "rs1 1 5000 A G c ADD-WGR-LR .3 .202 .398 .75 800 NA REGENIE_SE=0.05;INFO=1"),
    "REGENIE htp, binary": ("Name Chr Pos Ref Alt Cohort Model Effect LCI_Effect UCI_Effect AAF Num_Cases Num_Controls Info", "rs1 1 5000 A G c ADD-SPA 1.349859 1.223848 1.488844 .75 200 600 INFO=1"),
    "GWAS-VCF": ("##SAMPLE=<ID=t,TotalControls=600.0,TotalCases=200.0>\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT t", "1 5000 . A G . . AF=1;RSID=rs1 ES:SE:AF .3:.05:.75"),
}  # fmt: skip


@pytest.fixture
def written(tmp_path):
    def write(*lines):
        (tmp_path / "g").write_text("\n".join(lines).replace(" ", "\t") + "\n")
        return tmp_path / "g"

    return write


@pytest.mark.parametrize("name", HEADERS)
def test_a_format_is_told_from_those_that_look_like_it(written, name):
    reading = read(written(*HEADERS[name]), ReadOptions(), Notes())
    table = reading.store.frame()
    assert reading.layout.format.name == name.partition(",")[0]
    assert table["chrom", "pos", "effect_allele", "other_allele"].row(0) == ("1", 5000, "G", "A")
    assert table["eaf", "beta", "se", "z", "n"].row(0) == pytest.approx(
        (0.75, 0.3, 0.05, 6, 800), 1e-4
    )
    assert name != "GWAS-VCF" or table["id", "n_effective"].row(0) == ("rs1", 600)


def test_phewebs_maf_is_not_the_frequency_of_alt(written):
    table = fc.read_sumstats(written("ref alt beta sebeta maf", "A G .3 .05 .25"))
    assert table["eaf", "maf"].row(0) == (None, 0.25)


@pytest.mark.parametrize(("name", "value"), [("NEFF", 600), ("Neff_half", 300)])
def test_a_stated_effective_sample_size_is_not_overridden(written, name, value):
    table = fc.read_sumstats(written(f"z Nca Nco {name}", f"2 500 500 {value}"))
    assert table["n", "n_effective"].row(0) == (1000, 600)


def test_columns_of_meta_analyses(written, caplog):
    plink = fc.read_sumstats(
        written("SNP A1 A2 N P P(R) OR OR(R) Q I", "rs1 G A 40 .1 .2 2 3 .5 0")
    )
    assert plink["n", "het_p"].row(0) == (None, 0.5)
    metal = fc.read_sumstats(written("MarkerName Allele1 Allele2 Zscore logHetP", "rs1 g a 2 -3"))
    assert metal["het_p"].item() == pytest.approx(1e-3)
    header = "MarkerName Nsample beta_0 se_0 beta_1 se_1 ndf_association P-value_association"
    mega = fc.read_sumstats(written(header, "rs1 800 .3 .05 .1 .1 2 1e-9"))
    assert mega["n", "neglog10p", "beta"].row(0) == (800, 9, None)
    assert "several degrees of freedom" in caplog.text


def test_the_additive_test_is_used_unless_another_is_asked_for(written):
    rows = [f"1 5 rs1 A G {test} {z} 1 9" for test, z in (("ADD-CONDTL", 2), ("DOM", 3))]
    path = written(header := "CHROM GENPOS ID ALLELE0 ALLELE1 TEST BETA SE INFO", *rows)
    assert [fc.read_sumstats(path, test=test)["z"].item() for test in (None, "dom")] == [2, 3]
    with pytest.raises(fc.InputError, match=r"no test REC. Choose from ADD-CONDTL, DOM"):
        fc.read_sumstats(path, test="REC")
    with pytest.raises(fc.InputError, match=r'no additive test.*`test="DOM"`'):
        fc.read_sumstats(written(header, rows[1]))
    with pytest.raises(fc.InputError, match="`test` needs a column"):
        fc.read_sumstats(TRUTH, test="DOM")


def test_gene_masks_are_read_but_not_fine_mapped(written):
    path = written(
        "CHROM GENPOS ID ALLELE0 ALLELE1 TEST BETA SE", "1 5 BRCA2.M1.0.01 ref M1.0.01 ADD 7 1"
    )
    assert fc.read_sumstats(path)["z"].item() == 7
    with pytest.raises(fc.InputError, match=r'gene masks.*trust="masks"'):
        fc.run(path)
    assert len(fc.run(path, trust="masks").signals) == 1


def test_rows_that_their_makers_doubt_are_left_out_and_counted(written, caplog):
    header = "variant minor_allele low_confidence_variant n_complete_samples beta se"
    path = written(header, "1:5:A:G A true 900 1 1", "1:6:A:G A false 900 1 1")
    assert fc.read_sumstats(path)["pos"].to_list() == [6]
    assert "1 (marked as low confidence)" in caplog.text
    assert 'trust="low_confidence"' in caplog.text
    assert len(fc.read_sumstats(path, trust="low_confidence")) == 2


def test_names_with_spaces_do_not_make_a_space_the_separator(tmp_path):
    (tmp_path / "g").write_text("SNP\tZ\tGene Chr\tGene Pos\tNr Samples\nrs1\t2\t1\t5\t800\n")
    assert fc.read_sumstats(tmp_path / "g")["id", "pos", "n"].row(0) == ("rs1", None, 800)


def test_a_row_of_totals_is_not_a_variant(written, caplog):
    path = written("snp chr pos z", "rs1 20 5 2", "rs2 20 6 4", "Total 40 11 6")
    assert fc.read_sumstats(path)["id"].to_list() == ["rs1", "rs2"]
    assert "1 (a row of totals)" in caplog.text


def test_decimal_commas_are_seen_beside_a_packed_column_that_keeps_its_points(written):
    header = "Name Cohort Model Effect LCI_Effect UCI_Effect Num_Cases Info"
    path = written(header, "rs1 c ADD-LR 0,3 0,202 0,398 8.000 REGENIE_SE=0.05;LOG10P=8.70483")
    assert fc.read_sumstats(path)["se", "n"].row(0) == (0.05, 8000)


def test_a_file_with_no_header_is_told_which_to_add(written):
    with pytest.raises(fc.InputError, match="names all 4 in their order, such as: SNP BETA SE P"):
        fc.read_sumstats(written("1:5 0.3 0.05 1e-9", "1:6 0.1 0.05 0.04"))


def test_positions_that_count_from_zero(written):
    path = written("chromosome base_pair_location z", "1 0 2", "1 99 2")
    assert fc.read_sumstats(path, columns={"pos0": "base_pair_location"})["pos"].to_list() == [
        1,
        100,
    ]
    for system, last in (("1-based", 99), ("'0-based'", 100)):
        path.with_name("g-meta.yaml").write_text(f"sex: combined\ncoordinate_system: {system}\n")
        assert fc.read_sumstats(path)["pos"][1] == last


def test_a_variant_with_several_rsids_goes_by_the_first(written):
    assert fc.read_sumstats(written("rsids z", "rs31,rs999 2"))["id"].item() == "rs31"


def test_plinks_rows_for_a_multi_allelic_indel_are_trimmed(written):
    rows = (f"1 50 v CAA CA,C {allele} 400 2" for allele in ("CA", "C"))
    table = fc.read_sumstats(written("#CHROM POS ID REF ALT A1 OBS_CT T_STAT", *rows))
    assert table["effect_allele", "other_allele"].rows() == [("C", "CA"), ("C", "CAA")]


def test_a_variant_under_two_spellings_keeps_its_larger_study(written):
    path = written("chr pos ref alt beta se", "1 5 GT GAT 0.01 0.09", "1 5 G GA 0.2 0.02")
    assert fc.read_sumstats(path)["z"].to_list() == [10]
