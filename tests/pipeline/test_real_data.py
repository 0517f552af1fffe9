import numpy as np
import polars as pl
import pytest

import finecal as fc
from tests.builders import swap_alleles

T1D = ["--column", "chrom=CHR19", "--column", "pos=BP19", "--column", "p=T1D_pval"]
T1D_SAMPLES = ["--cases", 6670, "--controls", 12262]


def europeans(data, region, population="EUR"):
    folder = data / "haplotypes"
    return [
        "--ld",
        folder / f"{region}.vcf.gz",
        "--panel",
        folder / "samples.panel",
        "--population",
        population,
    ]


@pytest.fixture
def run(cli, data, tmp_path):
    def results(gwas, *options):
        done = cli("run", data / "gwas" / gwas, *options, "--out", tmp_path / "out")
        return fc.load(tmp_path / "out") if done.status == 0 else done

    return results


def test_height(run, data):
    signals = run("height_chr22.fastGWA.gz", "--ld", data / "haplotypes" / "chr22_eur.bed").signals
    gwas = pl.read_csv(data / "gwas" / "height_chr22.fastGWA.gz", separator="\t")
    positions = gwas.filter(pl.col("P") < 5e-8)["POS"].to_numpy()[:, None]
    inside = (positions >= signals["locus_start"].to_numpy()) & (
        positions <= signals["locus_end"].to_numpy()
    )
    assert inside.any(axis=1).all()
    assert signals["standard_size"].count() == signals["adjusted_size"].count() == len(signals) > 8
    assert signals["flags"].str.contains("sparse").all()
    assert signals["adjusted_coverage"].count() == 0


def test_height_with_alleles_swapped_and_rows_shuffled(data):
    gwas, rng = (
        fc.read_sumstats(data / "gwas" / "height_chr22.fastGWA.gz"),
        np.random.default_rng(0),
    )
    changed = swap_alleles(gwas, rng.random(len(gwas)) < 0.5)[rng.permutation(len(gwas))]
    first, second = (
        fc.run(table, ld=data / "haplotypes" / "chr22_eur.bed") for table in (gwas, changed)
    )
    assert first.variants.select("id", "in_standard", "in_adjusted").equals(
        second.variants.select("id", "in_standard", "in_adjusted")
    )
    for name in ("pip", "beta_corrected", "beta_joint", "adjusted_mass", "adjusted_threshold"):
        assert np.allclose(first.signals[name].abs(), second.signals[name].abs(), rtol=1e-6), name


def test_apoe(run, data):
    (signal,) = run("dementia_apoe.txt.gz", *europeans(data, "APOE")).signals.rows(named=True)
    assert (signal["id"], signal["effect_allele"], signal["flags"]) == ("rs429358", "C", None)
    assert signal["standard_size"] <= 12


def test_apoe_with_an_african_panel_is_flagged(run, data):
    signals = run("dementia_apoe.txt.gz", *europeans(data, "APOE", "AFR")).signals
    assert signals.select("id", "flags", "adjusted_coverage").rows() == [
        ("rs429358", "ld_mismatch", None)
    ]


def test_type_1_diabetes_from_p_values_alone(run):
    result = run("t1d_immunochip.tsv.gz", *T1D, *T1D_SAMPLES)
    assert "rs2476601" in result.variants.filter("in_standard")["id"]  # PTPN22's known cause
    assert result.signals["beta"].count() == result.signals["adjusted_size"].count() == 0
    assert "`ld`" in result.record["notes"][-1]
    without_samples = run("t1d_immunochip.tsv.gz", *T1D).variants
    assert "rs2476601" in without_samples.filter("in_standard")["id"]


def test_type_1_diabetes_coverage_needs_no_signs(run, data):
    region = ["--region", "2:204500000-205000000", *europeans(data, "CTLA4")]
    (signal,) = run("t1d_immunochip.tsv.gz", *T1D, *T1D_SAMPLES, *region).signals.rows(named=True)
    assert signal["flags"] == "no_signs"
    assert signal["adjusted_coverage"] >= 0.95


def test_arthritis_is_on_another_build(run, data):
    assert run("arthritis_ctla4_b38.tsv.gz", *europeans(data, "CTLA4")).refused("build", "GRCh38")
    assert run("arthritis_ctla4_b38.tsv.gz").signals["chrom"].to_list() == ["2"]


def test_glucose_studies_are_pooled_in_a_run(data):
    studies = [
        data / "gwas" / "glucose" / name
        for name in ("dgi.txt.gz", "fusion.txt.gz", "sardinia.tbl.gz")
    ]
    top = fc.run(studies).signals.sort("neglog10p").row(-1, named=True)
    assert top["id"] == "rs560887"  # G6PC2, and METAL's smallest p
