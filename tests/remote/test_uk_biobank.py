import numpy as np
import polars as pl
import pytest

import finecal as fc
from finecal.reference.chain import read_chain
from finecal.reference.remote import cache as caching
from finecal.reference.remote.uk_biobank import PEOPLE, published
from tests.builders import write_window

FOLDER = "/broad-alkesgroup-ukbb-ld.s3.amazonaws.com/UKBB_LD/"


@pytest.fixture
def windows(mirror, locus, tmp_path):
    """The three windows that hold the locus, on the mirror and in a folder."""
    (folder := tmp_path / "windows").mkdir()
    for start in (1, 1_000_001, 2_000_001):
        write_window(folder, start, locus.variants, np.corrcoef(locus.genotypes))
    mirror.files |= {FOLDER + file.name: file.read_bytes() for file in folder.iterdir()}
    return folder


def matrices(mirror):
    return [path.removeprefix(FOLDER) for path, _ in mirror.sent if path.endswith(".npz")]


def test_the_published_windows_leave_out_the_mhc_and_x():
    assert sum(len(published(str(chrom))) for chrom in range(1, 23)) == 2763
    assert not [w for w in published("6") if w.start < 30_000_000 < w.end]
    assert not published("X")


@pytest.mark.parametrize("build", ["GRCh37", "GRCh38"])
def test_ukb_fetches_one_window_once_and_gives_the_tables_of_a_folder(
    mirror, windows, locus, data, unplug, build
):
    gwas = locus.gwas()
    expected = fc.run(gwas, ld=windows, ld_samples=PEOPLE).variants
    if build == "GRCh38":
        gwas = read_chain(data / "reference/GRCh37_to_GRCh38.chain.gz").lift(gwas)
    result = fc.run(gwas, ld="ukb")
    assert result.record["build"] == build
    assert result.variants.select("id", "r2", "in_standard").equals(
        expected.select("id", "r2", "in_standard")
    )
    assert result.variants["pos"].is_in(gwas["pos"].implode()).all()
    assert len(matrices(mirror)) == 1
    unplug()
    assert fc.run(gwas, ld="ukb").variants.equals(result.variants)


def test_a_neighbour_stands_in_for_a_missing_window_and_none_is_an_error(
    mirror, windows, locus, cli, tmp_path, cache
):
    locus.gwas().write_csv(gwas := tmp_path / "gwas.csv")
    last = mirror.files.pop(FOLDER + "chr20_2000001_5000001.npz")
    del mirror.files[FOLDER + "chr20_1_3000001.npz"]
    del mirror.files[FOLDER + "chr20_1000001_4000001.npz"]
    assert cli("run", gwas, "--ld", "ukb", "--out", tmp_path / "a").refused("HTTP 404")
    mirror.files[FOLDER + "chr20_2000001_5000001.npz"] = last
    assert fc.run(gwas, ld="ukb").signals["adjusted_coverage"].count() == 1
    assert matrices(mirror) == ["chr20_2000001_5000001.npz"]


@pytest.mark.parametrize("ending", [".npz", ".gz"])
@pytest.mark.parametrize("harm", ["cut", "changed"])
def test_a_damaged_window_is_not_kept(mirror, windows, locus, cache, ending, harm):
    for path, body in mirror.files.items():
        if path.startswith(FOLDER) and path.endswith(ending):
            half = len(body) // 2
            mirror.files[path] = body[:half] + (b"1234" + body[half + 4 :]) * (harm == "changed")
    with pytest.raises(fc.InputError, match="cut short or damaged"):
        fc.run(locus.gwas(), ld="ukb")
    assert not [file for file in (cache / "ukb").iterdir() if file.suffix != ".gz"]
    assert ending == ".npz" or not [*(cache / "ukb").iterdir()]


def test_a_run_stops_at_the_limit_and_fetch_does_not(mirror, windows, locus, monkeypatch, unplug):
    monkeypatch.setattr(caching, "MOST_BYTES", 50_000)
    with pytest.raises(fc.InputError, match="finecal fetch"):
        fc.run(locus.gwas(), ld="ukb")
    assert not matrices(mirror)
    assert fc.fetch("ukb", sumstats=locus.gwas()).row(0)[:2] == ("ukb", "1 window")
    unplug()
    assert len(fc.run(locus.gwas(), ld="ukb").signals) == 1


def test_a_locus_that_ukb_lacks_is_named(mirror, windows, locus):
    gwas = locus.gwas()
    on_x = gwas.with_columns(chrom=pl.lit("X"), id=pl.col("id") + "x")
    result = fc.run(pl.concat([gwas, on_x]), ld="ukb")
    assert "ukb lacks windows for all or part of X:" in str(result.record["notes"])
    assert len(result.signals) == 2
    with pytest.raises(fc.InputError, match="no LD for any locus"):
        fc.run(on_x, ld="ukb")
