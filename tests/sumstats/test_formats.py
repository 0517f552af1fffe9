import gzip

import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.errors import Notes
from finecal.options.reading import ReadOptions
from finecal.sumstats.reader import read
from tests.builders import PANEL, N, p_text, sets_of
from validation.data import DATA

EXPECTED = DATA / "formats" / "expected.tsv"
ROWS = (
    pl.read_csv(EXPECTED, separator="\t", infer_schema=False, quote_char=None).rows(named=True)
    if EXPECTED.exists()
    else [{"file": "absent"}]
)
# What these files cannot settle, the option that the message must name, and its answer.
AMBIGUOUS = {
    "finemap_example.z": ("whether effects are for", {"columns": {"effect_allele": "allele1"}}),
    "finemap_panukb_apoe.z": ("whether effects are for", {"columns": {"effect_allele": "allele2"}}),
    "eqtl_catalogue_HMGCR.tsv.gz": ("`select`", {"select": "ENSG00000049860"}),
    "gtex_v6_allpairs.txt": ("`select`", {"select": "ENSG00000227232.4"}),
    "snptest_no_test.snptest": ("no statistics", None),
}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_real_output_is_read_as_expected(data, row):
    path = data / "formats" / row["file"]
    message, options = AMBIGUOUS.get(row["file"], (None, {}))
    if message:
        with pytest.raises(fc.InputError, match=message):
            fc.read_sumstats(path)
    if options is None:
        return
    reading = read(path, ReadOptions(**options), Notes())
    usable = (
        len(reading.store)
        + reading.left_out["repeated variant"]
        + reading.left_out["another trait"]
    )
    assert usable == int(row["n_variants"])
    first = reading.store.frame().row(0, named=True)
    if row["file"] == "gwasvcf_ALS.vcf":  # The table leaves out the counts in the file's header.
        row = row | {"n": "80610"}
    for name in ("chrom", "pos", "id", "effect_allele", "other_allele"):
        assert (first[name] and str(first[name])) == row[name], name
    for name in ("beta", "se", "neglog10p", "eaf", "n"):
        assert first[name] == (row[name] and pytest.approx(float(row[name]), rel=1e-5)), name
    assert np.sign(first["z"]) == np.sign(float(row["wald_z"]))


# Each layout's header, and a row in which {e} is the effect allele and {o} the other.
LAYOUTS = {
    "ssf": ("chromosome base_pair_location effect_allele other_allele beta standard_error effect_allele_frequency p_value rsid", "{c} {pos} {e} {o} {b} {se} {f} {p} {id}"),
    "harmonised": ("hm_rsid hm_chrom hm_pos hm_other_allele hm_effect_allele hm_beta effect_allele other_allele beta standard_error p_value", "{id} {c} {pos} {o} {e} {b} {o} {e} {minus_b} {se} {p}"),
    "plink1": ("CHR SNP BP A1 F_A F_U A2 CHISQ P OR SE", "{c} {id} {pos} {e} {f} {f} {o} {chi2} {p} {odds} {se}"),
    "plink1_linear": ("CHR SNP BP A1 TEST NMISS BETA STAT P", "{c} {id} {pos} {e} ADD {n} {b} {z} {p}\n{c} {id} {pos} {e} AGE {n} 9 99 1e-9"),
    "plink2": ("#CHROM POS ID REF ALT A1 TEST OBS_CT OR LOG(OR)_SE Z_STAT LOG10_P", "{c} {pos} {id} {e} {o} {e} ADD {n} {odds} {se} {z} {log}"),
    "regenie": ("CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA", "{c} {pos} {id} {o} {e} {f} {n} ADD {b} {se} {chi2} {log} NA"),
    "saige": ("CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE Tstat p.value p.value.NA", "{c} {pos} {id} {o} {e} {f} {b} {se} 77 {p} 0.5"),
    "bolt": ("SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ P_LINREG BETA SE P_BOLT_LMM_INF", "{id} {c} {pos} 0.1 {e} {o} {f} 0.5 {b} {se} {p}"),
    "fastgwa": ("CHR SNP POS A1 A2 N AF1 T SE_T BETA SE P", "{c} {id} {pos} {e} {o} {n} {f} 77 3 {b} {se} {p}"),
    "mlma": ("Chr SNP bp A1 A2 Freq b se p", "{c} {id} {pos} {e} {o} {f} {b} {se} {p}"),
    "cojo": ("SNP A1 A2 freq b se p N", "{id} {e} {o} {f} {b} {se} {p} {n}"),
    "metal": ("MarkerName Allele1 Allele2 Effect StdErr log(P) Direction", "{id} {e} {o} {b} {se} -{log} +-"),
    "gwama": ("rs_number reference_allele other_allele eaf OR OR_se OR_95L OR_95U z n_samples", "{id} {e} {o} {f} {odds} 9 {low} {high} {z} -9"),
    "ldsc": ("SNP A1 A2 Z N FRQ", "{id} {e} {o} {z} {n} {f}"),
    "finngen": ("#chrom pos ref alt rsids pval mlogp beta sebeta af_alt", "{c} {pos} {o} {e} {id} {p} {log} {b} {se} {f}"),
    "panukb": ("chr pos ref alt rsid af_EUR beta_EUR se_EUR neglog10_pval_EUR", "{c} {pos} {o} {e} {id} {f} {b} {se} {log}"),
    "daner": ("CHR SNP BP A1 A2 FRQ_A_80000 FRQ_U_80000 INFO OR SE P", "{c} {id} {pos} {e} {o} {f} {f} 1 {odds} {se} {p}"),
    "gemma": ("chr rs ps n_miss allele1 allele0 af beta se p_wald", "{c} {id} {pos} 3 {e} {o} {f} {b} {se} {p}"),
    "eqtl": ("molecular_trait_id chromosome position ref alt pvalue beta se ac an rsid", "G1 {c} {pos} {o} {e} {p} {b} {se} {count} {alleles} {id}"),
    "snptest": ("rsid chromosome position alleleA alleleB all_AB all_BB all_total frequentist_add_pvalue frequentist_add_beta_1 frequentist_add_se_1", "{id} {c} {pos} {o} {e} {count} 0 {n} {p} {b} {se}"),
    "vcf": ("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT trait", "{c} {pos} {id} {o} {e} . PASS . ES:SE:LP:AF {b}:{se}:{log}:{f}"),
    "neale": ("variant minor_allele minor_AF n_complete_samples AC beta se pval rsid", "{c}:{pos}:{o}:{e} {o} 0.2 {n} {count} {b} {se} {p} {id}"),
    "gtex": ("gene_id variant_id pval_nominal slope slope_se rsid", "G1 chr{c}_{pos}_{o}_{e}_b38 {p} {b} {se} {id}"),
}  # fmt: skip


def write_layout(path, gwas, layout):
    header, template = LAYOUTS[layout]
    lines = [header]
    for row, p in zip(
        gwas.rows(named=True), p_text(gwas["beta"].to_numpy() / gwas["se"].to_numpy()), strict=True
    ):
        b, se, (mantissa, exponent) = row["beta"], row["se"], map(float, p.split("e"))
        values = {
            "c": row["chrom"], "e": row["effect_allele"], "o": row["other_allele"], "f": row["eaf"],
            "b": b, "minus_b": -b, "z": b / se, "chi2": (b / se) ** 2, "p": p, "odds": np.exp(b),
            "log": -exponent - np.log10(mantissa), "low": np.exp(b - 1.96 * se),
            "high": np.exp(b + 1.96 * se), "count": 2 * N * row["eaf"], "alleles": 2 * N,
        }  # fmt: skip
        lines.append(template.format(**row, **values))
    path.write_text("\n".join(lines).replace(" ", "\t") + "\n")


@pytest.fixture(scope="module")
def two_signals(locus):
    # Hardy and Weinberg's se, which is what a file with z and a frequency implies.
    se = (2 * N * pl.col("eaf") * (1 - pl.col("eaf"))) ** -0.5
    gwas = locus.gwas((11.0, -8.0)).with_columns(beta=pl.col("beta") / pl.col("se") * se, se=se)
    return gwas, fc.run(gwas, ld=PANEL)


@pytest.mark.parametrize("layout", [*LAYOUTS, "parquet", "xlsx", "finemap"])
def test_one_locus_gives_the_same_sets_in_every_format(two_signals, tmp_path, layout):
    gwas, expected = two_signals
    path = tmp_path / "gwas"
    if layout == "parquet":
        gwas.write_parquet(path)
    elif layout == "xlsx":
        gwas.write_excel(path := tmp_path / "hits.xlsx", position="B3")
    elif layout == "finemap":
        gwas.select(
            "beta",
            "se",
            rsid="id",
            chromosome="chrom",
            position="pos",
            allele1="other_allele",
            allele2="effect_allele",
            maf="eaf",
        ).write_csv(path, separator=" ")
    else:
        write_layout(path, gwas, layout)
    result = fc.run(path, ld=PANEL)
    assert len(expected.signals) == 2
    assert sets_of(result) == sets_of(expected)
    assert np.allclose(result.signals["beta"], expected.signals["beta"])
    alleles = [None] * 2 if layout == "finemap" else expected.signals["effect_allele"].to_list()
    assert result.signals["effect_allele"].to_list() == alleles


@pytest.mark.parametrize("name", ["out.tsv", "out.tsv.gz", "out.tsv.zst", "out.parquet"])
@pytest.mark.parametrize("layout", ["canonical", "gwas-ssf"])
def test_what_convert_writes_reads_back(locus, cli, tmp_path, name, layout):
    gwas = locus.gwas((60.0,)).with_columns(pl.col("id").str.extract(r"(rs\d+)"), chrom=pl.lit("X"))
    gwas.write_csv(tmp_path / "in.csv")
    for _ in range(2):  # It may replace its own output.
        assert (
            cli("convert", tmp_path / "in.csv", "--out", tmp_path / name, "--format", layout).status
            == 0
        )
    expected, back = fc.read_sumstats(gwas), fc.read_sumstats(tmp_path / name)
    assert back.drop("z").equals(expected.drop("z"))
    assert np.allclose(back["z"], expected["z"])


def test_gwas_ssf_has_the_standards_codes(cli, tmp_path):
    (tmp_path / "in").write_text("chr pos ea nea beta se\nX 5 A G 0.5 0.25\n")
    cli("convert", tmp_path / "in", "--out", tmp_path / "o.tsv.gz", "--format", "gwas-ssf")
    row = gzip.decompress((tmp_path / "o.tsv.gz").read_bytes()).decode().split("\n")[1]
    assert row.startswith("23\t5\tA\tG\t0.5\t0.25\t#NA\t1.34")


def test_a_workbook_keeps_tiny_numbers_and_names_its_sheets(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "hits.xlsx") as book:
        for name in ("BMI", "Height"):
            sheet = book.add_worksheet(name)
            rows = [
                ["Table S1. Top hits"],
                [],
                ["SNP", "Beta", "P-value", "N"],
                ["rs1", 0.25, 3e-45, 1200],
                ["rs2", "−0.5", "2.0 × 10⁻⁹", "12,000"],
            ]
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    with pytest.raises(fc.InputError, match="`select`, from BMI, Height"):
        fc.read_sumstats(tmp_path / "hits.xlsx")
    table = fc.read_sumstats(tmp_path / "hits.xlsx", select="height")
    assert (10 ** -table["neglog10p"]).to_list() == pytest.approx([3e-45, 2e-9], rel=1e-9, abs=0)
    assert table.select("beta", "n").rows() == [(0.25, 1200), (-0.5, 12_000)]
