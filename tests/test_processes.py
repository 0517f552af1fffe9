import os
import signal
import time
from contextlib import closing

import polars as pl
import pytest

import finecal as fc
from finecal.pipeline import scene
from finecal.processes import Processes


def started(processes):
    """The ID of the other process, once it takes calls."""
    deadline = time.monotonic() + 60
    while (other := processes.call(os.getpid)) == os.getpid():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return other


def test_an_error_comes_back_as_itself_and_a_killed_process_is_done_without():
    with closing(Processes(1, "math", 2)) as processes:
        other = started(processes)
        with pytest.raises(ZeroDivisionError):
            processes.call(divmod, 1, 0)
        os.kill(other, signal.SIGKILL)
        assert [processes.call(os.getpid) for _ in range(3)] == [os.getpid()] * 3


def test_calls_are_made_here_if_no_process_can_start(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("/dev/shm")

    monkeypatch.setattr("loky.ProcessPoolExecutor", refuse)
    processes = Processes(2, "math", 3)
    assert (len(processes), processes.call(os.getpid)) == (0, os.getpid())


def test_loci_that_are_sent_away_give_the_same_files(genome, tmp_path, monkeypatch):
    gwas, sent = genome[0], []
    marked = gwas.gather_every(7).select("chrom", start=pl.col("pos") - 1, end="pos")
    marked.write_csv(tmp_path / "marked.bed", separator="\t", include_header=False)

    class Waited(Processes):
        def __init__(self, count, *rest):
            super().__init__(count, *rest)
            if count:
                started(self)
                submit = self._executor.submit
                self._executor.submit = lambda *call: sent.append(call) or submit(*call)

    monkeypatch.setattr(scene, "Processes", Waited)
    monkeypatch.setattr(scene, "_REGIONS_PER_PROCESS", 1)
    options = {"ld": genome[1], "annotation": tmp_path / "marked.bed"}
    alone, shared = (fc.run(gwas, threads=threads, **options) for threads in (1, 2))
    assert len(sent) > 10
    assert shared.record["failures"] == {}
    assert shared.files(False) == alone.files(False)
