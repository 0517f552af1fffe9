"""QTLtools' nominal pass, in the columns that its manual lists."""

import pytest

import finecal as fc

PAIR = "g1 chr22 17517460 17517460 + 2 -999009 chr22_16518451_G_A chr22 16518451 16518451"
HEADER = "phe_id phe_chr phe_from phe_to phe_strd n_var_in_cis dist_phe_var var_id var_chr var_from"


@pytest.mark.parametrize(
    "text",
    [
        f"{PAIR} 0.300715 0.074708 0\n",
        f"{PAIR} 0.300715 0.00300818 0.074708 0\n",
        f"{PAIR} 0.300715 0.00300818 0.074708 0.0720836 0\n",
        f"{HEADER} var_to nom_pval r_squared slope best_hit\n{PAIR} 0.300715 0.003 0.074708 0\n",
    ],
)
def test_the_variant_is_read_and_not_the_trait(text, tmp_path):
    (tmp_path / "nominal.txt").write_text(text)
    rows = fc.read_sumstats(tmp_path / "nominal.txt")
    assert rows.select("chrom", "pos", "effect_allele", "beta").rows() == [
        ("22", 16518451, "A", 0.074708)
    ]
    assert rows["z"][0] == pytest.approx(1.035, abs=0.002)


def test_columns_that_a_grouping_has_moved_are_not_guessed(tmp_path):
    (tmp_path / "grouped.txt").write_text(PAIR.replace("+", "+ exon1") + " 0.3 0.003 0.07 0\n")
    with pytest.raises(fc.InputError, match="no header row"):
        fc.read_sumstats(tmp_path / "grouped.txt")
