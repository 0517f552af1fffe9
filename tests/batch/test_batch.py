import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import finecal as fc
from finecal.batch import traits
from finecal.batch.manifest import anchored, as_options
from finecal.results.folder import WORK
from tests.builders import write_bed


@pytest.fixture(scope="module")
def manifest(genome, tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    genome[0].rename({"neglog10p": "strength"}).write_parquet(folder / "gwas.parquet")
    rows = [f"t{n},gwas.parquet,{genome[1]},0.9{n},neglog10p=strength" for n in range(4)]
    rows.insert(1, "bad,absent.tsv,,,")
    (folder / "traits.csv").write_text("\n".join(["Trait,Sumstats,LD,level,column", *rows]))
    return folder / "traits.csv"


@pytest.fixture(scope="module")
def local(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return folder, fc.batch(manifest, out=folder)


def test_each_trait_has_its_own_options_and_a_bad_one_is_reported(local, genome):
    folder, result = local
    assert result.traits["status"].to_list() == ["done", "failed", "done", "done", "done"]
    assert "no such file" in result.traits["error"][1]
    alone = fc.run(genome[0], ld=genome[1], level=0.92).signals
    assert_frame_equal(result.signals.filter(trait="t2").drop("trait"), alone)
    assert_frame_equal(fc.load(folder / "t2").signals, alone)


def test_finished_traits_are_kept_unless_something_changed(local, manifest, monkeypatch, cli):
    runs, run = [], traits.run

    def recording(sources, **options):
        runs.append(options["out"].name)
        return run(sources, **options)

    monkeypatch.setattr(traits, "run", recording)
    assert_frame_equal(fc.batch(manifest, out=local[0]).signals, local[1].signals)
    assert runs == ["bad"]
    assert cli("batch", manifest, "--out", local[0], "--seed", 1).refused("1 trait of 5 failed")
    assert len(runs) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sumstats\tmin_maf\tMin MAF\ng\t0.1\t0.2\n", "are one option"),
        ("trait\tsumstats\na\tg\nA\th\n", "repeated"),
        ("trait\tsumstats\tlevle\na\tg\t0.9\n", "Did you mean level.*trust="),
        ("trait\tld\na\tg\n", "column sumstats"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, text, message):
    (tmp_path / "m.tsv").write_text(text)
    with pytest.raises(fc.InputError, match=message):
        fc.batch(tmp_path / "m.tsv", out=tmp_path / "out")


def test_a_count_with_a_point_before_three_digits_is_not_guessed(tmp_path):
    options = as_options({"sumstats": "g", "n": "12,000", "level": "0,950"}, tmp_path)
    assert (options["n"], options["level"]) == (12000, 0.95)
    with pytest.raises(fc.InputError, match="thousands or decimals"):
        as_options({"sumstats": "g", "n": "12.000"}, tmp_path)


def test_the_names_of_public_references_are_not_taken_for_paths(tmp_path):
    options = as_options({"sumstats": "a;b", "ld": "1kg:EUR;own", "genes": "ensembl"}, tmp_path)
    assert (options["ld"], options["genes"]) == (["1kg:EUR", str(tmp_path / "own")], "ensembl")
    shared = anchored({"annotation": {"a.bed": 2}, "chain": "c", "level": 0.9}, tmp_path)
    assert shared == {
        "annotation": {f"{tmp_path}/a.bed": 2},
        "chain": f"{tmp_path}/c",
        "level": 0.9,
    }


def test_notes_odd_names_and_an_unfinished_row_stop_no_other_trait(locus, tmp_path, cli):
    locus.gwas().write_parquet(tmp_path / "g.parquet")
    names = ["HDL/LDL ratio", "HDL_LDL ratio", "../up", "% fat", "signals.tsv", "Na", "é" * 200]
    rows = [f"{name},Long name,g.parquet,see the paper,APOE" for name in names]
    lines = ["trait,Name,sumstats,Remarks,gene", *rows, "later,,,,", ",,,a footnote,"]
    (tmp_path / "m.csv").write_text("\n".join(lines))
    command = ("batch", tmp_path / "m.csv", "--out", tmp_path / "out", "--no-report")
    assert cli(*command).refused("Did you mean genes", "--trust manifest")
    outcome = cli(*command, "--trust", "manifest")
    assert outcome.refused("1 trait of 8 failed")
    assert "not used: Name, Remarks, gene" in outcome.err
    done = pl.read_csv(tmp_path / "out" / "traits.tsv", separator="\t").filter(status="done")
    assert done["trait"].to_list() == names
    assert done["folder"][1] == "HDL_LDL ratio"
    found = [path.parent for path in tmp_path.rglob("run.json")]
    assert sorted(found) == sorted(tmp_path / "out" / name for name in done["folder"])


def test_a_trait_is_run_again_when_its_panel_gains_a_chromosome(locus, tmp_path):
    def add(chrom):
        variants = locus.variants.with_columns(chrom=pl.lit(chrom), id=pl.col("id") + chrom)
        write_bed(tmp_path / f"chr{chrom}", variants, locus.genotypes)
        return locus.gwas().with_columns(variants.select("chrom", "id"))

    pl.concat([add("1"), add("2")]).write_parquet(tmp_path / "g.parquet")
    (tmp_path / "m.csv").write_text("sumstats,ld\ng.parquet,chr{chrom}.bed")
    (tmp_path / "chr2.bed").rename(tmp_path / "aside")
    before = fc.batch(tmp_path / "m.csv", out=tmp_path / "out", report=False).signals
    (tmp_path / "aside").rename(tmp_path / "chr2.bed")
    after = fc.batch(tmp_path / "m.csv", out=tmp_path / "out", report=False).signals
    assert [set(each.drop_nulls("adjusted_coverage")["chrom"]) for each in (before, after)] == [
        {"1"},
        {"1", "2"},
    ]


@pytest.mark.parametrize("swap", ["link", "folder", "copy"])
def test_a_trait_is_run_again_when_an_older_file_of_its_size_takes_its_place(locus, tmp_path, swap):
    for name, chrom in (("now", "1"), ("other", "2")):
        (tmp_path / name).mkdir()
        locus.gwas().with_columns(chrom=pl.lit(chrom)).write_csv(tmp_path / name / "g.csv")
    (tmp_path / "g.csv").symlink_to("now/g.csv")
    (tmp_path / "m.csv").write_text("sumstats\ng.csv")
    assert set(fc.batch(tmp_path / "m.csv", out=tmp_path / "out").signals["chrom"]) == {"1"}
    if swap == "link":
        (tmp_path / "g.csv").unlink()
        (tmp_path / "g.csv").symlink_to("other/g.csv")
    elif swap == "folder":
        (tmp_path / "now").rename(tmp_path / "old")
        (tmp_path / "other").rename(tmp_path / "now")
    else:
        shutil.copy2(tmp_path / "other" / "g.csv", tmp_path / "now")
    assert set(fc.batch(tmp_path / "m.csv", out=tmp_path / "out").signals["chrom"]) == {"2"}


@pytest.fixture
def cluster(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--no-nanny", "--nthreads", "1", *quiet]
    commands = [[*dask, "scheduler", "--port", str(port), *quiet], worker, worker]
    processes = [subprocess.Popen(c, cwd=tmp_path, stderr=subprocess.DEVNULL) for c in commands]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_matches_this_machine_though_a_worker_is_killed(
    local, manifest, cluster, tmp_path
):
    address, worker = cluster
    out, finished = tmp_path / "out", threading.Event()

    def kill_when_both_are_busy():
        while len(list(out.glob(f"t*/{WORK}"))) < 2 and not finished.is_set():
            time.sleep(0.005)
        if not finished.is_set():
            os.kill(worker.pid, signal.SIGKILL)

    killer = threading.Thread(target=kill_when_both_are_busy)
    killer.start()
    try:
        result = fc.batch(manifest, out=out, scheduler=address)
    finally:
        finished.set()
        killer.join()
    assert worker.poll() == -signal.SIGKILL
    assert_frame_equal(result.signals, local[1].signals, check_exact=True)
    assert_frame_equal(result.traits, local[1].traits)
    assert pl.read_csv(out / "signals.tsv", separator="\t").height == len(result.signals)
