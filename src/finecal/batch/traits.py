"""Many traits, on this machine or on a Dask cluster, through the same code."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from finecal import defaults
from finecal.batch.manifest import as_options, read_manifest
from finecal.errors import InputError, described, log, require
from finecal.io.files import PathLike
from finecal.io.tables import write_table
from finecal.options.declare import as_list
from finecal.options.run import RunOptions
from finecal.parallel import thread_count
from finecal.pipeline.result import load
from finecal.pipeline.run import run
from finecal.results.contents import PAGE
from finecal.results.folder import RECORD, Folder
from finecal.results.schema import TABLES

_FILES = ("signals.tsv", "traits.tsv")
_RECORD = "batch.json"
# One run keeps about this many threads busy, so a larger machine takes several traits at once.
_THREADS_PER_TRAIT = 4
_SECONDS_TO_CONNECT = 10


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    signals: pl.DataFrame
    """Every trait's signals, after a column `trait`."""
    traits: pl.DataFrame
    """`trait`, `status` (done or failed), `signals` and `error`."""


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
    """Run each trait of a manifest into a folder of its own. `shared` options fill empty cells.

    A trait that fails is reported, and the others finish. One that is already finished with the
    same inputs and options is kept. On a cluster, every worker must see the same files.
    """
    rows = read_manifest(manifest, (*_FILES, _RECORD))
    base, out = Path(manifest).resolve().parent, Path(out).resolve()
    for name in shared.keys() & {"ld", "keep", "panel", "genes"}:
        shared[name] = shared[name] and str(Path(str(shared[name])).resolve())
    outcomes: dict[str, pl.DataFrame | str] = {}
    with (
        Folder(out, _FILES, [Path(manifest)], _RECORD) as folder,
        _executor(scheduler, threads, len(rows)) as (executor, each),
    ):
        futures = {
            executor.submit(run_trait, cells, base, shared, out / trait, each, report): trait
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
        result = _joined({trait: outcomes[trait] for trait in rows})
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
    if _is_finished(out, sources, RunOptions.of(len(sources), options), report):
        return load(out).signals
    return run(sources, out=out, threads=threads, report=report, **options).signals


def _is_finished(out: Path, sources: list[str], options: RunOptions, report: bool) -> bool:
    with suppress(OSError, ValueError, KeyError):
        record, written = json.loads((out / RECORD).read_bytes()), (out / RECORD).stat().st_mtime
        inputs = {
            source["file"]: (source["bytes"], Path(source["file"]).stat())
            for source in record["inputs"]
        }
        return (
            record["version"] == defaults.VERSION
            and not record["failures"]
            and sources == [source["file"] for source in record["sumstats"]]
            and options.record() == record["options"]
            and all(size == now.st_size and now.st_ctime < written for size, now in inputs.values())
            and all((out / name).exists() for name in [*record["files"], *[PAGE] * report])
        )
    return False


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
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`scheduler` needs Dask. Install finecal with its cluster extra."
        ) from None
    require(scheduler, "`scheduler` needs an address, such as tcp://HOST:8786.")
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}).") from None
    with client:
        # Dask already runs one task on each of a worker's threads.
        yield client.get_executor(pure=False), threads or 1


def _joined(outcomes: dict[str, pl.DataFrame | str]) -> Batch:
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
    return Batch(signals, pl.DataFrame(rows, schema, orient="row"))
