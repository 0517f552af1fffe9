"""Published tables of log Bayes factors, and real traits."""

import polars as pl
import pytest

import finecal as fc

PROTEIN = "QTD000584_BPI.lbf.tsv.gz"
# Each cell type's signal and the protein's: H4 as the eQTL Catalogue published it, and H3 and H4
# from coloc.bf_bf 6.0.1.
EXPECTED = {
    "QTD000021": {
        (1, 2): (0.947, 0.0528178177920723, 0.947182182030914),
        (2, 3): (0.989, 0.0112319713667328, 0.988765454434724),
        (3, 6): (None, 0.320155638843432, 0.679588796882399),
        (3, 1): (None, 0.999102251398873, 0.0002869950539571),
    },
    "QTD000026": {
        (2, 2): (0.980, 0.0199742381829866, 0.980023738130168),
        (1, 3): (0.939, 0.0608698081699716, 0.939130191554915),
        (3, 4): (None, 0.0515050646190364, 0.893652090598268),
        (3, 6): (None, 0.398936450207661, 0.189980867832571),
    },
}


@pytest.mark.parametrize("cells", EXPECTED)
def test_published_and_colocs_h4_are_matched(data, cells):
    expression = data / "coloc" / f"{cells}_ENSG00000101425.lbf.tsv.gz"
    pairs = fc.colocalise(expression, data / "coloc" / PROTEIN)
    for (first, second), (printed, h3, h4) in EXPECTED[cells].items():
        row = pairs.filter(signal_1=first, signal_2=second).row(0, named=True)
        assert (row["h3"], row["h4"]) == pytest.approx((h3, h4), abs=1e-9)
        assert printed is None or row["h4"] == pytest.approx(printed, abs=0.002)
    assert pairs["same_direction"].is_null().all()


def test_arthritis_shares_a_cause_with_lower_ctla4(data):
    pairs = fc.colocalise(
        data / "gwas/arthritis_ctla4_b38.tsv.gz", data / "coloc/ctla4_eqtl_b38.tsv.gz"
    )
    assert pairs["h4"][0] > 0.95
    # The G of rs3087243 is the known risk allele.
    assert pairs.select("pos", "effect_allele", "same_direction").row(0) == (203874196, "G", False)


def test_covid_shares_a_cause_with_the_splicing_of_oas1(data):
    files = data / "coloc/covid_oas1_b38.tsv.gz", data / "coloc/oas1_splicing_b38.tsv.gz"
    pairs = fc.colocalise(*files, select="12:112917700:112918597:clu_11092_+")
    assert pairs["h4"][0] > 0.95
    assert pairs.select("id", "effect_allele").row(0) == ("rs10774671", "A")


def keys(pairs):
    return (
        pairs.select("signal_1", "signal_2", "trait_2", shared=pl.col("h4") > 0.8)
        .sort(pl.all())
        .rows()
    )


def test_each_trait_and_effect_is_paired_and_empty_effects_are_not(published):
    genes = pl.concat(
        [
            published({9000: 20}, {5000: 15}, trait="near"),
            published({5000: 2.5}, trait="weak"),
            published({5000: 20}, trait="elsewhere", chrom="2"),
            published({30_000: 20}, trait="beyond", positions=range(15_000, 40_000, 100)),
        ]
    )
    pairs = fc.colocalise(published({5000: 30}), genes)
    assert keys(pairs) == [(1, 1, "near", False), (1, 1, "weak", False), (1, 2, "near", True)]
    assert pairs.filter(trait_2="weak")["h1"][0] > 0.5
    assert keys(fc.colocalise(published({5000: 30}), genes, select="WEAK")) == [
        (1, 1, "weak", False)
    ]
    with pytest.raises(fc.InputError, match=r"there is no nope.*near, weak"):
        fc.colocalise(published({5000: 30}), genes, select="nope")


def as_finngen(table, mean):
    """With only the columns that are read."""
    return table.select(
        trait="molecular_trait_id",
        region="region",
        v=pl.format("23:{}:A:G", "position"),
        rsid=pl.format("chrX_{}_A_G", "position"),
        chromosome=pl.lit("chr23"),
        position="position",
        allele1=pl.lit("A"),
        allele2=pl.lit("G"),
        beta=0.3,
        se=0.1,
        mean1=mean,
        mean2=-mean,
        **{f"lbf_variable{k}": f"lbf_variable{k}" for k in range(1, 11)},
    )


def test_finngens_direction_is_each_effects_own_and_follows_the_alleles(published):
    first = as_finngen(published({5000: 30}, {9000: 30}, chrom="X"), 0.1)
    second = as_finngen(published({9000: 30}, {5000: 30}, chrom="X"), -0.1)
    columns = "signal_1", "chrom", "effect_allele", "same_direction"
    shared = fc.colocalise(first, second).head(2).sort("signal_1")
    assert shared.select(columns).rows() == [(1, "X", "G", True), (2, "X", "A", True)]
    swapped = second.rename({"allele1": "allele2", "allele2": "allele1"})
    assert fc.colocalise(first, swapped)["same_direction"][:2].to_list() == [False, False]


FORMS = {
    "semicolons and decimal commas": lambda t: t.write_csv(separator=";", decimal_comma=True),
    "a title and Windows line ends": lambda t: "My table\r\n\r\n" + t.write_csv(line_terminator="\r\n"),
    "capitals": lambda t: t.rename(str.upper).write_csv(),
    "no columns for the position": lambda t: t.drop("chromosome", "position").write_csv(),
    "no region": lambda t: t.drop("region").write_csv(),
    "a region that starts before the chromosome": lambda t: t.with_columns(region=pl.lit("chr1:-500-30000")).write_csv(),
    "each row twice, in reverse": lambda t: pl.concat([t, t]).reverse().write_csv(),
    "NA for an unused effect": lambda t: t.with_columns(lbf_variable9=None).write_csv(null_value="NA"),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(published, tmp_path, form):
    first, second = published({5000: 12.5, 5100: 11.25}), published({5100: 8.125, 5200: 8.5})
    (tmp_path / "table.txt").write_bytes(FORMS[form](second).encode())
    columns = "h3", "h4", "pos", "variants", "trait_2"
    found = fc.colocalise(first, tmp_path / "table.txt")
    assert found.select(columns).equals(fc.colocalise(first, second).select(columns))
    assert len(found) == 1


FAULTS = {
    "no variants": lambda t: t.drop("variant", "position"),
    "twice, with different": lambda t: pl.concat([t, t.with_columns(pl.col("lbf_variable1") + 1)]),
    "infinite": lambda t: t.with_columns(pl.col("lbf_variable1").replace(30, float("inf"))),
    "'strong', which is not a number": lambda t: t.with_columns(lbf_variable1=pl.lit("strong")),
    "no chromosome and position": lambda t: t.drop("position").with_columns(variant=pl.lit("rs1")),
    "no rows": lambda t: t.clear(),
    "different genome builds": lambda t: t.with_columns(pl.col("position") + 37),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_table_is_refused(published, tmp_path, message):
    FAULTS[message](published({5000: 30})).write_csv(tmp_path / "bad.csv")
    with pytest.raises(fc.InputError, match=rf"bad\.csv.*{message}"):
        fc.colocalise(published({5000: 30}), tmp_path / "bad.csv")


def test_a_trait_that_spans_several_pieces_of_a_file_is_read_whole(
    published, tmp_path, monkeypatch
):
    genes = pl.concat(published({5000 + 100 * k: 20}, trait=f"g{k}") for k in range(8))
    genes.write_csv(tmp_path / "genes.csv")
    whole = fc.colocalise(published({5300: 30}), tmp_path / "genes.csv")
    monkeypatch.setattr("finecal.io.files._CHUNK", 5000)
    monkeypatch.setattr("finecal.coloc.pairs.LOCI_AT_ONCE", 3)
    assert fc.colocalise(published({5300: 30}), tmp_path / "genes.csv").equals(whole)
    assert (len(whole), whole["trait_2"][0], *set(whole["variants"])) == (8, "g3", 200)


def test_p12_is_estimated_from_many_pairs_unless_it_is_given(published):
    genes = pl.concat(published({5000 if k < 30 else 9000: 30}, trait=f"g{k}") for k in range(60))
    # Half of the pairs share a cause, so p12 for one variant equals p1 p2 for the other 199.
    assert fc.colocalise(published({5000: 30}), genes)["p12"][0] == pytest.approx(199e-8, rel=0.05)
    assert set(fc.colocalise(published({5000: 30}), genes, p12=1e-5)["p12"]) == {1e-5}


def test_a_file_that_is_compared_with_itself_learns_only_from_different_traits(published):
    genes = pl.concat(published({1000 + 100 * k: 30}, trait=f"g{k}") for k in range(12))
    pairs = fc.colocalise(genes, genes)
    assert len(pairs) == 144
    assert pairs["p12"][0] < fc.colocalise(genes, genes.clone())["p12"][0] / 5
