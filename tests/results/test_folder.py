import json
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import finecal as fc
from finecal.pipeline import fitting
from finecal.results.folder import WORK, Folder
from finecal.results.schema import TABLES


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="module")
def command(genome, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "gwas.parquet"
    genome[0].write_parquet(path)
    return [sys.executable, "-m", "finecal", "run", path, "--ld", genome[1], "--out"]


def test_a_folder_loads_as_it_was_written(example):
    folder, result = example
    loaded = fc.load(folder)
    for name in TABLES:
        assert_frame_equal(getattr(loaded, name), getattr(result, name), check_exact=True)
    assert loaded.record == result.record
    assert loaded.page() == (folder / "report.html").read_text()


def test_a_folder_of_format_1_still_opens():
    result = fc.load(Path(__file__).parent / "format_1")
    assert result.record["format_version"] == 1
    assert result.signals["id"].to_list() == ["rs6040753"]
    assert "rs6040753" in result.page()
    assert fc.plan_follow_up(result)["replication_n"].item() > 0
    assert result.signals.schema == TABLES["signals"]
    assert result.signals["purity"].count() == len(result.evidence) == 0


def test_a_folder_of_format_1_is_saved_again_whole_and_its_page_is_rebuilt(cli, tmp_path):
    earlier = shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "earlier")
    (earlier / "studies.tsv").write_text("mine")
    assert cli("report", earlier).status == 0
    fc.load(earlier).write(tmp_path / "again")
    assert_frame_equal(fc.load(tmp_path / "again").variants, fc.load(earlier).variants)
    assert "studies.tsv" not in (earlier / "run.json").read_text()


def test_a_newer_format_is_refused_by_name(example, tmp_path):
    example[1].write(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(fc.InputError, match="format_version is 99"):
        fc.load(tmp_path)


@pytest.mark.parametrize("name", ["signals.tsv", "run.json", "report.html"])
def test_other_peoples_files_are_never_overwritten(example, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(fc.InputError, match="did not write it"):
        example[1].write(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_an_input_is_never_overwritten_even_if_finecal_wrote_it(example, tmp_path):
    example[1].write(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(fc.InputError, match="is an input"):
        fc.run(tmp_path / "variants.tsv", out=tmp_path)
    assert contents(tmp_path) == before


def test_a_new_result_replaces_all_of_the_old_and_nothing_else(example, locus, tmp_path):
    example[1].write(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    fc.run(locus.gwas(), out=tmp_path, report=False)
    assert len(fc.load(tmp_path).signals) == 1
    assert {"notes.txt", "report.html", WORK} & {path.name for path in tmp_path.iterdir()} == {
        "notes.txt"
    }


def test_two_runs_cannot_share_a_folder(example, tmp_path):
    with Folder(tmp_path, []), pytest.raises(fc.InputError, match="another finecal"):
        example[1].write(tmp_path)


def test_a_full_disk_leaves_earlier_results_intact(example, command, tmp_path):
    example[1].write(tmp_path)
    before = contents(tmp_path)
    full = ["bash", "-c", 'trap "" XFSZ; ulimit -f 700; exec "$@"', "-", *command, tmp_path]
    done = subprocess.run(full, capture_output=True, text=True)
    assert done.returncode == 2
    assert "cannot be written" in done.stderr
    assert {name: data for name, data in contents(tmp_path).items() if WORK not in name} == before


@pytest.mark.parametrize(("change", "reused"), [({}, 5), ({"level": 0.9}, 0), ({"scale": 1.01}, 0)])
def test_an_interrupted_run_resumes_only_for_the_same_input(
    genome, tmp_path, monkeypatch, change, reused
):
    calls, fine_map, stop = [], fitting.fine_map, [5]

    def counting(*arguments):
        if len(calls) in stop:
            raise KeyboardInterrupt
        calls.append(1)
        return fine_map(*arguments)

    monkeypatch.setattr(fitting, "fine_map", counting)
    with pytest.raises(KeyboardInterrupt):
        fc.run(genome[0], ld=genome[1], out=tmp_path, threads=1)
    assert [path.name for path in tmp_path.iterdir()] == [WORK]
    calls.clear(), stop.clear()
    options = {"ld": genome[1], "level": change.get("level", 0.95)}
    gwas = genome[0].with_columns(genome[0]["beta"] * change.get("scale", 1))
    resumed = fc.run(gwas, out=tmp_path, **options)
    assert len(calls) == resumed.record["counts"]["loci"] - reused
    assert resumed.files(True) == fc.run(gwas, **options).files(True)


def test_a_run_killed_at_random_moments_ends_as_one_left_alone(command, tmp_path):
    started = time.monotonic()
    subprocess.run([*command, tmp_path / "alone"], check=True, capture_output=True)
    duration, rng, killed = time.monotonic() - started, random.Random(0), 0
    expected = contents(tmp_path / "alone")
    for _ in range(8):
        with subprocess.Popen(
            [*command, tmp_path / "killed"], stderr=subprocess.DEVNULL
        ) as process:
            time.sleep(duration * rng.uniform(0.4, 1))
            process.send_signal(signal.SIGKILL)
        killed += process.returncode != 0
        if (tmp_path / "killed" / "run.json").exists():
            assert contents(tmp_path / "killed").items() >= expected.items()
    subprocess.run([*command, tmp_path / "killed"], check=True, capture_output=True)
    assert killed
    assert contents(tmp_path / "killed") == expected


def test_a_kill_while_files_move_into_place_is_finished_by_the_next_run(
    example, locus, tmp_path, monkeypatch
):
    fc.run(locus.gwas(), out=tmp_path)
    replace = Path.replace

    def dying(path, target):
        if Path(target) == tmp_path / "shortlist.tsv":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        example[1].write(tmp_path)
    with pytest.raises(fc.InputError, match="no finished run"):
        fc.load(tmp_path)
    example[1].write(tmp_path)
    assert len(fc.load(tmp_path).signals) == 4
