"""Many traits, on this machine or on a Dask cluster, through the same code."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from finecal.arguments import checked
from finecal.batch.cluster import cluster
from finecal.batch.finished import is_finished, mark_finished, state_of
from finecal.batch.manifest import anchored, as_options, folder_names, read_manifest
from finecal.errors import described, log
from finecal.io.files import PathLike
from finecal.io.tables import write_table
from finecal.options.declare import as_list, require_known
from finecal.options.reading import ReadOptions
from finecal.options.run import RUN_GROUPS, RunOptions
from finecal.parallel import thread_count
from finecal.pipeline.result import load
from finecal.pipeline.run import run
from finecal.results.folder import Folder
from finecal.results.schema import TABLES

_FILES = ("signals.tsv", "traits.tsv")
_RECORD = "batch.json"
# One run keeps about this many threads busy, so a larger machine takes several traits at once.
_THREADS_PER_TRAIT = 4


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    signals: pl.DataFrame
    """Every trait's signals, after a column `trait`."""
    traits: pl.DataFrame
    """`trait`, `status` (done or failed), `signals`, `error` and `folder`."""


@checked
def batch(
    manifest: PathLike,
    *,
    out: PathLike,
    scheduler: str | None = None,
    threads: int | None = None,
    report: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **shared: object,
) -> Batch:
    """Fine-map each trait of a manifest into a folder of its own.

    A trait that fails is reported, and the others finish. One that is already finished with the
    same inputs and options is kept.

    Parameters
    ----------
    manifest
        A table with one trait on each row. It needs the column `sumstats`, and may have `trait`
        and any option of `run`.
    out
        The folder for the traits' folders, and for signals.tsv and traits.tsv.
    scheduler
        The address of a running Dask scheduler. Every worker must see the same files. By default,
        traits run on this machine.
    threads
        In all on this machine, or for each trait on a cluster.
    report
        Whether each trait gets report.html.
    progress
        Called with the number of traits that are done, and their total.
    **shared
        Options of `run`, for the traits whose cells for them are empty.

    Returns
    -------
    Batch
        Its `signals` has every trait's signals, after a column `trait`. Its `traits` has each one's
        `status` (done or failed), number of `signals`, `error` and `folder`.

    Examples
    --------
    >>> pl.DataFrame({"trait": "HDL/LDL", "sumstats": "example/gwas.tsv.gz"}).write_csv("m.csv")
    >>> fc.batch("m.csv", out="traits", report=False).traits.select("status", "folder").rows()
    [('done', 'HDL_LDL')]
    """
    require_known(shared, RUN_GROUPS)
    rows = read_manifest(manifest, ReadOptions.of({"trust": shared.get("trust")}).trust)
    folders = folder_names(rows, (*_FILES, _RECORD))
    base, out = Path(manifest).resolve().parent, Path(out).resolve()
    shared = anchored(shared, Path.cwd())
    outcomes: dict[str, pl.DataFrame | str] = {}
    with (
        Folder(out, _FILES, [Path(manifest)], _RECORD) as folder,
        _executor(scheduler, threads, len(rows)) as (executor, each),
    ):
        futures = {
            executor.submit(
                run_trait, cells, base, shared, out / folders[trait], each, report
            ): trait
            for trait, cells in rows.items()
        }
        for future in as_completed(futures):
            trait = futures[future]
            try:
                outcomes[trait] = future.result()
            except Exception as error:  # Whatever is wrong with one trait, the others count.
                outcomes[trait] = described(error)
                log.warning(f"{trait} failed: {outcomes[trait]}")
            progress(len(outcomes), len(rows))
        result = _joined({trait: outcomes[trait] for trait in rows}, folders)
        for name, table in zip(_FILES, (result.signals, result.traits), strict=True):
            write_table([table], folder.staged(name))
        folder.publish({"manifest": str(manifest)})
    return result


def run_trait(
    cells: dict[str, str],
    base: Path,
    shared: dict[str, object],
    out: Path,
    threads: int | None,
    report: bool,
) -> pl.DataFrame:
    options: dict[str, Any] = shared | as_options(cells, base)
    sources = as_list(options.pop("sumstats"))
    state = state_of(sources, RunOptions.of(len(sources), options))
    is_piped = not all(Path(source).is_file() for source in sources)
    if not is_piped and is_finished(out, state, report):
        return load(out).signals
    result = run(sources, out=out, threads=threads, report=report, **options)
    mark_finished(out, state)
    return result.signals


@contextmanager
def _executor(
    scheduler: str | None, threads: int | None, traits: int
) -> Iterator[tuple[Executor, int | None]]:
    """Where traits run, and the threads for each."""
    if scheduler is None:
        cores = thread_count(threads)
        at_once = max(1, min(traits, cores // _THREADS_PER_TRAIT))
        pool = ThreadPoolExecutor(at_once)
        try:
            yield pool, cores // at_once
        finally:
            pool.shutdown(cancel_futures=True)
        return
    with cluster(scheduler) as executor:
        # Dask already runs one task on each of a worker's threads.
        yield executor, threads or 1


def _joined(outcomes: dict[str, pl.DataFrame | str], folders: Mapping[str, str]) -> Batch:
    frames = {"": TABLES["signals"].to_frame()} | {
        t: o for t, o in outcomes.items() if not isinstance(o, str)
    }
    signals = pl.concat(
        frame.select(pl.lit(trait).alias("trait"), pl.all()) for trait, frame in frames.items()
    )
    rows = [
        (t, "failed", None, o) if isinstance(o, str) else (t, "done", len(o), None)
        for t, o in outcomes.items()
    ]
    schema = pl.Schema(
        {"trait": pl.String, "status": pl.String, "signals": pl.Int64, "error": pl.String}
    )
    traits = pl.DataFrame(rows, schema, orient="row")
    return Batch(signals, traits.with_columns(folder=pl.col("trait").replace(folders)))
