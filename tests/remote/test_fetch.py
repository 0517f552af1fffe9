import polars as pl
import pytest

import finecal as fc
from finecal.reference.chain import read_chain
from finecal.reference.remote import thousand_genomes


@pytest.fixture(params=["GRCh37", "GRCh38"])
def gwas(request, locus, data, tmp_path):
    rows = locus.gwas()
    if request.param == "GRCh38":
        rows = read_chain(data / "reference/GRCh37_to_GRCh38.chain.gz").lift(rows)
    rows.rename({"se": "noise"}).write_csv(tmp_path / "gwas.csv")
    return tmp_path / "gwas.csv"


@pytest.fixture
def one_chromosome(monkeypatch):
    """The mirror has no others."""
    monkeypatch.setattr(thousand_genomes, "CHROMOSOMES", ("20",))


def run_offline(gwas, unplug, **options):
    unplug()
    result = fc.run(gwas, ld="1kg:GBR", genes="ensembl", columns={"se": "noise"}, **options)
    assert result.signals["nearest_gene"].count() == result.signals["adjusted_size"].count() == 1


def test_what_is_fetched_for_a_file_serves_its_run(mirror, gwas, cli, unplug):
    outcome = cli("fetch", "1kg", "ensembl", "--for", gwas, "--column", "se=noise")
    assert outcome.status == 0, outcome.err
    assert "Mb of 1 chromosome" in outcome.err
    run_offline(gwas, unplug)


def test_what_is_fetched_for_regions_serves_either_build(
    mirror, gwas, unplug, tmp_path, one_chromosome
):
    positions = pl.read_csv(gwas)["pos"]
    (bed := tmp_path / "loci.bed").write_text(f"20\t{positions.min() - 1}\t{positions.max()}\n")
    held = fc.fetch(["1KG:EUR", "ensembl"], regions=bed)
    assert held["reference"].to_list() == ["1kg", "ensembl", "chains"]
    run_offline(gwas, unplug, regions=bed)


def test_all_of_1000_genomes_serves_any_run(mirror, gwas, unplug, one_chromosome):
    sites = mirror.path("panel").rpartition("/")[0] + "/ALL.wgs.phase3_shapeit2_mvncall_integrated_v5b.20130502.sites.vcf.gz"  # fmt: skip
    mirror.files[sites] = b"#CHROM\tPOS\tID\n20\t5\trs1\n"
    assert "rsids" in fc.fetch(["1kg", "ensembl"])["reference"]
    run_offline(gwas, unplug)


def test_with_no_name_it_only_shows_the_cache(mirror, cache, cli):
    assert f"The cache {cache} is empty." in cli("fetch").err
    assert not mirror.requests
    (size,) = fc.fetch("ensembl", build="GRCh38")["bytes"]
    assert size == sum(file.stat().st_size for file in (cache / "ensembl").iterdir())
    assert "genes on GRCh38" in cli("fetch").err


@pytest.mark.parametrize(
    ("words", "message"),
    [(["hapmap"], "1kg, ukb, ensembl"), (["ukb"], "--regions"), (["--for", "a.tsv"], "Name what"),
     (["ensembl", "--build", "hg17"], "GRCh37")],
)  # fmt: skip
def test_a_request_that_makes_no_sense_downloads_nothing(mirror, cli, words, message):
    assert cli("fetch", *words).refused(message)
    assert not mirror.requests
