import gzip
import json

import polars as pl
import pytest

import finecal as fc
from finecal.reference.chain import read_chain
from tests.builders import EXAMPLE, flip_strand, sets_of, swap_alleles, write_bed

TABLES = ("signals", "variants", "shortlist", "excluded")


@pytest.fixture(scope="module")
def study():
    """Part of the bundled study, with one locus."""
    return (
        fc.read_sumstats(EXAMPLE / "gwas.tsv.gz")
        .filter(pl.col("pos") < 1_900_000)
        .select("chrom", "pos", "id", "effect_allele", "other_allele", "eaf", "beta", "se", "n")
    )


@pytest.fixture(scope="module")
def forwards(data):
    return read_chain(data / "reference/GRCh37_to_GRCh38.chain.gz")


def vcf_on_38(path, forwards):
    lines = gzip.decompress(path.read_bytes()).decode().splitlines(True)
    records = [line.split("\t", 2) for line in lines if line[0] != "#"]
    new = forwards.lift(pl.DataFrame({"chrom": "20", "pos": [int(r[1]) for r in records]}))["pos"]
    moved = (f"chr20\t{pos}\t{r[2]}" for r, pos in zip(records, new, strict=True) if pos)
    return "".join([*(line for line in lines if line[0] == "#" and "##contig" not in line), *moved])


@pytest.mark.parametrize("build", ["37", "38"])
def test_named_references_give_the_tables_of_local_files(
    mirror, data, study, forwards, indexed, cli, tmp_path, build
):
    local = data / "haplotypes/chr20_eur.vcf.gz"
    if build == "38":
        study = forwards.lift(study).drop_nulls("pos")
        local = indexed(tmp_path / "b38.vcf.gz", vcf_on_38(local, forwards))
    study.write_csv(gwas := tmp_path / "gwas.tsv", separator="\t")
    (genes := tmp_path / "genes.gtf.gz").write_bytes(
        mirror.files[mirror.path(f"GRCh{build}.*gtf.gz")]
    )

    def run(name, ld, genes):
        outcome = cli(
            "run", gwas, "--ld", ld, "--genes", genes, "--out", tmp_path / name, "--no-report"
        )
        assert outcome.status == 0, outcome.err
        return [(tmp_path / name / f"{table}.tsv").read_text() for table in TABLES]

    expected = run("local", local, genes)
    assert not mirror.requests
    assert run("named", "1kg:EUR", "ensembl") == expected
    assert fc.load(tmp_path / "named").signals["nearest_gene"].to_list() == ["RAD21L1"]
    assert json.loads((tmp_path / "named/run.json").read_text())["build"] == f"GRCh{build}"
    assert {name for *_, headers in mirror.requests for name in headers} <= {
        "Host", "User-Agent", "Accept", "Accept-Encoding", "Connection", "Range"
    }  # fmt: skip
    mirror.requests.clear()
    assert run("again", "1kg:EUR", "ensembl") == expected
    assert not mirror.requests


def test_a_run_transfers_under_twice_its_region(mirror, study, forwards, data):
    (signal,) = fc.run(forwards.lift(study).drop_nulls("pos"), ld="1kg:EUR").signals.rows(
        named=True
    )
    vcf = data / "haplotypes/chr20_eur.vcf.gz"
    positions = fc.read_haplotypes(vcf).variants["pos"]
    share = (positions <= study["pos"].max()).mean()  # The run's locus and windows lie in there.
    assert signal["adjusted_coverage"]
    assert 0 < mirror.bytes_sent("vcf.gz") < 2 * share * vcf.stat().st_size < vcf.stat().st_size


def test_another_trait_at_the_same_locus_needs_no_network(mirror, study, unplug):
    first = fc.run(study, ld="1kg:EUR")
    unplug()
    stronger = study.with_columns(pl.col("beta") * 1.2).gather_every(2)
    second = fc.run(stronger, ld="1kg:EUR", seed=7)
    assert len(second.signals)
    assert second.signals["locus"][0] != first.signals["locus"][0]


@pytest.mark.parametrize("ld", ["1kg:EUR", None])
def test_the_arthritis_signal_is_found_through_a_chain(mirror, data, ld):
    own = {
        "ld": data / "haplotypes/CTLA4.vcf.gz",
        "panel": data / "haplotypes/samples.panel",
        "population": "EUR",
        "chain": data / "reference/GRCh38_to_GRCh37.chain.gz",
    }
    gwas = data / "gwas/arthritis_ctla4_b38.tsv.gz"
    result = fc.run(gwas, region="2:203700000-204000000", **({"ld": ld} if ld else own))
    assert 203_874_196 in result.variants.filter("in_adjusted")["pos"]
    assert result.record["not_lifted"] is not None


def test_a_chain_turns_strands_and_counts_what_does_not_lift(locus, tmp_path):
    """The new build has the locus backwards, lacks its first variants, and swaps some alleles."""
    gwas = locus.gwas()
    gwas = gwas.filter(
        pl.col("effect_allele").str.len_bytes() + pl.col("other_allele").str.len_bytes() == 2
    )
    keep = (locus.variants["pos"] >= (first := gwas["pos"][5])).to_numpy()
    whole = write_bed(tmp_path / "whole", locus.variants, locus.genotypes)
    part = write_bed(tmp_path / "part", locus.variants.filter(keep), locus.genotypes[keep])
    end = 10**7
    turned = flip_strand(gwas, [True] * len(gwas)).with_columns(pos=end + 1 - pl.col("pos"))
    turned = swap_alleles(turned, [row % 7 == 0 for row in range(len(gwas))])
    size = end + 1 - first
    (tmp_path / "a.chain").write_text(f"chain 1 20 {end} + 0 {size} 20 {end} - 0 {size}\n{size}\n")
    result = fc.run(turned, ld=whole, chain=tmp_path / "a.chain", coverage_model="published")
    expected = fc.run(gwas, ld=part, coverage_model="published")
    assert result.record["not_lifted"] == 5
    assert result.signals["pos"].to_list() == (end + 1 - expected.signals["pos"]).to_list()
    assert result.signals["flags"].equals(expected.signals["flags"])
    assert sets_of(result)[0][0] == sets_of(expected)[0][0]
    r2 = result.variants.join(expected.variants, on="id")
    assert r2["r2"].to_list() == pytest.approx(r2["r2_right"].to_list(), abs=1e-4)


def test_a_file_on_neither_build_is_told_so(mirror, study, cli, tmp_path):
    study.with_columns(pl.col("pos") + 1234).write_csv(tmp_path / "a.csv")
    outcome = cli("run", tmp_path / "a.csv", "--ld", "1kg:EUR", "--out", tmp_path / "out")
    assert outcome.refused("not where GRCh37 has them", "--chain", "--build")


def test_another_species_is_refused(mirror, study):
    with pytest.raises(fc.InputError, match="is not human"):
        fc.run(study, ld="1kg:EUR", species="other")


def test_a_file_of_rsids_alone_is_placed(mirror, study, data):
    lines = (
        gzip.decompress((data / "haplotypes/chr20_eur.vcf.gz").read_bytes()).decode().splitlines()
    )
    sites = "".join("\t".join(line.split("\t", 8)[:8]) + "\n" for line in lines)
    folder = mirror.path("panel").rpartition("/")[0]
    name = "ALL.wgs.phase3_shapeit2_mvncall_integrated_v5b.20130502.sites.vcf.gz"
    mirror.files[f"{folder}/{name}"] = gzip.compress(sites.encode(), 1)
    study = study.filter(pl.col("id").str.contains(r"^rs\d+$"), pl.col("id").is_unique())
    placed = fc.run(study.drop("chrom", "pos"), ld="1kg:EUR")
    assert placed.variants.equals(fc.run(study, ld="1kg:EUR").variants)


def test_genes_alone_find_the_build_unless_it_is_given(mirror, study, forwards):
    moved = forwards.lift(study).drop_nulls("pos")
    given = fc.run(moved, genes="ensembl", build="GRCh38")
    assert all("ensembl.org" in path for _, path, _ in mirror.requests)
    assert fc.run(moved, genes="ensembl").signals.equals(given.signals)
    assert given.signals["nearest_gene"].to_list() == ["RAD21L1"]


def test_a_panel_of_ones_own_called_ukb_comes_first(locus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed("ukb", locus.variants, locus.genotypes)
    assert fc.run(locus.gwas(), ld="ukb").record["panels"][0]["samples"] == locus.genotypes.shape[1]


def test_a_report_credits_its_panel_and_can_gain_ensembls_genes(mirror, locus, cli, tmp_path):
    fc.run(locus.gwas(), ld="1kg:EUR", out=tmp_path / "named", report=False)
    assert cli("report", tmp_path / "named", "--genes", "ensembl").status == 0
    assert "Nature 526:68" in (tmp_path / "named/report.html").read_text()
    assert mirror.bytes_sent("GRCh37.87.chr.gtf.gz")
    fc.run(locus.gwas(), out=tmp_path / "plain", report=False)
    assert cli("report", tmp_path / "plain", "--genes", "ensembl").refused("genome build")
